"""Snapshots and catalogue entries as messages."""

from streampca._core.model import ModelAttributes
from streampca._wire.matrix import AS_VALUES
from streampca._wire.model import encode_model
from streampca._wire.options import encode_options
from streampca.v1 import pca_pb2 as pb
from streampca_server.registry.catalogue import CatalogueEntry
from streampca_server.registry.snapshots import Snapshot


def data_type(as_bytes: bool) -> pb.DataType:
    return pb.DATA_TYPE_FLOAT64 if as_bytes else AS_VALUES


def encode_snapshot(snapshot: Snapshot, *, as_bytes: bool) -> pb.Model:
    model = ModelAttributes.of(
        snapshot.definition, snapshot.decomposition, snapshot.model_id, snapshot.revision
    )
    return encode_model(model, data_type(as_bytes))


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
        kept_revisions=entry.kept_revisions,
        first_served_revision=row.first_served,
    )
    message.create_time.FromMicroseconds(round(row.created_at * 1e6))
    message.update_time.FromMicroseconds(round(row.updated_at * 1e6))
    return message
