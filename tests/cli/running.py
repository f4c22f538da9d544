"""The command as a process of its own, and tables to give it."""

import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

COMMAND = [str(Path(sys.executable).with_name("streampca"))]


def environment(**variables):
    """Without the developer's own server, store or credentials, and with output buffered."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("STREAMPCA_", "PYTHONUNB"))}
    return kept | {name: str(value) for name, value in variables.items()}


def start(*arguments, command=COMMAND, env, **streams):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*command, *map(str, arguments)], env=env, text=True, **pipes | streams)


def finish(process, given=None):
    out, err = process.communicate(given, timeout=60)
    return process.returncode, out, err


def as_csv(rows, header="a,b,c"):
    lines = [",".join(map(repr, row)) for row in np.asarray(rows).tolist()]
    return "\n".join([header, *lines] if header else lines) + "\n"


def assert_model_of(fields, rows):
    """Against the mean and the singular values that NumPy gives."""
    singular_values = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False)
    assert (fields["n_samples"], fields["n_features"]) == rows.shape
    mean = [math.fsum(column) / len(rows) for column in rows.T.tolist()]
    np.testing.assert_allclose(fields["mean"], mean, rtol=1e-12)
    kept = singular_values[: fields["n_components"]]
    np.testing.assert_allclose(fields["singular_values"], kept, rtol=1e-9)
