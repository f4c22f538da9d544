"""Opens the pickles of release 0.1.0, which named that release's inner modules.

`pickle.load` imports a module and gets a name from it, so each old module has a stand-in.
"""

import sys
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

_MODULES = (
    *("columns", "credentials", "errors", "gaps", "model", "options", "reports", "scores"),
    *("moments", "moments.state", "moments.witnesses"),
    *("sklearn.estimator", "sklearn.ledger", "dask.carrying"),
)


class _Fields:
    """Stands in for a private dataclass, which was pickled as the list of its values."""

    def __setstate__(self, values: list[Any]) -> None:
        self.values = values


def _estimator_state(options: Any, columns: _Fields, moments: _Fields) -> dict[str, Any]:
    import numpy as np

    *values, scatter, rows = moments.values
    names = "n_samples", "total_weight", "squared_weight", "mean", "mean_remainder"
    row_names = "recent", "recent_weights", "sample", "sample_keys"
    encoded = dict(zip((*names, *row_names), (*values, *rows.values), strict=True))
    encoded["is_factored"] = is_factored = len(scatter) < scatter.shape[1]
    encoded["scatter"] = scatter if is_factored else scatter[np.tril_indices(len(scatter))]
    return {"options": options, "feature_names": columns.values[1], "moments": encoded}


def _scores(values: Any, model_id: Any, revision: Any, gaps: Any) -> Any:
    return resolve_name("streampca:Scores").of(values, model_id, revision, gaps)


_PRIVATE = {
    **dict.fromkeys(("Columns", "Moments", "Witnesses"), _Fields),
    "Ledger": _estimator_state,
    "_marked": _scores,
    "carried": lambda values, origin, gaps: _scores(values, origin[0], origin[1], gaps),
}


def _find(name: str) -> Any:
    if name == "PCA":
        return resolve_name("streampca.sklearn:PCA")
    return _PRIVATE.get(name) or getattr(sys.modules["streampca"], name)


def install() -> None:
    for name in _MODULES:
        module = sys.modules[f"streampca.{name}"] = ModuleType(f"streampca.{name}")
        vars(module).update(__getattr__=_find, __file__=None, __path__=[])
