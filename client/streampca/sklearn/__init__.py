"""A scikit-learn estimator whose model the service can keep."""

from streampca._core.extras import needs_extra

with needs_extra("sklearn"):
    from streampca.sklearn._estimator import PCA

__all__ = ["PCA"]
