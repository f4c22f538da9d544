"""Snapshots and catalogue entries as messages."""

from streampca._wire.matrix import AS_VALUES, write_matrix
from streampca._wire.options import encode_options
from streampca.v1 import pca_pb2 as pb
from streampca_server.registry.catalogue import CatalogueEntry
from streampca_server.registry.snapshots import Snapshot

# gRPC's default limit on a received message, less room for the reply's framing.
_DEFAULT_RECEIVE_LIMIT = (4 << 20) - 1024
_VECTORS = "mean", "scale", "explained_variance", "explained_variance_ratio", "singular_values"


def data_type(as_bytes: bool) -> pb.DataType:
    return pb.DATA_TYPE_FLOAT64 if as_bytes else AS_VALUES


def encode_model(snapshot: Snapshot, *, as_bytes: bool) -> pb.Model:
    found, definition = snapshot.decomposition, snapshot.definition
    message = pb.Model(
        id=snapshot.model_id,
        revision=snapshot.revision,
        options=encode_options(definition.options),
        n_samples=found.n_samples,
        total_weight=found.total_weight,
        n_features=definition.n_features,
        n_components=len(found.components),
        rank=found.rank,
        feature_names=definition.feature_names,
        noise_variance=found.noise_variance,
        **{name: getattr(found, name).tolist() for name in _VECTORS},
    )
    if message.ByteSize() + found.components.nbytes <= _DEFAULT_RECEIVE_LIMIT:
        write_matrix(message.components, found.components, data_type(as_bytes))
    return message


def encode_info(entry: CatalogueEntry, *, with_names: bool) -> pb.ModelInfo:
    row, definition = entry.row, entry.definition
    message = pb.ModelInfo(
        id=row.id,
        revision=row.revision,
        options=encode_options(definition.options),
        n_samples=row.n_samples,
        n_features=definition.columns.count,
        feature_names=definition.columns.names if with_names else (),
        tags=entry.tags,
        fitted_revisions=entry.fitted_revisions,
    )
    message.create_time.FromMicroseconds(round(row.created_at * 1e6))
    message.update_time.FromMicroseconds(round(row.updated_at * 1e6))
    return message
