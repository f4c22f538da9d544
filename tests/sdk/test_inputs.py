"""What goes in: layouts, containers, names, and values that are not real numbers."""

from collections import deque
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streampca
from tests.support.data import B, correlated
from tests.support.oracles import assert_is_model_of_b, assert_near, assert_same_model, full_svd

LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda X: X.astype(">f8"),
    "big-endian float32": lambda X: X.astype(">f4"),
    "unaligned": lambda X: np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape),
    "float16": lambda X: X.astype(np.float16),
    "long double": lambda X: X.astype(np.longdouble),
    "int8": lambda X: X.astype(np.int8),
    "nothing masked": np.ma.array,
    "lists": np.ndarray.tolist,
    "deque": deque,
    "decimals": lambda X: [tuple(map(Decimal, row)) for row in X.tolist()],
    "dict of columns": lambda X: {"a": X[:, 0], "b": X[:, 1]},
    "list of dicts": lambda X: [{"a": a, "b": b} for a, b in X],
    "pandas": pd.DataFrame,
    "pandas mixed": lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "float32"}),
    "pandas objects": lambda X: pd.DataFrame(X, dtype=object),
    "polars": pl.DataFrame,
    "polars mixed": lambda X: pl.DataFrame(X, schema={"a": pl.Int16, "b": pl.Float32}),
}
MASKED = np.ma.array([1.0, 2], mask=[False, True])
DATES = np.array(["2024-01-01", "2024-01-03"], "datetime64[ns]")
NOT_REAL = {
    "complex": (B + 1j, "complex"),
    "complex cell": ([[1, 2], [3, 4j]], "complex"),
    "text": (B.astype(str), "not a real number"),
    "text cell": ([[1, 2], [3, "4"]], "row 1, column 1 is '4'"),
    "none": ([[1, 2], [None, 4]], "row 1, column 0"),
    "ragged": ([[1, 2], [3]], "same length"),
    "three dimensions": (np.ones((2, 2, 2)), "3 dimensions"),
    "masked": (np.ma.masked_equal(B, 3), "row 2, column 1"),
    "masked first row": ([MASKED, B[0]], "row 0, column 1"),
    "masked later row": ([B[0], MASKED], "row 1, column 1"),
    "masked later column": ({"a": [1, 2], "b": MASKED}, "row 1, column 1"),
    "dates in a dict": ({"a": [1.0, 2], "when": DATES}, "when"),
    "pandas dates": (pd.DataFrame({"a": [1, 2], "when": DATES}), "when"),
    "pandas text": (pd.DataFrame({"a": [1, 2], "label": ["1", "2"]}), "label"),
    "pandas categories": (pd.DataFrame({"a": [1, 2], "kind": pd.Categorical([1, 2])}), "kind"),
    "pandas NA": (pd.DataFrame({"a": [1, 2], "b": pd.array([1, None])}), "row 1, column 1"),
    "polars text": (pl.DataFrame({"a": [1, 2], "label": ["1", "2"]}), "label"),
    "polars null": (pl.DataFrame({"a": [1, 2], "b": [1, None]}), "row 1, column 1"),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_same_answer(pca, model_id, layout):
    assert_is_model_of_b(pca.fit(model_id, layout(B)))
    assert_near(np.asarray(pca.transform(model_id, layout(B))), B @ [[0.6, 0.8], [0.8, -0.6]], 1e-7)
    # Two rows travel as they are, where four travel as moments.
    for half in (B[:2], B[2:]):
        pca.partial_fit(model_id, layout(half))
    assert_is_model_of_b(pca.get_model(model_id), copies=2)


@pytest.mark.parametrize("name", ["fortran", "strided", "backwards", "big-endian", "pandas"])
def test_layouts_survive_blocks_and_chunks(pca, model_id, name):
    X = correlated(30_000, 6)
    given, expected = LAYOUTS[name](X.copy()), full_svd(X)
    assert_same_model(pca.fit(model_id, given), expected)
    assert_near(np.asarray(pca.transform(model_id, given)), expected.transform(X))
    assert np.array_equal(given, X)


@pytest.mark.parametrize(("data", "cause"), NOT_REAL.values(), ids=NOT_REAL)
def test_what_is_not_a_real_number_is_never_cast(pca, model_id, data, cause):
    pca.fit(model_id, B)
    for call in (pca.partial_fit, pca.transform, pca.inverse_transform):
        with pytest.raises(streampca.InvalidArgumentError, match=cause):
            call(model_id, data)
    assert pca.get_model_info(model_id).n_samples == 4


@pytest.mark.parametrize("empty", [[], B[:0], pd.DataFrame(B)[:0]], ids=["list", "array", "frame"])
def test_no_rows_make_no_model(pca, model_id, empty):
    with pytest.raises(streampca.InvalidArgumentError, match="no rows"):
        pca.fit(model_id, empty)


def test_columns_are_matched_by_name(pca, model_id, frame):
    swapped = frame[["load", "temp"]]
    assert pca.fit(model_id, frame).feature_names == ("temp", "load")
    expected = pca.transform(model_id, B)
    for rows in (swapped, pl.DataFrame(swapped.to_dict("list")), swapped.to_dict("records")):
        assert_near(np.asarray(pca.transform(model_id, rows)), expected)
    for rows in (swapped, swapped[:2], swapped.iloc[2], swapped.iloc[3].to_dict()):
        pca.partial_fit(model_id, rows)
    assert_is_model_of_b(pca.get_model(model_id), copies=3)


def test_merged_models_are_matched_by_name(pca, model_id, frame):
    pca.fit(f"{model_id}-a", B, feature_names=["temp", "load"])
    pca.fit(f"{model_id}-b", frame[["load", "temp"]])
    assert_is_model_of_b(pca.merge(model_id, [f"{model_id}-a", f"{model_id}-b"]), copies=2)


def test_columns_labelled_by_number_are_matched_too(pca, model_id):
    numbered = pd.DataFrame(B)
    pca.fit(model_id, numbered)
    assert_near(pca.transform(model_id, numbered[[1, 0]]).to_numpy(), pca.transform(model_id, B))


def test_the_order_of_a_dict_with_numbers_for_keys_is_immaterial(pca, model_id):
    rows = [{0: 6, 1: 8}, {1: -8, 0: -6}, {0: -4, 1: 3}, {1: -3, 0: 4}]
    assert_is_model_of_b(pca.fit(model_id, rows))


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["temp"], "missing: 'load'"),
        (["temp", "load", "flow"], "unknown: 'flow'"),
        (["temp", "Load"], "missing: 'load'; unknown: 'Load'"),
        (["temp", "temp"], "repeated: 'temp'"),
        ([0, 1, 2], "got 3 columns; expected 2"),
    ],
)
def test_wrong_columns_are_listed(pca, model_id, frame, names, cause):
    pca.fit(model_id, frame)
    for call in (pca.transform, pca.partial_fit):
        with pytest.raises(streampca.InvalidArgumentError, match=cause):
            call(model_id, pd.DataFrame(np.ones((4, len(names))), columns=names))


