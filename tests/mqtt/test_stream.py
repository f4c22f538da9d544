"""Readings in, and scores, alarms and dead letters out, through a real broker and service."""

import itertools
import json
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.mqtt.peers import NAMES, assert_learned, calm, count_in, reading, until
from tests.support.data import ROOT


def numbered(rows, start=0):
    return [reading(row, seq=number) for number, row in enumerate(rows, start)]


def test_the_plants_fault_is_named_and_not_learned_even_from_a_backlog(site, pca, model_id):
    plant = runpy.run_path(ROOT / "examples/plant.py")["readings"](1200, seed=0)
    flags = "--topic=plant/+", "--model={1}", "--sequence=seq", "--false-alarm-rate=0.001"
    site.bridge(*flags).finish()
    messages = [each | {"seq": n} for n, each in enumerate(itertools.islice(plant, 1300))]
    site.peer.send(f"plant/{model_id}", *messages)
    bridge = site.bridge(*flags)
    until(lambda: len(site.peer.scores(model_id)) == 1300)

    scores, alarms = site.peer.scores(model_id), site.peer.heard(f"alarms/{model_id}")
    assert [score["sequence"] for score in scores] == list(range(1300))
    assert scores[0]["distance"] is None
    assert [a["sequence"] for a in alarms] == [s["sequence"] for s in scores if s["alarm"]]
    true = [alarm for alarm in alarms if alarm["sequence"] >= 1200]
    assert len(true) == 100
    assert len(alarms) - len(true) <= 6
    assert {alarm["sensors"][0]["name"] for alarm in true} == {"bearing_temp"}
    assert not any(alarm["learned"] for alarm in true)
    learned = sum(score["learned"] for score in scores)
    assert bridge.finish()["learned"] == learned == count_in(pca, model_id)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_bad_messages_are_dead_letters_and_the_rest_go_on(site, pca, model_id, protocol):
    rows = calm(40)
    bad = [
        (b"\xff{", "bad_json"),
        (b"", "bad_json"),
        (b"[1, 2]", "bad_json"),
        (b"[" * 5000, "bad_json"),
        (b" " * (2 << 20), "too_large"),
        (reading(rows[0]), "bad_sequence"),
        (reading(rows[0], seq=900) | {"a": None}, "missing_field"),
        (reading(rows[0], seq=901) | {"b": "open"}, "bad_value"),
        (reading(rows[0], seq=902) | {"c": 1e200}, "bad_value"),
    ]
    site.peer.send("in", reading([9, 9, 9], seq=500), retain=True)
    # This wildcard matches the bridge's own output too.
    flags = "--topic=#", f"--model={model_id}", "--sequence=seq", f"--protocol={protocol}"
    bridge = site.bridge(*flags)
    mixed = itertools.chain(*itertools.zip_longest([m for m, _ in bad], numbered(rows)))
    site.peer.send("in", *(message for message in mixed if message is not None))

    assert_learned(pca, model_id, rows)
    counts = bridge.finish()
    letters = site.peer.heard("dead-letters")
    assert [letter["reason"] for letter in letters] == [reason for _, reason in bad]
    assert json.loads(letters[-1]["payload"]) == bad[-1][0]
    assert [letter["truncated"] for letter in letters].count(True) == 1
    assert (counts["dead_letters"], counts["readings"]) == (len(bad), 40)
    until(lambda: site.peer.state() == "stopped")


