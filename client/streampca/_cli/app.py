"""The commands, by name."""

from collections.abc import Callable
from typing import Annotated

import typer

from streampca._cli.commands import applying, learning, managing, pictures
from streampca._cli.options import with_groups
from streampca._cli.terminal import say

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        say(f"streampca {version('streampca')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Exact PCA on files and streams. To begin: streampca fit FILE"""


_COMMANDS: dict[str, Callable[..., None]] = {
    "fit": learning.fit,
    "partial-fit": learning.partial_fit,
    "transform": applying.transform,
    "inverse": applying.inverse,
    "score": applying.score,
    "models": managing.models,
    "show": managing.show,
    "tag": managing.tag,
    "delete": managing.delete,
    "export": managing.export_model,
    "import": managing.import_model,
    "report": pictures.report,
    "image": pictures.image,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(with_groups(_command))
