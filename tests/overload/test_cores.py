"""Threads follow the cores that a process may use, and not those of its host."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streampca
from streampca._core.cgroups import cpu_count
from tests.support.servers import Server

QUOTA, PERIOD = "cpu.cfs_quota_us", "cpu.cfs_period_us"
# Run first in a new process: the host has 64 cores, and the quota is one of them.
LARGE_HOST = """
import os, pathlib
os.cpu_count = os.process_cpu_count = lambda: 64
os.sched_getaffinity = lambda _: set(range(64))
for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
    os.environ.pop(name, None)
files = {"/proc/self/cgroup": "0::/", "/sys/fs/cgroup/cpu.max": "100000 100000"}
read = pathlib.Path.read_text
pathlib.Path.read_text = lambda path, *a, **k: files.get(str(path)) or read(path, *a, **k)
"""
SUMMARIZING = """
import sys, threading, numpy as np, streampca, threadpoolctl
threadpoolctl.threadpool_limits(8)
streampca.Client(sys.argv[1]).decompose(np.random.default_rng(0).normal(size=(400_000, 16)))
print([each.name for each in threading.enumerate() if each.name.startswith("streampca")])
"""
# Prints what threads it has used, once it has stopped.
SERVER = """
import collections, json, threading, threadpoolctl
from streampca_server import blas_threads
from streampca_server.__main__ import main

started, start = collections.Counter(), threading.Thread.start
threading.Thread.start = lambda thread: (started.update([thread.name.split("_")[0]]), start(thread))
main()
with blas_threads.enough_for(10**12):
    blas = max(each["num_threads"] for each in threadpoolctl.threadpool_info())
print(json.dumps({**started, "blas": blas}))
"""


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 48),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "6000000 100000"}, 48),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "125000 50000"}, 3),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/a", {f"cpu,cpuacct/{QUOTA}": 200_000}, 2),
        ("2:cpuacct,cpu:/a\n0::/", {f"cpu/a/{QUOTA}": 400_000, f"cpu/{QUOTA}": -1}, 4),
        ("2:cpu:/", {f"cpu/{QUOTA}": -1}, 48),
    ],
)
def test_affinity_or_the_quota_decides(tmp_path, monkeypatch, groups, files, expected):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(48)), raising=False)
    periods = {name.replace(QUOTA, PERIOD): 100_000 for name in files if QUOTA in name}
    contents = {f"sys/fs/cgroup/{name}": text for name, text in (files | periods).items()}
    for name, text in {**contents, "proc/self/cgroup": groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cpu_count(tmp_path) == expected


def test_the_sdk_sums_up_on_no_more_threads_than_the_quota(address):
    command = [sys.executable, "-c", LARGE_HOST + SUMMARIZING, address]
    assert subprocess.check_output(command, text=True) == "[]\n"


def test_a_servers_threads_follow_the_quota(tmp_path):
    server = Server(tmp_path, command=[sys.executable, "-c", LARGE_HOST + SERVER])
    rows = np.random.default_rng(0).normal(size=(400, 400))
    with server, streampca.Client(server.address) as pca, ThreadPoolExecutor(24) as pool:
        list(pool.map(lambda n: pca.decompose(rows[: 300 if n % 4 else 400]), range(24)))
        server.process.terminate()
        threads = json.loads(server.process.stdout.readline())
        server.process.wait()
    assert threads["blas"] == 1
    assert threads["solver"] <= 2
    assert threads["asyncio"] <= 5
