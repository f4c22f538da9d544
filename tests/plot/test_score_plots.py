"""Scores and biplots."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import same_color
from matplotlib.quiver import Quiver
from numpy.testing import assert_allclose

import streampca
from streampca import plot
from tests.plot.looking import AWKWARD_NAMES, legible_texts
from tests.support.data import B, correlated, public_data

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(scope="module")
def cloud(fit):
    return fit(correlated(90, 7), feature_names=AWKWARD_NAMES)


def dots(ax):
    return ax.collections[-1]


def in_order(points):
    return np.array(sorted(np.round(points, 9).tolist()))


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_each_row_is_drawn_where_it_scores_in_the_colour_of_its_label(fit):
    ax = pyplot.figure(layout="constrained").add_subplot()
    assert plot.scores(*fit(B), ["far", "far", "_near", "_near"], ax=ax) is ax
    points, colours = dots(ax).get_offsets(), dots(ax).get_facecolors()[:, :3]
    assert_allclose(in_order(points), [[-10, 0], [0, -5], [0, 5], [10, 0]])
    assert key(ax) == ["_near", "far"]
    for point, colour in zip(points, colours, strict=True):
        handle = ax.get_legend().legend_handles[int(abs(point[0]) > 1)]
        assert same_color(handle.get_color(), colour)
    assert {"pc1 (80.0% of the variance)", "pc2 (20.0% of the variance)"} <= set(
        legible_texts(ax.figure)
    )
    assert ax.get_aspect() == 1


def test_a_flat_cloud_is_stretched_and_says_so(fit):
    ax = plot.scores(*fit(correlated(50, 2)))
    assert ax.get_aspect() == "auto"
    assert "The axes have different scales" in legible_texts(ax.figure)


@pytest.mark.parametrize("options", [{}, {"whiten": True}, {"standardize": True}], ids=str)
def test_points_times_arrows_give_the_rows(fit, options):
    model, scores = fit(B + 100, feature_names=["temp", "load"], **options)
    ax = plot.biplot(model, scores)
    assert {"temp", "load"} <= set(legible_texts(ax.figure))
    (quiver,) = ax.findobj(Quiver)
    tips = {text.get_text(): text.xy for text in ax.texts}
    assert_allclose(np.column_stack([quiver.U, quiver.V]), list(tips.values()))
    upper, right = ax.child_axes
    per_unit = np.ptp([upper.get_xlim(), right.get_ylim()], axis=1) / ax.viewLim.size
    arrows = np.array([tips["temp"], tips["load"]]) * per_unit
    expected = B / B.std(axis=0, ddof=1) if "standardize" in options else B
    assert_allclose(in_order(dots(ax).get_offsets().data @ arrows.T), in_order(expected), atol=1e-8)


@pytest.mark.parametrize("kind", ["spread", "bunched", "plant"])
def test_fifty_arrows_are_all_named_without_overlap(fit, kind):
    rng = np.random.default_rng(0)
    if kind == "plant":
        rows = np.loadtxt(public_data("tep/d00.dat")).T
    else:
        rows = rng.normal(size=(200, 50)) + (kind == "bunched") * 9 * rng.normal(size=(200, 1))
    names = [f"sensor {number}" for number in range(rows.shape[1])]
    model, scores = fit(rows, feature_names=names, standardize=True, n_components=2)
    figure = plot.biplot(model, scores, top=len(names)).figure
    assert set(names) <= set(legible_texts(figure))

    figure.set(size_inches=(3.4, 3), dpi=200)
    assert 10 < len(set(names) & set(legible_texts(figure))) < len(names)

    texts = legible_texts(plot.biplot(model, scores).figure)
    assert f"The 20 longest of {len(names)} arrows" in texts
    longest = np.argsort(-np.hypot(*model.components))[:20]
    assert set(texts) & set(names) == {names[each] for each in longest}


@pytest.mark.parametrize("scale", [1e-20, 0.003, 0.4, 900, 1e5])
def test_any_scale_is_legible(fit, scale):
    model, scores = fit(correlated(60, 6) * scale)
    assert "column 5" in legible_texts(plot.biplot(model, scores, ["a", "b"] * 30).figure)


def test_awkward_names_and_labels_stay_text(cloud):
    texts = legible_texts(plot.biplot(*cloud, (AWKWARD_NAMES * 13)[:90]).figure)
    for name in *AWKWARD_NAMES[:4], "a very long n…ry long name 2":
        assert texts.count(name) == 2


@pytest.mark.parametrize("draw", [plot.scores, plot.biplot])
def test_long_labels_stay_apart_and_leave_the_points_their_width(cloud, draw):
    labels = [f"Production site number {row % 6} of the northern region" for row in range(90)]
    ax = draw(*cloud, labels)
    assert key(ax) == [f"Product…mber {site} of t…region" for site in range(6)]
    assert set(key(ax)) <= set(legible_texts(ax.figure))
    assert ax.get_position().width > 0.7


def test_names_that_differ_only_in_the_middle_stay_apart(pca, fit):
    names = [f"Temperature of reactor {each} cooling water outlet" for each in "ABC"]
    rows = correlated(60, 3)
    model, scores = fit(rows, feature_names=names)
    report = pca.score(model.id, rows, top_sensors=3)
    shown = {f"Tempera…ctor {each} cool…outlet" for each in "ABC"}
    for ax in plot.biplot(model, scores), plot.loadings(model), plot.contributions(report):
        assert shown <= set(legible_texts(ax.figure))
    assert all(name in str(model) for name in shown)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["a", None, np.nan, pd.NA, "", "NA"] * 15, ["NA", "a", "(no label)"]),
        ([10, 9, 2] * 30, ["2", "9", "10"]),
        ([*"abcdefg" * 12, *"uvwxyz"], [*"abcdefg", "(6 others)"]),
        ([None] * 90, ["(no label)"]),
    ],
)
def test_the_key(cloud, labels, expected):
    ax = plot.scores(*cloud, labels)
    assert key(ax) == expected
    assert set(expected) <= set(legible_texts(ax.figure))
    assert len(np.unique(dots(ax).get_facecolors(), axis=0)) == len(expected)


@pytest.mark.parametrize("draw", [plot.scores, plot.biplot])
def test_many_numbers_get_a_colour_scale(cloud, draw):
    ax = draw(*cloud, ["NA", *map(str, range(11, 100))])
    assert ax.figure.axes[1].get_ylim() == (11, 99)
    assert "(no label)" in legible_texts(ax.figure)


def test_labels_that_all_differ_name_a_few_rows(cloud):
    (model, scores), names = cloud, [f"site {number}" for number in range(90)]
    ax = plot.scores(model, scores[:40], names[:40])
    assert set(names[:40]) <= set(legible_texts(ax.figure))
    assert_allclose([text.xy for text in ax.texts], scores[:40, :2])
    assert "Not coloured" in plot.scores(model, scores, names).get_title("left")


@pytest.mark.parametrize("draw", [plot.scores, plot.biplot])
@pytest.mark.parametrize("n_missing", [3, 90])
def test_rows_without_scores_are_counted(cloud, draw, n_missing):
    model, scores = cloud[0], cloud[1].copy()
    scores[:n_missing] = np.nan
    ax = draw(model, scores, ["a", "b"] * 45)
    assert len(dots(ax).get_offsets()) == 90 - n_missing
    assert f"{n_missing} rows without scores left out" in legible_texts(ax.figure)


def test_a_million_rows_keep_their_outlier_and_their_rare_group(fit):
    scores = np.random.default_rng(0).normal(size=(1_000_000, 2))
    labels = ["usual"] * len(scores)
    scores[123_456], labels[654_321] = (30, 30), "rare"
    ax = plot.scores(fit(B)[0], scores, labels)
    points = dots(ax).get_offsets().tolist()
    assert len(points) < 25_000
    assert scores[123_456].tolist() in points
    assert scores[654_321].tolist() in points
    assert f"{len(points):,} of 1,000,000 rows" in ax.get_title("left")


def test_one_component_is_drawn_by_row(fit):
    model, scores = fit(B, n_components=1)
    points = dots(plot.scores(model, scores)).get_offsets()
    assert_allclose(in_order(points), [[0, 10], [1, -10], [2, 0], [3, 0]])
    assert legible_texts(plot.biplot(model, scores).figure) == [
        "A biplot needs two components with variance."
    ]


def test_other_components_of_a_frame_of_scores(fit):
    model, scores = fit(pd.DataFrame(correlated(20, 4), columns=list("abcd")))
    ax = plot.biplot(model, scores, components=(3, 1))
    assert ax.get_xlabel().startswith("pc3")
    assert_allclose(in_order(dots(ax).get_offsets()), in_order(scores[["pc3", "pc1"]].to_numpy()))


def test_bad_input(pca, fit):
    model, scores = fit(B)
    pca.partial_fit(model.id, [[90, 1]])
    for arguments, keywords, message in [
        ((pca.get_model(model.id), scores), {}, f"scores are from .* revision {model.revision}"),
        ((model, np.ones((4, 3))), {}, r"shape \(4, 3\)"),
        ((model, scores, ["a"]), {}, "1 label for 4 rows"),
        ((model, scores), {"components": (0, 1)}, "1 to 2"),
        ((model, scores), {"components": (1, 1)}, "two different"),
        ((model, scores), {"top": 0}, "top is 0"),
    ]:
        with pytest.raises(streampca.InvalidArgumentError, match=message):
            plot.biplot(*arguments, **keywords)