def test_routes_from_a_file(site, pca, model_id, tmp_path):
    rows = calm(300)
    pca.fit(f"{model_id}-fixed", rows, feature_names=NAMES, n_components=2)
    pca.tag(f"{model_id}-fixed", "good")
    (tmp_path / "routes.toml").write_text(f"""
        timestamp = "meta.at"
        [[routes]]
        topic = "lines/+"
        model = "{model_id}-{{1}}-{{device}}"
        device = "meta.id"
        fields = ["a=values.0", "b=values.1", "c=values.2"]
        learn = "all"
        missing = "skip"
        [[routes]]
        topic = "fixed"
        model = "{model_id}-fixed"
        learn = "none"
        tag = "good"
    """)
    bridge = site.bridge(f"--config={tmp_path / 'routes.toml'}")
    sent = [*rows[:60].tolist(), [1, None, 2]]
    site.peer.send(
        "lines/north",
        # Ten readings share each timestamp.
        *({"values": row, "meta": {"at": n // 10, "id": n % 2}} for n, row in enumerate(sent)),
        {"values": sent[0], "meta": {"at": "2200-01-01T00:00:00Z", "id": 0}},
        {"values": sent[0], "meta": {"at": 9, "id": "\n"}},
    )
    site.peer.send("fixed", *(reading(row, meta={"at": 1}, extra="x") for row in rows[:5]))

    until(lambda: len(site.peer.scores(f"{model_id}-fixed")) == 5)
    bridge.finish()
    assert_learned(pca, f"{model_id}-north-0", rows[0:60:2])
    assert_learned(pca, f"{model_id}-north-1", rows[1:60:2])
    skipped = site.peer.scores(f"{model_id}-north-0")[-1]
    assert (skipped["learned"], skipped["distance"]) == (False, None)
    assert [d["reason"] for d in site.peer.heard("dead-letters")] == ["future_timestamp", "refused"]
    centred = rows[:5] - rows.mean(axis=0)
    mahalanobis = np.sum(centred @ np.linalg.inv(np.cov(rows.T)) * centred, axis=1)
    assert_allclose([s["distance"] for s in site.peer.scores(f"{model_id}-fixed")], mahalanobis)
    assert count_in(pca, f"{model_id}-fixed") == 300


def test_repeats_count_once_while_late_readings_and_a_reboot_count(site, pca, model_id):
    rows, flags = calm(140), (f"--topic={model_id}", "--sequence=seq")
    before, after = numbered(rows[:100]), numbered(rows[100:])
    bridge = site.bridge(*flags)
    site.peer.send(
        model_id, *before[:90], *before[80:90], *before[95:], *before[90:95], *after[:30]
    )
    assert_learned(pca, model_id, rows[:130])
    assert bridge.finish()["duplicates"] == 10

    # Another process cannot tell a repeat from a late reading, and says so.
    bridge = site.bridge(*flags)
    site.peer.send(model_id, *after[27:])
    assert_learned(pca, model_id, rows)
    bridge.finish()
    assert [letter["reason"] for letter in site.peer.heard("dead-letters")] == ["behind"] * 3


def test_without_a_number_or_a_time_every_message_counts(site, pca, model_id):
    rows = calm(5)[[0, 1, 1, 2, 3, 4]]
    bridge = site.bridge(f"--topic={model_id}")
    site.peer.send(model_id, *(reading(row, ts=7) for row in rows))
    assert_learned(pca, model_id, rows)
    assert "counts twice" in bridge.log.read_text()


def test_a_model_replaced_in_mid_stream_costs_only_the_reading_that_it_refuses(site, pca, model_id):
    rows = calm(60)
    site.bridge(f"--topic={model_id}", "--sequence=seq")
    pca.fit(model_id, rows[:20], feature_names=NAMES, missing="impute")
    site.peer.send(model_id, reading(rows[0], seq=0) | {"a": None})
    until(lambda: site.peer.scores(model_id))
    pca.fit(model_id, rows[:30], feature_names=NAMES, replace=True)
    good = numbered(rows[30:], 1)
    site.peer.send(model_id, *good[:15], {"seq": 15, "b": 1, "c": 1}, *good[15:])
    assert_learned(pca, model_id, rows)
    (letter,) = until(lambda: site.peer.heard("dead-letters"))
    assert letter["reason"] == "missing_field"


def test_a_route_that_contradicts_its_model_stops_and_loses_nothing(site, pca, model_id):
    rows, flags = calm(30), ("--topic=in", f"--model={model_id}", "--sequence=seq")
    pca.fit(model_id, rows[:20], feature_names=NAMES)
    bridge = site.bridge(*flags, "--lags=2")
    site.peer.send("in", *numbered(rows[20:]))
    assert "has lags=0, not 2" in bridge.last_words()
    site.bridge(*flags)
    assert_learned(pca, model_id, rows)


def test_the_shortest_half_life_scores_and_a_shorter_one_is_refused(site, model_id):
    never_scoring = site.bridge(f"--topic={model_id}", "--half-life=6.9", wait=False)
    assert "scoring needs at least 7" in never_scoring.last_words()
    site.bridge(f"--topic={model_id}", "--half-life=7")
    site.peer.send(model_id, *map(reading, calm(150)))
    until(lambda: len(site.peer.scores(model_id)) == 150)
    assert site.peer.scores(model_id)[-1]["distance"] > 0
