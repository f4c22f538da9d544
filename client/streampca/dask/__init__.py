"""Fit and transform for Dask arrays and data frames.

Only the caller talks to the server. Tasks get rows, moments and components, and never an address
or a credential.
"""

from streampca.extras import needs_extra

with needs_extra("dask"):
    from streampca.dask.applying import inverse_transform, transform
    from streampca.dask.fitting import fit

__all__ = ["fit", "inverse_transform", "transform"]