@pytest.mark.parametrize("wanted", [0, -1, 3, 0.0, 2.0, np.nan, True, "mle"])
def test_an_impossible_number_of_components_is_refused(pca, model_id, wanted):
    with pytest.raises(streampca.InvalidArgumentError, match="n_components"):
        pca.fit(model_id, B, n_components=wanted)


def test_options_may_be_numpy_scalars_but_not_misspelt(pca, model_id):
    model = pca.fit(model_id, B, n_components=np.int64(1), whiten=np.True_)
    assert model.options == streampca.Options(1, True, False, np.inf, 0, "refuse")
    with pytest.raises(TypeError, match="standardise"):
        pca.partial_fit(model_id, B, standardise=True)


def test_series_are_paired_only_if_their_indexes_agree(pca, model_id, frame):
    with pytest.raises(streampca.InvalidArgumentError, match=r"another index.*'load'"):
        pca.fit(model_id, {"temp": frame.temp, "load": frame.load[::-1]})
    assert_is_model_of_b(pca.fit(model_id, dict(frame)))


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"feature_names": {"temp", "load"}}, "INVALID_FEATURE_NAMES"),
        ({"feature_names": 2}, "INVALID_FEATURE_NAMES"),
        ({"producer_id": "p", "sequence": (1, 2, 3)}, "INVALID_NUMBER"),
        ({"series": 0}, "INVALID_NAME"),
    ],
)
def test_arguments_of_the_wrong_kind(pca, model_id, arguments, reason):
    with pytest.raises(streampca.InvalidArgumentError) as caught:
        pca.partial_fit(model_id, B, **arguments)
    assert caught.value.reason == reason
