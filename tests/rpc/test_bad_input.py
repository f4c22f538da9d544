"""Bad input gets the right status and a short message, and changes nothing."""

import numpy as np
import pytest

from streampca.v1 import pca_pb2 as pb
from tests.rpc import raw
from tests.rpc.raw import call, chunk, header, matrix, refused
from tests.support.data import B

OLD, NEW, SMALL = "bad-input/old", "bad-input/new", "bad-input/small"
LAGGED = "bad-input/lagged"
INVALID, FULL, UNMET = "INVALID_ARGUMENT", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION"
VALID = {
    "Fit": {"model_id": NEW, "rows": matrix(B)},
    "PartialFit": {"model_id": OLD, "rows": matrix(B)},
    "Transform": {"model_id": OLD, "rows": matrix(B)},
    "InverseTransform": {"model_id": OLD, "scores": matrix(B)},
    "Score": {"model_id": OLD, "rows": matrix(B)},
    "GetDrift": {"model_id": OLD, "revision": 1},
    "GetModel": {"model_id": OLD},
    "GetComponents": {"model_id": OLD},
    "GetCovariance": {"model_id": OLD},
    "GetModelInfo": {"model_id": OLD},
    "ListModels": {},
    "DeleteModel": {"model_id": OLD},
    "DeleteRevision": {"model_id": OLD, "revision": 1},
    "TagRevision": {"model_id": OLD, "tag": "new"},
    "DeleteTag": {"model_id": OLD, "tag": "prod"},
    "MergeModels": {"model_id": NEW, "source_ids": [OLD]},
    "ExportModel": {"model_id": OLD},
}
# Streams that have no unary form.
UPLOADS = {"ImportModel": {"model_id": NEW, "data": b"PK"}, "Decompose": {"rows": matrix(B)}}
STREAMS = [f"{name}Stream" for name in ("Fit", "PartialFit", "Transform", "InverseTransform")]
STREAMS += ["ScoreStream"]
CARRIED = {
    field.message_type.name.removesuffix("Request"): field.name
    for field in pb.CallStreamRequest.DESCRIPTOR.fields
}
LEARN = ["Fit", "FitStream", "PartialFit", "PartialFitStream"]
GROW = LEARN[2:]
PROJECT = ["Transform", "TransformStream"]
INVERT = ["InverseTransform", "InverseTransformStream"]
SCORE = ["Score", "ScoreStream"]
READ = PROJECT + SCORE
CHOOSE = [*READ, *INVERT, "GetDrift", "GetModel", "GetComponents", "GetCovariance", "ExportModel"]
MANAGE = ["DeleteModel", "DeleteRevision", "TagRevision", "DeleteTag"]
CREATE = ["Fit", "FitStream", "MergeModels", "ImportModel"]
NAMED = [*LEARN, *CHOOSE, *MANAGE, "GetModelInfo", "MergeModels", "ImportModel"]
MERGE = ["MergeModels"]


def summary(**changes):
    fields = {
        "n_samples": 4,
        "total_weight": 4,
        "mean": [0, 0],
        "scatter": [104, 72, 146],
    } | changes
    return {
        "rows": None,
        "moments": fields | {"scatter": np.array(fields["scatter"], "<f8").tobytes()},
    }


