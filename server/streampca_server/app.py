"""The one place that wires the server together, runs it and shuts it down."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import asdict
from functools import partial

import grpc
import structlog
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from streampca._core.cgroups import cpu_count
from streampca._core.limits import MAX_MESSAGE_BYTES
from streampca._wire.addresses import is_loopback
from streampca_server import blas_threads
from streampca_server.monitoring.detector_cache import DetectorCache
from streampca_server.registry.cache import Cache
from streampca_server.registry.catalogue import Catalogue
from streampca_server.registry.fit import Fitter
from streampca_server.registry.import_export import ImportExport
from streampca_server.registry.partial_fit import PartialFitter
from streampca_server.registry.reader import Reader
from streampca_server.registry.solver_pool import SolverPool
from streampca_server.rpc.admission import AdmissionController
from streampca_server.rpc.auth import Tokens
from streampca_server.rpc.dispatch import SERVICE, Dispatcher
from streampca_server.rpc.servicers.call_stream import CallStreamServicer
from streampca_server.rpc.servicers.fit import FitServicer
from streampca_server.rpc.servicers.model_files import ModelFilesServicer
from streampca_server.rpc.servicers.models import ModelsServicer
from streampca_server.rpc.servicers.partial_fit import PartialFitServicer
from streampca_server.rpc.servicers.score import ScoreServicer
from streampca_server.rpc.servicers.transform import TransformServicer
from streampca_server.runtime import upkeep
from streampca_server.runtime.listening import announce, bind
from streampca_server.runtime.memory import Budget
from streampca_server.runtime.signals import stop_requested
from streampca_server.settings import Settings
from streampca_server.storage.database import open_database
from streampca_server.storage.store import Store

_GRPC_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # What a call may send before it is read. Probing would widen that to tens of MB for each call.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 1 << 20),
    # Only "none". gRPC would inflate a small message a thousandfold before any count sees it.
    ("grpc.compression_enabled_algorithms_bitset", 1),
    # Find callers that have vanished, and never hang up on a quiet one for its own pings.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.max_ping_strikes", 0),
)
_NOTICE_SECONDS = 0.5

log = structlog.get_logger()


async def serve(settings: Settings) -> None:
    blas_threads.limit_to_one()
    # asyncio's own rule, which it would apply to all of the host's cores.
    threads = min(32, cpu_count() + 4)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(threads, "asyncio"))
    stop, budget = stop_requested(settings.stop_with_stdin), Budget.of(settings)
    entries = settings.token_entries()
    tokens = None if entries is None else Tokens(entries)
    # By default any second server would share the port, and take half of the calls.
    sharing = "grpc.so_reuseport", int(settings.worker_number is not None)
    server = grpc.aio.server(
        interceptors=[tokens] if tokens else None, options=(*_GRPC_OPTIONS, sharing)
    )
    address = bind(server, settings)
    database = open_database(settings.store)
    with closing(Store(database)) as store:
        dispatcher, catalogue = _wire(store, settings, budget, tokens)
        server.add_generic_rpc_handlers([dispatcher.grpc_handler()])
        checks = health.aio.HealthServicer()
        await checks.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        reflection.enable_server_reflection(
            [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )

        upkeep.serve_metrics(settings)
        plain_health = await upkeep.serve_plain_health(settings, checks)
        await server.start()
        log.info(
            "serving",
            address=address,
            store=database.name,
            tls=bool(settings.tls_cert),
            tokens=bool(tokens),
            memory=asdict(budget),
            cores=cpu_count(),
        )
        if tokens and not (settings.tls_cert or is_loopback(address)):
            log.warning("tokens reach this server in clear text; give --tls-cert and --tls-key")
        if budget.cache + budget.in_flight > budget.total:
            log.warning("--cache-size and --max-in-flight together exceed --max-memory; lower them")
        announce(address)
        chores = [
            asyncio.create_task(upkeep.keep_doing(chore))
            for chore in (
                partial(upkeep.report_health, store, checks),
                partial(upkeep.expire, catalogue),
                partial(upkeep.guard_memory, dispatcher, budget.total),
            )
        ]
        await stop.wait()

        log.info("draining")
        for chore in chores:
            chore.cancel()
        await checks.enter_graceful_shutdown()
        await _drain(server, dispatcher, settings.drain_seconds)
        if plain_health:
            await plain_health.stop(0)
    log.info("stopped")


async def _drain(server: grpc.aio.Server, dispatcher: Dispatcher, seconds: float) -> None:
    async def end_calls(within: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(dispatcher.drain(), within)

    # Busy streams end first. After gRPC's GOAWAY, a connection is closed with its last call, and
    # a caller who is still writing gets a reset that can overtake the last acknowledgements.
    await end_calls(notice := min(_NOTICE_SECONDS, seconds))
    refusing_new_calls = asyncio.create_task(server.stop(seconds - notice))
    await end_calls(seconds - notice)
    # A shorter grace ends health watches and reflection streams, which never end themselves.
    await server.stop(1)
    await refusing_new_calls


def _wire(
    store: Store, settings: Settings, budget: Budget, tokens: Tokens | None
) -> tuple[Dispatcher, Catalogue]:
    cache = Cache(budget.cache)
    reader = Reader(store, cache, SolverPool(settings.max_decompositions, budget.in_flight))
    catalogue, fitter = Catalogue(store, cache, reader), Fitter(store, cache, reader)
    partial_fitter = PartialFitter(store, reader)
    limits = {"unary": settings.max_calls, "stream": settings.max_streams}
    # A caller can do without its CallStream, so those must not use up the limit of other streams.
    limits["line"] = settings.max_streams
    dispatcher = Dispatcher(AdmissionController(limits, budget.in_flight), tokens)
    dispatcher.add(FitServicer(fitter))
    dispatcher.add(PartialFitServicer(partial_fitter, catalogue))
    dispatcher.add(TransformServicer(reader))
    dispatcher.add(ScoreServicer(DetectorCache(store, cache, reader), partial_fitter))
    dispatcher.add(ModelsServicer(reader, catalogue))
    dispatcher.add(ModelFilesServicer(fitter, ImportExport(store, reader, fitter)))
    dispatcher.add(CallStreamServicer(dispatcher), kind="line")
    return dispatcher, catalogue
