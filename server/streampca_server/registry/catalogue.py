"""Describing, listing, tagging and deleting models, and letting old entries expire."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from streampca._core.definition import Definition, parse_definition
from streampca._core.errors import InvalidArgumentError
from streampca._core.limits import check_integer, check_name
from streampca_server.registry import idempotency, snapshots
from streampca_server.registry.cache import Cache
from streampca_server.registry.idempotency import IdempotencyKey
from streampca_server.registry.reader import LATEST, Reader, RevisionRef
from streampca_server.registry.snapshots import Snapshot
from streampca_server.registry.update_log import ModelState
from streampca_server.storage import models, receipts, series, served
from streampca_server.storage.models import ModelRow
from streampca_server.storage.store import Store
from streampca_server.storage.transaction import Transaction


@dataclass(frozen=True, slots=True)
class CatalogueEntry:
    row: ModelRow
    tags: Mapping[str, int]
    fitted_revisions: Sequence[int] = ()
    kept_revisions: Sequence[int] = ()

    @property
    def definition(self) -> Definition:
        return parse_definition(self.row.definition)


class Catalogue:
    def __init__(self, store: Store, cache: Cache, reader: Reader) -> None:
        self._store, self._cache, self._reader = store, cache, reader

    async def describe(self, model_id: str) -> CatalogueEntry:
        check_name("model ID", model_id)
        if (entry := await self.find(model_id, with_kept=True)) is None:
            raise models.not_found(model_id)
        return entry

    async def find(self, model_id: str, *, with_kept: bool = False) -> CatalogueEntry | None:
        def load(db: Transaction) -> CatalogueEntry | None:
            row = models.find(db, model_id)
            return row and CatalogueEntry(
                row,
                served.tags_of(db, row.id),
                served.fitted_revisions(db, row.id),
                snapshots.kept_revisions(db, row.id) if with_kept else (),
            )

        return await self._store.quick_read(load)

    async def page(self, after: str, prefix: str, size: int) -> list[CatalogueEntry]:
        """A damaged model is left out, so that the others can still be listed."""

        def load(db: Transaction) -> list[CatalogueEntry]:
            entries: list[CatalogueEntry] = []
            last = after
            while rows := models.page(db, last, prefix, size - len(entries)):
                last = rows[-1].id
                tags, damaged = served.tags_between(db, rows[0].id, last)
                entries += [CatalogueEntry(r, tags[r.id]) for r in rows if r.id not in damaged]
            return entries

        return await self._store.read(load)

    async def delete(self, model_id: str, key: IdempotencyKey | None) -> int:
        check_name("model ID", model_id)

        def remove(db: Transaction) -> int:
            row = models.delete(db, model_id)
            idempotency.forget_producers(db, model_id)
            self._cache.discard(Snapshot, (model_id, row.last_served))
            self._cache.discard(ModelState, model_id)
            return row.revision

        return await self._write_once(model_id, key, remove)

    async def delete_revision(
        self, model_id: str, revision: int, key: IdempotencyKey | None
    ) -> int:
        check_name("model ID", model_id)
        check_integer("revision", revision)
        return await self._write_once(
            model_id, key, lambda db: snapshots.delete(db, model_id, revision)
        )

    async def tag(self, ref: RevisionRef, name: str, key: IdempotencyKey | None) -> int:
        _check_tag(name)
        model_id = ref.model_id
        receipt = await self._store.read_receipt(lambda db: idempotency.find(db, model_id, key))
        if receipt:
            return receipt.revision
        while True:
            latest = await self._reader.state(model_id)
            state = latest if ref.revision in (0, latest.revision) else None
            if state is None or await self._reader.serve(state):
                break
        revision = ref.revision or latest.revision
        return await self._write_once(
            model_id, key, lambda db: snapshots.tag(db, model_id, name, revision, state)
        )

    async def untag(self, model_id: str, name: str, key: IdempotencyKey | None) -> int:
        check_name("model ID", model_id)
        _check_tag(name)
        return await self._write_once(model_id, key, lambda db: snapshots.untag(db, model_id, name))

    async def expire(self) -> None:
        def sweep(db: Transaction) -> None:
            receipts.delete_expired(db, time.time())
            series.delete_expired(db, time.time())
            snapshots.expire(db, time.time())

        await self._store.write(None, sweep)

    async def _write_once(
        self, model_id: str, key: IdempotencyKey | None, body: Callable[[Transaction], int]
    ) -> int:
        """Make a write that returns a revision safe to repeat."""

        def write(db: Transaction) -> int:
            if receipt := idempotency.find(db, model_id, key):
                return receipt.revision
            idempotency.record(db, model_id, key, revision := body(db))
            return revision

        return await self._store.write(model_id, write)


def _check_tag(name: str) -> None:
    check_name("tag", name)
    if name == LATEST:
        raise InvalidArgumentError(
            f"the tag {LATEST!r} always names the latest revision; choose another", "INVALID_NAME"
        )
