"""models, show, tag, delete, export and import."""

import io
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streampca._cli.connection import connect
from streampca._cli.failures import UsageError
from streampca._cli.options import (
    STANDARD_STREAM,
    AsJson,
    ModelId,
    NewId,
    Place,
    Replace,
    Version,
    default_id,
)
from streampca._cli.terminal import emit, note, printable, say


def models(
    prefix: Annotated[str, Argument(help="Only IDs that start with this.")] = "",
    *,
    as_json: AsJson = False,
    place: Place,
) -> None:
    """List the models."""
    from streampca._cli.describing import say_json, say_models

    with connect(place) as pca:
        found = pca.list_models(prefix=prefix)
    if as_json:
        say_json(found)
    elif found:
        say_models(found)
    else:
        note("No ID starts with that." if prefix else "There are no models yet.")


def show(model_id: ModelId, *, as_json: AsJson = False, version: Version, place: Place) -> None:
    """Show a model's variances and leading loadings."""
    from streampca._cli.describing import list_tags, say_model

    with connect(place) as pca:
        model, info = pca.get_model(model_id, **vars(version)), pca.get_model_info(model_id)
    say_model(model, as_json=as_json, tags=info.tags)
    if info.tags and not as_json:
        say(f"\nTags: {list_tags(info)}")


def tag(
    model_id: ModelId,
    name: Annotated[str, Argument(metavar="TAG", help="A name such as approved.")],
    *,
    revision: Annotated[int | None, Option(min=1, help="By default the latest.")] = None,
    place: Place,
) -> None:
    """Name a revision, so that it is kept."""
    with connect(place) as pca:
        revision = pca.tag(model_id, name, revision)
    say(printable(f"Tagged revision {revision} of {model_id} as {name}"))


def delete(
    model_id: ModelId,
    *,
    revision: Annotated[int | None, Option(min=1, help="Delete only this revision.")] = None,
    tag: Annotated[str | None, Option(help="Remove only this tag.")] = None,
    place: Place,
) -> None:
    """Delete a model with all its revisions, or one revision or tag."""
    part = Version(revision, tag)
    with connect(place) as pca:
        if part.tag is not None:
            pca.delete_tag(model_id, part.tag)
            say(printable(f"Removed the tag {tag} from {model_id}"))
        elif part.revision is not None:
            pca.delete_revision(model_id, part.revision)
            say(printable(f"Deleted revision {revision} of {model_id}"))
        else:
            pca.delete_model(model_id)
            say(printable(f"Deleted {model_id}"))


def export_model(
    model_id: ModelId,
    file: Annotated[
        Path, Argument(metavar="FILE", help="Such as model.npz, or - for standard output.")
    ],
    *,
    version: Version,
    place: Place,
) -> None:
    """Write a model's whole state to a file."""
    if file == STANDARD_STREAM and sys.stdout.isatty():
        raise UsageError("a model file is binary; name a file, or redirect standard output")
    # Other commands read their FILE, so a table in this place is a slip that would destroy it.
    if file != STANDARD_STREAM and _holds_something_else(file):
        raise UsageError(f"{file} exists and is not a model file; give another name, such as m.npz")
    with connect(place) as pca:
        if file == STANDARD_STREAM:
            revision = pca.export_model(model_id, held := io.BytesIO(), **vars(version))
            emit(held.getvalue())
        else:
            revision = pca.export_model(model_id, file, **vars(version))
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
    place: Place,
) -> None:
    """Make a model from an exported file, and show it."""
    from streampca._cli.describing import say_model

    model_id = default_id(file) if model_id is None else model_id
    with connect(place) as pca:
        source = sys.stdin.buffer if file == STANDARD_STREAM else file
        say_model(pca.import_model(model_id, source, replace=replace), as_json=as_json)
