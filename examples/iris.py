"""PCA of Fisher's irises through a private server: by one Fit, and then one row at a time.

python examples/iris.py            # scikit-learn's copy of the data
python examples/iris.py iris.data  # the UCI file, in which two rows differ
"""

import sys

import numpy as np
from sklearn.datasets import load_iris

import streampca


def show(title: str, model: streampca.Model) -> None:
    print(f"{title}, {model.n_samples} rows")
    print("  singular values:", model.singular_values)
    print("  variance ratios:", model.explained_variance_ratio)
    print("  first component:", model.components[0])


X = np.loadtxt(sys.argv[1], delimiter=",", usecols=range(4)) if sys.argv[1:] else load_iris().data

with streampca.local() as pca:
    show("Fit", pca.fit("iris", X, n_components=2))

    for row in X:
        pca.partial_fit("iris-by-row", row, n_components=2)
    show("PartialFit", pca.get_model("iris-by-row"))

    scores = pca.transform("iris", X[0])
    print("The first flower:", X[0])
    print("  its scores:", scores)
    print("  and back:", pca.inverse_transform("iris", scores))
