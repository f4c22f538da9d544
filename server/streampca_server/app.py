"""The one place that wires the server together, runs it and shuts it down."""

import asyncio
import signal
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

import grpc
import structlog
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from streampca.errors import Error
from streampca.limits import MAX_MESSAGE_BYTES
from streampca_server.addresses import bind
from streampca_server.registry.cache import Cache
from streampca_server.registry.catalogue import Catalogue
from streampca_server.registry.fitter import Fitter
from streampca_server.registry.learner import Learner
from streampca_server.registry.porter import Porter
from streampca_server.registry.reader import Reader
from streampca_server.registry.watcher import Watcher
from streampca_server.rpc.dispatch import SERVICE, Dispatcher
from streampca_server.rpc.files import FilesServicer
from streampca_server.rpc.learning import LearningServicer
from streampca_server.rpc.managing import ManagingServicer
from streampca_server.rpc.projecting import ProjectingServicer
from streampca_server.rpc.scoring import ScoringServicer
from streampca_server.rpc.solving import SolvingServicer
from streampca_server.settings import Settings
from streampca_server.storage.sqlite import Sqlite
from streampca_server.storage.store import Store

_EXPIRY_INTERVAL_SECONDS = 600
_GRPC_OPTIONS = (
    # By default a second server would share the port, and take half of the calls.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # Find callers that have vanished, and never hang up on a quiet one for its own pings.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.max_ping_strikes", 0),
)

log = structlog.get_logger()


async def serve(settings: Settings) -> None:
    stop = _stop_requested(settings)
    server = grpc.aio.server(options=_GRPC_OPTIONS)
    address = bind(server, settings.listen)
    with closing(Store(Sqlite(Path(settings.store)))) as store:
        cache = Cache(settings.cache_size)
        reader = Reader(store, cache)
        catalogue, learner = Catalogue(store, cache, reader), Learner(store, reader)
        fitter = Fitter(store, cache, reader)
        dispatcher = Dispatcher(
            [
                LearningServicer(fitter, learner, catalogue),
                ScoringServicer(Watcher(store, cache, reader), learner),
                ProjectingServicer(reader),
                ManagingServicer(reader, catalogue),
                FilesServicer(fitter, Porter(store, reader, fitter)),
                SolvingServicer(),
            ]
        )
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(SERVICE.full_name, dispatcher.handlers)]
        )
        checks = health.aio.HealthServicer()
        await checks.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        reflection.enable_server_reflection(
            [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )

        await server.start()
        log.info("serving", address=address, store=settings.store)
        # The one line on standard output, for a parent that waits for it.
        print(f"streampca is listening on {address}", flush=True)
        expiry = asyncio.create_task(_expire_forever(catalogue))
        await stop.wait()

        log.info("draining")
        expiry.cancel()
        await checks.enter_graceful_shutdown()
        refusing_new_calls = asyncio.create_task(server.stop(settings.drain_seconds))
        with suppress(TimeoutError):
            await asyncio.wait_for(dispatcher.drain(), settings.drain_seconds)
        # A shorter grace ends health watches and reflection streams, which never end themselves.
        await server.stop(1)
        await refusing_new_calls
    log.info("stopped")


def _stop_requested(settings: Settings) -> asyncio.Event:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)

    def watch_stdin() -> None:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stdin:
            stdin.readall()
        loop.call_soon_threadsafe(stop.set)

    if settings.stop_with_stdin:
        threading.Thread(target=watch_stdin, daemon=True).start()
    return stop


async def _expire_forever(catalogue: Catalogue) -> None:
    while True:
        try:
            await catalogue.expire()
        except Error as error:
            log.warning("could not drop what has expired", cause=str(error))
        await asyncio.sleep(_EXPIRY_INTERVAL_SECONDS)
