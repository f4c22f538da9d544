"""A few leading eigenpairs of a large matrix by Lanczos iteration, with proof that none is missed.

Reducing the matrix to tridiagonal form is bound by memory. A few hundred products and one Cholesky
factorization are several times faster.
"""

import numpy as np

from streampca._core.arrays import Array
from streampca._core.lapack import is_positive_definite

_SMALLEST_WIDTH, _WIDTH_FOR_EACH = 384, 24
# Eigenvalues this close, relatively, count as a tie. ARPACK restarts from a random vector when it
# runs out of directions, so its choice of basis for a tie differs from one run to the next.
_TIE = 1e-6


def is_worthwhile(width: int, count: int) -> bool:
    return width >= max(_SMALLEST_WIDTH, _WIDTH_FOR_EACH * count)


def leading_pairs(matrix: Array, count: int) -> tuple[Array, Array] | None:
    """Eigenvalues, largest first, and eigenvectors as rows. None if they cannot be had this way."""
    # Imported here because it would add to the start of every server.
    from scipy.sparse.linalg import ArpackError, eigsh

    width, unit = len(matrix), matrix.diagonal().max()
    work = matrix / unit
    basis = max(2 * count + 1, 32)
    # Giving up after this many products bounds what a hard spectrum can waste.
    restarts = max(2, width // 4 // (basis - count))
    start = np.cos(np.arange(width) ** 2.0)
    try:
        values, vectors = eigsh(work, count, which="LA", v0=start, ncv=basis, maxiter=restarts)
    except ArpackError:
        return None
    values, vectors = values[::-1], np.ascontiguousarray(vectors.T[::-1])
    if (values[1:] >= (1 - _TIE) * values[:-1]).any():
        return None
    # With those taken out, all that is left is below the last one exactly if this is definite.
    np.negative(work, out=work)
    work += (vectors.T * values) @ vectors
    work[np.diag_indices(width)] += (1 - _TIE) * values[-1]
    return (values * unit, vectors) if is_positive_definite(work) else None
