"""A scikit-learn estimator that the service solves."""

from streampca._core.extras import needs_extra

with needs_extra("sklearn"):
    from streampca.sklearn._estimator import PCA

__all__ = ["PCA"]
