"""A scikit-learn estimator that the service solves."""

from streampca.extras import needs_extra

with needs_extra("sklearn"):
    from streampca.sklearn.estimator import PCA

__all__ = ["PCA"]