BAD_MATRICES = [
    ({"rows": 4, "columns": 2, "data_type": 2, "data": bytes(63)}, "INVALID_MATRIX", "64 bytes"),
    ({"rows": 4, "columns": 2, "values": [1]}, "INVALID_MATRIX", "8 values"),
    ({"rows": 1, "columns": 2, "data": bytes(16)}, "INVALID_MATRIX", "data_type 0"),
    ({"rows": 1, "columns": 2, "data_type": 9, "data": bytes(16)}, "INVALID_MATRIX", "data_type 9"),
    ({"rows": 1, "columns": 2, "data_type": 2, "values": [1, 2]}, "INVALID_MATRIX", "2 values"),
    ({"rows": 2**32 - 1, "columns": 131_072, "data_type": 2}, "INVALID_MATRIX", "got 0"),
    ({"rows": 2**32 - 1, "columns": 0}, "COLUMN_LIMIT", "0 columns"),
    ({"rows": 2, "columns": 131_073}, "COLUMN_LIMIT", "131,072"),
    (matrix([[1, 2], [3, np.nan]], "list"), "INVALID_VALUE", "row 1, column 1"),
    (matrix([[1, 2], [-np.inf, 3]], "<f4"), "INVALID_VALUE", "row 1, column 0"),
    (matrix([[1, 1e101], [3, 4]]), "INVALID_VALUE", "1e+101"),
]
# Part of a row, too few rows, too many, and not a number.
BAD_FACTORS = [[10], [2, 5], [2, 5, 10, 11, 0, 0], [2, 5, 10, np.nan]]
BAD_MOMENTS = [
    {"n_samples": 0},
    {"total_weight": -1},
    {"total_weight": np.nan},
    {"mean": [0, np.inf]},
    {"mean_remainder": [0]},
    {"mean_remainder": [1, 1]},
    {"scatter": [1, 0]},
    {"scatter": [1, 0, 1, 0]},
    {"scatter": [-1, 0, 1]},
    {"scatter": [1, 5, 1]},
    {"scatter": [1, np.nan, 1]},
    {"n_samples": 2, "scatter": [1, np.nan]},
    *({"factor": np.array(factor, "<f8").tobytes()} for factor in BAD_FACTORS),
    {"n_samples": 2, "scatter": [1, 1], "factor": np.ones(2).tobytes()},
    {"n_samples": 10**6, "mean": [0] * 11_000},
    *({"squared_weight": weight} for weight in (-1, 17, np.nan)),
    {"witnesses": {"recent": matrix([[1]]), "recent_weights": [1]}},
    {"witnesses": {"recent": matrix(B)}},
    {"witnesses": {"recent": matrix([[1, np.inf]]), "recent_weights": [1]}},
    {"witnesses": {"sample": matrix(B[:1]), "sample_keys": [np.nan]}},
]
BAD_OPTIONS = [{"n_components": 0}, {"n_components": 2**32 - 1}, {"all_components": False}]
BAD_OPTIONS += [{"variance_share": share} for share in (0, 1.5, np.nan)]
BAD_NAMES = ["", " a", "a\nb", "a\0", "x" * 257, "😀" * 20_000]
WRONG_NAMES = {"feature_names": [f"sensor-{i}" for i in range(2000)]}
WIDE = {"rows": matrix(np.eye(2, 2000))}
TOO_WIDE = {"rows": matrix(np.eye(2, 4097))}
TOO_MUCH = summary(n_samples=10**6, mean=[0] * 100_000)
FLOAT32_MAX = matrix([[3e38, 3e38]], "<f4")

BAD_SENSOR_OPTIONS = [{"half_life": life} for life in (0, 0.5, -1, np.nan)]
BAD_SENSOR_OPTIONS += [{"lags": 101}, {"missing": 9}]
BAD_LEARNING = [
    ({"learning": {}, "tag": "prod"}, INVALID, "INVALID_CHOICE", "latest"),
    ({"learning": {}, "sequence": 1}, INVALID, "INVALID_NAME", "producer"),
    ({"learning": {"producer_id": "p"}}, INVALID, "INVALID_NUMBER", "sequence"),
    ({"learning": {"series": " "}}, INVALID, "INVALID_NAME", "series"),
    ({"learning": {"options": {"lags": 1}}}, UNMET, "OPTIONS_CONFLICT", "lags"),
    ({"learning": {}} | WIDE, INVALID, "COLUMN_MISMATCH", "2,000"),
    ({"learning": {}, "model_id": NEW} | TOO_WIDE, INVALID, "COLUMN_LIMIT", "4,096"),
    ({"sequence": 1}, INVALID, "INVALID_CLAIM", "learning"),
    ({"request_id": "r"}, INVALID, "INVALID_CLAIM", "learning"),
]
BACKWARDS = {"producer_id": "p", "sequence": 1, "first_sequence": 2}

