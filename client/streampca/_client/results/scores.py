"""Scores remember the revision that made them, so that they are inverted with the same one."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from streampca._client.tables import Table, is_pandas
from streampca._core.arrays import Floats
from streampca._core.gaps import NO_GAPS, Gaps
from streampca._core.pickles import public

_ATTRIBUTE = "streampca_origin"
_NUMERIC_LABELS = "numeric_labels"


class Origin(NamedTuple):
    model_id: str
    revision: int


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
    frame = like.shaped(values, score_names(values.shape[1]))
    if is_pandas(frame):
        frame.attrs.update(model_id=origin.model_id, revision=origin.revision, gaps=gaps)
        labels = like.frame.axes[-1]
        if like.names and labels.dtype.kind in "iuf":
            frame.attrs[_NUMERIC_LABELS] = labels.tolist()
    else:
        setattr(frame, _ATTRIBUTE, origin)
        frame.gaps = gaps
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
    else:
        model_id, revision = getattr(scores, _ATTRIBUTE, (None, None))
    return Origin(model_id, revision) if model_id and revision else None
