"""A private server process, for scripts and tests."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streampca._client.blocking.client import Client
from streampca._client.transport.credentials import Credentials
from streampca._core.errors import InvalidArgumentError, UnavailableError


@contextmanager
def local(store: str | os.PathLike[str] | None = None) -> Iterator[Client]:
    """Start a server that only this user can reach, and yield a client of it.

    Its models go with it, unless `store` names a directory to keep them in. It ends with the
    block, or with this process.
    """
    if sys.platform == "win32":
        raise UnavailableError(
            "a private server cannot start, as the server does not run on Windows; run one in "
            "Docker or WSL, and give its address to Client or in STREAMPCA_SERVER",
            "START_FAILED",
        )
    if store == "":
        # The server would take it for no setting at all, and open the user's default store.
        raise InvalidArgumentError("the store is ''; give a directory, or None", "INVALID_OPTION")
    with (
        tempfile.TemporaryDirectory(prefix="streampca-") as private,
        # A socket's path may have about 100 bytes, and TMPDIR alone can be longer.
        tempfile.TemporaryDirectory(prefix="streampca-", dir="/tmp") as short,
    ):
        address, log = f"unix:{short}/socket", Path(private, "log")
        store = Path(private, "store") if store is None else store
        # -P keeps a script's own modules from shadowing the server's imports.
        command = [sys.executable, "-P", "-m", "streampca_server", "--stop-with-stdin"]
        command.append("--metrics-listen=off")
        # Settings meant for a shared server, such as tokens or workers, are not for this one.
        environment = {
            k: v for k, v in os.environ.items() if not k.upper().startswith("STREAMPCA_")
        }
        # Not a flag, which other users can read: a database's URL may hold a password.
        environment["STREAMPCA_STORE"] = os.fspath(store)
        with (
            log.open("wb") as errors,
            subprocess.Popen(
                [*command, f"--listen={address}"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=environment,
                # Ctrl-C is for the script, which may still have rows to flush.
                start_new_session=True,
            ) as server,
        ):
            assert server.stdout is not None
            try:
                if not server.stdout.readline():
                    cause = log.read_text(errors="replace").strip()
                    raise UnavailableError(
                        f"the private server did not start: {cause}", "START_FAILED"
                    )
                with Client(address, credentials=Credentials()) as client:
                    yield client
            finally:
                # Closing its standard input is not enough while a forked child holds that open.
                server.terminate()
