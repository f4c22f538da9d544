"""Faults that the checks have found in the product."""

import io
import signal
import subprocess
import sys

import numpy as np
import pytest

import streampca

ROWS = np.random.default_rng(0).normal(size=(50, 3))
# A limit on the size of files stands in for a full disk, which would need a mount.
CRAMPED_SERVER = """
import resource, runpy
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
runpy.run_module("streampca_server", run_name="__main__")
"""
FLAGS = "--listen=127.0.0.1:0", "--metrics-listen=off", "--stop-with-stdin"


@pytest.mark.parametrize("count", [4, 50])
def test_a_file_with_more_components_than_columns_is_refused(pca, model_id, count):
    pca.fit(model_id, ROWS, n_components=0.9)
    pca.export_model(model_id, good := io.BytesIO())
    arrays = dict(np.load(io.BytesIO(good.getvalue())))
    arrays["components"] = np.resize(arrays["components"], (count, 3))
    np.savez(bad := io.BytesIO(), **arrays)
    with pytest.raises(streampca.InvalidArgumentError, match=f"{count} components") as caught:
        pca.import_model(model_id, io.BytesIO(bad.getvalue()), replace=True)
    assert caught.value.reason == "INVALID_MODEL_FILE"


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
def test_a_store_without_room_is_not_called_damaged(start_server, tmp_path, ending):
    store = tmp_path / "store"
    if ending:
        server = start_server(store=store)
        with streampca.Client(server.address) as pca:
            pca.fit("before", ROWS)
        server.stop(ending)

    refused = subprocess.run(
        [sys.executable, "-B", "-c", CRAMPED_SERVER, f"--store={store}", *FLAGS],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert refused.returncode == 1
    assert f"cannot open the store {store}" in refused.stderr
    assert "damaged" not in refused.stderr
    assert "Traceback" not in refused.stderr

    with streampca.Client(start_server(store=store).address) as pca:
        assert [each.id for each in pca.list_models()] == (["before"] if ending else [])
