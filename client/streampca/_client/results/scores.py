"""Scores remember the revision that made them, so that they are inverted with the same one."""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from streampca._client.results.model import Model
from streampca._client.tables import Table, is_pandas, is_polars
from streampca._core.arrays import Floats
from streampca._core.gaps import NO_GAPS, Gaps
from streampca._core.pickles import public

_NUMERIC_LABELS = "numeric_labels"


@public
class Revision(int):
    """A revision's number that holds its `model`, to invert scores once the server has let it go.

    It is an int so that it goes wherever the number does, as through a pandas frame's `attrs`.
    """

    model: Model

    def __new__(cls, model: Model) -> Self:
        revision = super().__new__(cls, model.revision)
        revision.model = model
        return revision

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)

    def __deepcopy__(self, _: object) -> Self:
        return self  # It never changes, and pandas deep-copies `attrs` at every step.


class Origin(NamedTuple):
    model_id: str
    revision: int


# A Polars frame has no metadata that its slices and copies inherit, but they share its memory. So
# these are the origins of the arrays behind such frames, by range of addresses, while they live.
_POLARS_ORIGINS: dict[range, Origin] = {}


@public
class Scores(np.ndarray[Any, np.dtype[np.floating[Any]]]):
    """An array that knows its `model_id` and `revision`, also when sliced, copied or pickled.

    `gaps` is what the call that made it skipped or imputed.
    """

    model_id: str | None
    revision: int | None
    gaps: Gaps

    @classmethod
    def of(cls, values: Floats, model_id: str | None, revision: int | None, gaps: Gaps) -> Self:
        scores = values.view(cls)
        scores.model_id, scores.revision, scores.gaps = model_id, revision, gaps
        return scores

    def __array_finalize__(self, source: object) -> None:
        self.model_id = getattr(source, "model_id", None)
        self.revision = getattr(source, "revision", None)
        self.gaps = getattr(source, "gaps", NO_GAPS)

    def __array_wrap__(
        self, array: Any, context: Any = None, return_scalar: bool = False, /
    ) -> Any:
        if return_scalar or array.ndim == 0:
            return array[()]
        result = super().__array_wrap__(array, context, False)
        operands = context[1] if context else ()
        if len({origin_of(each) for each in operands if isinstance(each, Scores)}) > 1:
            return result.view(np.ndarray)
        return result

    def __setitem__(self, key: Any, values: Any, /) -> None:
        super().__setitem__(key, values)
        if isinstance(values, Scores) and origin_of(values) != origin_of(self):
            # No one revision inverts a mixture, in this array or in those it is a view of.
            mixed: object = self
            while isinstance(mixed, Scores):
                mixed.model_id, mixed.revision, mixed = None, None, mixed.base

    def __reduce__(self) -> tuple[Any, ...]:
        return np.ndarray.view, (self.view(np.ndarray), type(self)), vars(self)

    def __setstate__(self, state: Any, /) -> None:
        vars(self).update(state)


def score_names(count: int) -> tuple[str, ...]:
    return tuple(f"pc{number}" for number in range(1, count + 1))


def as_scores(values: Floats, like: Table, origin: Origin, gaps: Gaps) -> Any:
    """Scores in the kind of container that the rows came in."""
    if like.frame is None:
        return Scores.of(like.shaped(values, ()), *origin, gaps)
    if not is_pandas(like.frame):
        values = _registered(values, origin)
    frame = like.shaped(values, score_names(values.shape[1]))
    if is_pandas(frame):
        frame.attrs.update(model_id=origin.model_id, revision=origin.revision, gaps=gaps)
        labels = like.frame.axes[-1]
        if like.names and labels.dtype.kind in "iuf":
            frame.attrs[_NUMERIC_LABELS] = labels.tolist()
    else:
        frame.model_id, frame.revision, frame.gaps = *origin, gaps
    return frame


def labels_for(scores: Any, names: Sequence[str]) -> list[Any]:
    """The model's names, as numbers again where the frame that was transformed had numbers."""
    numbers = scores.attrs.get(_NUMERIC_LABELS, ()) if is_pandas(scores) else ()
    originals = {str(number): number for number in numbers}
    return [originals.get(name, name) for name in names]


def origin_of(scores: Any) -> Origin | None:
    if isinstance(scores, Scores):
        model_id, revision = scores.model_id, scores.revision
    elif is_pandas(scores):
        model_id, revision = scores.attrs.get("model_id"), scores.attrs.get("revision")
    elif is_polars(scores):
        model_id, revision = _origin_in_polars(scores)
    else:
        return None
    return Origin(model_id, revision) if model_id and revision else None


def _registered(values: Floats, origin: Origin) -> Floats:
    """A copy that Polars can use in place, column by column."""
    columns = values.copy(order="F")
    addresses = range(start := columns.ctypes.data, start + columns.nbytes)
    _POLARS_ORIGINS[addresses] = origin
    weakref.finalize(columns, _POLARS_ORIGINS.pop, addresses, None)
    return columns


def _origin_in_polars(frame: Any) -> tuple[Any, Any]:
    if "revision" in vars(frame):
        return vars(frame).get("model_id"), frame.revision
    views = [column.to_numpy() for column in frame if column.dtype.is_float()]
    starts = [view.ctypes.data for view in views]
    found = {
        origin
        for addresses, origin in _POLARS_ORIGINS.copy().items()
        if any(start in addresses for start in starts)
    }
    return found.pop() if len(found) == 1 else (None, None)
