"""streampca.dask beside dask-ml, each on a cluster of its own with the same shape and rows."""

from dataclasses import replace
from typing import Any

from benchmarks import oracle
from benchmarks.cases import Case, Check, Comparison, Entry
from benchmarks.data import Dataset, Rows
from benchmarks.lab import Lab
from benchmarks.results import Figure, Result
from benchmarks.services import STREAMPCA
from benchmarks.workers import JobError

_K = 8
# `full` is exact, and `randomized` is what dask-ml picks for these shapes.
_SOLVERS = "full", "randomized"
_SHAPES: dict[str, tuple[Dataset, dict[str, Any]]] = {
    "tall": (Dataset(4_000_000, 32), {"partitions": 16, "frame": None}),
    "broad": (Dataset(250_000, 256), {"partitions": 8, "frame": None}),
    "frame": (Dataset(2_000_000, 32), {"partitions": 8, "frame": "pandas"}),
}
_PARTITION = Dataset(125_000, 32)
_MEGABYTE = 1e6


class _OnClusters(Comparison):
    def run(self, lab: Lab) -> Result:
        try:
            return super().run(lab)
        finally:
            for entry in self.entries[:1] if lab.ours_only else self.entries:
                lab.worker(entry.environment).run("cluster.stop")


def _ours(job: str, **options: Any) -> Entry:
    return Entry("streampca", "ours", f"dask.{job}", {"k": _K, **options}, server=STREAMPCA)


def _peer(job: str, **options: Any) -> Entry:
    name = f"dask-ml, {options['solver']}" if "solver" in options else "dask-ml"
    return Entry(name, "peer", f"dask_peer.{job}", {"k": _K, **options}, "daskml", target=2)


def _model(rows: Rows) -> oracle.Decomposition:
    return oracle.decompose(rows, _K)


def _compare(name: str, dataset: Dataset, layout: dict[str, Any]) -> list[Case]:
    what = (
        f"a Dask {'frame' if layout['frame'] else 'array'} of {dataset.n_rows:,} × "
        f"{dataset.n_columns} in {layout['partitions']} partitions, k = {_K}"
    )
    fits = [_ours("fit", **layout), *(_peer("fit", solver=each, **layout) for each in _SOLVERS)]
    return [
        _OnClusters(f"dask/fit-{name}", f"Fit {what}", dataset, _model, fits),
        _OnClusters(
            f"dask/transform-{name}",
            f"Transform {what}",
            dataset,
            lambda rows: _model(rows).transform(rows),
            [_ours("transform", **layout), _peer("transform", **layout)],
        ),
    ]


def _memory(lab: Lab) -> list[Figure]:
    rows, figures = _PARTITION.generate(), []
    one = _model(rows)
    for count in (8, 32) if lab.quick else (8, 64):
        total, options = count * len(rows), {"partitions": count, "directory": lab.directory}
        # Repeating the rows multiplies their scatter, and changes nothing else.
        variances = one.variances * count * (len(rows) - 1) / (total - 1)
        peers = [_peer("memory", solver=each, **options) for each in _SOLVERS]
        for entry in [_ours("memory", **options), *([] if lab.ours_only else peers)]:
            try:
                model, peak = entry.run(lab, rows).answer
            finally:
                lab.worker(entry.environment).run("cluster.stop")
            error = oracle.error(model, replace(one, n_samples=total, variances=variances))
            if entry.role == "ours" and error > oracle.EXACT:
                raise JobError(f"our answer is off by {error:.1e}")
            bound = 5 * rows.nbytes / _MEGABYTE if entry.role == "ours" else None
            figures.append(
                Figure(f"{entry.name}, {count} partitions", peak / _MEGABYTE, "MB", bound)
            )
    return figures


CASES: list[Case] = [
    *(case for name, shape in _SHAPES.items() for case in _compare(name, *shape)),
    Check("dask/memory", "A worker's peak growth in a Fit of 32 MB partitions from disk", _memory),
]
