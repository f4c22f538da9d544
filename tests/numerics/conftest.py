import numpy as np
import pytest


@pytest.fixture(params=["fit", "partial_fit"])
def learn(request, pca, model_id):
    """Makes the model `model_id` by one Fit, and then by PartialFit in uneven batches."""

    def learn(X, sample_weight=None, **options):
        X = np.asarray(X)
        if request.param == "fit":
            return pca.fit(model_id, X, sample_weight=sample_weight, **options)
        for rows in np.split(np.arange(len(X)), sorted({1, len(X) // 3, len(X) // 2} - {0})):
            weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
            pca.partial_fit(model_id, X[rows], sample_weight=weights, **options)
        return pca.get_model(model_id)

    return learn
