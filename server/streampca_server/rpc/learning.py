"""Fit, PartialFit and MergeModels."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from streampca.columns import Columns, Names
from streampca.errors import InvalidArgumentError
from streampca.limits import check_name
from streampca.moments import Moments
from streampca.options import Options
from streampca.v1 import pca_pb2 as pb
from streampca.wire.chunks import Carrier
from streampca.wire.options import decode_options
from streampca_server.registry.catalogue import Catalogue
from streampca_server.registry.claims import Claim
from streampca_server.registry.definition import Definition
from streampca_server.registry.learner import Learner, Target
from streampca_server.registry.log import Update
from streampca_server.registry.snapshots import Snapshot
from streampca_server.rpc.assembler import Assembler
from streampca_server.rpc.backlog import Backlog
from streampca_server.rpc.inbox import Inbox, shutting_down
from streampca_server.rpc.offload import compute
from streampca_server.rpc.replies import encode_info, encode_model


@dataclass(frozen=True, slots=True)
class LearningServicer:
    learner: Learner
    catalogue: Catalogue

    async def fit(self, request: pb.FitRequest) -> pb.FitResponse:
        target, options = _target(request, "fit"), decode_options(request.options)
        intake = _Intake(tuple(request.feature_names))
        await intake.add(request)
        snapshot = await self.learner.earlier_fit(target) or await self._fit(
            target, options, intake
        )
        return pb.FitResponse(model=encode_model(snapshot, as_bytes=intake.as_bytes))

    async def fit_stream(self, inbox: Inbox[pb.FitStreamRequest]) -> pb.FitStreamResponse:
        header: pb.FitStreamRequest.Header = await inbox.header()
        target, options = _target(header, "fit"), decode_options(header.options)
        earlier = await self.learner.earlier_fit(target)
        intake = _Intake(tuple(header.feature_names))
        committed = False
        async for message in inbox:
            if committed:
                raise InvalidArgumentError("`commit` must be the last message", "INVALID_STREAM")
            committed = message.HasField("commit")
            if not committed:
                await intake.add(message.chunk)
        # grpcio shows a sender that failed halfway as a clean end of stream.
        if not committed:
            raise InvalidArgumentError(
                "the stream ended without `commit`, so nothing was fitted", "INVALID_STREAM"
            )
        snapshot = earlier or await self._fit(target, options, intake)
        return pb.FitStreamResponse(model=encode_model(snapshot, as_bytes=intake.as_bytes))

    async def merge_models(self, request: pb.MergeModelsRequest) -> pb.MergeModelsResponse:
        snapshot = await self.learner.merge(
            _target(request, "merge"), request.source_ids[:], decode_options(request.options)
        )
        return pb.MergeModelsResponse(model=encode_model(snapshot, as_bytes=request.as_bytes))

    async def partial_fit(self, request: pb.PartialFitRequest) -> pb.PartialFitResponse:
        check_name("model ID", request.model_id)
        options = decode_options(request.options)
        claim = _claim(request.request_id, request.producer_id, request.sequence)
        intake = _Intake(tuple(request.feature_names))
        await intake.add(request)
        moments = await intake.finish()
        asked = Definition(options, Columns(moments.n_features, intake.names))
        (done,) = await self.learner.partial_fit(request.model_id, asked, [Update(moments, claim)])
        return pb.PartialFitResponse(
            revision=done.revision, n_samples=done.n_samples, duplicate=done.duplicate
        )

    async def partial_fit_stream(
        self, inbox: Inbox[pb.PartialFitStreamRequest]
    ) -> AsyncIterator[pb.PartialFitStreamResponse]:
        header: pb.PartialFitStreamRequest.Header = await inbox.header()
        options, names = decode_options(header.options), tuple(header.feature_names)
        yield await self._opening(header, options, names)
        # Batches that arrive during a commit go into the next one together.
        async with Backlog(_batches(inbox, header.producer_id, names), _size) as backlog:
            while batches := await backlog.take():
                updates = [update for _, update in batches]
                asked = Definition(options, Columns(updates[0].moments.n_features, names))
                acknowledgements = await self.learner.partial_fit(header.model_id, asked, updates)
                for (sequence, _), done in zip(batches, acknowledgements, strict=True):
                    yield pb.PartialFitStreamResponse(
                        sequence=sequence,
                        revision=done.revision,
                        n_samples=done.n_samples,
                        duplicate=done.duplicate,
                    )

    async def _opening(
        self, header: pb.PartialFitStreamRequest.Header, options: Options, names: Names
    ) -> pb.PartialFitStreamResponse:
        entry, sequence = await self.catalogue.position(header.model_id, header.producer_id)
        if entry is None:
            return pb.PartialFitStreamResponse()
        columns = Columns(len(names), names) if names else entry.definition.columns
        Definition(options, columns).order_for(entry.definition, header.model_id)
        return pb.PartialFitStreamResponse(
            sequence=sequence,
            revision=entry.row.revision,
            n_samples=entry.row.n_samples,
            info=encode_info(entry, with_names=True),
        )

    async def _fit(self, target: Target, options: Options, intake: "_Intake") -> Snapshot:
        moments = await intake.finish()
        asked = Definition(options, Columns(moments.n_features, intake.names))
        return await self.learner.fit(target, asked, moments)


class _Intake:
    """An Assembler whose arithmetic leaves the event loop once there is enough of it."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self._assembler = Assembler(names)
        self._work = 0

    @property
    def as_bytes(self) -> bool:
        return not self._assembler.came_as_values

    async def add(self, message: Carrier) -> None:
        rows, width = message.rows, len(message.moments.mean)
        # The total so far, because any chunk may set off a merge of those before it.
        self._work += rows.rows * rows.columns * (min(rows.rows, rows.columns) + 64)
        self._work += min(message.moments.n_samples, width) * width * (width + 64)
        await compute(self._work, lambda: self._assembler.add(message))

    async def finish(self) -> Moments:
        return await compute(self._work, self._assembler.finish)


async def _batches(
    inbox: Inbox[pb.PartialFitStreamRequest], producer_id: str, names: Names
) -> AsyncIterator[tuple[int, Update]]:
    intake: _Intake | None = None
    first: Columns | None = None
    async for message in inbox:
        intake = intake or _Intake(names)
        await intake.add(message.chunk)
        if message.more:
            continue
        moments, intake = await intake.finish(), None
        first = first or Columns(moments.n_features)
        Columns(moments.n_features).order_for(first)
        sequence = message.sequence if producer_id else 0
        yield message.sequence, Update(moments, _claim(message.request_id, producer_id, sequence))
        if inbox.is_draining:
            raise shutting_down()
    if intake is not None:
        raise InvalidArgumentError(
            "the stream ended inside a batch, so that batch was not counted", "INVALID_STREAM"
        )


def _size(batch: tuple[int, Update]) -> int:
    return batch[1].moments.nbytes


def _target(
    request: pb.FitRequest | pb.FitStreamRequest.Header | pb.MergeModelsRequest, verb: str
) -> Target:
    return Target(request.model_id, request.replace, Claim.of_request(verb, request.request_id))


def _claim(request_id: str, producer_id: str, sequence: int) -> Claim | None:
    if not (producer_id or sequence):
        return Claim.of_request("partial_fit", request_id)
    if request_id:
        raise InvalidArgumentError(
            "give a request ID, or a producer ID with a sequence, but not both", "INVALID_CLAIM"
        )
    return Claim.of_producer(producer_id, sequence)
