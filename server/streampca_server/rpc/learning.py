"""Fit, PartialFit and MergeModels."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from streampca.errors import Error, FailedPreconditionError, InvalidArgumentError
from streampca.gaps import NO_GAPS, Gaps
from streampca.v1 import pca_pb2 as pb
from streampca.wire.options import decode_options, write_gaps
from streampca_server import metrics
from streampca_server.registry.catalogue import Catalogue
from streampca_server.registry.claims import Claim
from streampca_server.registry.fitter import Fitter, Target
from streampca_server.registry.intake import Intake, Sender
from streampca_server.registry.learner import Learner
from streampca_server.registry.snapshots import Snapshot
from streampca_server.registry.updates import Acknowledgement, Update
from streampca_server.rpc.assembler import Assembler
from streampca_server.rpc.backlog import Backlog
from streampca_server.rpc.inbox import Inbox, shutting_down
from streampca_server.rpc.load import hold
from streampca_server.rpc.replies import encode_info, encode_model
from streampca_server.rpc.senders import read_claim, read_sender


@dataclass(frozen=True, slots=True)
class _Arrival:
    sequence: int
    update: Update
    gaps: Gaps


@dataclass(frozen=True, slots=True)
class LearningServicer:
    fitter: Fitter
    learner: Learner
    catalogue: Catalogue

    async def fit(self, request: pb.FitRequest) -> pb.FitResponse:
        target, intake = _target(request, "fit"), _new_model(request)
        earlier, assembler = await self.fitter.earlier(target), Assembler(intake)
        await assembler.add(request)
        reply = pb.FitResponse()
        await self._fit(reply, target, intake, assembler, earlier)
        return reply

    async def fit_stream(self, inbox: Inbox[pb.FitStreamRequest]) -> pb.FitStreamResponse:
        header: pb.FitStreamRequest.Header = await inbox.header()
        target, intake = _target(header, "fit"), _new_model(header)
        earlier, assembler = await self.fitter.earlier(target), Assembler(intake)
        committed = False
        async for message in inbox:
            if committed:
                raise InvalidArgumentError("`commit` must be the last message", "INVALID_STREAM")
            committed = message.HasField("commit")
            if not committed:
                await assembler.add(message.chunk)
        # grpcio shows a sender that failed halfway as a clean end of stream.
        if not committed:
            raise InvalidArgumentError(
                "the stream ended without `commit`, so nothing was fitted", "INVALID_STREAM"
            )
        reply = pb.FitStreamResponse()
        await self._fit(reply, target, intake, assembler, earlier)
        return reply

    async def merge_models(self, request: pb.MergeModelsRequest) -> pb.MergeModelsResponse:
        snapshot = await self.fitter.merge(
            _target(request, "merge"), request.source_ids[:], decode_options(request.options)
        )
        return pb.MergeModelsResponse(model=encode_model(snapshot, as_bytes=request.as_bytes))

    async def partial_fit(self, request: pb.PartialFitRequest) -> pb.PartialFitResponse:
        sender = read_sender(request.model_id, request.feature_names, request)
        claim = read_claim(sender, request)
        try:
            intake = await self.learner.open(sender)
            assembler = Assembler(intake)
            await assembler.add(request)
            update, gaps = await assembler.finish(claim)
        except (InvalidArgumentError, FailedPreconditionError):
            # A batch that was counted need not suit the model that has replaced that one.
            if (done := await self.learner.earlier(sender.model_id, claim)) is None:
                raise
            gaps = NO_GAPS
        else:
            (done,) = await self.learner.append(intake.destination, [update])
        reply = pb.PartialFitResponse()
        _acknowledge(reply, done, gaps)
        return reply

    async def partial_fit_stream(
        self, inbox: Inbox[pb.PartialFitStreamRequest]
    ) -> AsyncIterator[pb.PartialFitStreamResponse]:
        header: pb.PartialFitStreamRequest.Header = await inbox.header()
        intake = await self.learner.open(read_sender(header.model_id, header.feature_names, header))
        opening = pb.PartialFitStreamResponse(sequence=intake.last_sequence)
        if entry := await self.catalogue.find(header.model_id):
            opening.revision, opening.n_samples = entry.row.revision, entry.row.n_samples
            opening.info.CopyFrom(encode_info(entry, with_names=True))
        yield opening
        # Batches that arrive during a commit go into the next one together.
        async with Backlog(_arrivals(inbox, intake), lambda a: a.update.data.nbytes) as backlog:
            while arrivals := await backlog.take():
                async for arrival, done in self._commit(intake, arrivals):
                    reply = pb.PartialFitStreamResponse(sequence=arrival.sequence)
                    _acknowledge(reply, done, arrival.gaps)
                    yield reply

    async def _commit(
        self, intake: Intake, arrivals: Sequence[_Arrival]
    ) -> AsyncIterator[tuple[_Arrival, Acknowledgement]]:
        """Commit the batches together or, if that is refused, those before the one at fault."""
        try:
            done = await self.learner.append(intake.destination, [a.update for a in arrivals])
        except Error as error:
            if len(arrivals) == 1 or error.reason not in ("STATE_LIMIT", "SEQUENCE_OVERLAP"):
                raise
            for arrival in arrivals:
                yield arrival, (await self.learner.append(intake.destination, [arrival.update]))[0]
        else:
            for pair in zip(arrivals, done, strict=True):
                yield pair

    async def _fit(
        self,
        reply: pb.FitResponse | pb.FitStreamResponse,
        target: Target,
        intake: Intake,
        assembler: Assembler,
        earlier: Snapshot | None,
    ) -> None:
        update, gaps = await assembler.finish(None)
        snapshot = earlier or await self.fitter.fit(target, intake.destination.assumed, update)
        reply.model.CopyFrom(encode_model(snapshot, as_bytes=not assembler.came_as_values))
        write_gaps(reply.gaps, gaps)
        metrics.ROWS_LEARNED.inc(0 if earlier else update.data.n_samples)


async def _arrivals(
    inbox: Inbox[pb.PartialFitStreamRequest], intake: Intake
) -> AsyncIterator[_Arrival]:
    assembler: Assembler | None = None
    async for message in inbox:
        assembler = assembler or Assembler(intake)
        await assembler.add(message.chunk)
        if message.more:
            continue
        yield _Arrival(
            message.sequence, *await assembler.finish(read_claim(intake.sender, message))
        )
        assembler = None
        hold("upload", 0)
        if inbox.is_draining:
            raise shutting_down()
    if assembler is not None:
        raise InvalidArgumentError(
            "the stream ended inside a batch, so that batch was not counted", "INVALID_STREAM"
        )


def _acknowledge(
    reply: pb.PartialFitResponse | pb.PartialFitStreamResponse, done: Acknowledgement, gaps: Gaps
) -> None:
    reply.revision, reply.n_samples, reply.duplicate = done.revision, done.n_samples, done.duplicate
    write_gaps(reply.gaps, gaps)


def _new_model(request: pb.FitRequest | pb.FitStreamRequest.Header) -> Intake:
    options = decode_options(request.options)
    return Intake(Sender(request.model_id, options, tuple(request.feature_names)))


def _target(
    request: pb.FitRequest | pb.FitStreamRequest.Header | pb.MergeModelsRequest, verb: str
) -> Target:
    return Target(request.model_id, request.replace, Claim.of_request(verb, request.request_id))
