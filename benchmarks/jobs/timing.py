"""The clocks that all contestants share, so that all are timed alike."""

import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from time import perf_counter
from typing import Any

WINDOW_SECONDS = 0.2  # how long a short call is repeated for


@dataclass(frozen=True)
class Trial:
    """The seconds that one unit of work took (a fit, a row or a call), and the work's answer."""

    seconds: float
    answer: Any = None


def once(work: Callable[[], Any], units: int = 1) -> Trial:
    """Time one run of `work`, which does `units` units."""
    start = perf_counter()
    answer = work()
    return Trial((perf_counter() - start) / units, answer)


def repeated(call: Callable[[], Any], callers: int = 1) -> Trial:
    """Time a short call, made again and again by so many threads."""
    latencies = []
    start = perf_counter()

    def keep_calling(_caller: int) -> Any:
        while True:
            before = perf_counter()
            answer = call()
            latencies.append(perf_counter() - before)
            if perf_counter() > start + WINDOW_SECONDS:
                return answer

    if callers == 1:
        answer = keep_calling(0)
    else:
        with ThreadPoolExecutor(callers) as pool:
            *_, answer = pool.map(keep_calling, range(callers))
    return Trial(seconds_per_call(latencies, perf_counter() - start, callers), answer)


def seconds_per_call(latencies: list[float], elapsed: float, callers: int) -> float:
    """Return a lone caller's median latency, or the inverse of several callers' joint rate."""
    return statistics.median(latencies) if callers == 1 else elapsed / len(latencies)
