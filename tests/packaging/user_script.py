"""What a user runs after a plain install: the command, both clients and a private server."""

import asyncio
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

from numpy.testing import assert_allclose, assert_raises

import streampca

B = [[6, 8], [-6, -8], [-4, 3], [4, -3]]


def use(pca):
    assert_allclose(pca.fit("B", B).explained_variance, [200 / 3, 50 / 3])
    scores = pca.transform("B", B)
    assert_allclose(scores, [[10, 0], [-10, 0], [0, -5], [0, 5]], atol=1e-12)
    with pca.stream("B") as stream:
        stream.send(B)
    assert_allclose(pca.get_model("B").explained_variance, [400 / 7, 100 / 7])
    assert_allclose(pca.inverse_transform("B", scores), B)
    with assert_raises(streampca.AlreadyExistsError) as refusal:
        pca.fit("B", B)
    assert refusal.exception.reason == "MODEL_EXISTS"


async def count_rows(address):
    async with streampca.AsyncClient(address) as pca:
        return (await pca.get_model("B")).n_samples


for package in ("streampca", "streampca_server"):
    assert files(package).is_relative_to(sys.prefix), f"{package} is not the installed one"
    assert (files(package) / "py.typed").is_file()

command = Path(sys.executable).with_name("streampca-server")
flags = ["--listen", "127.0.0.1:0", "--store", "store", "--cache-size", "64MiB"]
with subprocess.Popen(
    [command, *flags, "--stop-with-stdin"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
) as server:
    address = server.stdout.readline().split()[-1]
    subprocess.run([sys.executable, "-m", "streampca.probe", address], check=True)
    with streampca.Client(address) as client:
        use(client)
    assert asyncio.run(count_rows(address)) == 8
assert server.returncode == 0

with streampca.local() as client:
    use(client)
