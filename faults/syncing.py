"""That the sync comes before the acknowledgement. No kill can show it: the kernel keeps the data.

strace logs the writes and syncs of the processes that write the store, and holds up each sync.
A write is found in that log by its request ID, which commits with it.
"""

import re
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import psutil

import streampca
from faults.history import CannotRunError, Verdict
from faults.rig import Rig, assemble
from streampca.v1 import pca_pb2 as pb
from streampca.v1.pca_pb2_grpc import PcaServiceStub

_DELAY_SECONDS, _PATIENCE_SECONDS = 0.25, 60
_SYNCS = "fsync,fdatasync"
_CALL = re.compile(r"^\d+ +(?P<time>[\d.]+) (?P<name>\w+)\(\d+<(?P<file>/[^>]*)>(?P<rest>.*)", re.M)
_VALUES = np.random.default_rng(0).normal(size=(30, 3))
_ROWS = pb.Matrix(rows=30, columns=3, values=_VALUES.ravel())


def run(store_kind: str, flaw: str | None) -> Verdict:
    verdict, timings = Verdict(), {}
    with (
        assemble(store_kind, flaw) as rig,
        rig.servers[0].channel() as channel,
        streampca.Client(rig.servers[0].address, retry_for=0) as writer,
        streampca.Client(rig.servers[1].address) as reader,
        NamedTemporaryFile("r") as log,
    ):
        stub = PcaServiceStub(channel)
        writer.fit("source", _VALUES)
        with _traced(rig, log.name, f"delay_enter={_DELAY_SECONDS * 1e6:.0f}"):
            for name, write in _writes(stub).items():
                timings[name] = _race(write, f"<{name}>", reader)
        trace = log.read()
        for name, times in timings.items():
            verdict.counts["writes with the sync held up"] += 1
            earliest = sync_begins(trace, f"<{name}>") + _DELAY_SECONDS
            late = (kind for kind, at in times.items() if at < earliest)
            verdict.violations += [f"{kind} before the sync: {name}" for kind in late]
        with _traced(rig, log.name, "error=EIO"), suppress(streampca.UnavailableError):
            verdict.counts["writes with the sync failing"] += 1
            writer.partial_fit("source", _VALUES)
            verdict.violations.append("acknowledged though the sync failed: PartialFit")
        verdict.violations += rig.crashes()
    return verdict


def sync_begins(trace: str, marker: str) -> float:
    """When the first sync began on a file that had been given `marker`. Infinite if none did."""
    files = set()
    for call in _CALL.finditer(trace):
        if marker in call["rest"]:
            files.add(call["file"])
        elif call["name"] in _SYNCS.split(",") and call["file"] in files:
            return float(call["time"])
    return np.inf


def _writes(stub: Any) -> dict[str, Callable[[str], object]]:
    """Every RPC that writes, as a function of its request ID. Each works on the one before."""
    file = b"".join(
        part.data for part in stub.ExportModel(pb.ExportModelRequest(model_id="source"))
    )
    model: dict[str, Any] = {"model_id": "model"}
    anew, chunk = model | {"replace": True}, pb.Chunk(rows=_ROWS)

    def unary(name: str, **fields: Any) -> Callable[[str], object]:
        request = getattr(pb, f"{name}Request")
        return lambda id_: getattr(stub, name)(request(request_id=id_, **model, **fields))

    def stream(name: str, *messages: dict[str, Any]) -> Any:
        return getattr(stub, name)(getattr(pb, f"{name}Request")(**each) for each in messages)

    return {
        "Fit": unary("Fit", rows=_ROWS),
        "FitStream": lambda id_: stream(
            "FitStream", {"header": anew | {"request_id": id_}}, {"chunk": chunk}, {"commit": {}}
        ),
        "MergeModels": unary("MergeModels", source_ids=["source"], replace=True),
        "ImportModel": lambda id_: stream(
            "ImportModel", {"header": anew | {"request_id": id_}}, {"data": file}
        ),
        "Score": unary("Score", rows=_ROWS, learning={}),
        "ScoreStream": lambda id_: next(
            stream(
                "ScoreStream",
                {"header": model | {"learning": {}}},
                {"rows": _ROWS, "request_id": id_},
            )
        ),
        "PartialFit": unary("PartialFit", rows=_ROWS),
        "PartialFitStream": lambda id_: list(
            stream("PartialFitStream", {"header": model}, {"chunk": chunk, "request_id": id_})
        ),
        "CallStream": lambda id_: next(
            stream("CallStream", {"partial_fit": model | {"rows": _ROWS, "request_id": id_}})
        ),
        "TagRevision": unary("TagRevision", tag="kept"),
        "DeleteTag": unary("DeleteTag", tag="kept"),
        "DeleteRevision": unary("DeleteRevision", revision=1),
        "DeleteModel": unary("DeleteModel"),
    }


def _race(
    write: Callable[[str], object], request_id: str, reader: streampca.Client
) -> dict[str, float]:
    """When the write was acknowledged, and when another server showed it, by strace's clock."""

    def shown() -> streampca.ModelInfo | None:
        with suppress(streampca.NotFoundError):
            return reader.get_model_info("model")
        return None

    def acknowledged() -> float:
        write(request_id)
        return time.time()

    before = shown()
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(acknowledged)
        while not writing.done() and shown() == before:
            time.sleep(0.01)
        seen = time.time()
        times = {"acknowledged": writing.result(), "seen": seen}
    assert shown() != before, f"{request_id} changed nothing that a reader can see"
    return times


@contextmanager
def _traced(rig: Rig, log: str, injection: str) -> Iterator[None]:
    pids = rig.store_writers()
    command = ["strace", "-f", "-qq", "-ttt", "-y", "-s1000000", f"-o{log}"]
    command += [f"--trace=pwrite64,{_SYNCS}", f"--inject={_SYNCS}:{injection}"]
    try:
        tracer = subprocess.Popen(
            [*command, *(f"--attach={pid}" for pid in pids)], stderr=subprocess.PIPE, text=True
        )
    except FileNotFoundError:
        raise CannotRunError("strace is not installed") from None
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with tracer:
        try:
            while not _are_traced(pids):
                if tracer.poll() is not None or time.monotonic() > deadline:
                    tracer.terminate()
                    raise CannotRunError(f"strace cannot attach: {tracer.communicate()[1]}")
                time.sleep(0.01)
            yield
        finally:
            tracer.terminate()


def _are_traced(pids: Sequence[int]) -> bool:
    for pid in pids:
        with suppress(OSError, psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE and any(
                "TracerPid:\t0\n" in status.read_text()
                for status in Path(f"/proc/{pid}/task").glob("*/status")
            ):
                return False
    return True
