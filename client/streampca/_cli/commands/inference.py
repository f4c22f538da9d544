"""transform, inverse and score."""

import sys
from typing import Annotated

from typer import Option

from streampca._cli.connection import ConnectionOptions
from streampca._cli.errors import Exit, UsageError
from streampca._cli.options import (
    FalseAlarmRate,
    InputFile,
    ModelId,
    OutputFile,
    ReadOptions,
    Version,
)
from streampca._cli.output import STANDARD_STREAM, note

AsJsonLines = Annotated[bool, Option("--json", help="Write JSON Lines.")]


def transform(
    model_id: ModelId,
    file: InputFile = STANDARD_STREAM,
    *,
    output: OutputFile = STANDARD_STREAM,
    as_json: AsJsonLines = False,
    keep: Annotated[
        bool, Option("--keep/--no-keep", help="Keep the revision, so that inverse always works.")
    ] = True,
    version: Version,
    read_options: ReadOptions,
    connection: ConnectionOptions,
) -> None:
    """Project rows on a model's components, keeping their labels."""
    from streampca._cli.block_transform import keep_revision, transform_blocks
    from streampca._cli.table_io.reader import open_table
    from streampca._cli.table_io.writer import open_writer

    with open_writer(output, as_json=as_json) as write, connection.connect() as pca:
        model = pca.get_model(model_id, **vars(version))
        if keep:
            keep_revision(pca, model)
        with open_table(file, read_options, model, to_stdout=output == STANDARD_STREAM) as table:
            for frame in transform_blocks(pca, model, table):
                write(frame)


def inverse(
    model_id: ModelId,
    file: InputFile = STANDARD_STREAM,
    *,
    output: OutputFile = STANDARD_STREAM,
    as_json: AsJsonLines = False,
    version: Version,
    read_options: ReadOptions,
    connection: ConnectionOptions,
) -> None:
    """Map scores back to the original columns, with the revision that made them."""
    from streampca._cli.block_transform import inverse_blocks
    from streampca._cli.table_io.reader import open_table
    from streampca._cli.table_io.writer import open_writer

    with open_writer(output, as_json=as_json) as write, connection.connect() as pca:
        info = pca.get_model_info(model_id)
        to_stdout = output == STANDARD_STREAM
        with open_table(file, read_options, info, to_stdout=to_stdout, is_scores=True) as table:
            for frame in inverse_blocks(pca, info, version, table):
                write(frame)


def score(
    model_id: ModelId,
    file: InputFile = STANDARD_STREAM,
    *,
    output: OutputFile = STANDARD_STREAM,
    as_json: AsJsonLines = False,
    false_alarm_rate: FalseAlarmRate = 0.01,
    top_sensors: Annotated[
        int, Option(min=0, metavar="N", help="Name this many of the worst sensors of each row.")
    ] = 1,
    alarms_only: Annotated[
        bool, Option("--alarms-only", help="Write only the rows that alarm.")
    ] = False,
    fail_on_alarm: Annotated[
        bool, Option("--fail-on-alarm", help=f"Exit with {Exit.ALARM} if any row alarmed.")
    ] = False,
    learn: Annotated[bool, Option("--learn", help="Learn the rows that look healthy.")] = False,
    version: Version,
    read_options: ReadOptions,
    connection: ConnectionOptions,
) -> None:
    """Tell how unusual each row is. On a pipe, it answers as rows come."""
    from streampca._cli.table_io import result_columns
    from streampca._cli.table_io.reader import open_table
    from streampca._cli.table_io.writer import open_writer
    from streampca._client.results.display import counted
    from streampca._client.results.model import input_columns

    if learn and version.is_given:
        raise UsageError("--learn goes on from the latest revision; drop --revision and --tag")
    n_rows = n_alarms = 0
    with open_writer(output, as_json=as_json) as write, connection.connect() as pca:
        model = pca.get_model_info(model_id) if learn else pca.get_model(model_id, **vars(version))
        n_sensors = min(top_sensors, input_columns(model).count)
        with open_table(file, read_options, model, to_stdout=output == STANDARD_STREAM) as table:
            # A file is scored by one revision, while a live pipe uses the latest.
            follows = learn or (table.is_live and not version.is_given)
            monitor = pca.monitor(
                model_id,
                false_alarm_rate=false_alarm_rate,
                top_sensors=n_sensors,
                learn=learn,
                revision=None if follows else model.revision,
                feature_names=input_columns(model).names,
            )
            for block in table.blocks:
                report = monitor.score(block.rows)
                report = result_columns.with_named_sensors(report, model)
                frame = result_columns.report_frame(block.labels, report, n_sensors)
                write(frame.filter("alarm") if alarms_only else frame)
                n_rows, n_alarms = n_rows + len(report), n_alarms + int(report.alarm.sum())
    note(f"{counted(n_alarms, 'alarm')} in {counted(n_rows, 'row')}.")
    if fail_on_alarm and n_alarms:
        sys.exit(Exit.ALARM)
