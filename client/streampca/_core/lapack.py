"""The LAPACK routines that we need, called so that they release the GIL.

`scipy.linalg.lapack` holds the GIL, which would stall every call to the server for as long as a
decomposition lasts. The same routines are reached here through `scipy.linalg.cython_lapack`.
LAPACK is column-major, so it sees each C-ordered array as its transpose.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cython_lapack

from streampca._core.arrays import Array
from streampca._core.columns import Order

# Workspace for LAPACK's blocked code, in numbers for each row, and for its triangular factor.
_BLOCK = 64
_BLOCK_FACTOR = 65 * 64

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class SymmetricEigen:
    """All eigenvalues, largest first, with eigenvectors transformed back only on demand."""

    def __init__(self, matrix: Array) -> None:
        """Overwrites `matrix`."""
        n = len(matrix)
        values, off_diagonal, self._tau = np.empty(n), np.empty(n), np.empty(n)
        self._reflectors, self._vectors = matrix, np.empty((n, n))
        _call("dsytrd", b"L", n, matrix, n, values, off_diagonal, self._tau, *_space(_BLOCK * n))
        workspace = *_space(1 + 4 * n + n * n), *_space(3 + 5 * n, np.intc)
        _call("dstedc", b"I", n, values, off_diagonal, self._vectors, n, *workspace)
        self.values = values[::-1]

    def leading_vectors(self, count: int) -> Array:
        """One eigenvector to a row."""
        n = len(self.values)
        vectors = self._vectors[::-1][:count].copy()
        reflectors = self._reflectors, n, self._tau
        workspace = _space(_BLOCK * count + _BLOCK_FACTOR)
        _call("dormtr", b"L", b"L", b"N", n, count, *reflectors, vectors, n, *workspace)
        return vectors


def pivoted_cholesky(matrix: Array, tolerance: float) -> tuple[Array, Order]:
    """An upper triangle R with RᵀR = matrix[order][:, order], and as many rows as the rank.

    Overwrites `matrix`, and stops when no pivot is above `tolerance`.
    """
    n = len(matrix)
    pivots, rank = np.empty(n, np.intc), np.empty(1, np.intc)
    _call("dpstrf", b"L", n, matrix, n, pivots, rank, tolerance, np.empty(2 * n), tolerated=1)
    # LAPACK takes the first pivot however small it is.
    count = rank[0] if matrix[0, 0] ** 2 > tolerance else 0
    return np.triu(matrix[:count]), pivots.astype(np.intp) - 1


def invert_triangle(upper: Array) -> None:
    """In place."""
    _call("dtrtri", b"L", b"N", len(upper), upper, len(upper))


def is_positive_definite(matrix: Array) -> bool:
    """Overwrites `matrix`, whose values must be finite."""
    try:
        _call("dpotrf", b"L", len(matrix), matrix, len(matrix))
    except np.linalg.LinAlgError:
        return False
    return True


def jacobi_svd(factor: Array) -> tuple[Array, Array]:
    """Singular values and right singular vectors of a matrix with no more rows than columns.

    Preconditioned Jacobi (Drmač and Veselić) keeps small values accurate under any column scaling.
    """
    n, m = factor.shape
    values, vectors, unused = np.empty(n), np.empty((n, m)), np.empty((n, n))
    work, size = _space(2 * m + n + _BLOCK * (m + n + 1) + _BLOCK_FACTOR)
    jobs = b"F", b"U", b"N", b"N", b"N", b"N"
    arrays = factor.copy(), m, values, vectors, m, unused, n
    _call("dgejsv", *jobs, m, n, *arrays, work, size, np.empty(m + 3 * n + 3, np.intc))
    return values * (work[0] / work[1]), vectors


def _space(size: int, dtype: type[np.number] = np.float64) -> tuple[NDArray[np.number], int]:
    return np.empty(size, dtype), size


def _call(name: str, *arguments: bytes | float | NDArray[np.number], tolerated: int = 0) -> None:
    info = ctypes.c_int()
    _routine(name)(*map(_by_reference, arguments), ctypes.byref(info))
    if info.value not in (0, tolerated):
        raise np.linalg.LinAlgError(f"{name} failed with info {info.value}")


def _by_reference(argument: bytes | float | NDArray[np.number]) -> object:
    if isinstance(argument, np.ndarray):
        # from_buffer refuses an array that is read-only or not contiguous.
        return ctypes.byref(ctypes.c_char.from_buffer(argument.data))
    if isinstance(argument, bytes):
        return argument
    if isinstance(argument, int):
        return ctypes.byref(ctypes.c_int(argument))
    return ctypes.byref(ctypes.c_double(argument))


@cache
def _routine(name: str) -> Callable[..., None]:
    capsule = cython_lapack.__pyx_capi__[name]
    return ctypes.CFUNCTYPE(None)(_capsule_pointer(capsule, _capsule_name(capsule)))
