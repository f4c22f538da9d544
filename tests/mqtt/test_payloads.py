import json

import numpy as np
import pytest
from numpy.testing import assert_equal

from streampca._mqtt import payloads
from streampca._mqtt.errors import Rejection
from streampca._mqtt.routes import Route


def row_of(text, allows_gaps=True):
    reader = payloads.RowReader({"x": "pump.rpm", "y": "on"}, allows_gaps)
    return np.frombuffer(reader.read(payloads.parse(text.encode())))


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ('{"pump.rpm": 2, "on": 0.5, "extra": "x"}', [2, 0.5]),
        ('{"on": true, "pump": {"rpm": 2}}', [2, 1]),
        ('{"pump.rpm": " 2.5e1", "on": false}', [25, 0]),
        ('{"pump.rpm": 1e100, "on": -1e100}', [1e100, -1e100]),
        *(
            (f'{{"pump.rpm": {gap}, "on": 1}}', [np.nan, 1])
            for gap in ("null", "NaN", '""', '"NaN"')
        ),
        ('{"pump": 3, "on": 1}', [np.nan, 1]),
        ('\ufeff{"pump.rpm": 2, "on": 1}\r\n', [2, 1]),
    ],
)
def test_values(text, row):
    assert_equal(row_of(text), row)


@pytest.mark.parametrize("value", ["Infinity", "1e999", "9" * 400, '"1,5"', "[1]", '{"v": 1}'])
def test_a_bad_value_is_named(value):
    with pytest.raises(Rejection, match=r"'on' is .*give a number"):
        row_of(f'{{"pump.rpm": 1, "on": {value}}}')


@pytest.mark.parametrize(("text", "allows_gaps"), [('{"on": 1}', False), ("{}", True)])
def test_a_gap_needs_a_policy_and_some_other_value(text, allows_gaps):
    with pytest.raises(Rejection, match=r"no value for 'pump\.rpm'"):
        row_of(text, allows_gaps)


@pytest.mark.parametrize("value", ["", [], {}, [7], [7, 8]])
def test_a_lone_sensor_is_read_as_strictly_as_several(value):
    reader = payloads.RowReader({"x": "x"}, allows_gaps=False)
    assert_equal(np.frombuffer(reader.read({"x": 7})), [7])
    with pytest.raises(Rejection, match="'x'"):
        reader.read({"x": value})


def test_an_absent_label_is_named():
    with pytest.raises(Rejection, match=r"no field 'meta\.at' for its timestamp"):
        payloads.read_field({"meta": {"time": 1}}, "meta.at", "timestamp")


def test_labels_and_text_are_not_sensors():
    document = json.loads('{"Time": 1, "n": 2, "unit": "bar", "p": {"a": "3", "ts": 4}, "q": null}')
    document["error"] = ""
    assert payloads.sensors_in(document, Route(sequence="n")) == ["p.a", "q"]


@pytest.mark.parametrize(
    "value",
    [
        "2020-09-13T12:26:40.5Z",
        "2020-09-13 14:26:40.500+02:00",
        "2020-09-13T12:26:40.500000000",
        1_600_000_000.5,
        "1600000000.5",
        1_600_000_000_500,
        "1600000000500",
        1_600_000_000_500_000,
        1_600_000_000_500_000_000,
    ],
)
def test_one_moment_in_every_form(value):
    assert payloads.nanoseconds_of(value, 1) == 1_600_000_000_500_000_000


@pytest.mark.parametrize("value", [None, True, -1, np.nan, 1e30, "noon", "0001-01-01", "9" * 5000])
def test_bad_timestamps(value):
    with pytest.raises(Rejection, match="give a time from 1970"):
        payloads.nanoseconds_of(value, 1)


@pytest.mark.parametrize("value", [None, True, -1, 1.5, np.nan, 2**42, 10**400, "x", [1]])
def test_bad_sequences(value):
    with pytest.raises(Rejection, match="give a whole number"):
        payloads.sequence_of(value)
