"""That the sync comes before the acknowledgement, which no kill can show: the kernel keeps the data.

strace holds up every sync of the processes that write the store, and then makes them fail.
"""

import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

import streampca
from faults.history import Verdict
from faults.rig import Rig, assemble

_DELAY_SECONDS = 1.0
_SYNCS = "fsync,fdatasync"
_ROWS = np.random.default_rng(0).normal(size=(10, 3))


class CannotTraceError(Exception):
    """strace is absent, or may not attach to a running process."""


def run(store_kind: str, flaw: str | None = None) -> Verdict:
    verdict = Verdict()
    with (
        assemble(store_kind, flaw) as rig,
        streampca.Client(rig.servers[0].address, retry_for=0) as writer,
        streampca.Client(rig.servers[1].address) as reader,
    ):
        writer.partial_fit("m", _ROWS)
        writes: dict[str, Callable[[], object]] = {
            "PartialFit": lambda: writer.partial_fit("m", _ROWS),
            "Fit": lambda: writer.fit("m", _ROWS, replace=True),
            "TagRevision": lambda: writer.tag("m", "t"),
            "DeleteModel": lambda: writer.delete_model("m"),
        }
        with _syncs(rig, f"delay_enter={_DELAY_SECONDS * 1e6:.0f}"):
            for name, write in writes.items():
                verdict.counts["writes with the sync held up"] += 1
                for kind, seconds in _race(write, reader).items():
                    if seconds < _DELAY_SECONDS:
                        verdict.violations.append(
                            f"{kind} before the sync: {name}, after {seconds:.3f} s"
                        )
        with _syncs(rig, "error=EIO"), suppress(streampca.UnavailableError):
            verdict.counts["writes with the sync failing"] += 1
            writer.partial_fit("m", _ROWS)
            verdict.violations.append("acknowledged without a sync: PartialFit")
    return verdict


def _race(write: Callable[[], object], reader: streampca.Client) -> dict[str, float]:
    """How soon the write was acknowledged, and how soon another server showed it."""
    before, start = list(reader.list_models()), time.monotonic()

    def timed() -> float:
        write()
        return time.monotonic() - start

    with ThreadPoolExecutor(1) as pool:
        acknowledged = pool.submit(timed)
        while list(reader.list_models()) == before and not acknowledged.done():
            time.sleep(0.01)
        seen = time.monotonic() - start
        return {"acknowledged": acknowledged.result(), "seen": seen}


@contextmanager
def _syncs(rig: Rig, injection: str) -> Iterator[None]:
    pids = rig.store_writers()
    command = ["strace", "-f", "-qq", "-o", "/dev/null", f"--trace={_SYNCS}"]
    command += [f"--inject={_SYNCS}:{injection}", *(f"--attach={pid}" for pid in pids)]
    try:
        tracer = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    except FileNotFoundError:
        raise CannotTraceError("strace is not installed") from None
    with tracer:
        try:
            while not _are_traced(pids):
                if tracer.poll() is not None:
                    raise CannotTraceError(f"strace cannot attach: {tracer.communicate()[1]}")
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
