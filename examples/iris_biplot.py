"""Fisher's irises from four dimensions to two, with their biplot.

python examples/iris_biplot.py  # writes iris_biplot.png
"""

from matplotlib import pyplot as plt
from sklearn.datasets import load_iris

import streampca
from streampca import display, plot

iris = load_iris()

with streampca.local() as pca:
    model = pca.fit("iris", iris.data, n_components=2, feature_names=iris.feature_names)
    scores = pca.transform("iris", iris.data)

print(display.as_text(model))
figure, ax = plt.subplots(figsize=(8, 4.6), layout="constrained")
plot.biplot(model, scores, iris.target_names[iris.target], ax=ax)
figure.savefig("iris_biplot.png", dpi=110)
