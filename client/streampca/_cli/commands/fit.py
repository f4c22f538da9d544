"""fit and partial-fit."""

import dataclasses
from typing import Annotated

from typer import Option

from streampca._cli.connection import connect, connecting
from streampca._cli.options import (
    STANDARD_STREAM,
    AsJson,
    ConnectionOptions,
    InputFile,
    ModelId,
    NewId,
    ReadOptions,
    Recipe,
    Replace,
    default_id,
)
from streampca._cli.terminal import echo, printable


def fit(
    file: InputFile = STANDARD_STREAM,
    *,
    model_id: NewId = None,
    replace: Replace = False,
    as_json: AsJson = False,
    recipe: Recipe,
    read_options: ReadOptions,
    connection: ConnectionOptions,
) -> None:
    """Make a model from a table, and show it."""
    model_id = default_id(file) if model_id is None else model_id
    with connecting(connection) as client:
        from streampca._cli.client_side_fit import fit_table
        from streampca._cli.feeding import gap_advice
        from streampca._cli.model_display import note_gaps, print_model
        from streampca._cli.table_io.reader import Purpose, open_table

        advice = gap_advice(recipe.missing, model_exists=False)
        purpose = Purpose(expected=None, gap_advice=advice, is_learning=True)
        with open_table(file, read_options, purpose) as table:
            model = fit_table(client, model_id, table, recipe, replace=replace)
        note_gaps(model.gaps)
        print_model(model, as_json=as_json, left_out=table.label_names)


def partial_fit(
    model_id: ModelId,
    file: InputFile = STANDARD_STREAM,
    *,
    follow: Annotated[
        bool, Option("--follow", help="Keep rows as they come, and not only once all have.")
    ] = False,
    as_json: AsJson = False,
    recipe: Recipe,
    read_options: ReadOptions,
    connection: ConnectionOptions,
) -> None:
    """Add a table's rows to a model, which is made if there is none."""
    with connect(connection) as pca:
        from streampca._cli.feeding import gap_advice, info_if_any, input_columns
        from streampca._cli.model_display import note_gaps, print_json
        from streampca._cli.table_io.reader import Purpose, open_table
        from streampca._client.results.display import counted
        from streampca._core.gaps import NO_GAPS

        info = info_if_any(pca, model_id)
        missing = recipe.missing or (info.options.missing if info else None)
        purpose = Purpose(
            expected=input_columns(info) if info else None,
            gap_advice=gap_advice(missing, model_exists=info is not None),
            is_learning=True,
            is_streaming=follow,
        )
        with open_table(file, read_options, purpose) as table:
            gaps, keywords = NO_GAPS, recipe.keywords()
            # Each write is whole, so a table that is not followed counts in full or not at all.
            for rows in table.rows() if follow else [table.rows()]:
                done = pca.partial_fit(
                    model_id, rows, feature_names=table.feature_names, **keywords
                )
                gaps = gaps.plus(done.gaps)
        note_gaps(gaps)
        if as_json:
            print_json(dataclasses.replace(done, gaps=gaps))
        else:
            total = counted(done.n_samples, "row")
            echo(f"Model {printable(model_id)}, revision {done.revision}: {total} in all")
