"""Two servers on a new store, with a proxy in front of each and one in front of PostgreSQL."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from faults import flawed
from faults.disk import Disk, small_disk
from tests.support.postgres import Cluster
from tests.support.proxy import PostgresProxy, Proxy
from tests.support.servers import Server

STORES = "sqlite", "postgres"


@dataclass(frozen=True)
class Postgres:
    cluster: Cluster
    proxy: PostgresProxy


@dataclass(frozen=True)
class Rig:
    servers: list[Server]
    proxies: list[Proxy]
    disk: Disk
    postgres: Postgres | None

    def store_writers(self) -> list[int]:
        """The IDs of the processes that write the store's files."""
        if self.postgres:
            return [process.pid for process in self.postgres.cluster.processes()]
        return [server.process.pid for server in self.servers]

    def crashes(self) -> Iterator[str]:
        for server in self.servers:
            if (code := server.process.poll()) is not None:
                yield f"crash: a server ended by itself, with exit code {code}"
            for line in server.log.read_text().splitlines():
                if "Traceback" in line:
                    yield f"crash: a server logged {line[-600:]}"


@contextmanager
def assemble(store_kind: str, flaw: str | None, n_servers: int = 2) -> Iterator[Rig]:
    with ExitStack() as stack:
        logs = Path(stack.enter_context(TemporaryDirectory(prefix="streampca-faults-")))
        disk = stack.enter_context(small_disk())
        store, postgres = str(disk.directory / "store"), None
        if store_kind == "postgres":
            cluster = stack.enter_context(Cluster(disk.directory))
            postgres = Postgres(cluster, stack.enter_context(PostgresProxy(cluster.address)))
            store = cluster.new_database().replace(cluster.address, postgres.proxy.address)
        servers = []
        for number in range(n_servers):
            server = Server(
                logs / str(number), "--log-level=error", store=store, command=flawed.command(flaw)
            )
            stack.callback(server.kill)
            servers.append(server)
        proxies = [stack.enter_context(Proxy(server.address)) for server in servers]
        yield Rig(servers, proxies, disk, postgres)
