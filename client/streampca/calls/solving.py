"""A model that the server solves and does not keep."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from streampca.calls.arguments import OptionArguments, read_names, read_options, read_weights
from streampca.calls.collector import Parcel
from streampca.calls.managing import read_model
from streampca.calls.session import Session
from streampca.calls.steps import Call, Rpc
from streampca.calls.training import prepare
from streampca.gaps import Gaps
from streampca.model import Model
from streampca.moments import Moments
from streampca.moments.witnesses import Witnesses
from streampca.options import Options
from streampca.v1 import pca_pb2 as pb
from streampca.wire.chunks import write_chunks
from streampca.wire.matrix import read_matrix
from streampca.wire.options import encode_options, read_gaps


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
    """The model that `fit` would return, with nothing stored. Its ID is "" and its revision 0.

    `X` may also be the `Moments` of some rows, summed with this `half_life`.
    """
    asked, names = read_options(options), read_names(feature_names)

    def find_options() -> Call[Options]:
        yield from ()
        return asked

    if isinstance(X, Moments):
        parcel = Parcel(X, names, asked.forgetting)
    else:
        parcel = yield from prepare(X, read_weights(sample_weight), names, find_options)
    data = parcel.data
    if isinstance(data, Moments):
        data = replace(data, witnesses=Witnesses.none(data.n_features))
    header = pb.DecomposeRequest.Header(options=encode_options(asked), feature_names=parcel.names)
    replies: list[pb.DecomposeResponse] = []

    def messages() -> Iterator[pb.DecomposeRequest]:
        yield pb.DecomposeRequest(header=header)
        for message, _ in write_chunks(pb.DecomposeRequest, data, parcel.half_life):
            yield message

    def attempt() -> Rpc:
        replies.clear()
        return Rpc("Decompose", messages(), replies.append)

    yield from session.call(attempt, timeout)
    first, *blocks = replies
    gaps = read_gaps(first.gaps).plus(Gaps(parcel.n_skipped))
    if not blocks:
        return (yield from read_model(session, first.model, timeout, gaps))
    # With none at all, they would be looked for in the store.
    first.model.components.CopyFrom(blocks[0].components)
    components = np.concatenate([read_matrix(b.components) for b in blocks], dtype=np.float64)
    components.flags.writeable = False
    model = yield from read_model(session, first.model, timeout, gaps)
    return replace(model, components=components)
