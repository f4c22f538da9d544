"""Every RPC in the descriptor wants a token, and every one that writes wants write scope."""

import grpc
import pytest
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest
from grpc_reflection.v1alpha.reflection_pb2_grpc import ServerReflectionStub

import streampca
from streampca.v1 import pca_pb2 as pb
from tests.app.launch import failed_start
from tests.rpc.raw import header, matrix, refused
from tests.support.clients import connect
from tests.support.data import B, correlated
from tests.support.guarded import READ, SECRET, UNKNOWN, WRITE, tokens_flag
from tests.support.health import health_of
from tests.support.servers import Server

SERVICE = pb.DESCRIPTOR.services_by_name["PcaService"]
RPCS = list(SERVICE.methods_by_name)
WRITES = {
    *("Fit", "FitStream", "PartialFit", "PartialFitStream", "MergeModels", "ImportModel"),
    *("DeleteModel", "DeleteRevision", "TagRevision", "DeleteTag"),
}
ROWS = correlated(100, 3)
LEARNING = {"model_id": "kept", "rows": matrix(ROWS), "learning": {}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tokens")
    with Server(directory, tokens_flag(directory), "--log-level=debug") as running:
        call(running, "Fit", f"Bearer {WRITE}", {"model_id": "kept", "rows": matrix(ROWS)})
        yield running
    assert SECRET not in running.log.read_text()


def call(server, rpc, authorization, *messages):
    kind = getattr(pb, SERVICE.methods_by_name[rpc].input_type.name)
    requests = [kind(**each).SerializeToString() for each in messages or [{}]]
    metadata = [("authorization", authorization)] if authorization else None
    with server.channel() as channel:
        method = channel.stream_stream(f"/{SERVICE.full_name}/{rpc}")
        return list(method(iter(requests), metadata=metadata, timeout=30))


def code_of(*arguments):
    try:
        call(*arguments)
    except grpc.RpcError as failure:
        return failure.code().name
    return "OK"


@pytest.mark.parametrize("rpc", RPCS)
def test_a_stranger_is_turned_away(server, rpc):
    near_misses = WRITE, f"Basic {WRITE}", f"Bearer {WRITE[:-1]}", f"Bearer write:{WRITE}"
    for authorization in (None, "Bearer ", f"Bearer {UNKNOWN}", *near_misses):
        with refused("UNAUTHENTICATED", "INVALID_TOKEN"):
            call(server, rpc, authorization)


@pytest.mark.parametrize("rpc", RPCS)
def test_each_scope_reaches_what_it_should(server, rpc):
    """An empty request that gets past the guard is answered, or is refused as invalid."""
    admitted = {"OK", "INVALID_ARGUMENT"}
    assert code_of(server, rpc, f"bearer {WRITE}") in admitted
    expected = {"PERMISSION_DENIED"} if rpc in WRITES else admitted
    assert code_of(server, rpc, f"Bearer {READ}") in expected


@pytest.mark.parametrize(
    "field", list(pb.CallStreamRequest.DESCRIPTOR.fields), ids=lambda f: f.name
)
def test_a_carried_call_needs_the_scope_of_its_own_rpc(server, field):
    rpc, reading = field.message_type.name.removesuffix("Request"), {"model_id": "kept"}
    carried = code_of(
        server, "CallStream", f"Bearer {READ}", {"get_model": reading}, {field.name: {}}
    )
    assert carried == code_of(server, rpc, f"Bearer {READ}")


@pytest.mark.parametrize(
    ("rpc", "messages"),
    [
        ("Score", [LEARNING]),
        ("ScoreStream", [header("kept", learning={}), {"rows": matrix(ROWS)}]),
        ("CallStream", [{"get_model": {"model_id": "kept"}}, {"score": LEARNING}]),
    ],
)
def test_score_that_learns_is_a_write(server, rpc, messages):
    def count():
        (reply,) = call(server, "GetModelInfo", f"Bearer {READ}", {"model_id": "kept"})
        return pb.GetModelInfoResponse.FromString(reply).info.n_samples

    before = count()
    with refused("PERMISSION_DENIED", "READ_ONLY_TOKEN", "that learns"):
        call(server, rpc, f"Bearer {READ}", *messages)
    assert count() == before
    call(server, rpc, f"Bearer {WRITE}", *messages)
    assert count() > before


def test_health_is_open_and_reflection_is_not(server):
    assert health_of(server.address) == "SERVING"
    ask = ServerReflectionStub(server.channel()).ServerReflectionInfo
    request = [ServerReflectionRequest(list_services="")]
    with refused("UNAUTHENTICATED", "INVALID_TOKEN"):
        next(ask(iter(request)))
    reply = next(ask(iter(request), metadata=[("authorization", f"Bearer {READ}")]))
    assert SERVICE.full_name in {each.name for each in reply.list_services_response.service}


def test_both_clients_send_the_token_on_every_kind_of_call(guarded, client_kind, model_id):
    large = correlated(20_000, 20)

    def client(token):
        return connect(client_kind, guarded.address, credentials=guarded.credentials(token))

    with client(WRITE) as writer, client(READ) as reader, client(UNKNOWN) as stranger:
        with writer.stream(model_id) as stream:
            stream.send(large)
        assert reader.transform(model_id, large).shape == large.shape
        assert reader.get_covariance(model_id).shape == (20, 20)
        # Enough calls for the blocking client to carry them on a line.
        for _ in range(10):
            assert len(reader.score(model_id, large[:2]).t2) == 2
        with pytest.raises(streampca.PermissionDeniedError, match="PartialFit needs"):
            reader.partial_fit(model_id, large[:1])
        with pytest.raises(streampca.UnauthenticatedError) as caught:
            stranger.transform(model_id, large)
        assert SECRET not in repr(caught.value)
        assert reader.get_model(model_id).n_samples == len(large)


def test_tokens_from_the_environment_at_both_ends(start_server, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMPCA_TOKENS", f"read:{READ},write:{WRITE}")
    address = start_server().address
    with streampca.Client(address) as pca, pytest.raises(streampca.UnauthenticatedError):
        pca.list_models()
    (file := tmp_path / "token").write_text(f"{WRITE}\n")
    monkeypatch.setenv("STREAMPCA_TOKEN_FILE", str(file))
    with streampca.Client(address) as pca:
        assert pca.fit("b", B).revision == 1
    monkeypatch.setenv("STREAMPCA_TOKEN", READ)
    with streampca.Client(address) as pca, pytest.raises(streampca.PermissionDeniedError):
        pca.delete_model("b")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"# Nobody yet\n", "the list of tokens is empty"),
        (WRITE.encode(), "token entry 1 must be"),
        (f"read:{READ} write:{SECRET}".encode(), "token entry 2 must be"),
        (f"write:{WRITE}".encode() + b"\xff", "token entry 1 must be"),
    ],
)
def test_a_bad_list_of_tokens_keeps_the_server_shut(tmp_path, content, complaint):
    (file := tmp_path / "tokens").write_bytes(content)
    said = failed_start(tmp_path / "store", f"--tokens-file={file}")
    assert complaint in said
    assert SECRET not in said


def test_check_access_tells_each_scope(server):
    def client(token):
        return streampca.Client(server.address, credentials=streampca.Credentials(token=token))

    with client(WRITE) as writer, client(READ) as reader, client("x" * 16) as stranger:
        assert writer.check_access(write=True) is reader.check_access() is None
        with pytest.raises(streampca.PermissionDeniedError):
            reader.check_access(write=True)
        with pytest.raises(streampca.UnauthenticatedError):
            stranger.check_access()


def test_only_a_writer_can_export_rows(server):
    request = {"model_id": "kept", "include_rows": True}
    with refused("PERMISSION_DENIED", "READ_ONLY_TOKEN", "includes rows"):
        call(server, "ExportModel", f"Bearer {READ}", request)
    row = ROWS[-1].tobytes()
    assert row in b"".join(call(server, "ExportModel", f"Bearer {WRITE}", request))
    assert row not in b"".join(call(server, "ExportModel", f"Bearer {READ}", {"model_id": "kept"}))
