"""The SDK as a dependency: what it imports, its types and its examples."""

import ast
import doctest
import importlib
import pkgutil
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import streampca
import streampca_server
from tests.support.data import ROOT

LOADED_BY_THE_SDK = """
import sys
import google.protobuf.message, grpc, grpc.aio, numpy
before = set(sys.modules)
import streampca
streampca.Client, streampca.AsyncClient, streampca.local
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
USERS_PROGRAM = """
import numpy as np
import streampca

def blocking() -> float:
    with streampca.local() as pca:
        model: streampca.Model = pca.fit("m", np.eye(3), n_components=0.9, whiten=True)
        with pca.stream("m", standardize=False) as stream:
            stream.send([1, 2, 3])
        pca.inverse_transform("m", pca.transform("m", np.eye(3), revision=model.revision))
        pca.fit("m", np.eye(3), whiten="yes")  # wrong
        pca.stream("m", n_component=2)  # wrong
        pca.transfrom("m", np.eye(3))  # wrong
        model.rank = 2  # wrong
        return model.noise_variance + stream.n_sent + float(model.components.sum())

async def awaited(pca: streampca.AsyncClient) -> int:
    async with pca.stream("m") as stream:
        await stream.send([1, 2, 3])
    pca.get_model("m").rank  # wrong
    await pca.get_model(7)  # wrong
    streampca.Clinet()  # wrong
    try:
        return (await pca.partial_fit("m", [1, 2, 3])).n_samples
    except streampca.Error as error:
        return len(error.reason)
"""


def test_the_sdk_loads_only_grpc_protobuf_and_numpy():
    loaded = subprocess.check_output([sys.executable, "-c", LOADED_BY_THE_SDK], text=True).split()
    assert set(loaded) - {"google", "grpc", "numpy"} == {"streampca"}


def test_strict_mypy_finds_a_users_mistakes_and_nothing_else(tmp_path):
    (tmp_path / "program.py").write_text(USERS_PROGRAM)
    cache = f"--cache-dir={ROOT / '.mypy_cache' / 'user'}"
    command = [sys.executable, "-m", "mypy", "--strict", cache, "program.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    flagged = set(re.findall(r"^(.+:\d+): error", report.stdout, re.MULTILINE))
    lines = enumerate(USERS_PROGRAM.splitlines(), 1)
    wrong = {f"program.py:{number}" for number, line in lines if line.endswith("# wrong")}
    assert flagged == wrong, report.stdout + report.stderr


def test_the_examples_in_docstrings():
    results = [
        doctest.testmod(importlib.import_module(module.name))
        for package in (streampca, streampca_server)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name.lstrip("_")
        for package in (streampca, streampca_server)
        for path in Path(package.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []
