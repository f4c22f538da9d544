"""The Node example, which knows only the proto, against a real server."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA

from tests.packaging.commands import run
from tests.support.data import ROOT, public_data

pytestmark = pytest.mark.timeout(600)
EIGHT_DECIMALS = {"atol": 5e-9, "rtol": 0}


@pytest.fixture(scope="module")
def run_example(tmp_path_factory, address):
    copy = tmp_path_factory.mktemp("node")
    for part in ("protos", "examples/node"):
        shutil.copytree(ROOT / part, copy / part, ignore=shutil.ignore_patterns("node_modules"))
    example = copy / "examples/node"
    run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", cwd=example)
    return lambda csv: json.loads(run("node", "iris.js", csv, address, cwd=example))


def test_node_fits_transforms_and_inverts_iris(run_example, tmp_path):
    rows = load_iris().data
    np.savetxt(tmp_path / "iris.csv", rows, delimiter=",")
    oracle = PCA(2, svd_solver="full").fit(rows)
    restored = oracle.inverse_transform(oracle.transform(rows))

    found = run_example(tmp_path / "iris.csv")

    assert_allclose(found["singularValues"], [25.09996044, 6.01314738], **EIGHT_DECIMALS)
    assert_allclose(found["explainedVarianceRatio"], [0.92461872, 0.05306648], **EIGHT_DECIMALS)
    assert_allclose(found["firstComponent"], oracle.components_[0], rtol=1e-10)
    assert_allclose(found["firstScores"], oracle.transform(rows)[0], rtol=1e-10)
    assert_allclose(found["firstRestoredRow"], restored[0], rtol=1e-10)
    assert_allclose(found["squaredError"], ((restored - rows) ** 2).sum(), rtol=1e-10)


def test_node_reads_the_labelled_uci_file(run_example):
    found = run_example(public_data("iris.data"))
    assert_allclose(found["explainedVarianceRatio"], [0.92461621, 0.05301557], **EIGHT_DECIMALS)
