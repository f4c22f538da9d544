"""The generated calls reach into every RPC, and their outcomes are judged strictly."""

import random

import pytest

import streampca
from faults import malformed
from faults.damage import Vandal
from faults.malformed import RPCS, Outcome, judge
from faults.plausible import Composer
from faults.stock import MODELS, Stock

REFUSAL = streampca.InvalidArgumentError("no", "INVALID_DATA")


@pytest.mark.parametrize(
    ("rpc", "error", "revisions", "changed", "expected"),
    [
        ("Fit", None, {2}, {"m": 2}, []),
        ("Fit", REFUSAL, set(), {}, []),
        ("Fit", REFUSAL, set(), {"m": 2}, ["changed without an acknowledgement"]),
        ("PartialFitStream", REFUSAL, {1, 2}, {"m": 2}, []),
        ("PartialFitStream", REFUSAL, {1, 2}, {"m": 3}, ["changed without an acknowledgement"]),
        ("PartialFitStream", REFUSAL, {0, 1}, {"m": 0}, ["changed without an acknowledgement"]),
        ("Transform", None, {1}, {"m": 0}, ["changed by a read"]),
        ("Fit", streampca.InternalError("no", "INTERNAL"), set(), {}, ["bad status"]),
        ("Fit", streampca.Error("no", "UNKNOWN"), set(), {}, ["bad status"]),
        ("Fit", streampca.UnavailableError("no", "UNREACHABLE"), set(), {}, ["bad status"]),
    ],
)
def test_judging(rpc, error, revisions, changed, expected):
    found = judge(rpc, Outcome(error, revisions), changed)
    assert [each.partition(":")[0] for each in found] == expected


def test_every_rpc_accepts_some_undamaged_calls(start_server):
    """Otherwise its damaged ones would all be stopped at the door."""
    server = start_server()
    with streampca.Client(server.address) as pca, server.channel() as channel:
        composer = Composer(random.Random(0), stock := Stock(pca))

        def is_accepted(rpc):
            messages = [each.SerializeToString() for each in composer.call(rpc)]
            return malformed.send(channel, rpc, messages).error is None

        never = []
        for rpc in RPCS:
            for model_id in MODELS:
                stock.reset(model_id)
            never += [] if any(is_accepted(rpc) for _ in range(100)) else [rpc.name]
    assert never == []


def test_a_seed_fixes_the_calls(start_server):
    with streampca.Client(start_server().address) as pca:
        stock = Stock(pca)

    def calls(seed):
        vandal = Vandal(seed, stock)
        return [vandal.call(rpc) for rpc in RPCS * 5]

    assert calls(1) == calls(1) != calls(2)


def test_a_short_run_passes():
    verdict = malformed.run("sqlite", 10 * len(RPCS), 0, None)
    assert verdict.violations == []
    assert verdict.counts["RPCs"] == len(RPCS)