# The RPCs, what is changed in a valid request, the code, the reason, and a part of the message.
SENSOR_CASES = [
    *((LEARN + MERGE, {"options": o}, INVALID, "INVALID_OPTION", *o) for o in BAD_SENSOR_OPTIONS),
    *(
        (SCORE, {"learning": {"options": o}}, INVALID, "INVALID_OPTION", *o)
        for o in BAD_SENSOR_OPTIONS
    ),
    *((SCORE, *case) for case in BAD_LEARNING),
    *(
        (SCORE, {"false_alarm_rate": rate}, INVALID, "INVALID_OPTION", "false-alarm rate")
        for rate in (-0.1, 1e-10, 0.6, np.nan)
    ),
    *(
        (SCORE, {"model_id": LAGGED, "history": m}, INVALID, *why)
        for m, *why in [*BAD_MATRICES, (matrix([[1]]), "COLUMN_MISMATCH", "history")]
    ),
    *(
        (LEARN, {"model_id": NEW, "options": o} | TOO_WIDE, INVALID, "COLUMN_LIMIT", "4,096")
        for o in ({"lags": 1}, {"missing": pb.MISSING_IMPUTE})
    ),
    (GROW, {"series": "a\nb"}, INVALID, "INVALID_NAME", "series"),
    (GROW, BACKWARDS, INVALID, "INVALID_NUMBER", "first sequence"),
    (LEARN, summary(half_life=5), UNMET, "OPTIONS_CONFLICT", "half_life"),
    ([*SCORE, "GetDrift"], {"model_id": SMALL}, UNMET, "TOO_FEW_ROWS", "20 rows"),
    (["GetDrift"], {"revision": 0}, INVALID, "INVALID_CHOICE", "earlier revision"),
]
CASES = [
    *((NAMED, {"model_id": name}, INVALID, "INVALID_NAME", "model ID") for name in BAD_NAMES),
    *(([*LEARN, *READ, "Decompose"], {"rows": m}, INVALID, *why) for m, *why in BAD_MATRICES),
    *((INVERT, {"scores": m}, INVALID, *why) for m, *why in BAD_MATRICES),
    *((LEARN, summary(**m), INVALID, "INVALID_MOMENTS", "moments") for m in BAD_MOMENTS),
    *((LEARN + MERGE, {"options": o}, INVALID, "INVALID_OPTION", "compon") for o in BAD_OPTIONS),
    *(
        (LEARN, {"weights": weights}, INVALID, "INVALID_WEIGHT", "weight")
        for weights in ([1], [1, 1, 1, -1], [1, 1, np.nan, 1], [1e31, 1, 1, 1])
    ),
    *(
        (LEARN + READ, {"feature_names": names}, INVALID, "INVALID_FEATURE_NAMES", "name")
        for names in (["a", "a"], ["a", "b" * 257])
    ),
    *(
        (MERGE, {"source_ids": ids}, INVALID, "INVALID_SOURCES", "1,000")
        for ids in ([], [OLD, OLD], [str(i) for i in range(1001)])
    ),
    *(
        (["ListModels"], {"page_token": token}, INVALID, "INVALID_PAGE_TOKEN", "token")
        for token in ("nonsense", "é", "FF", "00", "41" * 20_000)
    ),
    (["ListModels"], {"id_prefix": "x" * 20_000}, INVALID, "INVALID_NAME", "prefix"),
    (LEARN + MANAGE + MERGE, {"request_id": "x" * 257}, INVALID, "INVALID_NAME", "request ID"),
    (LEARN, {"rows": None}, INVALID, "INVALID_DATA", "rows"),
    (LEARN, {"rows": matrix(B[:0])}, INVALID, "NO_ROWS", "no rows"),
    (LEARN, summary() | {"weights": [1]}, INVALID, "INVALID_DATA", "weights"),
    (LEARN, TOO_MUCH, FULL, "STATE_LIMIT", "1 GiB"),
    (LEARN, summary(n_samples=2**64 - 1), FULL, "STATE_LIMIT", "rows"),
    (LEARN, summary(mean=[]), INVALID, "COLUMN_LIMIT", "0 columns"),
    (
        LEARN + MERGE,
        {"model_id": NEW, "options": {"n_components": 3}},
        INVALID,
        "INVALID_OPTION",
        "3",
    ),
    (["Fit", "PartialFit"], {"moments": raw.moments(B)}, INVALID, "INVALID_DATA", "either"),
    (LEARN[:2], {"rows": matrix(B[:1])}, INVALID, "TOO_FEW_ROWS", "2 rows"),
    (LEARN[:2], {"weights": [0.25] * 4}, INVALID, "TOO_FEW_ROWS", "weights"),
    (LEARN[:2], {"feature_names": ["a"]}, INVALID, "INVALID_FEATURE_NAMES", "2 columns"),
    (CREATE, {"model_id": OLD}, "ALREADY_EXISTS", "MODEL_EXISTS", "replace"),
    (GROW, summary(n_samples=2**53), FULL, "STATE_LIMIT", "rows"),
    (GROW, {"options": {"whiten": True}}, "FAILED_PRECONDITION", "OPTIONS_CONFLICT", "whiten"),
    (GROW, {"producer_id": "p"}, INVALID, "INVALID_NUMBER", "sequence"),
    (GROW, {"producer_id": "p", "sequence": 2**63}, INVALID, "INVALID_NUMBER", "sequence"),
    (GROW, {"producer_id": "p" * 257, "sequence": 1}, INVALID, "INVALID_NAME", "producer"),
    (
        GROW,
        {"producer_id": "p", "sequence": 1, "request_id": "r"},
        INVALID,
        "INVALID_CLAIM",
        "both",
    ),
    (["PartialFit"], {"sequence": 1}, INVALID, "INVALID_NAME", "producer"),
    (GROW + READ, WIDE, INVALID, "COLUMN_MISMATCH", "2,000"),
    (GROW + READ, WIDE | WRONG_NAMES, INVALID, "COLUMN_MISMATCH", "sensor-0"),
    (PROJECT, {"rows": FLOAT32_MAX}, INVALID, "ANSWER_OVERFLOW", "float32"),
    (INVERT, {"scores": FLOAT32_MAX}, INVALID, "ANSWER_OVERFLOW", "float32"),
    (INVERT, {"scores": matrix([[1]])}, INVALID, "COLUMN_MISMATCH", "2 components"),
    ([*CHOOSE, *MANAGE, "GetModelInfo"], {"model_id": NEW}, "NOT_FOUND", "MODEL_NOT_FOUND", NEW),
    (CHOOSE + MANAGE[1:3], {"revision": 77}, "NOT_FOUND", "REVISION_NOT_FOUND", "77"),
    (CHOOSE + MANAGE[1:3], {"revision": 2**64 - 1}, INVALID, "INVALID_NUMBER", "revision"),
    (["DeleteRevision"], {"revision": 0}, INVALID, "INVALID_NUMBER", "revision"),
    ([*CHOOSE, "DeleteTag"], {"tag": "absent"}, "NOT_FOUND", "TAG_NOT_FOUND", "absent"),
    (CHOOSE + MANAGE[2:], {"tag": "x" * 20_000}, INVALID, "INVALID_NAME", "tag"),
    (MANAGE[2:], {"tag": "latest"}, INVALID, "INVALID_NAME", "latest"),
    (MANAGE[2:], {"tag": ""}, INVALID, "INVALID_NAME", "tag"),
    (CHOOSE, {"revision": 1, "tag": "prod"}, INVALID, "INVALID_CHOICE", "prod"),
    ([*READ, "GetModel"], {"max_staleness_seconds": -1}, INVALID, "INVALID_CHOICE", "-1"),
    ([*READ, "GetModel"], {"max_staleness_seconds": np.nan}, INVALID, "INVALID_CHOICE", "nan"),
    (MERGE, {"source_ids": [OLD, "absent"]}, "NOT_FOUND", "MODEL_NOT_FOUND", "absent"),
    (MERGE, {"source_ids": [""]}, INVALID, "INVALID_NAME", "source"),
    (["ImportModel"], {"data": b"a,b"}, INVALID, "INVALID_MODEL_FILE", "model file"),
    (["Decompose"], {"rows": matrix(B[:1])}, INVALID, "TOO_FEW_ROWS", "2 rows"),
    *SENSOR_CASES,
]


