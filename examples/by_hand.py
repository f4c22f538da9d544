"""PCA of six points, worked out step by step, beside the service's answer.

python examples/by_hand.py
"""

import numpy as np

import streampca

X = np.array([[1, 2], [3, 4], [1, 3], [2, 4], [2, 3], [1, 4]])

mean = X.mean(axis=0)
(a, b), (_, c) = covariance = (X - mean).T @ (X - mean) / (len(X) - 1)
# The variances solve (a - v)(c - v) = b², and (b, v - a) lies along the component of each.
variances = (a + c) / 2 + np.array([1, -1]) * np.hypot((a - c) / 2, b)
components = np.array([[b, v - a] / np.hypot(b, v - a) for v in variances])

np.set_printoptions(precision=6, suppress=True)
print("By hand")
print("  mean:", mean)
print("  covariance:", *covariance)
print("  variances:", variances)
print("  components:", *components)
print("  first scores:", (X - mean) @ components[0])

with streampca.local() as pca:
    model = pca.fit("six-points", X)
    print("By the service")
    print("  mean:", model.mean)
    print("  covariance:", *pca.get_covariance("six-points"))
    print("  variances:", model.explained_variance)
    print("  components:", *model.components)
    print("  first scores:", pca.transform("six-points", X)[:, 0])
