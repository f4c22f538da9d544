"""A Fit that sums up its rows while the server is still starting."""

from concurrent.futures import Future

from streampca import tables
from streampca.blocking.client import Client
from streampca.calls.collector import Collector
from streampca.calls.training import Elsewhere
from streampca.cli.feeding import info_if_any
from streampca.cli.options import Recipe
from streampca.cli.reading.table import Table
from streampca.errors import AlreadyExistsError, quote
from streampca.model import Model
from streampca.options import Options


def fit_table(
    client: Future[Client], model_id: str, table: Table, recipe: Recipe, *, replace: bool
) -> Model:
    keywords = recipe.keywords()
    collector, is_checked = Collector(table.feature_names, Options(**keywords)), False
    for rows in table.rows():
        # A call that is bound to fail does so as soon as the server is up, not after a long file.
        if client.done() and not is_checked:
            if info_if_any(client.result(), model_id) and not replace:
                raise AlreadyExistsError(f"model {quote(model_id)} exists", "MODEL_EXISTS")
            is_checked = True
        collector.add(tables.Table(rows), None)
    summary = Elsewhere(lambda _: collector.take())
    return client.result().fit(model_id, summary, replace=replace, **keywords)
