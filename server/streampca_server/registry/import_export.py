"""A revision's whole state, out of the store and into it."""

from dataclasses import replace
from functools import partial

from streampca._core.alarms import saving
from streampca._core.definition import Definition
from streampca._core.preprocessing import SeriesState
from streampca._core.solver.decomposition import Decomposition
from streampca._core.state import Moments
from streampca._wire.model_file import ModelFile, damaged
from streampca_server.registry import snapshots
from streampca_server.registry.fit import FitTarget, Fitter, solve
from streampca_server.registry.import_checks import check_contents, with_components
from streampca_server.registry.reader import Reader, RevisionRef, resolve
from streampca_server.registry.snapshots import Snapshot
from streampca_server.registry.solver_pool import DETECTOR_COST
from streampca_server.registry.update_log import ModelState
from streampca_server.storage import models, series
from streampca_server.storage.store import Store
from streampca_server.storage.transaction import Transaction


class ImportExport:
    def __init__(self, store: Store, reader: Reader, fitter: Fitter) -> None:
        self._store, self._reader, self._fitter = store, reader, fitter

    async def export_model(self, ref: RevisionRef, *, include_rows: bool) -> ModelFile:
        """Only the latest revision knows where its series stand."""

        def load(db: Transaction) -> tuple[ModelState | None, list[SeriesState], bool]:
            row, revision, is_served = resolve(db, ref)
            if revision != row.revision:
                return None, [], is_served
            found = (series.find(db, row.id, name) for name in models.series_names(db, row.id))
            return self._reader.load_state(db, row), [each for each in found if each], is_served

        snapshot = None
        while snapshot is None:
            latest, positions, is_served = await self._store.read(load)
            state = latest or await self._reader.state_at(ref)
            snapshot = await (
                self._reader.snapshot(RevisionRef(state.model_id, state.revision))
                if is_served
                else self._reader.serve(state)
            )
        moments = state.moments
        if not include_rows:
            moments = await self._without_rows(state)
            positions = [each._replace(history=each.history[:0]) for each in positions]
        return ModelFile(
            state.definition.options,
            state.definition.columns,
            moments,
            snapshot.decomposition.components,
            snapshot.dormant,
            positions,
            state.model_id,
            state.revision,
        )

    async def import_model(self, target: FitTarget, contents: ModelFile) -> Snapshot:
        definition = Definition.new(contents.options, contents.columns)
        found = await self._reader.solver.run(
            contents.moments.n_samples,
            definition.n_features,
            lambda: _restore(definition, contents),
        )
        draft = replace(snapshots.first("", 0, definition, found), dormant=contents.dormant)
        return await self._fitter.install(target, draft, contents.moments, contents.series)

    async def _without_rows(self, state: ModelState) -> Moments:
        moments, width = state.moments, state.moments.n_features
        work = partial(saving.without_rows, moments, state.definition.options)
        if saving.needs_calibrating(moments):
            return await self._reader.solver.run(width, width, work, DETECTOR_COST)
        return await self._reader.solver.run(moments.n_samples, width, work)


def _restore(definition: Definition, contents: ModelFile) -> Decomposition:
    check_contents(contents)
    if (count := len(contents.components)) > definition.n_features:
        raise damaged(f"it has {count:,} components for {definition.n_features:,} columns")
    if count and isinstance(definition.options.n_components, float):
        # A share that lies on the edge between two counts must not fall the other way here.
        definition = replace(definition, options=replace(definition.options, n_components=count))
    moments, found = solve(definition, contents.moments)
    return with_components(found, moments, contents.components) if count else found
