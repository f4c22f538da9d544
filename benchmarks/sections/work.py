"""The three kinds of work. Each makes its contestants' entries, and a comparison of them."""

from dataclasses import dataclass, replace
from typing import Any

from benchmarks import oracle
from benchmarks.cases import Comparison, Entry
from benchmarks.data import SERVED, SERVED_COMPONENTS, Dataset, Rows
from benchmarks.services import STREAMPCA

_SERVER_NAMES = {"mlserver": "MLServer", "triton": "Triton"}
_FLOAT32_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Fit:
    """One Fit of all the rows, for a count of components or a share of the variance."""

    dataset: Dataset
    k: float

    def compare(self, name: str, title: str, *entries: Entry) -> Comparison:
        gram = Entry("bare BLAS product", "limit", "limits.gram")
        return Comparison(name, title, self.dataset, self._exact, [*entries, gram])

    def ours(self, job: str = "sdk.fit", **options: Any) -> Entry:
        return Entry("streampca", "ours", job, {"k": self.k, **options}, server=STREAMPCA)

    def sklearn(
        self, solver: str | None = None, *, target: float | None = None, **options: Any
    ) -> Entry:
        name = f"scikit-learn, {solver or 'default'}"
        options = {"k": self.k, "solver": solver, **options}
        entry = Entry(name, "peer", "estimators.fit", options, "sklearn", target=target)
        # The full solver takes seconds, and runs the same code on any number of rows.
        return replace(entry, warm_up_rows=1_000) if solver == "full" else entry

    def intelex(self) -> Entry:
        options = {"k": self.k, "solver": "covariance_eigh", "module": "sklearnex.decomposition"}
        return Entry("intelex", "peer", "estimators.fit", options, "intelex")

    def _exact(self, rows: Rows) -> oracle.Decomposition:
        return oracle.decompose(rows, self.k)


@dataclass(frozen=True)
class Ingest:
    """Rows arriving in batches, until all are acknowledged and the components have been read."""

    dataset: Dataset
    k: int
    batch: int

    def compare(self, name: str, title: str, *entries: Entry) -> Comparison:
        return Comparison(name, title, self.dataset, self._exact, entries, rate_of="rows")

    def ours(self, job: str = "sdk.stream", **options: Any) -> Entry:
        return Entry("streampca", "ours", job, self._with(**options), server=STREAMPCA)

    def sklearn(
        self, n_rows: int, *, target: float | None = None, tuned: bool = True, **options: Any
    ) -> Entry:
        """Every batch costs it the same, so its rate on the first rows is its rate on all."""
        name = f"IncrementalPCA, {'unchecked' if tuned else 'default'}"
        options = self._with(tuned=tuned, **options)
        return Entry(
            name, "peer", "estimators.stream", options, "sklearn", n_rows=n_rows, target=target
        )

    def intelex(
        self, n_rows: int | None = None, *, target: float | None = None, **options: Any
    ) -> Entry:
        """It solves once at the end, so it needs all the rows wherever that solve is dear."""
        options = self._with(module="sklearnex.preview.decomposition", **options)
        entry = Entry("intelex", "peer", "estimators.stream", options, "intelex", target=target)
        return replace(entry, n_rows=n_rows, warm_up_rows=3 * self.batch)

    def gram(self) -> Entry:
        return Entry("bare BLAS product", "limit", "limits.gram", {"per_row": True})

    def echo(self, *, pipelined: bool = False) -> Entry:
        options = {"batch": self.batch, "pipelined": pipelined}
        return Entry("bare grpcio echo", "limit", "limits.upload", options, server="echo")

    def synced_write(self) -> Entry:
        return Entry("bare synced write", "limit", "limits.synced_write", {"batch": self.batch})

    def _with(self, **options: Any) -> dict[str, Any]:
        return {"k": self.k, "batch": self.batch, **options}

    def _exact(self, rows: Rows) -> oracle.Decomposition:
        return oracle.decompose(rows, self.k)


@dataclass(frozen=True)
class Call:
    """Calls to a fitted model: one caller's median latency, or several callers' joint rate."""

    batch: int
    method: str = "transform"
    callers: int = 1
    dataset: Dataset = SERVED
    k: int = SERVED_COMPONENTS

    def compare(self, name: str, title: str, *entries: Entry) -> Comparison:
        return Comparison(
            name,
            title,
            self.dataset,
            self._exact,
            [*entries, self._echo()],
            rate_of="calls" if self.callers > 1 else None,
            # Scores come back in the type of the rows.
            tolerance=_FLOAT32_TOLERANCE if self.dataset.dtype == "float32" else oracle.EXACT,
        )

    def ours(self, job: str = "sdk.call", **options: Any) -> Entry:
        return Entry("streampca", "ours", job, self._with(**options), server=STREAMPCA)

    def served_by(self, server: str, *, target: float | None = None) -> Entry:
        name = _SERVER_NAMES[server]
        return Entry(name, "peer", "kserve.call", self._with(), server, server, target=target)

    def sklearn(self, **options: Any) -> Entry:
        name = "scikit-learn, in process"
        return Entry(name, "peer", "estimators.call", self._with(**options), "sklearn")

    def product(self) -> Entry:
        options = {"k": self.k, "batch": self.batch}
        return Entry("bare BLAS product", "limit", "limits.project", options)

    def _echo(self) -> Entry:
        return Entry("bare grpcio echo", "limit", "limits.echo", self._with(), server="echo")

    def _with(self, **options: Any) -> dict[str, Any]:
        shared = {"k": self.k, "batch": self.batch, "method": self.method, "callers": self.callers}
        return shared | options

    def _exact(self, rows: Rows) -> Rows:
        model = oracle.decompose(rows, self.k)
        scores = model.transform(rows[: self.batch])
        return scores if self.method == "transform" else model.inverse_transform(scores)
