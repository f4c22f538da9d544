import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from streampca._client.results.display import percent
from streampca.display import as_html, as_text
from tests.plot.looking import AWKWARD_NAMES
from tests.support.data import B, correlated


def test_the_table_of_a_known_model(fit):
    model, _ = fit(B, feature_names=["temp", "load"])
    assert as_text(model).splitlines() == [
        f"Model {model.id}, revision {model.revision}: 4 rows, 2 features, 2 components",
        "",
        "Component  Variance   Share  Cumulative  Leading loadings",
        "pc1          66.667  80.00%      80.00%  +0.80 load, +0.60 temp",
        "pc2          16.667  20.00%     100.00%  +0.80 temp, -0.60 load",
    ]


def test_names_stay_text(fit):
    model, _ = fit(np.diag(np.arange(7.0, 0, -1)), feature_names=AWKWARD_NAMES)
    text, table = as_text(model), ElementTree.fromstring(as_html(model))
    assert text.replace("\n", "").isprintable()
    assert len(text.splitlines()) == 3 + 7
    assert {e.tag for e in table.iter()} == {"table", "caption", "thead", "tbody", "tr", "th", "td"}
    for shown in "<script>alert(1)</script>", r"red\x1b[31m\nline\u202e", "name 1", "name 2":
        assert shown in text
        assert shown in "".join(table.itertext())


@pytest.mark.parametrize("shape", [(1001, 1000), (3, 100_000)])
def test_a_large_model_fits_a_screen(fit, shape):
    model, _ = fit(np.random.default_rng(0).normal(size=shape))
    lines = as_text(model).splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 120
    assert lines[-1].startswith(f"pc{model.n_components} ")
    assert f"column {abs(model.components[0]).argmax()}," in lines[3]


def test_a_component_without_variance_has_no_loadings(fit):
    text = as_text(fit(np.tile([0.1, 0.7], (30, 1)))[0])
    assert "rank 0" in text
    assert text.count("(no variance)") == 2


def test_unnamed_lagged_columns_are_named_as_named_ones_are(fit):
    rows, options = correlated(50, 2), {"lags": 2, "standardize": True}
    named, _ = fit(rows, feature_names=["column 0", "column 1"], **options)
    heading, *table = as_text(fit(rows, **options)[0]).splitlines()
    assert heading.endswith("standardized, 2 lags")
    assert table == as_text(named).splitlines()[1:]


def test_rounding_never_claims_nothing_or_everything():
    shares = 0, 1e-9, 0.5, 0.99999, 1 - 1e-16
    assert list(map(percent, shares)) == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]


def test_only_pictures_need_the_extra():
    code = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "import streampca.display; print('shown'); import streampca.plot"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "shown\n"
    assert "'plot' extra" in result.stderr
