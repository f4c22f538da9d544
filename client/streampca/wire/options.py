"""Options to their message and back."""

from streampca.errors import InvalidArgumentError
from streampca.options import ALL, Components, Options
from streampca.v1 import pca_pb2 as pb

_SWITCHES = "whiten", "standardize"


def encode_options(options: Options) -> pb.Options:
    message = pb.Options(**{name: getattr(options, name) for name in _SWITCHES})
    if isinstance(options.n_components, int):
        message.n_components = options.n_components
    elif isinstance(options.n_components, float):
        message.variance_share = options.n_components
    elif options.n_components == ALL:
        message.all_components = True
    return message


def decode_options(message: pb.Options) -> Options:
    given = {name: getattr(message, name) for name in _SWITCHES if message.HasField(name)}
    return Options(_decode_components(message), **given)


def _decode_components(message: pb.Options) -> Components | None:
    match message.WhichOneof("components"):
        case "n_components":
            return message.n_components
        case "variance_share":
            return message.variance_share
        case "all_components" if message.all_components:
            return ALL
        case "all_components":
            raise InvalidArgumentError(
                "all_components is false; set it to true or leave it out", "INVALID_OPTION"
            )
    return None
