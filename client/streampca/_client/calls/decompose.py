"""A model that the server solves and does not keep."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from streampca._client.calls.arguments import read_names, read_options, read_weights
from streampca._client.calls.payload import prepare
from streampca._client.calls.session import Session
from streampca._client.calls.steps import Call
from streampca._client.results.model import Model
from streampca._core.options import OptionArguments, Options
from streampca._core.state import Moments
from streampca._core.state.calibration_rows import CalibrationRows
from streampca._wire.chunks import write_chunks
from streampca._wire.matrix import read_matrix
from streampca._wire.model import decode_model
from streampca._wire.options import encode_options, read_gaps
from streampca.v1 import pca_pb2 as pb


def decompose(
    session: Session,
    /,
    X: Any,
    *,
    sample_weight: Any = None,
    feature_names: Sequence[str] | None = None,
    timeout: float | None = None,
    **options: Unpack[OptionArguments],
) -> Call[Model]:
    """The model that `fit` would return, with nothing stored. Its ID is "" and its revision 0."""
    asked, names = read_options(options), read_names(feature_names)

    def find_options() -> Call[Options]:
        yield from ()
        return asked

    payload = yield from prepare(X, read_weights(sample_weight), names, find_options)
    data = payload.data
    if isinstance(data, Moments):
        data = replace(data, calibration_rows=CalibrationRows.none(data.n_features))
    header = pb.DecomposeRequest.Header(options=encode_options(asked), feature_names=payload.names)

    def messages() -> Iterator[pb.DecomposeRequest]:
        yield pb.DecomposeRequest(header=header)
        for message, _ in write_chunks(pb.DecomposeRequest, data, payload.options):
            yield message

    first, *blocks = yield from session.collect("Decompose", messages, timeout)
    gaps = read_gaps(first.gaps).plus(payload.gaps)
    parts = [read_matrix(each.components) for each in blocks] or [
        read_matrix(first.model.components)
    ]
    return Model(**decode_model(first.model, np.concatenate(parts, dtype=np.float64)), gaps=gaps)
