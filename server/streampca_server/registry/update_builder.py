"""One sender's way into a model, over one call or the whole of a stream."""

from dataclasses import dataclass

import numpy as np

from streampca._core.arrays import Array
from streampca._core.columns import Columns, Names
from streampca._core.definition import Definition
from streampca._core.errors import InvalidArgumentError
from streampca._core.gaps import Gaps
from streampca._core.options import Options
from streampca._core.preprocessing import Preprocessor
from streampca._core.state import Moments
from streampca._core.summarizer import Summarizer
from streampca_server.monitoring.scoring import Student
from streampca_server.registry.idempotency import IdempotencyKey
from streampca_server.registry.updates import Destination, Update
from streampca_server.storage.series import SeriesState

_NO_ALARMS = np.empty(0)


@dataclass(frozen=True, slots=True)
class WriteHeader:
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
    series: SeriesState | None
    prior: Moments | None


class UpdateBuilder:
    """If there is no model yet, the first rows settle its width."""

    def __init__(self, sender: WriteHeader, standing: Standing | None = None) -> None:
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
            preprocessor = Preprocessor(
                standing.definition.options, standing.definition.columns, history
            )
            self._student = Student(Summarizer(preprocessor, standing.prior), self._alarms)
        return self._student

    @property
    def nbytes(self) -> int:
        return self._student.feed.nbytes if self._student else 0

    @property
    def destination(self) -> Destination:
        preprocessor = self._started.feed.preprocessor
        assumed = Definition(preprocessor.options, preprocessor.columns)
        return Destination(self.sender.model_id, self.sender.options, assumed)

    def is_repeat(self, key: IdempotencyKey | None) -> bool | None:
        """Whether the batch was counted before. None for a request ID: only the store can tell."""
        if key is None:
            return False
        return key.sequence <= self.last_sequence if self.sender.producer_id else None

    def take(
        self, key: IdempotencyKey | None, is_repeat: bool | None = None
    ) -> tuple[Update, Gaps]:
        """End the batch. A repeat leaves the series where it was."""
        student = self._started
        if self._may_have_repeated and student.feed.preprocessor.options.lags:
            raise InvalidArgumentError(
                "with lags, a batch with a request ID must be the last of its stream, as a repeat "
                "would shift the rows after it; give a producer ID and sequences instead",
                "INVALID_CLAIM",
            )
        is_repeat = self.is_repeat(key) if is_repeat is None else is_repeat
        self._may_have_repeated = is_repeat is None
        if key and self.sender.producer_id:
            self.last_sequence = max(self.last_sequence, key.sequence)
        if is_repeat:
            student.recent_alarms = self._alarms
        self._alarms = student.recent_alarms
        data, gaps = student.feed.take(is_repeat=bool(is_repeat))
        history: Array = student.feed.preprocessor.history
        position = SeriesState(self.sender.series, history, student.recent_alarms)
        has_position = history.size or student.recent_alarms.size
        return Update(data, key, position if has_position else None), gaps

    @property
    def _started(self) -> Student:
        assert self._student is not None
        return self._student
