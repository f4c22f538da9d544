"""What a caller is told about one revision of a model."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from streampca._core.arrays import Array
from streampca._core.definition import Definition
from streampca._core.gaps import NO_GAPS, Gaps
from streampca._core.options import Options
from streampca._core.projection import Projection

if TYPE_CHECKING:
    # The solver needs SciPy, which a client that only calls a server should not wait for.
    from streampca._core.solver.decomposition import Decomposition


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class ModelAttributes:
    """The data of the SDK's `Model`, which documents it and adds its methods."""

    id: str
    revision: int
    options: Options
    n_samples: int
    total_weight: float
    n_features: int
    n_components: int
    rank: int
    feature_names: tuple[str, ...] | None = field(repr=False)
    mean: Array = field(repr=False)
    scale: Array = field(repr=False)
    components: Array = field(repr=False)
    explained_variance: Array = field(repr=False)
    explained_variance_ratio: Array = field(repr=False)
    singular_values: Array = field(repr=False)
    noise_variance: float
    gaps: Gaps = field(default=NO_GAPS, repr=False)

    @classmethod
    def of(
        cls, definition: Definition, found: "Decomposition", model_id: str = "", revision: int = 0
    ) -> Self:
        variances = found.explained_variance
        return cls(
            id=model_id,
            revision=revision,
            options=definition.options,
            n_samples=found.n_samples,
            total_weight=found.total_weight,
            n_features=definition.n_features,
            n_components=len(variances),
            rank=found.rank,
            feature_names=definition.feature_names or None,
            mean=found.mean,
            scale=found.scale,
            components=found.components,
            explained_variance=variances,
            explained_variance_ratio=variances / (found.total_variance or 1),
            singular_values=(variances * (found.total_weight - 1)) ** 0.5,
            noise_variance=found.noise_variance,
        )


def projection_of(model: ModelAttributes) -> Projection:
    arrays = model.mean, model.scale, model.components, model.explained_variance
    return Projection(*arrays, bool(model.options.whiten), bool(model.options.standardize))
