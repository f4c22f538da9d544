"""The `streampca-server` command."""

import gc
import resource
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import uvloop
from pydantic import ValidationError

from streampca._core.errors import Error
from streampca._core.logs import configure_logs
from streampca._core.process import tune_process
from streampca_server.settings import Settings


def main() -> None:
    try:
        settings = Settings.from_command_line()
    except ValidationError as error:
        sys.exit(f"streampca-server: {'; '.join(map(_describe, error.errors()))}")
    configure_logs(settings.log_level, settings.worker_number)
    _allow_more_connections()
    tune_process(settings.workers)
    # Imports leave no garbage, and searching their objects for it would pause calls.
    gc.disable()
    if settings.workers > 1 and settings.worker_number is None:
        from streampca_server.runtime.workers import supervise as run
    else:
        from streampca_server.app import serve as run
    gc.freeze()
    gc.enable()

    try:
        uvloop.run(run(settings))
    except (Error, OSError, ModuleNotFoundError) as error:
        sys.exit(f"streampca-server: {error}")


def _allow_more_connections() -> None:
    """Each takes a file descriptor, and shells and systemd start a process with only 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS refuses "unlimited".
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _describe(fault: Mapping[str, Any]) -> str:
    """The flag and what is wrong, but never the value, which may be a secret."""
    flags = "".join(f"--{name}: ".replace("_", "-") for name in fault["loc"][:1])
    return f"{flags}{fault['msg'].removeprefix('Value error, ')}"


if __name__ == "__main__":
    main()
