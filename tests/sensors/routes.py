"""Each way by which rows reach a model. A route returns the gaps that its replies counted."""

import numpy as np
import pytest

from streampca import Gaps
from streampca.v1 import pca_pb2 as pb
from tests.rpc.raw import call, header, matrix
from tests.sensors.oracles import cut

# Single rows, fewer rows than columns, and enough that the SDK sends their moments.
_SIZES = 1, 1, 2, 3, 40, 1, 2500


def _batches(rows, weights):
    parts = cut(rows, *_SIZES)
    return zip(
        parts, [None] * len(parts) if weights is None else cut(weights, *_SIZES), strict=True
    )


def _chunks(rows, weights):
    return [{"rows": matrix(part), "weights": own} for part, own in _batches(rows, weights)]


def _on_the_wire(options):
    policy = options.get("missing", "unspecified")
    return options | {"missing": pb.Missing.Value(f"MISSING_{policy.upper()}")}


def total_gaps(*replies):
    counts = [[getattr(reply.gaps, name) for name in Gaps._fields] for reply in replies]
    return Gaps(*np.sum(counts, axis=0).tolist())


def fit(pca, stub, model_id, rows, weights=None, **options):
    return pca.fit(model_id, rows, sample_weight=weights, **options).gaps


def fit_iterator(pca, stub, model_id, rows, weights=None, **options):
    return pca.fit(model_id, iter(cut(rows, *_SIZES)), sample_weight=weights, **options).gaps


def partial_fit(pca, stub, model_id, rows, weights=None, **options):
    """Only the first call states the options."""
    (first, own), *rest = _batches(rows, weights)
    return total_gaps(
        pca.partial_fit(model_id, first, sample_weight=own, **options),
        *(pca.partial_fit(model_id, part, sample_weight=own) for part, own in rest),
    )


def continued_fit(pca, stub, model_id, rows, weights=None, **options):
    early, late = (None, None) if weights is None else cut(weights, 100)
    return total_gaps(
        pca.fit(model_id, rows[:100], sample_weight=early, **options),
        pca.partial_fit(model_id, iter(cut(rows[100:], *_SIZES)), sample_weight=late),
    )


def stream(pca, stub, model_id, rows, weights=None, **options):
    with pca.stream(model_id, **options) as sender:
        for index, (part, own) in enumerate(_batches(rows, weights)):
            sender.send(part, own)
            if index % 3 == 0:
                sender.flush()
    return sender.gaps


def raw_fit(pca, stub, model_id, rows, weights=None, **options):
    fields = {"rows": matrix(rows, "list"), "weights": weights, "options": _on_the_wire(options)}
    return total_gaps(call(stub, "Fit", model_id=model_id, **fields))


def raw_fit_stream(pca, stub, model_id, rows, weights=None, **options):
    chunks = ({"chunk": chunk} for chunk in _chunks(rows, weights))
    opening = header(model_id, options=_on_the_wire(options))
    return total_gaps(call(stub, "FitStream", opening, *chunks, {"commit": {}}))


def raw_partial_fit(pca, stub, model_id, rows, weights=None, **options):
    fields = {"model_id": model_id, "options": _on_the_wire(options)}
    return total_gaps(*(call(stub, "PartialFit", **fields, **c) for c in _chunks(rows, weights)))


def raw_partial_fit_stream(pca, stub, model_id, rows, weights=None, **options):
    """The second batch comes in two messages."""
    chunks = ({"chunk": c, "more": i == 1} for i, c in enumerate(_chunks(rows, weights)))
    opening = header(model_id, options=_on_the_wire(options))
    return total_gaps(*call(stub, "PartialFitStream", opening, *chunks))


SDK_ROUTES = [fit, fit_iterator, partial_fit, continued_fit, stream]
RAW_ROUTES = [raw_fit, raw_fit_stream, raw_partial_fit, raw_partial_fit_stream]
every_route = pytest.mark.parametrize("route", SDK_ROUTES + RAW_ROUTES)
