"""What a worker's environment has installed, and which BLAS kernels it ran."""

import importlib.metadata

import threadpoolctl

from benchmarks.data import Rows

_PACKAGES = (
    "streampca",
    "scikit-learn-intelex",
    "mlserver",
    "nvidia-pytriton",
    "dask-ml",
    "dask",
    "pandas",
    "polars",
    "scikit-learn",
    "numpy",
    "scipy",
    "grpcio",
    "protobuf",
)


def describe(_rows: Rows) -> str:
    """Return one line of versions and kernels."""
    installed = {found.name: found.version for found in importlib.metadata.distributions()}
    versions = [f"{name} {installed[name]}" for name in _PACKAGES if name in installed]
    kernels = {
        f"{pool['internal_api']} {pool['version']} "
        f"({pool.get('architecture')} kernel, {pool['num_threads']} threads)"
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    }
    return ", ".join([*versions, *sorted(kernels)])
