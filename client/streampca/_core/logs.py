"""Logs for the server and the bridge, on standard error: JSON lines, or text for a terminal."""

import logging
import os
import sys

import structlog
from structlog.typing import Processor


def configure_logs(level: str = "info", worker: int | None = None) -> None:
    processors: list[Processor] = [
        lambda _, __, event: event if worker is None else {**event, "worker": worker},
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(
            colors=False, exception_formatter=structlog.dev.plain_traceback
        )
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        wrapper_class=structlog.make_filtering_bound_logger(level),
        cache_logger_on_first_use=True,
        processors=[*processors, renderer],
        # One write for each line, so that the lines of workers do not mix.
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    # Libraries' warnings take the same form.
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=processors)
    )
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    if level != "debug":
        # gRPC's core writes plain text, a line for each failed TLS handshake or compressed call.
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
