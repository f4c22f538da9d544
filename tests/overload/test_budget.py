"""The default bounds fit the memory that there is."""

import numpy as np
import psutil
import pytest

import streampca
from streampca_server.runtime import memory
from streampca_server.runtime.memory import Budget
from streampca_server.settings import Settings
from tests.support.scraping import METRICS, events, scrape

MIB = 1 << 20
V1 = "memory.limit_in_bytes"


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 512 * MIB}),
        ("0::/a.slice/b.service", {"a.slice/b.service/memory.max": 512 * MIB}),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 512 * MIB}),
        ("5:pids:/\n4:memory:/docker/abc\n0::/", {f"memory/{V1}": 512 * MIB}),
        ("4:memory:/a", {f"memory/{V1}": 2**63 - 4096, f"memory/a/{V1}": 512 * MIB}),
    ],
    ids=["a container", "a service", "its slice", "a container, v1", "a service, v1"],
)
def test_the_limit_is_found(tmp_path, groups, files):
    assert memory.available(tmp_path) == psutil.virtual_memory().total
    contents = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, text in {**contents, "proc/self/cgroup": groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory.available(tmp_path) == 512 * MIB


@pytest.mark.parametrize(
    ("there_is", "settings", "expected"),
    [
        (1000, {}, (700, 175, 175)),
        (10_000, {}, (7000, 1024, 1024)),
        (10_000, {"max_memory": "400MiB"}, (400, 100, 100)),
        (1000, {"cache_size": 0, "max_in_flight": "300MiB"}, (700, 0, 300)),
    ],
)
def test_the_shares_follow_it(monkeypatch, there_is, settings, expected):
    monkeypatch.setattr(memory, "available", lambda: there_is * MIB)
    assert Budget.of(Settings(**settings)) == Budget(*(n * MIB for n in expected))


def test_the_cache_of_a_small_server_stays_within_its_memory(start_server):
    server = start_server(METRICS, "--max-memory=280MB")
    rows = np.random.default_rng(0).normal(size=(10, 50_000))
    with streampca.Client(server.address) as pca:
        for number in range(20):
            pca.fit(str(number), rows)
    assert 50e6 < scrape(server)["cache_bytes"] <= 70e6


def test_shares_that_cannot_fit_are_pointed_out(start_server):
    server = start_server("--max-memory=1GiB", "--cache-size=1GiB")
    (warning,) = (each["event"] for each in events(server) if each["level"] == "warning")
    assert "exceed --max-memory" in warning
