"""Settings for the whole process, for our own commands. The SDK leaves its host's alone."""

import os

from streampca._core.cgroups import cpu_count

# Just under the largest that glibc learns from.
_LARGE_BLOCK_BYTES = 31 << 20


def tune_process(n_processes: int = 1) -> None:
    """Call it before NumPy is imported, since OpenBLAS reads its variables as it loads."""
    # BLAS knows nothing of quotas, or of the other processes that share the cores.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, cpu_count() // n_processes)))
    # Idle OpenBLAS threads spin for tens of milliseconds by default, on cores that others need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    # Freeing a large block teaches glibc to keep memory of that size (see mallopt's manual). It
    # would otherwise map each message or piece of a file afresh, and fault in every page.
    bytes(_LARGE_BLOCK_BYTES)
