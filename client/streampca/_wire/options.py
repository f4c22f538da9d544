"""Options, and the counts of what their `missing` policy did, to messages and back."""

from streampca._core.errors import InvalidArgumentError
from streampca._core.gaps import NO_GAPS, Gaps
from streampca._core.options import ALL, SPECS, Components, Missing, Options
from streampca.v1 import pca_pb2 as pb

# The options whose fields in the proto have their own names and values.
_PLAIN = [name for name in SPECS if name not in ("n_components", "missing")]
_MISSING: dict[Missing | None, pb.Missing] = {
    None: pb.MISSING_UNSPECIFIED,
    "refuse": pb.MISSING_REFUSE,
    "skip": pb.MISSING_SKIP,
    "impute": pb.MISSING_IMPUTE,
}
_POLICIES = {number: policy for policy, number in _MISSING.items()}


def encode_options(options: Options) -> pb.Options:
    message = pb.Options(**{name: getattr(options, name) for name in _PLAIN})
    message.missing = _MISSING[options.missing]
    if isinstance(options.n_components, int):
        message.n_components = options.n_components
    elif isinstance(options.n_components, float):
        message.variance_share = options.n_components
    elif options.n_components == ALL:
        message.all_components = True
    return message


def decode_options(message: pb.Options) -> Options:
    given = {name: getattr(message, name) for name in _PLAIN if message.HasField(name)}
    given["missing"] = _POLICIES.get(message.missing, message.missing)
    return Options(_decode_components(message), **given)


def write_gaps(message: pb.Gaps, gaps: Gaps) -> None:
    if gaps != NO_GAPS:
        message.skipped_rows, message.imputed_rows, message.imputed_values = gaps


def read_gaps(message: pb.Gaps) -> Gaps:
    return Gaps(message.skipped_rows, message.imputed_rows, message.imputed_values)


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
