import pytest
from hypothesis import given
from hypothesis import strategies as st

from streampca.mqtt.ledger import Ledger, SequenceLedger, Verdict

FRESH = Verdict.NEW, Verdict.RESTART
both_kinds = pytest.mark.parametrize("kind", [Ledger, SequenceLedger])


def offer(ledger, key, row=b"", is_redelivered=False):
    verdict = ledger.judge(key, row, is_redelivered)
    ledger.enter(key, row, verdict)
    if verdict in FRESH:
        assert ledger.position_for(ledger.mark) > ledger.position
        ledger.position = ledger.position_for(ledger.mark)
    return verdict


@both_kinds
@given(st.lists(st.tuples(st.integers(0, 20), st.binary(max_size=1))))
def test_each_distinct_reading_counts_once_in_any_order(kind, readings):
    ledger = kind(0)
    assert [each for each in readings if offer(ledger, *each) in FRESH] == [
        *dict.fromkeys(readings)
    ]


@both_kinds
@given(st.sets(st.integers(0, 2**42 - 1), min_size=1).map(sorted), st.data())
def test_a_new_process_goes_on_from_the_position(kind, keys, data):
    n_counted, ledger = data.draw(st.integers(0, len(keys))), kind(0)
    for key in keys[:n_counted]:
        offer(ledger, key)
    successor = kind(ledger.position)
    assert [key for key in keys if offer(successor, key, b"", True) in FRESH] == keys[n_counted:]


@both_kinds
def test_what_has_been_forgotten_is_not_counted_again(kind):
    ledger = kind(0)
    offer(ledger, 10)
    assert ledger.age()
    assert offer(ledger, 10) is Verdict.DUPLICATE
    offer(ledger, 12)
    assert ledger.age()
    assert ledger.age() is False
    assert [offer(ledger, key) for key in (10, 12, 13)] == [*[Verdict.BEHIND] * 2, Verdict.NEW]


@pytest.mark.parametrize(("reached", "verdict"), [(5000, Verdict.RESTART), (900, Verdict.BEHIND)])
def test_a_reboot_while_the_bridge_was_away(reached, verdict):
    assert offer(SequenceLedger(SequenceLedger(0).position_for(reached)), 0) is verdict


def test_a_counter_that_wraps_or_strays_goes_on():
    ledger, keys = SequenceLedger(0), [*range(256), *range(256), 10**9, *range(3)]
    assert all(offer(ledger, key, b"%d" % n) in FRESH for n, key in enumerate(keys))
    assert SequenceLedger(ledger.position).mark == 2
