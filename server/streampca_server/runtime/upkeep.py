"""What a server does in the background: metrics, health, expiry and a last guard on memory."""

import asyncio
from collections.abc import Awaitable, Callable

import grpc
import psutil
import structlog
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from prometheus_client import start_http_server

from streampca._core.errors import Error, UnavailableError
from streampca_server import metrics
from streampca_server.registry.catalogue import Catalogue
from streampca_server.rpc.dispatch import SERVICE, Dispatcher
from streampca_server.runtime.listening import bind
from streampca_server.settings import OFF, Settings
from streampca_server.storage.store import Store

_EXPIRY_SECONDS = 600
_CHECK_SECONDS = 1
_MEMORY_SECONDS = 0.05
_RESUME_SECONDS = 1

log = structlog.get_logger()


def serve_metrics(settings: Settings) -> None:
    if settings.metrics_listen == OFF:
        return
    host, _, first = settings.metrics_listen.rpartition(":")
    port = int(first) and int(first) + (settings.worker_number or 0)
    try:
        server, _ = start_http_server(port, host.strip("[]"))
    except (OSError, OverflowError) as error:
        problem = f"cannot serve metrics on {host}:{port}: {error.args[-1]}"
        if "metrics_listen" in settings.model_fields_set:
            raise UnavailableError(
                f"{problem}; give --metrics-listen another port, or off"
            ) from None
        # Another server on this machine has the default port, and nobody asked for this one's.
        log.warning(f"{problem}; going on without them, so give --metrics-listen a port, or off")
    else:
        log.info("serving metrics", address=f"{host}:{server.server_port}")


async def serve_plain_health(
    settings: Settings, checks: health.aio.HealthServicer
) -> grpc.aio.Server | None:
    """For probes that have no certificate, or cannot speak TLS."""
    if settings.health_listen == OFF:
        return None
    sharing = "grpc.so_reuseport", int(settings.worker_number is not None)
    server = grpc.aio.server(options=[sharing, ("grpc.max_receive_message_length", 1024)])
    plain = settings.model_copy(update={"listen": settings.health_listen, "tls_cert": None})
    address = bind(server, plain)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    await server.start()
    log.info("serving health", address=address)
    return server


async def keep_doing(chore: Callable[[], Awaitable[None]]) -> None:
    """A passing fault, such as running out of file descriptors, must not end a chore for good."""
    while True:
        try:
            await chore()
        except Exception:
            log.exception("a background task failed, and will start again")
        await asyncio.sleep(_RESUME_SECONDS)


async def report_health(store: Store, checks: health.aio.HealthServicer) -> None:
    was_up = None
    while True:
        try:
            await store.check()
            problem = None
        except Error as error:
            problem = str(error)
        is_up = problem is None
        metrics.STORE_UP.set(is_up)
        if not is_up and was_up is not False:
            log.warning("the store is down", cause=problem)
        elif is_up and was_up is False:
            log.warning("the store is back")
        if is_up != was_up:
            statuses = health_pb2.HealthCheckResponse
            for service in ("", SERVICE.full_name):
                await checks.set(service, statuses.SERVING if is_up else statuses.NOT_SERVING)
        was_up = is_up
        await asyncio.sleep(_CHECK_SECONDS)


async def expire(catalogue: Catalogue) -> None:
    while True:
        try:
            await catalogue.expire()
        except Error as error:
            log.warning("could not drop what has expired", cause=str(error))
        await asyncio.sleep(_EXPIRY_SECONDS)


async def guard_memory(dispatcher: Dispatcher, limit: int) -> None:
    """gRPC holds messages that are still arriving where no count of ours can see them.

    If memory is short and still growing, end the calls that wait for a message.
    """
    # The least since load was last shed. Freed memory may stay resident, and is no cause to shed.
    process, least = psutil.Process(), 0
    while True:
        await asyncio.sleep(_MEMORY_SECONDS)
        used = process.memory_info().rss
        if used > max(limit, 1.01 * least):
            log.warning("memory is short", ended_calls=dispatcher.shed(), resident_bytes=used)
            least = used
        least = min(least, used)
