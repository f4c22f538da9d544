"""MLServer serving scikit-learn's PCA, with everything that costs time turned off."""

import json
import os
import sys
from pathlib import Path

import joblib
from sklearn.decomposition import PCA

from benchmarks.data import SERVED, SERVED_COMPONENTS


def _serve(port: int, directory: Path) -> None:
    pca = PCA(SERVED_COMPONENTS, svd_solver="full").fit(SERVED.generate())
    joblib.dump(pca, directory / "model.joblib")
    settings = {
        "host": "127.0.0.1",
        "grpc_port": port,
        "http_port": 0,
        "debug": False,
        "parallel_workers": 0,
        "metrics_endpoint": None,
        "grpc_max_message_length": 1 << 30,
    }
    model = {
        "name": "transform_float64",
        "implementation": "mlserver_sklearn.SKLearnModel",
        "parameters": {"uri": "model.joblib", "extra": {"predict_fn": "transform"}},
    }
    (directory / "settings.json").write_text(json.dumps(settings))
    (directory / "model-settings.json").write_text(json.dumps(model))
    os.chdir(directory)
    program = Path(sys.executable).with_name("mlserver")
    os.execve(program, [program, "start", "."], {**os.environ, "SKLEARN_ASSUME_FINITE": "1"})


if __name__ == "__main__":
    _serve(int(sys.argv[1]), Path(sys.argv[2]))
