"""What a run found. Everything here goes to JSON and comes back unchanged."""

import dataclasses
import json
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Role = Literal["ours", "peer", "limit"]


@dataclass(frozen=True)
class Standing:
    """How one entry of a comparison did."""

    name: str
    role: Role
    seconds: list[float]  # for one unit of work, in each round
    error: float | None  # the worst over the rounds; None for a limit, which has no answer
    target: float | None  # how many times faster than this entry ours should be

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def spread(self) -> float:
        """Half the interquartile range of the rounds, as a share of the median."""
        low, _, high = statistics.quantiles(self.seconds, method="inclusive")
        return (high - low) / 2 / self.median


@dataclass(frozen=True)
class Figure:
    """A measurement with an upper bound, or with none if it is only there to explain another."""

    name: str
    value: float
    unit: str
    at_most: float | None = None

    @property
    def met(self) -> bool | None:
        return None if self.at_most is None else self.value <= self.at_most


@dataclass(frozen=True)
class Result:
    """The outcome of one case."""

    name: str
    title: str
    rate_of: str | None = None  # such as "rows", if the times read better as rates
    standings: list[Standing] = field(default_factory=list)  # ours first
    figures: list[Figure] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # crashes, and wrong answers of ours

    @property
    def section(self) -> str:
        return self.name.partition("/")[0]

    def ratio(self, standing: Standing) -> float:
        """Return how many times faster ours is."""
        return standing.median / self.standings[0].median

    def met(self, standing: Standing) -> bool | None:
        """Return whether ours met its target against this entry. A wrong answer meets none."""
        if standing.target is None:
            return None
        return not self.failures and self.ratio(standing) >= standing.target

    def verdicts(self) -> list[bool]:
        """Return one verdict for each target and bound."""
        every = [*map(self.met, self.standings), *(figure.met for figure in self.figures)]
        return [verdict for verdict in every if verdict is not None]


@dataclass(frozen=True)
class Run:
    """The results, and what they were measured on."""

    setup: dict[str, str]
    results: list[Result]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(dataclasses.asdict(self), indent=1, ensure_ascii=False) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Run":
        saved = json.loads(path.read_text())
        for result in saved["results"]:
            result["standings"] = [Standing(**standing) for standing in result["standings"]]
            result["figures"] = [Figure(**figure) for figure in result["figures"]]
        return cls(saved["setup"], [Result(**result) for result in saved["results"]])
