"""Servers on a new store, with a proxy in front of each and one in front of PostgreSQL."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from faults import flawed
from faults.history import CannotRunError
from tests.support.postgres import Cluster, programs
from tests.support.proxy import PostgresProxy, Proxy
from tests.support.servers import Server

STORES = "sqlite", "postgres"


@dataclass(frozen=True)
class Postgres:
    cluster: Cluster
    proxy: PostgresProxy
    standby: Cluster | None


@dataclass(frozen=True)
class Rig:
    servers: list[Server]
    proxies: list[Proxy]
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
                if "Traceback" in line or "is damaged" in line:
                    yield f"crash: a server logged {line[-600:]}"


@contextmanager
def assemble(
    store_kind: str,
    flaw: str | None,
    n_servers: int = 2,
    disk: Path | None = None,
    has_standby: bool = False,
) -> Iterator[Rig]:
    """The store goes on `disk` if one is given. The logs never do."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="streampca-faults-")))
        store, postgres = str((disk or scratch) / "store"), None
        if store_kind == "postgres":
            if programs() is None:
                raise CannotRunError("PostgreSQL is not installed")
            cluster = stack.enter_context(Cluster(disk))
            proxy = stack.enter_context(PostgresProxy(cluster.address))
            standby = stack.enter_context(Cluster(primary=cluster)) if has_standby else None
            postgres = Postgres(cluster, proxy, standby)
            hosts = ",".join(host.address for host in (proxy, standby) if host)
            store = cluster.new_database().replace(cluster.address, hosts)
        servers, command = [], flawed.command(flaw)
        for number in range(n_servers):
            servers.append(Server(scratch / str(number), store=store, command=command))
            stack.callback(servers[-1].kill)
        proxies = [stack.enter_context(Proxy(server.address)) for server in servers]
        yield Rig(servers, proxies, postgres)
