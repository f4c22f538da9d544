"""The `streampca-store` command: online backup, and restore into SQLite or PostgreSQL."""

import argparse
import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from streampca._core.errors import AlreadyExistsError, DataLossError, Error, NotFoundError
from streampca_server.settings import DEFAULT_STORE, RedactingParser
from streampca_server.storage.backup import CopyResult, copy_store
from streampca_server.storage.database import is_url, open_database
from streampca_server.storage.sqlite import Sqlite
from streampca_server.storage.sqlite_file import sync


def backup(store: str, directory: Path) -> str:
    """Copy a store, while it is in use, into a new directory. That is a SQLite store itself."""
    if directory.exists():
        raise AlreadyExistsError(f"{directory} exists; name a new directory")
    if not directory.parent.is_dir():
        raise NotFoundError(f"there is no directory {directory.parent} to put the backup in")
    with (
        closing(open_database(store, create=False)) as source,
        # Made aside, so that a backup that was cut short cannot pass for a whole one.
        tempfile.TemporaryDirectory(dir=directory.parent, prefix=".partial-") as aside,
    ):
        with closing(Sqlite(draft := Path(aside, "store"))) as target:
            result = copy_store(source, target)
        draft.rename(directory)
    sync(directory.parent)
    return _report("backed up", result, source.name, str(directory))


def restore(store: str, directory: Path) -> str:
    """Copy a backup, or any SQLite store, into an empty store of either kind."""
    with (
        closing(Sqlite(directory, create=False)) as source,
        closing(open_database(store)) as target,
    ):
        return _report("restored", copy_store(source, target), str(directory), target.name)


def _report(verb: str, result: CopyResult, source: str, target: str) -> str:
    """Raises if the source is damaged, so that no script takes the copy for a whole one."""
    models = "1 model" if result.n_models == 1 else f"{result.n_models:,} models"
    done = f"{verb} {models} from {source} to {target}"
    if result.losses:
        lines = [f"{done}, but found damage", *result.losses]
        raise DataLossError("\n  ".join(lines), "STORE_DAMAGED")
    return done


def _directory(text: str) -> Path:
    if is_url(text):
        raise argparse.ArgumentTypeError("a backup is a directory; give the database as --store")
    return Path(text)


def main() -> None:
    parser = RedactingParser(prog="streampca-store", description=__doc__)
    commands = parser.add_subparsers(required=True)
    for action in (backup, restore):
        command = commands.add_parser(
            action.__name__, help=action.__doc__, description=action.__doc__
        )
        command.add_argument("directory", type=_directory, help="the backup")
        command.add_argument(
            "--store",
            default=os.environ.get("STREAMPCA_STORE") or DEFAULT_STORE,
            help="a directory or a postgresql:// URL; by default the server's",
        )
        command.set_defaults(action=action)
    arguments = parser.parse_args()
    try:
        print(arguments.action(arguments.store, arguments.directory), file=sys.stderr)
    except (Error, OSError, ModuleNotFoundError) as error:
        sys.exit(f"streampca-store: {error}")


if __name__ == "__main__":
    main()
