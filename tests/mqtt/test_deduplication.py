import pytest
from hypothesis import given
from hypothesis import strategies as st

from streampca._mqtt.deduplication import Deduplicator, SequenceDeduplicator, Verdict

FRESH = Verdict.NEW, Verdict.RESTART
both_kinds = pytest.mark.parametrize("kind", [Deduplicator, SequenceDeduplicator])


def offer(deduplicator, key, row=b"", is_redelivered=False):
    verdict = deduplicator.classify(key, row, is_redelivered)
    deduplicator.record(key, row, verdict)
    if verdict in FRESH:
        assert deduplicator.position_for(deduplicator.watermark) > deduplicator.position
        deduplicator.position = deduplicator.position_for(deduplicator.watermark)
    return verdict


@both_kinds
@given(st.lists(st.tuples(st.integers(0, 20), st.binary(max_size=1))))
def test_each_distinct_reading_counts_once_in_any_order(kind, readings):
    deduplicator = kind(0)
    assert [each for each in readings if offer(deduplicator, *each) in FRESH] == [
        *dict.fromkeys(readings)
    ]


@both_kinds
@given(st.sets(st.integers(0, 2**42 - 1), min_size=1).map(sorted), st.data())
def test_a_new_process_goes_on_from_the_position(kind, keys, data):
    n_counted, deduplicator = data.draw(st.integers(0, len(keys))), kind(0)
    for key in keys[:n_counted]:
        offer(deduplicator, key)
    successor = kind(deduplicator.position)
    assert [key for key in keys if offer(successor, key, b"", True) in FRESH] == keys[n_counted:]


@both_kinds
def test_what_has_been_forgotten_is_not_counted_again(kind):
    deduplicator = kind(0)
    offer(deduplicator, 10)
    assert deduplicator.expire()
    assert offer(deduplicator, 10) is Verdict.DUPLICATE
    offer(deduplicator, 12)
    assert deduplicator.expire()
    assert deduplicator.expire() is False
    assert [offer(deduplicator, key) for key in (10, 12, 13)] == [
        *[Verdict.BEHIND] * 2,
        Verdict.NEW,
    ]


@pytest.mark.parametrize(("reached", "verdict"), [(5000, Verdict.RESTART), (900, Verdict.BEHIND)])
def test_a_reboot_while_the_bridge_was_away(reached, verdict):
    assert offer(SequenceDeduplicator(SequenceDeduplicator(0).position_for(reached)), 0) is verdict


def test_a_counter_that_wraps_or_strays_goes_on():
    deduplicator, keys = SequenceDeduplicator(0), [*range(256), *range(256), 10**9, *range(3)]
    assert all(offer(deduplicator, key, b"%d" % n) in FRESH for n, key in enumerate(keys))
    assert SequenceDeduplicator(deduplicator.position).watermark == 2


def test_steady_values_on_a_counter_that_wraps_are_not_repeats():
    deduplicator = SequenceDeduplicator(0)
    assert all(offer(deduplicator, key, b"starting") in FRESH for key in range(256))
    keys = [n % 256 for n in range(2050) if n % 97 != 96]
    assert all(offer(deduplicator, key, b"steady") in FRESH for key in keys)
    # The device sends a few again, across the wrap, and the broker sends several laps again.
    repeats = [offer(deduplicator, key, b"steady") for key in keys[-20:]]
    repeats += [offer(deduplicator, key, b"steady", True) for key in keys[-1000:]]
    assert set(repeats) == {Verdict.DUPLICATE}
    assert offer(deduplicator, 2, b"steady") is Verdict.NEW


@pytest.mark.parametrize("lap", [256, 1000])
@pytest.mark.parametrize("reached", [0, 100, 200, 254])
def test_a_new_process_follows_a_short_counter_round(lap, reached):
    deduplicator = SequenceDeduplicator(SequenceDeduplicator(0).position_for(reached))
    assert all(
        offer(deduplicator, n % lap, b"%d" % n) in FRESH for n in range(reached + 1, 3 * lap)
    )


def test_a_wrap_while_the_bridge_was_away_costs_one_lap():
    deduplicator = SequenceDeduplicator(SequenceDeduplicator(0).position_for(255))
    verdicts = [offer(deduplicator, n % 256, b"%d" % n) for n in range(1000)]
    assert set(verdicts[:256]) == {Verdict.BEHIND}
    assert set(verdicts[256:]) == set(FRESH)
