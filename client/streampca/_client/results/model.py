"""What the SDK returns about models. All of it is frozen."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from streampca._client.results.display import as_html, as_text
from streampca._core.columns import Columns
from streampca._core.extras import needs_extra
from streampca._core.gaps import NO_GAPS, Gaps
from streampca._core.model import ModelAttributes
from streampca._core.options import Options
from streampca._core.pickles import public


@public
class Model(ModelAttributes):
    """One revision of a model. The names have scikit-learn's meanings, with the n - 1 divisor.

    With d features and k components, `mean` and `scale` have shape (d,), `components` (k, d), and
    the variances and singular values (k,). Scores are `(X - mean) / scale @ components.T`, divided
    by `sqrt(explained_variance)` if the model whitens. Weights count as repeats of a row, so the n
    of the divisor is `total_weight`, while `n_samples` counts each row once.

    With lags, the features are the row's columns followed by those of each earlier row. `gaps` is
    what the `fit` that returned this model skipped or imputed.
    """

    __slots__ = ()

    def to_sklearn(self) -> Any:
        """scikit-learn's own PCA with this transform, for use without streampca.

        A model that standardizes gives a Pipeline of a StandardScaler and the PCA.
        """
        with needs_extra("sklearn"):
            from streampca._client.results.to_sklearn import to_sklearn

        return to_sklearn(self)

    def __str__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)


@public
@dataclass(frozen=True, slots=True, kw_only=True)
class ModelInfo:
    """A model without its matrices. `list_models` leaves out names and lists of revisions too."""

    id: str
    revision: int
    options: Options
    n_samples: int
    n_features: int
    feature_names: tuple[str, ...] | None = field(repr=False)
    tags: Mapping[str, int]
    fitted_revisions: tuple[int, ...]
    created_at: datetime
    updated_at: datetime
    kept_revisions: tuple[int, ...] = ()


@public
@dataclass(frozen=True, slots=True)
class Acknowledgement:
    """A revision that is on disk and includes the rows sent, and the rows it has in all.

    `duplicate` means that an earlier call had the same request ID, or the same or a higher
    sequence, so this one added nothing.
    """

    id: str
    revision: int
    n_samples: int
    gaps: Gaps = NO_GAPS
    # Not compared, so that a repeat equals the first acknowledgement.
    duplicate: bool = field(default=False, compare=False)


def input_columns(model: Model | ModelInfo) -> Columns:
    """The columns that rows must have, which are the model's without the lagged ones."""
    count = model.n_features  # A Model's includes the lagged columns, and a ModelInfo's does not.
    count = model.options.n_columns(count) if isinstance(model, Model) else count
    return Columns(count, (model.feature_names or ())[:count])
