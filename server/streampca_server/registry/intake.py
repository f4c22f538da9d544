"""One sender's way into a model, over one call or the whole of a stream."""

from dataclasses import dataclass

import numpy as np

from streampca.columns import Columns, Names
from streampca.gaps import Gaps
from streampca.moments import Array, Moments
from streampca.options import Options
from streampca_server.numerics.feed import Feed
from streampca_server.numerics.lineup import Lineup
from streampca_server.numerics.monitoring.scoring import Student
from streampca_server.registry.claims import Claim
from streampca_server.registry.definition import Definition
from streampca_server.registry.updates import Destination, Update
from streampca_server.storage.series import Series


@dataclass(frozen=True, slots=True)
class Sender:
    model_id: str
    options: Options
    names: Names
    producer_id: str = ""
    series: str = ""


@dataclass(frozen=True, slots=True)
class Standing:
    """An existing model as a sender finds it."""

    definition: Definition
    last_sequence: int
    series: Series | None
    prior: Moments | None


class Intake:
    """If there is no model yet, the first rows settle its width."""

    def __init__(self, sender: Sender, standing: Standing | None = None) -> None:
        self.sender, self._standing = sender, standing
        self.last_sequence = standing.last_sequence if standing else 0
        self._student: Student | None = None

    def student(self, n_columns: int) -> Student:
        if self._student is None:
            standing, sender = self._standing, self.sender
            if standing is None:
                definition = Definition.new(sender.options, Columns(n_columns, sender.names))
                standing = Standing(definition, 0, None, None)
            history, alarms = (
                (None, np.empty(0)) if standing.series is None else standing.series[1:]
            )
            lineup = Lineup(standing.definition.options, standing.definition.columns, history)
            self._student = Student(Feed(lineup, standing.prior), alarms)
        return self._student

    @property
    def nbytes(self) -> int:
        return self._student.feed.nbytes if self._student else 0

    @property
    def destination(self) -> Destination:
        lineup = self._started.feed.lineup
        assumed = Definition(lineup.options, lineup.columns)
        return Destination(self.sender.model_id, self.sender.options, assumed)

    def take(self, claim: Claim | None) -> tuple[Update, Gaps]:
        """End the batch."""
        is_repeat = False
        if claim and self.sender.producer_id:
            is_repeat = claim.sequence <= self.last_sequence
            self.last_sequence = max(self.last_sequence, claim.sequence)
        student = self._started
        data, gaps = student.feed.take(is_repeat=is_repeat)
        history: Array = student.feed.lineup.history
        position = Series(self.sender.series, history, student.recent_alarms)
        has_position = history.size or student.recent_alarms.size
        return Update(data, claim, position if has_position else None), gaps

    @property
    def _started(self) -> Student:
        assert self._student is not None
        return self._student
