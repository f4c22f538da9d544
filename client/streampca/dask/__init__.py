"""Fit and transform for Dask arrays and data frames.

Only the caller talks to the server. Tasks get rows, moments and components, and never an address
or a credential.
"""

from streampca._core.extras import needs_extra

with needs_extra("dask"):
    from streampca.dask._chunk_scores import ChunkScores
    from streampca.dask._fit import fit
    from streampca.dask._transform import inverse_transform, transform

__all__ = ["ChunkScores", "fit", "inverse_transform", "transform"]
