"""The scripts in examples/ run, print the right figures and draw legible pictures."""

import re
import runpy
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cbook import get_sample_data
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.decomposition import PCA

from tests.plot.looking import legible_texts
from tests.support.data import ROOT

matplotlib.use("agg")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives a script's variables, and the lines that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        variables = runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        return variables, capsys.readouterr().out.splitlines()

    yield run
    pyplot.close("all")


def numbers(line):
    return [float(each) for each in re.findall(r"-?\d+\.?\d*", line.partition(":")[2])]


def is_drawn(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("L")).std() > 10


def test_by_hand(run):
    _, lines = run("by_hand")
    h = 0.5**0.5
    expected = [
        [5 / 3, 10 / 3],
        [2 / 3, 1 / 3, 1 / 3, 2 / 3],
        [1, 1 / 3],
        [h, h, h, -h],
        [-2 * h, 2 * h, -h, h, 0, 0],
    ]
    for line, figures in zip(lines[1:6] + lines[7:], expected * 2, strict=True):
        assert_allclose(numbers(line), figures, atol=1e-6)


def test_decorrelate(run):
    variables, lines = run("decorrelate")
    components, rows, scores, whitened = map(numbers, lines)
    small, large = np.linalg.eigvalsh(np.cov(variables["X"].T))
    assert_allclose(components, np.array([2, 1, -1, 2]) / 5**0.5, atol=0.03)
    assert_allclose(rows, [7.4, 3.2, 3.2, 2.6], rtol=0.1)
    assert_allclose(scores, [large, 0, 0, small], atol=1e-6)
    assert whitened == [1, 0, 0, 1]
    assert "Whitened scores" in legible_texts(variables["figure"])
    assert is_drawn("decorrelate.png")


def test_iris_biplot(run):
    variables, lines = run("iris_biplot")
    assert [line.split()[2] for line in lines[-2:]] == ["92.46%", "5.31%"]
    iris, texts = variables["iris"], legible_texts(variables["figure"])
    assert {*iris.feature_names, *iris.target_names, "pc1 (92.5% of the variance)"} <= set(texts)
    assert is_drawn("iris_biplot.png")


@pytest.mark.parametrize("is_given", [False, True])
def test_compress_image(run, is_given):
    with Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as image:
        gray = image.convert("L").reduce(4 if is_given else 1)
    gray.save("given.png")
    variables, lines = run("compress_image", *["given.png"] * is_given)
    rows = np.asarray(gray, float)
    for line, share in zip(lines, (0.99, 0.95, 0.90), strict=True):
        oracle = PCA(share, svd_solver="full").fit(rows)
        error = np.std(oracle.inverse_transform(oracle.transform(rows)) - rows)
        assert_allclose(numbers(line), [oracle.n_components_, error], atol=0.005)
    assert len(legible_texts(FigureCanvasAgg(variables["result"].figure).figure)) == 4
    assert is_drawn("compress_image.png")


def test_pump_fault(run, tmp_path):
    variables, (healthy, faulty, blame) = run("pump_fault")
    assert numbers(healthy)[0] <= 8
    assert numbers(faulty) == [50]
    assert blame.endswith(": bearing temperature")
    assert legible_texts(variables["figure"]).count("bearing temperature") == 2
    assert is_drawn("pump_fault.png")
    assert "Contributions" in (tmp_path / "pump_fault.html").read_text()
