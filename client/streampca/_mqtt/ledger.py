"""Which of a device's readings are new. No I/O.

A reading's key is its timestamp or its sequence number. The service keeps one rising number for
each device, its position, from which the highest key counted can be read back: the mark. That is
all that outlives the bridge. While it runs it also remembers recent readings, and so can tell a
late one, or one with an equal key, from a repeat. Every counted reading with a key above the floor
is in that memory; at or below the floor, the bridge cannot tell.
"""

from enum import Enum, auto

from streampca._mqtt.payloads import SEQUENCE_BITS

# No publisher sends again what lies further back than this.
_REACH = 1000
# A count that falls by more than this from one reading to the next has begun again.
_STEEP_FALL = 100
# How far a counter that wraps may step, and still be taken to go on and not to repeat itself.
_LONGEST_STEP = 10


class Verdict(Enum):
    NEW = auto()
    RESTART = auto()  # New, and the first since the device began to count again.
    DUPLICATE = auto()  # This process has dealt with it.
    REDELIVERED = auto()  # The broker gave it to an earlier process, which got past it.
    BEHIND = auto()  # It may or may not have been counted.


class Ledger:
    """For timestamps, which never start again. The position is the mark plus one, or just above."""

    def __init__(self, position: int) -> None:
        self.position = position
        self.mark = self._floor = self._next_floor = self._mark_in(position)
        self._recent: set[int] = set()
        self._older: set[int] = set()
        # The key that came last, and the mark from which the count last fell steeply.
        self._previous = self._summit = -1

    def judge(self, key: int, row: bytes, is_redelivered: bool) -> Verdict:
        fingerprint = hash((key, row))
        is_known = fingerprint in self._recent or fingerprint in self._older
        if is_known and (is_redelivered or not self._has_come_round(key)):
            return Verdict.DUPLICATE
        if key > self.mark:
            return Verdict.NEW
        if self._has_restarted(key):
            is_sure = key > self._floor or not is_redelivered
            return Verdict.RESTART if is_sure else Verdict.BEHIND
        if key > self._floor:
            return Verdict.NEW
        return Verdict.REDELIVERED if is_redelivered else Verdict.BEHIND

    def enter(self, key: int, row: bytes, verdict: Verdict) -> None:
        self._recent.add(hash((key, row)))
        if key > self.mark:
            # A repeat from before a restart says nothing of how far the new count has got.
            if verdict is not Verdict.DUPLICATE:
                self.mark = self._previous = key
        elif verdict is not Verdict.DUPLICATE:
            self._previous = key
            if verdict is Verdict.RESTART:
                if self.mark - key > _STEEP_FALL:
                    self._summit = self.mark
                self.mark, self._floor, self._next_floor = key, -1, -1

    def position_for(self, mark: int) -> int:
        """The position of the next batch, after which the mark will be this."""
        return max(self.position, mark) + 1

    def age(self) -> bool:
        """Forget the older half of the memory, and tell whether any is left."""
        self._floor, self._next_floor = self._next_floor, self.mark
        self._older, self._recent = self._recent, set()
        return bool(self._older)

    def _mark_in(self, position: int) -> int:
        return position - 1

    def _has_restarted(self, key: int) -> bool:
        return False

    def _has_come_round(self, key: int) -> bool:
        """Whether a counter that wraps is due here, perhaps with an earlier lap's values."""
        lap = max(self._summit, self.mark) + 1
        return self._summit >= 0 and 0 < (key - self.mark) % lap <= _LONGEST_STEP


class SequenceLedger(Ledger):
    """The position's low bits are the mark. Its high bits rise whenever the mark does not."""

    _LAP = 1 << SEQUENCE_BITS

    def position_for(self, mark: int) -> int:
        position = max(self.position - 1, 0) // self._LAP * self._LAP + mark + 1
        return position if position > self.position else position + self._LAP

    def _mark_in(self, position: int) -> int:
        return (position - 1) % self._LAP if position else -1

    def _has_restarted(self, key: int) -> bool:
        return 2 * key <= self.mark and (
            key > self._floor or self.mark - key > _REACH or self._previous - key > _STEEP_FALL
        )
