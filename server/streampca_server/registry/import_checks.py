"""The decomposition of imported moments, with the very components that they were exported with.

Solving again is not enough: it would lose the signs, and could turn components of equal variance.
"""

from dataclasses import replace

import numpy as np

from streampca._core.alarms import saving
from streampca._core.arrays import Array
from streampca._core.limits import MAX_VALUE
from streampca._core.solver.decomposition import Decomposition
from streampca._core.state import Moments
from streampca._core.state.validation import check_moments
from streampca._wire.model_file import ModelFile, damaged

_SLACK = 1e-6
# The window of `learning_gate`.
_MOST_ALARMS = 100


@np.errstate(all="ignore")
def check_contents(contents: ModelFile) -> None:
    options, moments = contents.options, contents.moments
    if options.missing == "impute":
        kept = moments.calibration_rows
        recent, sample = (np.where(np.isnan(r), 0, r) for r in (kept.recent, kept.sample))
        moments = replace(moments, calibration_rows=replace(kept, recent=recent, sample=sample))
    check_moments(moments)
    if (saved := moments.calibration_rows.saved) and not saving.is_valid(saved):
        raise damaged("its saved calibration is too large, or not finite")
    if saved and saved.trimmed:
        check_moments(saved.trimmed)
    for name, rows in (("components", contents.components), ("dormant", contents.dormant)):
        if not (np.abs(np.einsum("ij,ij->i", rows, rows) - 1) <= _SLACK).all():
            raise damaged(f"its {name} are not unit vectors")
    for _, history, alarms in contents.series:
        sizes = np.abs(history[~np.isnan(history)] if options.allows_gaps else history)
        if len(history) > (options.lags or 0) or not (sizes <= MAX_VALUE).all():
            raise damaged("the last rows of a series do not suit its options")
        if len(alarms) > _MOST_ALARMS or not np.isin(alarms, (0, 1)).all():
            raise damaged("the recent alarms of a series are too many, or not 0 or 1")


def with_components(found: Decomposition, moments: Moments, components: Array) -> Decomposition:
    """Refuses components that are not principal axes of the moments, in the order found."""
    if components.shape != found.components.shape:
        raise damaged(f"it has {len(components):,} components, not {len(found.components):,}")
    # One random mixture stands for all the components, at a cost that is small beside the solve.
    weights = np.random.default_rng(0).standard_normal(len(components))
    mixture = weights @ components
    units = np.where(found.deviations > 0, 1 / found.scale, 0)
    image = moments.scatter.times(mixture * units)
    error = image * units / (moments.total_weight - 1)
    error -= (weights * found.explained_variance) @ components
    slack = _SLACK * np.linalg.norm(weights)
    is_orthogonal = np.linalg.norm(components @ mixture - weights) <= slack
    if not (is_orthogonal and np.abs(error).max() <= slack * found.explained_variance[0]):
        raise damaged("its components are not those of its moments")
    return replace(found, components=components)
