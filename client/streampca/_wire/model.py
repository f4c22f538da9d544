"""Models to Model messages and back."""

from typing import Any

from streampca._core.arrays import Floats
from streampca._core.model import ModelAttributes
from streampca._wire.matrix import read_vector, write_matrix
from streampca._wire.options import decode_options, encode_options
from streampca.v1 import pca_pb2 as pb

# gRPC's default limit on a received message, less room for the reply's framing.
_DEFAULT_RECEIVE_LIMIT = (4 << 20) - 1024
_SCALARS = (
    *("id", "revision", "n_samples", "total_weight"),
    *("n_features", "n_components", "rank", "noise_variance"),
)
_VECTORS = "mean", "scale", "explained_variance", "explained_variance_ratio", "singular_values"


def encode_model(model: ModelAttributes, data_type: pb.DataType) -> pb.Model:
    """Leaves the components out if they would make it too large for a client's default limit."""
    message = pb.Model(
        options=encode_options(model.options),
        feature_names=model.feature_names,
        **{name: getattr(model, name) for name in _SCALARS},
        **{name: getattr(model, name).tolist() for name in _VECTORS},
    )
    if message.ByteSize() + model.components.nbytes <= _DEFAULT_RECEIVE_LIMIT:
        write_matrix(message.components, model.components, data_type)
    return message


def decode_model(message: pb.Model, components: Floats) -> dict[str, Any]:
    """The fields of a `ModelAttributes`, with read-only arrays."""
    arrays: dict[str, Floats] = {name: read_vector(getattr(message, name)) for name in _VECTORS}
    arrays["components"] = components
    for array in arrays.values():
        array.flags.writeable = False
    return {
        "options": decode_options(message.options),
        "feature_names": tuple(message.feature_names) or None,
        **{name: getattr(message, name) for name in _SCALARS},
        **arrays,
    }
