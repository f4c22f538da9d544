"""One sender's way into a model, over one call or the whole of a stream."""

from dataclasses import dataclass

import numpy as np

from streampca.columns import Columns, Names
from streampca.errors import InvalidArgumentError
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

_NO_ALARMS = np.empty(0)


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
        self._alarms = standing.series.recent_alarms if standing and standing.series else _NO_ALARMS
        self._may_have_repeated = False

    def student(self, n_columns: int) -> Student:
        if self._student is None:
            standing, sender = self._standing, self.sender
            if standing is None:
                definition = Definition.new(sender.options, Columns(n_columns, sender.names))
                standing = Standing(definition, 0, None, None)
            history = None if standing.series is None else standing.series.history
            lineup = Lineup(standing.definition.options, standing.definition.columns, history)
            self._student = Student(Feed(lineup, standing.prior), self._alarms)
        return self._student

    @property
    def nbytes(self) -> int:
        return self._student.feed.nbytes if self._student else 0

    @property
    def destination(self) -> Destination:
        lineup = self._started.feed.lineup
        assumed = Definition(lineup.options, lineup.columns)
        return Destination(self.sender.model_id, self.sender.options, assumed)

    def is_repeat(self, claim: Claim | None) -> bool | None:
        """Whether the batch was counted before. None for a request ID: only the store can tell."""
        if claim is None:
            return False
        return claim.sequence <= self.last_sequence if self.sender.producer_id else None

    def take(self, claim: Claim | None, is_repeat: bool | None = None) -> tuple[Update, Gaps]:
        """End the batch. A repeat leaves the series where it was."""
        student = self._started
        if self._may_have_repeated and student.feed.lineup.options.lags:
            raise InvalidArgumentError(
                "with lags, a batch with a request ID must be the last of its stream, as a repeat "
                "would shift the rows after it; give a producer ID and sequences instead",
                "INVALID_CLAIM",
            )
        is_repeat = self.is_repeat(claim) if is_repeat is None else is_repeat
        self._may_have_repeated = is_repeat is None
        if claim and self.sender.producer_id:
            self.last_sequence = max(self.last_sequence, claim.sequence)
        if is_repeat:
            student.recent_alarms = self._alarms
        self._alarms = student.recent_alarms
        data, gaps = student.feed.take(is_repeat=bool(is_repeat))
        history: Array = student.feed.lineup.history
        position = Series(self.sender.series, history, student.recent_alarms)
        has_position = history.size or student.recent_alarms.size
        return Update(data, claim, position if has_position else None), gaps

    @property
    def _started(self) -> Student:
        assert self._student is not None
        return self._student
