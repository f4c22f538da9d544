"""Fork just after calls. A new client must work in each child, and the old one in the parent."""

import asyncio
import os
import signal
import sys

import streampca

ADDRESS, N_FORKS = sys.argv[1], int(sys.argv[2])
# Enough to open a CallStream, which is still open at the fork.
N_CALLS = 10


def fork():
    if not (child := os.fork()):
        signal.alarm(20)
        try:
            pca = streampca.Client(ADDRESS, timeout=10)
            for _ in range(N_CALLS):
                pca.transform("B", [1, 2])
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0, "the child could not make a call"


async def fork_after_awaited_calls():
    async with streampca.AsyncClient(ADDRESS, timeout=10) as pca:
        for _ in range(N_FORKS):
            await pca.transform("B", [1, 2])
            fork()


with streampca.Client(ADDRESS, timeout=10) as pca:
    pca.fit("B", [[1, 2], [3, 5]], replace=True)
    for _ in range(N_FORKS):
        for _ in range(N_CALLS):
            pca.transform("B", [1, 2])
        fork()
asyncio.run(fork_after_awaited_calls())
