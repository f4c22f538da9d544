"""Colours, axes, legends and argument checks shared by all plots. No global setting changes."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Final

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation, Transform

from streampca._client.results.display import percent
from streampca._client.results.model import Model
from streampca._core.errors import InvalidArgumentError, quote

# Okabe and Ito's colours, which are distinguishable with the common kinds of colour blindness.
PALETTE: Final = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000"
BLUE, RED = PALETTE[0], PALETTE[5]
INK, GREY, FAINT = "#222222", "#999999", "#E3E3E3"

# For users' text, in which a dollar sign starts no formula.
PLAIN_TEXT: Final[dict[str, Any]] = {"parse_math": False, "usetex": False}
NO_VARIANCE: Final = "The rows do not vary."


def get_axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    if ax is None:
        # Imported only here, since pyplot picks a window system and keeps its figures alive.
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def show_message(ax: Axes | None, text: str) -> Axes:
    """Say why there is nothing to draw."""
    ax = get_axes(ax)
    ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def add_note(ax: Axes, *lines: str) -> None:
    """A note above the axes on what they show or leave out."""
    ax.set_title("\n".join(filter(None, lines)), loc="left", fontsize="small", color="#555555")


def legend(ax: Axes, handles: Sequence[Artist], names: Sequence[str], **placing: Any) -> None:
    # Named afterwards, because matplotlib can drop an entry that starts with an underscore.
    box = ax.legend(handles, ["-"] * len(names), frameon=False, fontsize="small", **placing)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN_TEXT)


def legend_above(ax: Axes, handles: Sequence[Artist], names: Sequence[str]) -> None:
    placing = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
    legend(ax, handles, names, ncols=len(names), **placing)


def font_size() -> float:
    return FontProperties().get_size_in_points()


def shift(ax: Axes, right: float, up: float = 0) -> Transform:
    """An offset in multiples of the font size."""
    inches = font_size() / 72
    return ScaledTranslation(right * inches, up * inches, ax.figure.dpi_scale_trans)


def integer_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter("{x:,.0f}")


def n_varying(model: Model) -> int:
    """How many components have variance. The direction of any other is arbitrary."""
    return min(model.n_components, model.rank)


def component_index(model: Model, number: int) -> int:
    last = n_varying(model)
    if not (isinstance(number, Integral) and 1 <= number <= last):
        raise bad_argument("the component", number, f"those with variance are 1 to {last}")
    return number - 1


def component_title(model: Model, index: int) -> str:
    return f"pc{index + 1} ({percent(model.explained_variance_ratio[index])} of the variance)"


def check_top(top: int) -> None:
    if not (isinstance(top, Integral) and top >= 1):
        raise bad_argument("top", top, "give a count from 1")


def bad_argument(name: str, value: object, advice: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"{name} is {quote(value)}; {advice}", "INVALID_OPTION")
