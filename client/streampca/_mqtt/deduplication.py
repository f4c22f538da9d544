"""Decides which of a device's readings are new. No I/O.

A reading's key is its timestamp or sequence number, and the watermark is the highest key counted.
The service stores one increasing number for each device, its position, which encodes the watermark.
Nothing else survives a restart of the bridge. While running, the bridge also remembers recent
readings, so it can tell a duplicate from a late reading or one with an equal key. It remembers
every counted reading with a key above the floor; at or below the floor, it cannot tell.
"""

from enum import Enum, auto

from streampca._mqtt.payloads import SEQUENCE_BITS

# No publisher resends a reading that is further back than this.
_MAX_RESEND_DISTANCE = 1000
# A counter that drops by more than this between two readings has restarted.
_RESTART_DROP = 100
# The largest step of a wrapping counter that is taken as progress, not as a duplicate.
_MAX_WRAP_STEP = 10


class Verdict(Enum):
    NEW = auto()
    RESTART = auto()  # New, and the first since the device began to count again.
    DUPLICATE = auto()  # This process has already handled it.
    REDELIVERED = auto()  # An earlier process received it, and counted up to it or beyond.
    BEHIND = auto()  # It may or may not have been counted.


NEW_VERDICTS = Verdict.NEW, Verdict.RESTART


class Deduplicator:
    """For timestamps, which never restart. The position is just above the watermark."""

    def __init__(self, position: int) -> None:
        self.position = position
        self.watermark = self._floor = self._next_floor = self._watermark_of(position)
        self._recent: set[int] = set()
        self._older: set[int] = set()
        # The latest key, and the watermark at which the counter last wrapped or restarted.
        self._previous = self._wrapped_at = -1

    def classify(self, key: int, row: bytes, is_redelivered: bool) -> Verdict:
        fingerprint = hash((key, row))
        is_known = fingerprint in self._recent or fingerprint in self._older
        if is_known and (is_redelivered or not self._has_wrapped(key)):
            return Verdict.DUPLICATE
        if key > self.watermark:
            return Verdict.NEW
        if self._has_restarted(key):
            is_sure = key > self._floor or not is_redelivered
            return Verdict.RESTART if is_sure else Verdict.BEHIND
        if key > self._floor:
            return Verdict.NEW
        return Verdict.REDELIVERED if is_redelivered else Verdict.BEHIND

    def record(self, key: int, row: bytes, verdict: Verdict) -> None:
        self._recent.add(hash((key, row)))
        if key > self.watermark:
            # A repeat from before a restart says nothing of how far the new count has got.
            if verdict is not Verdict.DUPLICATE:
                self.watermark = self._previous = key
        elif verdict is not Verdict.DUPLICATE:
            self._previous = key
            if verdict is Verdict.RESTART:
                if self.watermark - key > _RESTART_DROP:
                    self._wrapped_at = self.watermark
                self.watermark, self._floor, self._next_floor = key, -1, -1

    def position_for(self, watermark: int) -> int:
        """The position of the next batch, given the watermark after it."""
        return max(self.position, watermark) + 1

    def expire(self) -> bool:
        """Forget the older half of the memory, and tell whether any is left."""
        self._floor, self._next_floor = self._next_floor, self.watermark
        self._older, self._recent = self._recent, set()
        return bool(self._older)

    def _watermark_of(self, position: int) -> int:
        return position - 1

    def _has_restarted(self, key: int) -> bool:
        return False

    def _has_wrapped(self, key: int) -> bool:
        """Whether a wrapping counter is due at this key, perhaps with the same values as before."""
        period = max(self._wrapped_at, self.watermark) + 1
        return self._wrapped_at >= 0 and 0 < (key - self.watermark) % period <= _MAX_WRAP_STEP


class SequenceDeduplicator(Deduplicator):
    """The position's low bits are the watermark. Its high bits rise when that does not."""

    _EPOCH_SIZE = 1 << SEQUENCE_BITS

    def position_for(self, watermark: int) -> int:
        position = max(self.position - 1, 0) // self._EPOCH_SIZE * self._EPOCH_SIZE + watermark + 1
        return position if position > self.position else position + self._EPOCH_SIZE

    def _watermark_of(self, position: int) -> int:
        return (position - 1) % self._EPOCH_SIZE if position else -1

    def _has_restarted(self, key: int) -> bool:
        return 2 * key <= self.watermark and (
            key > self._floor
            or self.watermark - key > _MAX_RESEND_DISTANCE
            or self._previous - key > _RESTART_DROP
        )
