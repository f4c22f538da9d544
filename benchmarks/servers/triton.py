"""Triton, as nvidia-pytriton ships it, serving PCA as one bare matrix product for each call.

The models run in Triton's own Python backend. PyTriton's `bind` would put a proxy and another
process on the path of every call, which is slower.
"""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import numpy as np
from pytriton.utils.distribution import get_libs_path, get_root_module_path, get_stub_path

from benchmarks.data import SERVED, SERVED_COMPONENTS, Rows
from benchmarks.oracle import decompose

_CONFIG = """
backend: "python"
input {{ name: "input" data_type: TYPE_FP{bits} dims: [-1, -1] }}
output {{ name: "output" data_type: TYPE_FP{bits} dims: [-1, -1] }}
instance_group {{ kind: KIND_CPU }}
"""


def _add_model(repository: Path, method: str, matrix: Rows, offset: Rows, dtype: str) -> None:
    version = repository / f"{method}_{dtype}" / "1"
    version.mkdir(parents=True)
    (version.parent / "config.pbtxt").write_text(_CONFIG.format(bits=dtype.removeprefix("float")))
    shutil.copy(Path(__file__).with_name("triton_model.py"), version / "model.py")
    np.save(version / "matrix.npy", np.ascontiguousarray(matrix, dtype))
    np.save(version / "offset.npy", offset.astype(dtype))


def _serve(port: int, directory: Path) -> None:
    model, repository = decompose(SERVED.generate(), SERVED_COMPONENTS), directory / "models"
    shift = -model.components @ model.mean
    for dtype in ("float64", "float32"):
        _add_model(repository, "transform", model.components.T, shift, dtype)
    _add_model(repository, "inverse_transform", model.components, model.mean, "float64")

    # The backend looks beside itself for the stub, of which there is one for each Python version.
    shipped = get_root_module_path() / "tritonserver"
    shutil.copy(get_stub_path(sysconfig.get_python_version()), shipped / "backends" / "python")
    # The stub embeds Python. These lead it to this environment's, not to the system's.
    environment = {
        "LD_LIBRARY_PATH": f"{sysconfig.get_config_var('LIBDIR')}:{get_libs_path()}",
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    program = shipped / "bin" / "tritonserver"
    options = [
        f"--model-repository={repository}",
        f"--backend-directory={shipped / 'backends'}",
        "--grpc-address=127.0.0.1",
        f"--grpc-port={port}",
        "--allow-http=false",
        "--allow-metrics=false",
    ]
    os.execve(program, [program, *options], os.environ | environment)


if __name__ == "__main__":
    _serve(int(sys.argv[1]), Path(sys.argv[2]))
