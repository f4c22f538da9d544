import os
import re

import pytest

from streampca._mqtt.errors import SetupError
from streampca._mqtt.outputs import COUNTS
from streampca._mqtt.routes import overlap, wildcards
from streampca._mqtt.settings import Flags, load
from tests.support.data import ROOT

PAGE = ROOT / "docs/sensors.md"


@pytest.fixture(autouse=True)
def _no_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("STREAMPCA_")]:
        monkeypatch.delenv(name)


def from_file(tmp_path, text, *flags):
    (tmp_path / "bridge.toml").write_text(text)
    return load([f"--config={tmp_path / 'bridge.toml'}", *flags])


def test_flags_beat_variables_which_beat_the_file_and_a_route_keeps_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMPCA_MQTT_OUTPUT", "variable")
    monkeypatch.setenv("STREAMPCA_MQTT_LAGS", "2")
    monkeypatch.setenv("STREAMPCA_SERVER", "one:1,two:2")
    text = "output = 'file'\nlags = 1\nroutes = [{topic = 'a'}, {topic = 'b', lags = 4}]"
    settings = from_file(tmp_path, text, "--lags=3", "--fields=x,y=p.q", "--n-components=1")
    assert (settings.output, settings.server) == ("variable", "one:1,two:2")
    assert [route.lags for route in settings.routes] == [3, 4]
    assert settings.routes[1].columns == {"x": "x", "y": "p.q"}
    assert repr(settings.routes[1].n_components) == "1"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "give --topic"),
        ("topic = ", "is not TOML"),
        ("topic = 'a/#/b'", "one whole level"),
        ("topic = '$share/group/a'", "shared subscription"),
        ("topic = 'streampca/+'", "own output"),
        ("routes = [{topic = 'a/+'}, {topic = '+/b'}]", "overlap"),
        ("routes = [{topic = 'a', modle = 'm'}]", "routes.0.modle"),
        ("topic = 'a/+'\nmodel = '{2}'", "has {2}"),
        ("topic = 'a'\nfields = ['x', 'x=y']", "distinct"),
        ("topic = 'a'\nlags = -1", "lags is -1"),
        ("topic = 'a'\ntag = 'good'", "needs learn"),
        ("topic = 'a'\noutput = 'out/#'", "output"),
        (f"topic = 'a'\nca_file = '{PAGE}'", "mqtts://"),
        ("topic = 'a'\nbroker = 'mqtt://me:secret@127.0.0.1'", "leave the user out"),
        ("topic = 'a'\npassword = 'secret'", "password: Extra"),
    ],
)
def test_mistakes_are_named_and_passwords_are_not(tmp_path, text, complaint):
    with pytest.raises(SetupError, match=re.escape(complaint)) as refusal:
        from_file(tmp_path, text)
    assert "secret" not in str(refusal.value)


def test_matching_agrees_with_paho():
    from paho.mqtt.client import topic_matches_sub

    filters = ["a", "a/b", "a/+", "+/b", "a/#", "#", "+", "+/+/c", "b/#", "a/b/#"]
    topics = ["a", "b", "a/b", "a/", "b/b", "a/b/c", "b/a/c"]
    matched = {f: {topic for topic in topics if topic_matches_sub(f, topic)} for f in filters}
    for one in filters:
        assert {topic for topic in topics if wildcards(one, topic) is not None} == matched[one]
        assert [overlap(one, f) for f in filters] == [
            bool(matched[one] & matched[f]) for f in filters
        ]


def test_the_page_names_every_flag_count_and_reason_and_its_file_loads(tmp_path):
    source = "".join(path.read_text() for path in ROOT.glob("client/streampca/_mqtt/*.py"))
    flags = {f"--{name.replace('_', '-')}" for name in Flags.model_fields}
    reasons = set(re.findall(r'Rejection\(\s*"(\w+)"', source))
    assert flags | reasons | set(COUNTS) <= set(re.findall(r"`([\w-]+)", PAGE.read_text()))
    (example,) = re.findall(r"```toml\n(.*?)```", PAGE.read_text(), re.S)
    assert len(from_file(tmp_path, example).routes) == 2
