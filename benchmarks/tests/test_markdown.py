"""The Markdown report gives each piece of work one row, and hides no target or failure."""

from benchmarks.report import markdown
from benchmarks.results import Figure, Result, Run, Standing


def standing(name, role, seconds, *, error=None, target=None):
    return Standing(name, role, [seconds] * 3, error, target)


def comparison(*others, **options):
    ours = standing("streampca", "ours", 0.01, error=1e-14)
    return Result("targets/fit", "Fit", standings=[ours, *others], **options)


def check(title, *figures, **options):
    return Result(f"scale/{title}", title, figures=list(figures), **options)


def rows(*results):
    """The rows of the report's only table, with their cells by the head of the column."""
    lines = markdown.render(Run({}, list(results))).splitlines()
    heads, _, *body = [line[2:-2].split(" | ") for line in lines if line.startswith("|")]
    return [dict(zip(heads, cells, strict=True)) for cells in body]


def test_a_comparison_shows_the_fastest_peer_and_the_tightest_limit():
    result = comparison(
        standing("slow", "peer", 2),
        standing("fast", "peer", 0.03, target=2),
        standing("product", "limit", 0.001),
        standing("echo", "limit", 0.005),
    )
    assert rows(result) == [
        {
            "Work": "Fit",
            "streampca": "10.0 ms",
            "Fastest peer": "30.0 ms (fast)",
            "Ratio": "3.00×",
            "Limit": "5.00 ms (echo)",
            "Target": "2×, met",
        }
    ]


def test_a_target_against_another_contestant_names_it_and_gives_its_ratio():
    result = comparison(
        standing("slow", "peer", 0.1, target=20), standing("fast", "peer", 0.03, target=2)
    )
    assert rows(result)[0]["Target"] == "2×, met<br>20× slow: MISSED at 10.0×"


def test_only_an_approximate_peer_is_marked():
    found = rows(*(comparison(standing("peer", "peer", 1, error=e)) for e in (1e-10, 1e-2)))
    assert [row["Fastest peer"] for row in found] == ["1.00 s (peer)", "1.00 s (peer†)"]


def test_empty_columns_are_left_out():
    assert rows(comparison(rate_of="rows")) == [{"Work": "Fit", "streampca": "100 rows/s"}]


def test_a_wrong_answer_is_flagged_and_meets_no_target():
    [row] = rows(comparison(standing("peer", "peer", 1, target=2), failures=["off by 1e-2"]))
    assert (row["Work"], row["Target"]) == ("Fit (FAILED)", "2×, MISSED")


def test_checks_with_the_same_figures_get_a_column_for_each():
    small = check("Small", Figure("file", 1, "MB"), Figure("peak", 2, "MB", at_most=5))
    large = check("Large", Figure("file", 3, "MB"), Figure("peak", 6, "MB", at_most=5))
    assert rows(small, large) == [
        {"Work": "Small", "file": "1.00 MB", "peak": "2.00 MB (at most 5 MB, met)"},
        {"Work": "Large", "file": "3.00 MB", "peak": "6.00 MB (at most 5 MB, MISSED)"},
    ]


def test_other_checks_list_their_figures_and_a_crash_keeps_its_row():
    stream = check("Stream", Figure("time", 6, "s"), Figure("growth", 1, "×", at_most=1.25))
    assert rows(stream, check("Models", failures=["crashed"])) == [
        {"Work": "Stream", "Measured": "time: 6.00 s<br>growth: 1.00× (at most 1.25×, met)"},
        {"Work": "Models (FAILED)", "Measured": ""},
    ]
