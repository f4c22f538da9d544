"""fit and partial-fit."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Annotated

from typer import Option

from streampca._cli.connection import ConnectionOptions, find_model
from streampca._cli.errors import UsageError
from streampca._cli.options import (
    AsJson,
    InputFile,
    ModelId,
    NewId,
    ReadOptions,
    Replace,
    default_id,
)
from streampca._cli.output import STANDARD_STREAM, echo, note, printable
from streampca._core.errors import AlreadyExistsError, quote
from streampca._core.options import Options


def fit(
    file: InputFile = STANDARD_STREAM,
    *,
    model_id: NewId = None,
    replace: Replace = False,
    as_json: AsJson = False,
    options: Options,
    read_options: ReadOptions,
    connection: ConnectionOptions,
) -> None:
    """Make a model from a table, and show it."""
    model_id = default_id(file) if model_id is None else model_id
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        # A private server starts in the background, while the file is read and summarized here.
        client = pool.submit(stack.enter_context, connection.connect())
        from streampca._cli.model_display import note_gaps, print_model
        from streampca._cli.table_io.reader import open_table
        from streampca._client.calls.payload import DeferredPayload
        from streampca._client.calls.row_buffer import RowBuffer
        from streampca._client.tables import Table

        with open_table(file, read_options, None, missing=options.missing, learn=True) as table:
            buffer, is_checked = RowBuffer(table.feature_names, options), False
            for rows in table.rows():
                # A taken ID fails as soon as the server is up, and not after a long file.
                if client.done() and not is_checked:
                    if find_model(client.result(), model_id) and not replace:
                        raise AlreadyExistsError(f"model {quote(model_id)} exists", "MODEL_EXISTS")
                    is_checked = True
                buffer.add(Table(rows), None)
            summary = DeferredPayload(lambda _: buffer.take())
            model = client.result().fit(model_id, summary, replace=replace, **options.given())
        note_gaps(model.gaps)
        left_out = [table.source.name(column) for column in table.selection.labels]
        print_model(model, as_json=as_json, left_out=left_out)


def partial_fit(
    model_id: ModelId,
    file: InputFile = STANDARD_STREAM,
    *,
    follow: Annotated[
        bool, Option("--follow", help="Keep rows as they come, and not only once all have.")
    ] = False,
    request_id: Annotated[
        str | None,
        Option(metavar="NAME", help="Count the table once, even if the command is run again."),
    ] = None,
    as_json: AsJson = False,
    options: Options,
    read_options: ReadOptions,
    connection: ConnectionOptions,
) -> None:
    """Add a table's rows to a model, which is made if there is none."""
    if follow and request_id is not None:
        raise UsageError("--request-id names one write, and --follow makes many; give one of them")
    with connection.connect() as pca:
        from streampca._cli.model_display import note_gaps, print_json
        from streampca._cli.table_io.reader import open_table
        from streampca._client.results.display import counted
        from streampca._core.gaps import NO_GAPS

        info = find_model(pca, model_id)
        with open_table(
            file, read_options, info, missing=options.missing, learn=True, follow=follow
        ) as table:
            gaps, keywords = NO_GAPS, options.given()
            # Each call is atomic, so without --follow the table counts in full or not at all.
            for rows in table.rows() if follow else [table.rows()]:
                done = pca.partial_fit(
                    model_id,
                    rows,
                    feature_names=table.feature_names,
                    request_id=request_id,
                    **keywords,
                )
                gaps = gaps.plus(done.gaps)
        note_gaps(gaps)
        if done.duplicate:
            note("This request ID had been counted before, so no row was added.")
        if as_json:
            print_json(dataclasses.replace(done, gaps=gaps))
        else:
            total = counted(done.n_samples, "row")
            echo(f"Model {printable(model_id)}, revision {done.revision}: {total} in all")