def send(stub, method, changes):
    """Make the valid call with these changes. A stream gets the fields of its unary form."""
    fields = (VALID | UPLOADS)[method.removesuffix("Stream")] | changes
    if method == "GetDrift" and "tag" in changes:
        fields["revision"] = changes.get("revision")
    if method in VALID:
        return call(stub, method, **fields)
    kind = getattr(pb, f"{method}Request")
    opening = {name: fields.pop(name) for name in fields.copy() if hasattr(kind.Header(), name)}
    data = {name: fields.pop(name) for name in fields.copy() if hasattr(pb.Chunk(), name)}
    body = fields | ({"chunk": data} if method in (*LEARN, "Decompose") else data)
    ending = [{"commit": {}}] if method == "FitStream" else []
    return call(stub, method, {"header": opening}, body, *ending)


@pytest.fixture(scope="module")
def models(stub):
    raw.fit(stub, OLD, np.tile(B, (5, 1)), feature_names=["a", "b"])
    raw.fit(stub, LAGGED, np.tile(B, (6, 1)), options={"lags": 1})
    raw.fit(stub, SMALL, B)
    call(stub, "TagRevision", model_id=OLD, tag="prod")
    return call(stub, "ListModels", id_prefix="bad-input/")


@pytest.fixture(autouse=True)
def _nothing_changes(stub, models):
    yield
    assert call(stub, "ListModels", id_prefix="bad-input/") == models


