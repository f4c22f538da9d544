"""report and image."""

import io
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from streampca._cli.connection import ConnectionOptions
from streampca._cli.errors import UsageError
from streampca._cli.options import (
    AsJson,
    FalseAlarmRate,
    ModelId,
    ReadOptions,
    Version,
)
from streampca._cli.output import STANDARD_STREAM, echo, note, open_output

_PICTURE_FORMATS = "png", "jpg", "jpeg", "pdf", "svg"


def report(
    model_id: ModelId,
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="Rows to draw, or - for standard input.")
    ] = None,
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The page.", show_default="ID.html")
    ] = None,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="Colour the scores by this column.")
    ] = None,
    false_alarm_rate: FalseAlarmRate = 0.01,
    version: Version,
    read_options: ReadOptions,
    connection: ConnectionOptions,
) -> None:
    """Draw a model, and a table's rows, on one self-contained HTML page."""
    from streampca._cli.model_display import with_default_names
    from streampca._cli.report_sample import report_arguments
    from streampca._cli.table_io.reader import open_table
    from streampca.plot import report_html

    if file is None and label is not None:
        raise UsageError("--label names a column of FILE; give one")
    # An ID may hold slashes.
    output = output or Path(re.sub(r"[^\w.-]|^\.", "_", model_id) + ".html")
    if output.suffix.lower() not in ("", ".html", ".htm"):
        raise UsageError(f"cannot write {output}; a report is an .html file")
    with open_output(output) as write, connection.connect() as pca:
        model = pca.get_model(model_id, **vars(version))
        keywords: dict[str, Any] = {}
        if file is not None:
            with open_table(file, read_options, model) as table:
                keywords = report_arguments(pca, model, table, label, false_alarm_rate)
        write(report_html(with_default_names(model), **keywords).encode())
    if output != STANDARD_STREAM:
        note(f"Wrote {output}")


def image(
    file: Annotated[Path, Argument(metavar="FILE", help="A picture. Colours become gray.")],
    *,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A .png, .jpg, .pdf or .svg.", show_default="STEM-pca.png"),
    ] = None,
    shares: Annotated[
        list[float] | None,
        Option("--share", help="A share of the variance to keep.", show_default="0.99 0.95 0.9"),
    ] = None,
    as_json: AsJson = False,
    connection: ConnectionOptions,
) -> None:
    """Compress a picture, and draw the results beside the original."""
    from streampca._cli.model_display import print_json
    from streampca._client.results.display import counted
    from streampca.plot import compress_image

    output = output or Path(f"{file.stem}-pca.png")
    if (kind := output.suffix[1:].lower()) not in _PICTURE_FORMATS:
        raise UsageError(f"cannot write {output}; give a .png, .jpg, .pdf or .svg file")
    with open_output(output) as write, connection.connect() as pca:
        result = compress_image(pca, file, shares) if shares else compress_image(pca, file)
        result.figure.savefig(picture := io.BytesIO(), format=kind)
        write(picture.getvalue())
    note(f"Wrote {output}")
    if as_json:
        print_json({"shares": result.shares, "n_components": result.n_components})
    else:
        for share, count in zip(result.shares, result.n_components, strict=True):
            echo(f"{100 * share:g}% of the variance: {counted(count, 'component')}")
