"""Damaged, foreign and newer files are refused by name, and change nothing."""

import io
import json
import zipfile

import grpc
import numpy as np
import pytest

import streampca
from streampca._wire import model_file
from streampca.v1 import pca_pb2 as pb


@pytest.fixture(scope="module")
def client(address):
    with streampca.Client(address) as client:
        yield client


@pytest.fixture(scope="module")
def good(client):
    X = np.random.default_rng(0).standard_normal((12, 2)) * [1, 3]
    client.fit("files-good", X, n_components=2, lags=1)
    client.export_model("files-good", file := io.BytesIO(), include_rows=True)
    return file.getvalue()


def edited(data, header=(), save=np.savez, **changes):
    arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
    text = json.dumps(json.loads(arrays["header"].tobytes()) | dict(header))
    arrays["header"] = np.frombuffer(text.encode(), np.uint8)
    arrays |= {name: change(arrays[name]) for name, change in changes.items()}
    save(file := io.BytesIO(), **{name: a for name, a in arrays.items() if a is not None})
    return file.getvalue()


def refusal(client, model_id, data):
    with pytest.raises(streampca.InvalidArgumentError) as caught:
        client.import_model(model_id, io.BytesIO(data))
    assert client.list_models(prefix=model_id) == []
    return caught.value


def test_numpy_can_read_and_write_the_format(client, model_id, good):
    assert client.import_model(model_id, io.BytesIO(edited(good))).n_samples == 11


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"header": {"version": 3}}, "has format 3, and this release reads up to 2"),
        ({"header": {"format": "other"}}, "does not name the format"),
        ({"header": {"n_samples": "12"}}, "n_samples is '12'"),
        ({"header": {"n_columns": 10**9}}, "1,000,000,000 columns"),
        ({"header": {"feature_names": [1, 2]}}, "not all text"),
        ({"header": {"options": {"colour": 1}}}, "colour"),
        ({"header": {"total_weight": -1.0}}, "total_weight is -1"),
        ({"header": {"total_weight": 10**400}}, "too large"),
        ({"save": np.savez_compressed}, "compressed"),
        ({"mean": lambda a: None}, "it has no mean"),
        ({"mean": lambda a: a.astype(object)}, "mean is an array of object"),
        ({"mean": lambda a: a[:-1]}, "shape (3,)"),
        ({"mean": lambda a: a * np.nan}, "mean must be finite"),
        ({"scatter": lambda a: -a}, "variance must be from 0"),
        ({"recent": lambda a: a * np.nan}, "recent calibration rows"),
        ({"components": lambda a: 2 * a}, "not unit vectors"),
        ({"components": lambda a: a[::-1]}, "not those of its moments"),
        ({"components": lambda a: a[:1]}, "1 components, not 2"),
        ({"history_0": lambda a: np.vstack([a, a])}, "last rows of a series"),
        ({"recent_alarms_0": lambda a: np.zeros(101)}, "recent alarms"),
    ],
)
def test_a_fault_is_named(client, model_id, good, changes, cause):
    assert cause in str(refusal(client, model_id, edited(good, **changes)))


def test_foreign_and_cut_files(client, model_id, good):
    np.savez(other := io.BytesIO(), a=np.ones(3))
    for data in (b"", b"a,b\n1,2\n", other.getvalue(), good[:-30], good[300:]):
        assert refusal(client, model_id, data).reason == "INVALID_MODEL_FILE"
    with pytest.raises(streampca.InvalidArgumentError, match="binary mode"):
        client.import_model(model_id, io.StringIO())


def test_a_declared_size_is_checked_before_it_is_allocated(client, model_id, good):
    file = io.BytesIO(edited(good, dormant=lambda a: None))
    with zipfile.ZipFile(file, "a") as archive, archive.open("dormant.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**14, 4)}
        np.lib.format.write_array_header_1_0(member, header)
    assert "does not hold the 3,200,000" in str(refusal(client, model_id, file.getvalue()))


def test_a_flipped_bit_is_refused_or_changes_nothing(good):
    n_refused = 0
    for position in range(0, len(good), 7):
        data = bytearray(good)
        data[position] ^= 1 << position % 8
        try:
            contents = model_file.read(io.BytesIO(data))
        except streampca.InvalidArgumentError:
            n_refused += 1
        else:
            model_file.write(again := io.BytesIO(), contents)
            assert again.getvalue() == good
    assert n_refused > len(good) / 14


def test_the_server_refuses_a_stream_that_is_cut_short(stub, client, model_id, good):
    steps = {"header": {"model_id": model_id}}, {"data": good[:-1]}
    with pytest.raises(grpc.RpcError, match="not a streampca model file") as caught:
        stub.ImportModel(pb.ImportModelRequest(**step) for step in steps)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert client.list_models(prefix=model_id) == []


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"header": {"calibrated_on": 10**6}}, "saved calibration"),
        ({"tails": lambda a: a * np.nan}, "saved calibration"),
        ({"tails": lambda a: a[:, :2]}, "tails has the shape"),
        ({"slow_factor": lambda a: np.full((1, 2), np.inf)}, "saved calibration"),
    ],
)
def test_a_damaged_calibration_is_refused(client, model_id, changes, cause):
    client.fit(source := f"source-{model_id}", np.random.default_rng(0).normal(size=(50, 2)))
    client.export_model(source, file := io.BytesIO())
    assert cause in str(refusal(client, model_id, edited(file.getvalue(), **changes)))