def test_the_table_covers_every_rpc():
    covered = {method for methods, *_ in CASES for method in methods}
    assert covered | {"CallStream", "CheckAccess"} == set(
        pb.DESCRIPTOR.services_by_name["PcaService"].methods_by_name
    )


@pytest.mark.parametrize(
    ("methods", "changes", "code", "reason", "naming"),
    CASES,
    ids=[f"{'+'.join(changes)}-{reason}" for _, changes, _, reason, _ in CASES],
)
def test_a_bad_field(stub, methods, changes, code, reason, naming):
    for method in methods:
        print(method)
        with refused(code, reason, naming):
            send(stub, method, changes)
        if method in CARRIED:
            with refused(code, reason, naming):
                call(stub, "CallStream", {CARRIED[method]: VALID[method] | changes})


def test_a_call_stream_message_without_a_call(stub):
    with refused(INVALID, "INVALID_STREAM", "no call"):
        call(stub, "CallStream", {})


@pytest.mark.parametrize("method", STREAMS)
@pytest.mark.parametrize("fault", ["empty", "no header", "two headers", "empty message"])
def test_a_stream_out_of_order(stub, method, fault):
    opening = header(NEW if method in LEARN else OLD)
    data = chunk(B) if method in LEARN else {"rows" if method in READ else "scores": matrix(B)}
    messages = {"empty": [], "no header": [data], "two headers": [opening, opening]}
    with refused(INVALID, "INVALID_STREAM", "header"):
        call(stub, method, *messages.get(fault, [opening, {}]))


@pytest.mark.parametrize(
    ("messages", "reason", "naming"),
    [
        ([chunk(B)], "INVALID_STREAM", "commit"),
        ([chunk(B), {"commit": {}}, chunk(B)], "INVALID_STREAM", "last"),
        ([{"commit": {}}], "NO_ROWS", "no rows"),
        ([{"chunk": {"more_scatter": bytes(8)}}], "INVALID_DATA", "more_scatter"),
        ([{"chunk": {"rows": matrix(B), "more_factor": bytes(8)}}], "INVALID_DATA", "more_factor"),
        ([chunk(B), chunk(np.eye(3)), {"commit": {}}], "COLUMN_MISMATCH", "3 columns"),
    ],
)
def test_a_broken_fit_stream_replaces_nothing(stub, messages, reason, naming):
    with refused(INVALID, reason, naming):
        call(stub, "FitStream", header(OLD, replace=True), *messages)


def test_bytes_that_are_no_message(server):
    channel = server.channel()
    for method in VALID:
        with refused(INVALID, "INVALID_MESSAGE", f"{method}Request"):
            list(channel.unary_stream(f"/streampca.v1.PcaService/{method}")(b"\xff\xff\xff"))
    for method in (*STREAMS, *UPLOADS, "CallStream"):
        with refused(INVALID, "INVALID_MESSAGE", f"{method}Request"):
            list(channel.stream_stream(f"/streampca.v1.PcaService/{method}")(iter([b"\xff"])))
