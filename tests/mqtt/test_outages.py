"""Every acknowledged reading counts once, and is scored, whichever part goes away."""

import pytest

import streampca
from tests.mqtt.peers import assert_learned, calm, count_in, reading, until
from tests.support.proxy import Proxy


def scored(site, model_id):
    return {score["sequence"] for score in site.peer.scores(model_id)}


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_stops_and_kills_in_mid_stream(bare_site, start_server, protocol):
    site, server, rows = bare_site.open(), start_server(), calm(400)
    flags = "--topic=in", "--sequence=seq", f"--server={server.address}", f"--protocol={protocol}"
    bridge, numbers = site.bridge(*flags), iter(range(len(rows)))

    def send(count, wait=True):
        batch = (reading(rows[n], seq=n) for _, n in zip(range(count), numbers, strict=False))
        site.peer.send("in", *batch, wait=wait)

    send(50, wait=False)
    assert site.broker.stop() == 0
    send(50, wait=False)
    site.broker.start()
    send(50)
    server.kill()
    send(50)
    until(lambda: site.peer.state() == "waiting")
    # It holds readings that the service lacks, and must not have acknowledged them.
    bridge.finish()
    send(50)
    site.peer.send("elsewhere", b"")  # Mosquitto saves a message before it reads the next.
    site.broker.kill()
    site.broker.start()
    bridge.start()
    server.start()
    send(100)
    bridge.kill()
    send(50)
    bridge.start()

    until(lambda: len(scored(site, "in")) == len(rows))
    with streampca.Client(server.address) as pca:
        assert_learned(pca, "in", rows)


def test_a_kill_between_the_commit_and_the_alarm_loses_neither(site, pca, address, model_id):
    rows = calm(300)
    pca.fit(model_id, rows, feature_names=list("abc"))
    with Proxy(address) as proxy:
        flags = f"--topic={model_id}", "--timestamp=ts", f"--server={proxy.address}"
        bridge = site.bridge(*flags)
        site.peer.send(model_id, reading(rows[0], ts=1))
        until(lambda: site.peer.scores(model_id))
        proxy.lose_reply(meanwhile=bridge.kill)
        site.peer.send(model_id, reading([3, 20, 0], ts=2))
        until(lambda: site.peer.state() == "lost")
        assert not site.peer.heard(f"alarms/{model_id}")

        bridge = site.bridge(*flags)
        (alarm,) = until(lambda: site.peer.heard(f"alarms/{model_id}"))
    assert (alarm["timestamp"], alarm["sensors"][0]["name"]) == (2, "a")
    assert bridge.finish()["redelivered"] == 1
    assert count_in(pca, model_id) == 301


def test_a_lost_reply_counts_once_even_without_numbers(site, pca, address, model_id):
    rows = calm(10)
    with Proxy(address) as proxy:
        site.bridge(f"--topic={model_id}", f"--server={proxy.address}")
        site.peer.send(model_id, reading(rows[0]))
        until(lambda: site.peer.scores(model_id))
        proxy.lose_reply()
        site.peer.send(model_id, *map(reading, rows[1:]))
        until(lambda: len(site.peer.scores(model_id)) == 10)
        assert proxy.cuts == 1
    assert_learned(pca, model_id, rows)
