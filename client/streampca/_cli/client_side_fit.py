"""A fit that summarizes its rows in the client, while the server may still be starting."""

from concurrent.futures import Future

from streampca._cli.connection import find_model
from streampca._cli.table_io.reader import InputTable
from streampca._client import tables
from streampca._client.blocking.client import Client
from streampca._client.calls.payload import DeferredPayload
from streampca._client.calls.row_buffer import RowBuffer
from streampca._client.results.model import Model
from streampca._core.errors import AlreadyExistsError, quote
from streampca._core.options import Options


def fit_table(
    client: Future[Client], model_id: str, table: InputTable, options: Options, *, replace: bool
) -> Model:
    keywords = options.given()
    buffer, is_checked = RowBuffer(table.feature_names, options), False
    for rows in table.rows():
        # A call that is bound to fail does so as soon as the server is up, not after a long file.
        if client.done() and not is_checked:
            if find_model(client.result(), model_id) and not replace:
                raise AlreadyExistsError(f"model {quote(model_id)} exists", "MODEL_EXISTS")
            is_checked = True
        buffer.add(tables.Table(rows), None)
    summary = DeferredPayload(lambda _: buffer.take())
    return client.result().fit(model_id, summary, replace=replace, **keywords)
