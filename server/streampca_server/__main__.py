"""The `streampca-server` command."""

import os
import sys

import structlog
import uvloop
from pydantic import ValidationError

from streampca.errors import Error
from streampca_server.settings import Settings


def main() -> None:
    try:
        settings = Settings()
    except ValidationError as error:
        faults = (f"--{str(e['loc'][0]).replace('_', '-')}: {e['msg']}" for e in error.errors())
        sys.exit(f"streampca-server: {'; '.join(faults)}")
    _configure_logs()
    # Idle OpenBLAS threads spin for tens of milliseconds by default, on cores that calls need.
    # It reads this as it loads, so NumPy is imported only afterwards.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    from streampca_server.app import serve

    try:
        uvloop.run(serve(settings))
    except (Error, OSError) as error:
        sys.exit(f"streampca-server: {error}")


def _configure_logs() -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            structlog.dev.ConsoleRenderer(colors=False)
            if sys.stderr.isatty()
            else structlog.processors.JSONRenderer(),
        ],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )


if __name__ == "__main__":
    main()
