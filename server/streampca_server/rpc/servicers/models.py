"""Getting, listing, tagging and deleting models, and checking access to them."""

import asyncio
import base64
from collections.abc import AsyncIterator
from dataclasses import dataclass

from streampca._core.errors import InvalidArgumentError, ResourceExhaustedError, quote
from streampca._core.limits import MAX_NAME_LENGTH, MAX_STATE_BYTES, check_name
from streampca._core.solver.decomposition import check_enough_rows
from streampca._wire.matrix import row_spans, write_matrix
from streampca.v1 import pca_pb2 as pb
from streampca_server.registry.catalogue import Catalogue
from streampca_server.registry.idempotency import IdempotencyKey
from streampca_server.registry.reader import Reader, RevisionRef
from streampca_server.rpc.admission import hold
from streampca_server.rpc.replies import data_type, encode_info, encode_snapshot
from streampca_server.rpc.requests import read_revision

_DEFAULT_PAGE, _LARGEST_PAGE = 100, 1000


@dataclass(frozen=True, slots=True)
class ModelsServicer:
    reader: Reader
    catalogue: Catalogue

    async def get_model(self, request: pb.GetModelRequest) -> pb.GetModelResponse:
        snapshot = await self.reader.snapshot(read_revision(request))
        return pb.GetModelResponse(model=encode_snapshot(snapshot, as_bytes=request.as_bytes))

    async def get_components(
        self, request: pb.GetComponentsRequest
    ) -> AsyncIterator[pb.GetComponentsResponse]:
        snapshot = await self.reader.snapshot(read_revision(request))
        components = snapshot.decomposition.components
        for span in row_spans(len(components), components[0].nbytes):
            reply = pb.GetComponentsResponse(revision=snapshot.revision)
            write_matrix(reply.rows, components[span], data_type(request.as_bytes))
            yield reply

    async def get_covariance(
        self, request: pb.GetCovarianceRequest
    ) -> AsyncIterator[pb.GetCovarianceResponse]:
        state = await self.reader.state_at(read_revision(request))
        revision, moments = state.revision, state.moments
        check_enough_rows(moments)
        width = moments.n_features
        if 8 * width**2 > MAX_STATE_BYTES:
            raise ResourceExhaustedError(
                f"the covariance of {width:,} columns would pass the limit of 1 GiB", "STATE_LIMIT"
            )
        hold("covariance", max(0, 8 * width**2 - moments.nbytes))
        scatter = await asyncio.to_thread(moments.scatter.matrix)
        for span in row_spans(width, 8 * width):
            reply = pb.GetCovarianceResponse(revision=revision)
            covariance = scatter[span] / (moments.total_weight - 1)
            write_matrix(reply.rows, covariance, data_type(request.as_bytes))
            yield reply

    async def get_model_info(self, request: pb.GetModelInfoRequest) -> pb.GetModelInfoResponse:
        entry = await self.catalogue.describe(request.model_id)
        return pb.GetModelInfoResponse(info=encode_info(entry, with_names=True))

    async def list_models(self, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        size, prefix = min(request.page_size or _DEFAULT_PAGE, _LARGEST_PAGE), request.id_prefix
        if len(prefix) > MAX_NAME_LENGTH or not prefix.isprintable():
            check_name("ID prefix", prefix)
        entries = await self.catalogue.page(_read_token(request.page_token), prefix, size + 1)
        page = [encode_info(entry, with_names=False) for entry in entries[:size]]
        token = base64.b16encode(page[-1].id.encode()).decode() if len(entries) > size else ""
        return pb.ListModelsResponse(models=page, next_page_token=token)

    async def delete_model(self, request: pb.DeleteModelRequest) -> pb.DeleteModelResponse:
        key = IdempotencyKey.of_request("delete", request.request_id)
        return pb.DeleteModelResponse(revision=await self.catalogue.delete(request.model_id, key))

    async def delete_revision(self, request: pb.DeleteRevisionRequest) -> pb.DeleteRevisionResponse:
        key = IdempotencyKey.of_request("delete_revision", request.request_id)
        revision = await self.catalogue.delete_revision(request.model_id, request.revision, key)
        return pb.DeleteRevisionResponse(revision=revision)

    async def tag_revision(self, request: pb.TagRevisionRequest) -> pb.TagRevisionResponse:
        ref = RevisionRef(request.model_id, request.revision)
        key = IdempotencyKey.of_request("tag", request.request_id)
        return pb.TagRevisionResponse(revision=await self.catalogue.tag(ref, request.tag, key))

    async def delete_tag(self, request: pb.DeleteTagRequest) -> pb.DeleteTagResponse:
        key = IdempotencyKey.of_request("delete_tag", request.request_id)
        revision = await self.catalogue.untag(request.model_id, request.tag, key)
        return pb.DeleteTagResponse(revision=revision)

    async def check_access(self, _: pb.CheckAccessRequest) -> pb.CheckAccessResponse:
        """The dispatcher has made the check by now."""
        return pb.CheckAccessResponse()


def _read_token(token: str) -> str:
    """The ID that the previous page ended on."""
    try:
        after = base64.b16decode(token).decode()
        if token:
            check_name("model ID", after)
    except ValueError:
        raise InvalidArgumentError(
            f"the page token {quote(token)} did not come from ListModels", "INVALID_PAGE_TOKEN"
        ) from None
    return after
