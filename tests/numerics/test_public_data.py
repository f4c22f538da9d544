"""Published figures for well-known data sets."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from tests.support.data import ROOT, public_data


def printed_by_iris_example(*arguments):
    command = [sys.executable, ROOT / "examples" / "iris.py", *arguments]
    output = subprocess.check_output(command, text=True)
    assert "Fit, 150 rows" in output.splitlines()
    assert "PartialFit, 150 rows" in output.splitlines()
    figures = {}
    for line in output.splitlines():
        label, _, numbers = line.partition(":")
        figures.setdefault(label.strip(), []).append(np.array(numbers.strip(" []").split(), float))
    return figures


def test_the_iris_example():
    figures = printed_by_iris_example()
    for label, expected in {
        "singular values": [25.09996044, 6.01314738],
        "variance ratios": [0.92461872, 0.05306648],
        "first component": [0.36138659, -0.08452251, 0.85667061, 0.3582892],
    }.items():
        assert np.array_equal(figures[label], [expected, expected])


def test_the_iris_example_on_the_uci_file():
    figures = printed_by_iris_example(public_data("iris.data"))
    assert np.array_equal(figures["variance ratios"], [[0.92461621, 0.05301557]] * 2)


def test_us_arrests_as_r_prints_it(learn):
    model = learn(pd.read_csv(public_data("USArrests.csv"), index_col=0), standardize=True)
    deviations = [1.5748783, 0.9948694, 0.5971291, 0.4164494]
    assert_allclose(np.sqrt(model.explained_variance), deviations, rtol=0, atol=5e-8)


@pytest.mark.parametrize(("name", "mean"), [("NumAcc3", 1_000_000.2), ("NumAcc4", 10_000_000.2)])
def test_nist_certified_values(learn, name, mean):
    numbers = public_data(f"nist/{name}.dat").read_text().rpartition("---")[2]
    model = learn(np.array(numbers.split(), float)[:, None])
    assert model.n_samples == 1001
    assert_allclose(model.mean, mean, rtol=2e-16)
    # Reading the decimals as float64 has already moved each by up to half a spacing.
    assert_allclose(np.sqrt(model.explained_variance), 0.1, rtol=0, atol=np.spacing(mean) / 2)


@pytest.mark.parametrize("client_kind", ["blocking"], indirect=True)
@pytest.mark.parametrize(("share", "count"), [(0.99, 106), (0.95, 18), (0.90, 7)])
def test_the_eagle_photograph(pca, model_id, share, count):
    with Image.open(public_data("eagle.png")) as image:
        gray = np.asarray(image.convert("L"))
    assert pca.fit(model_id, gray, n_components=share).n_components == count
    pca.delete_model(model_id)
