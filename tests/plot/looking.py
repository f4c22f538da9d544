"""What a reader sees of a figure: the texts that were really drawn, and where."""

from itertools import combinations
from unittest.mock import patch

from matplotlib.text import Text

AWKWARD_NAMES = [
    "cost in $ per $",
    r"$\frac{$",
    "_private",
    "<script>alert(1)</script>",
    "red\x1b[31m\nline\u202e",
    "a very long name " * 12 + "1",
    "a very long name " * 12 + "2",
]


def drawn_texts(figure):
    """Each text with its box. Axes also hold tick labels that are out of range and never drawn."""
    drawn, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            drawn[text] = text.get_text(), Text.get_window_extent(text, renderer)

    with patch.object(Text, "draw", record):
        figure.canvas.draw()
    return list(drawn.values())


def legible_texts(figure):
    """The texts of a figure, none of which may overlap another or run off the edge."""
    texts = drawn_texts(figure)
    clashes = [(a, b) for (a, one), (b, other) in combinations(texts, 2) if one.overlaps(other)]
    assert not clashes, f"overlapping: {clashes}"
    page = figure.bbox.padded(1)
    cut = [text for text, box in texts if page.count_contains(box.corners()) < 4]
    assert not cut, f"off the edge: {cut}"
    return [text for text, _ in texts]
