"""A server with one safeguard taken out, to show that the checks notice.

python -m faults.flawed SAFEGUARD [the server's flags]
"""

import asyncio
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any

from streampca import InvalidArgumentError
from tests.support.servers import COMMAND

_REGISTRY, _RPC, _STORAGE = (f"streampca_server.{name}" for name in ("registry", "rpc", "storage"))


def command(flaw: str | None) -> list[str]:
    return COMMAND if flaw is None else [sys.executable, "-m", "faults.flawed", flaw]


def _change(name: str, change: Callable[[Any], Any]) -> None:
    """Raises if there is no such thing, so that a renamed safeguard cannot stay in unnoticed."""
    parent, _, attribute = name.rpartition(".")
    owner = resolve_name(parent)
    setattr(owner, attribute, change(getattr(owner, attribute)))


def _wrap(name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` takes the real function, and then its arguments."""
    _change(name, lambda real: lambda *arguments: wrapper(real, *arguments))


def _without_syncing() -> None:
    _change(f"{_STORAGE}.sqlite._PRAGMAS", lambda real: (*real, "synchronous = NORMAL"))
    _change(f"{_STORAGE}.postgres._SESSION", lambda real: f"{real}; SET synchronous_commit = off")


def _drop_last_row(real: Any, fitter: Any, builder: Any, updates: Any) -> Any:
    def shortened(data: Any) -> Any:
        return (
            data.part(slice(0, data.n_samples - 1))
            if hasattr(data, "rows") and data.n_samples > 1
            else data
        )

    return real(fitter, builder, [replace(each, data=shortened(each.data)) for each in updates])


def _accept_staleness(real: Any, reader: Any, choice: Any) -> Any:
    return real(reader, replace(choice, max_staleness=1.0))


def _without_pinning() -> None:
    """Each message of a TransformStream takes the latest revision, and names the first."""

    async def header(real: Any, requests: Any) -> Any:
        if hasattr(found := await real(requests), "follow"):
            found.follow = True
        return found

    async def transform_stream(real: Any, servicer: Any, requests: Any) -> Any:
        first = 0
        async for reply in real(servicer, requests):
            reply.revision = first = first or reply.revision
            yield reply
            await asyncio.sleep(0.05)

    _wrap(f"{_RPC}.request_stream.RequestStream.header", header)
    _wrap(f"{_RPC}.servicers.transform.TransformServicer.transform_stream", transform_stream)


async def _refuse_afterwards(real: Any, *arguments: Any) -> None:
    await real(*arguments)
    raise InvalidArgumentError("this refusal comes too late", "INVALID_DATA")


def _without_replication() -> None:
    """Only a transaction that changes something waits for the standby."""
    _wrap(f"{_STORAGE}.standbys.commit", lambda _, cursor: cursor.connection.commit())
    _wrap(f"{_STORAGE}.standbys.catch_up", lambda *_: None)


def _only_read(_: Any, store: Any) -> Any:
    return store.read(lambda _: None)


def _without_checksums() -> None:
    table = f"{_STORAGE}.checked_table.CheckedTable"
    _wrap(f"{table}.is_sound", lambda *_: True)
    _wrap(f"{table}.verified", lambda _, __, stored, *___: stored[:-1])


def _list_only_records(real: Any, table: Any, row: Any) -> Any:
    return real(table, row) if table.name == "records" else None


FLAWS: dict[str, Callable[[], None]] = {
    "deduplication": partial(
        _wrap, f"{_REGISTRY}.idempotency.IdempotencyKey.is_repeat_after", lambda *_: False
    ),
    "completeness": partial(_wrap, f"{_REGISTRY}.partial_fit.PartialFitter.append", _drop_last_row),
    "freshness": partial(_wrap, f"{_REGISTRY}.reader.Reader.snapshot", _accept_staleness),
    "pinning": _without_pinning,
    "syncing": _without_syncing,
    "replication": _without_replication,
    "failover": partial(_wrap, f"{_STORAGE}.hosts.Hosts.give_up_on", lambda *_: False),
    "lock-timeout": partial(_change, f"{_STORAGE}.postgres._WAIT_BRIEFLY", lambda _: ""),
    "commit-check": partial(_wrap, f"{_STORAGE}.store.Store.check", _only_read),
    "checksums": _without_checksums,
    "manifest": partial(
        _wrap, f"{_STORAGE}.checked_table.CheckedTable._listing", _list_only_records
    ),
    "validation": partial(_wrap, f"{_REGISTRY}.reader.RevisionRef.__post_init__", lambda *_: None),
    "atomicity": partial(
        _wrap, f"{_REGISTRY}.partial_fit.PartialFitter.append", _refuse_afterwards
    ),
}

if __name__ == "__main__":
    from streampca_server.__main__ import main

    FLAWS[sys.argv.pop(1)]()
    main()
