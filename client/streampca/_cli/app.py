"""The commands, by name."""

from collections.abc import Callable
from typing import Annotated

import typer

from streampca._cli.commands import fit, inference, models, plots
from streampca._cli.options import expand_option_groups
from streampca._cli.output import echo

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        echo(f"streampca {version('streampca')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Exact PCA on files and streams. To begin: streampca fit FILE"""


_COMMANDS: dict[str, Callable[..., None]] = {
    "fit": fit.fit,
    "partial-fit": fit.partial_fit,
    "transform": inference.transform,
    "inverse": inference.inverse,
    "score": inference.score,
    "models": models.models,
    "show": models.show,
    "tag": models.tag,
    "delete": models.delete,
    "export": models.export_model,
    "import": models.import_model,
    "report": plots.report,
    "image": plots.image,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(expand_option_groups(_command))
