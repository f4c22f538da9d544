"""models, show, tag, delete, export and import."""

import io
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streampca._cli.connection import ConnectionOptions
from streampca._cli.errors import UsageError
from streampca._cli.options import (
    AsJson,
    ModelId,
    NewId,
    Replace,
    Version,
    default_id,
)
from streampca._cli.output import STANDARD_STREAM, echo, note, printable, write_all


def models(
    prefix: Annotated[str, Argument(help="Only IDs that start with this.")] = "",
    *,
    as_json: AsJson = False,
    connection: ConnectionOptions,
) -> None:
    """List the models."""
    from streampca._cli.model_display import print_json, print_models

    with connection.connect() as pca:
        found = pca.list_models(prefix=prefix)
    if as_json:
        print_json(found)
    elif found:
        print_models(found)
    else:
        note("No ID starts with that." if prefix else "There are no models yet.")


def show(
    model_id: ModelId, *, as_json: AsJson = False, version: Version, connection: ConnectionOptions
) -> None:
    """Show a model's variances and leading loadings."""
    from streampca._cli.model_display import list_tags, print_model

    with connection.connect() as pca:
        model, info = pca.get_model(model_id, **vars(version)), pca.get_model_info(model_id)
    print_model(model, as_json=as_json, tags=info.tags)
    if info.tags and not as_json:
        echo(f"\nTags: {list_tags(info)}")
    if info.kept_revisions and not as_json:
        echo(f"\nRevisions kept for scores: {', '.join(map(str, info.kept_revisions))}")


def tag(
    model_id: ModelId,
    name: Annotated[str, Argument(metavar="TAG", help="A name such as approved.")],
    *,
    revision: Annotated[int | None, Option(min=1, help="By default the latest.")] = None,
    connection: ConnectionOptions,
) -> None:
    """Name a revision, so that it is kept."""
    with connection.connect() as pca:
        revision = pca.tag(model_id, name, revision)
    echo(printable(f"Tagged revision {revision} of {model_id} as {name}"))


def delete(
    model_id: ModelId,
    *,
    revision: Annotated[int | None, Option(min=1, help="Delete only this revision.")] = None,
    tag: Annotated[str | None, Option(help="Remove only this tag.")] = None,
    connection: ConnectionOptions,
) -> None:
    """Delete a model with all its revisions, or one revision or tag."""
    part = Version(revision, tag)
    with connection.connect() as pca:
        if part.tag is not None:
            pca.delete_tag(model_id, part.tag)
            echo(printable(f"Removed the tag {tag} from {model_id}"))
        elif part.revision is not None:
            pca.delete_revision(model_id, part.revision)
            echo(printable(f"Deleted revision {revision} of {model_id}"))
        else:
            pca.delete_model(model_id)
            echo(printable(f"Deleted {model_id}"))


def export_model(
    model_id: ModelId,
    file: Annotated[
        Path, Argument(metavar="FILE", help="Such as model.npz, or - for standard output.")
    ],
    *,
    include_rows: Annotated[
        bool, Option("--include-rows", help="Add the training rows that the model holds.")
    ] = False,
    version: Version,
    connection: ConnectionOptions,
) -> None:
    """Write a model to a file, from which it can be imported."""
    if file == STANDARD_STREAM and sys.stdout.isatty():
        raise UsageError("a model file is binary; name a file, or redirect standard output")
    # Other commands read their FILE, so a table in this place is a mistake that would destroy it.
    if file != STANDARD_STREAM and _holds_something_else(file):
        raise UsageError(f"{file} exists and is not a model file; give another name, such as m.npz")
    with connection.connect() as pca:
        target = io.BytesIO() if file == STANDARD_STREAM else file
        revision = pca.export_model(model_id, target, include_rows=include_rows, **vars(version))
    if isinstance(target, io.BytesIO):
        write_all(sys.stdout.buffer, target.getvalue())
    note(f"Exported revision {revision} of {model_id}.")


def _holds_something_else(file: Path) -> bool:
    import zipfile

    if not (file.is_file() and file.stat().st_size):
        return False
    return not (zipfile.is_zipfile(file) and (zipfile.Path(file) / "header.npy").exists())


def import_model(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A file from export, or - for standard input.")
    ],
    *,
    model_id: NewId = None,
    replace: Replace = False,
    as_json: AsJson = False,
    connection: ConnectionOptions,
) -> None:
    """Make a model from an exported file, and show it."""
    from streampca._cli.model_display import print_model

    model_id = default_id(file) if model_id is None else model_id
    with connection.connect() as pca:
        source = sys.stdin.buffer if file == STANDARD_STREAM else file
        print_model(pca.import_model(model_id, source, replace=replace), as_json=as_json)
