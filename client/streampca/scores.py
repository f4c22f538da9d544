"""Scores remember the revision that made them, so that they are inverted with the same one."""

from typing import Any, NamedTuple

import numpy as np

from streampca.moments import Floats
from streampca.tables import Table, is_pandas

_ATTRIBUTE = "streampca_origin"


class Origin(NamedTuple):
    model_id: str
    revision: int


class Scores(np.ndarray[Any, np.dtype[np.floating[Any]]]):
    """An array that knows its `model_id` and `revision`, also when sliced, copied or pickled."""

    model_id: str | None
    revision: int | None

    def __array_finalize__(self, source: object) -> None:
        self.model_id = getattr(source, "model_id", None)
        self.revision = getattr(source, "revision", None)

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

    def __reduce__(self) -> tuple[Any, ...]:
        return _marked, (self.view(np.ndarray), self.model_id, self.revision)


def score_names(count: int) -> tuple[str, ...]:
    return tuple(f"pc{number}" for number in range(1, count + 1))


def as_scores(values: Floats, like: Table, origin: Origin) -> Any:
    """Scores in the kind of container that the rows came in."""
    if like.frame is None:
        return _marked(like.shaped(values, ()), *origin)
    frame = like.shaped(values, score_names(values.shape[1]))
    if is_pandas(frame):
        frame.attrs.update(model_id=origin.model_id, revision=origin.revision)
    else:
        setattr(frame, _ATTRIBUTE, origin)
    return frame


def origin_of(scores: Any) -> Origin | None:
    if isinstance(scores, Scores):
        model_id, revision = scores.model_id, scores.revision
    elif is_pandas(scores):
        model_id, revision = scores.attrs.get("model_id"), scores.attrs.get("revision")
    else:
        model_id, revision = getattr(scores, _ATTRIBUTE, (None, None))
    return Origin(model_id, revision) if model_id and revision else None


def _marked(values: Floats, model_id: str | None, revision: int | None) -> Scores:
    scores = values.view(Scores)
    scores.model_id, scores.revision = model_id, revision
    return scores
