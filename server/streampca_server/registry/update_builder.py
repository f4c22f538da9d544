"""From the batches of one call or one stream to the updates that the store logs."""

import numpy as np

from streampca._core.arrays import Array
from streampca._core.columns import Columns
from streampca._core.definition import Definition, parse_definition
from streampca._core.errors import InvalidArgumentError
from streampca._core.gaps import Gaps
from streampca._core.preprocessing import Preprocessor, SeriesState
from streampca._core.summarizer import Summarizer
from streampca_server.registry.idempotency import IdempotencyKey
from streampca_server.registry.update_log import ModelState
from streampca_server.registry.updates import Update, WriteHeader
from streampca_server.storage.producers import ProducerState

_NO_ALARMS = np.empty(0)


class UpdateBuilder:
    """`producer` is None if there is no model yet. `prior` is for a model that imputes."""

    def __init__(
        self,
        header: WriteHeader,
        producer: ProducerState | None = None,
        prior: ModelState | None = None,
    ) -> None:
        self.header = header
        self.last_sequence = producer.last_sequence if producer else 0
        series = producer.series if producer else None
        self.recent_alarms = series.recent_alarms if series else _NO_ALARMS
        self._summarizer: Summarizer | None = None
        if producer:
            history = series.history if series else None
            preprocessor = Preprocessor(parse_definition(producer.definition), history)
            self._summarizer = Summarizer(preprocessor, prior.moments if prior else None)
        # The revision that the next update builds on: 0 for no model, and None once it is unknown.
        self.base_revision: int | None = prior.revision if prior else 0
        self._may_have_repeated = False

    def summarizer(self, n_columns: int) -> Summarizer:
        """Where the batch's rows go. The first rows settle the width of a new model."""
        if self._summarizer is None:
            definition = Definition.new(self.header.options, Columns(n_columns, self.header.names))
            self._summarizer = Summarizer(Preprocessor(definition))
        return self._summarizer

    @property
    def nbytes(self) -> int:
        return self._summarizer.nbytes if self._summarizer else 0

    @property
    def definition(self) -> Definition:
        """The one that the updates are made for."""
        assert self._summarizer is not None
        return self._summarizer.preprocessor.definition

    def is_repeat(self, key: IdempotencyKey | None) -> bool | None:
        """Whether the batch was counted before. None for a request ID: only the store can tell."""
        if key is None:
            return False
        return key.sequence <= self.last_sequence if self.header.producer_id else None

    def take(
        self,
        key: IdempotencyKey | None,
        is_repeat: bool | None = None,
        recent_alarms: Array | None = None,
    ) -> tuple[Update, Gaps]:
        """End the batch. A repeat leaves the series where it was."""
        assert self._summarizer is not None
        if self._may_have_repeated and self.definition.options.lags:
            raise InvalidArgumentError(
                "with lags, a batch with a request ID must be the last of its stream, as a repeat "
                "would shift the rows after it; give a producer ID and sequences instead",
                "INVALID_CLAIM",
            )
        is_repeat = self.is_repeat(key) if is_repeat is None else is_repeat
        self._may_have_repeated = is_repeat is None
        if key and self.header.producer_id:
            self.last_sequence = max(self.last_sequence, key.sequence)
        if recent_alarms is not None and not is_repeat:
            self.recent_alarms = recent_alarms
        data, revised, gaps = self._summarizer.take(is_repeat=bool(is_repeat))
        history = self._summarizer.preprocessor.history
        series = SeriesState(self.header.series, history, self.recent_alarms)
        has_series = history.size or self.recent_alarms.size
        return Update(data, key, series if has_series else None, revised), gaps
