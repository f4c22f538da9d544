"""PCA turns a correlated Gaussian until it is uncorrelated, and whitening then makes it round.

python examples/decorrelate.py  # writes decorrelate.png
"""

import numpy as np
from matplotlib import pyplot as plt

import streampca
from streampca import plot

# Its variances are 9 and 1, along (2, 1) and (-1, 2).
COVARIANCE = [[7.4, 3.2], [3.2, 2.6]]
X = np.random.default_rng(0).multivariate_normal([3, 1], COVARIANCE, 2000, method="cholesky")

with streampca.local() as pca:
    turned, scores = pca.fit("turned", X), pca.transform("turned", X)
    white, white_scores = pca.fit("white", X, whiten=True), pca.transform("white", X)

np.set_printoptions(precision=6, suppress=True)
print("components:", *turned.components)
for name, rows in ("rows", X), ("scores", scores), ("whitened scores", white_scores):
    print(f"covariance of the {name}:", *np.cov(rows.T))

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
left.scatter(*X.T, s=9, color="#0072B2", alpha=0.6, linewidths=0)
for tip in turned.mean + 2 * np.sqrt(turned.explained_variance)[:, None] * turned.components:
    left.annotate("", tip, turned.mean, arrowprops={"arrowstyle": "-|>", "color": "black"})
left.set(title="Rows, and their components", xlabel="x", ylabel="y")
left.set_aspect("equal", adjustable="datalim")
left.spines[["top", "right"]].set_visible(False)
plot.scores(turned, scores, ax=middle).set_title("Scores")
plot.scores(white, white_scores, ax=right).set_title("Whitened scores")
figure.savefig("decorrelate.png")
