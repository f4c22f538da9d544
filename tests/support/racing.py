"""Jobs that run at the same time."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


def race(job, arguments):
    """`job` on each argument, each on a thread of its own, and their results."""
    with ThreadPoolExecutor(len(arguments := list(arguments))) as pool:
        return list(pool.map(job, arguments))


@contextmanager
def meanwhile(*jobs):
    """Repeat each job on its own thread until the block ends, and raise what any of them did."""
    is_over = threading.Event()

    def repeat(job):
        job()
        while not is_over.is_set():
            job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        outcomes = pool.map(repeat, jobs)
        try:
            yield
        finally:
            is_over.set()
        list(outcomes)
