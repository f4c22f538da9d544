"""Scores back to rows, with the checks that the server and the SDK both make."""

from dataclasses import replace

import numpy as np

from streampca._core.arrays import Floats
from streampca._core.errors import InvalidArgumentError, quote
from streampca._core.gaps import has_gaps
from streampca._core.options import Options
from streampca._core.projection import Projection
from streampca._core.state import Batch
from streampca._core.state.batch import is_surely_within

_LARGEST = {4: float(np.finfo(np.float32).max), 8: float(np.finfo(np.float64).max)}


def invert(
    scores: Batch, projection: Projection, options: Options, model_id: str, revision: int
) -> Floats:
    """The rows in float64, without lagged columns."""
    if (found := scores.rows.shape[1]) != (count := len(projection.components)):
        raise InvalidArgumentError(
            f"got {found:,} scores to a row; revision {revision} of model {quote(model_id)} has "
            f"{count:,} components",
            "COLUMN_MISMATCH",
        )
    replace(scores, may_have_gaps=options.missing == "skip").check_values()
    rows = projection.inverse_transform(scores.rows, options.n_columns(len(projection.mean)))
    check_fits_type(rows, scores)
    return rows


def check_fits_type(result: Floats, given: Batch) -> None:
    """Refuse a result that is too large for the float type of what it was made from."""
    largest = _LARGEST[given.rows.itemsize]
    if is_surely_within(result, largest):
        return
    was_skipped = has_gaps(given.rows) & np.isnan(result).all(axis=1)
    fits = (np.abs(result) <= largest).all(axis=1) | was_skipped
    if not fits.all():
        raise InvalidArgumentError(
            f"the answer for row {given.first_row + int(fits.argmin())} is too large for "
            f"float{8 * given.rows.itemsize}",
            "ANSWER_OVERFLOW",
        )
