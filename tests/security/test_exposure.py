"""What is refused beyond loopback, and where secrets must not show. No test leaves loopback."""

import subprocess
import sys
from types import SimpleNamespace

import grpc
import psutil
import pytest
from pydantic import ValidationError

import streampca
from streampca import Credentials
from streampca._client.transport.credentials import call_metadata
from streampca_server.settings import Settings
from tests.app.launch import failed_start
from tests.support.certificates import Authority
from tests.support.data import B
from tests.support.guarded import SECRET, WRITE, tokens_flag
from tests.support.servers import COMMAND

ELSEWHERE = ["pca.test:1", "192.0.2.1:1", "0.0.0.0:1", "[::]:1", "localhost.test:1"]


@pytest.mark.parametrize("address", ELSEWHERE)
def test_listening_beyond_loopback_needs_authentication(address, tmp_path):
    def settings(*flags):
        return Settings(_cli_parse_args=[f"--listen={address}", *flags])

    authority = Authority(tmp_path)
    for flags in ([], authority.server_flags()):
        with pytest.raises(ValidationError, match="beyond loopback"):
            settings(*flags)
    for flags in (["--insecure"], [tokens_flag(tmp_path)], authority.server_flags(mutual=True)):
        assert settings(*flags).listen == address


@pytest.mark.parametrize("client", [streampca.Client, streampca.AsyncClient])
@pytest.mark.parametrize("address", ELSEWHERE)
def test_no_token_goes_beyond_loopback_in_clear_text(client, address, monkeypatch):
    opened = []
    monkeypatch.setattr(grpc, "insecure_channel", lambda at, _: opened.append(at) or _NO_CHANNEL)
    with pytest.raises(streampca.InvalidArgumentError, match="clear text") as caught:
        client(["127.0.0.1:1", address], credentials=Credentials(token=WRITE))
    assert address not in opened
    assert SECRET not in repr(caught.value)
    for consent in ({"tls": True}, {"allow_cleartext_token": True}):
        metadata = call_metadata(Credentials(token=WRITE, **consent), address)
        assert metadata == (("authorization", f"Bearer {WRITE}"),)


_NO_CHANNEL = SimpleNamespace(
    **dict.fromkeys(
        ("unary_unary", "unary_stream", "stream_unary", "stream_stream"), lambda *_, **__: None
    )
)


def test_a_misspelt_variable_does_not_turn_tls_off(monkeypatch):
    monkeypatch.setenv("STREAMPCA_TLS", "ture")
    with pytest.raises(streampca.InvalidArgumentError, match="STREAMPCA_TLS must be"):
        Credentials.from_environment()


@pytest.mark.parametrize(
    "credentials",
    [WRITE, Credentials(token=f"{WRITE} more"), Credentials(token_file=WRITE)],
    ids=["bare", "two words", "as a path"],
)
def test_a_misplaced_token_is_not_quoted(address, credentials):
    with pytest.raises(streampca.InvalidArgumentError) as caught:
        streampca.Client(address, credentials=credentials)
    assert SECRET not in repr(caught.value)


def test_no_secret_in_reprs_or_help(address, monkeypatch):
    monkeypatch.setenv("STREAMPCA_TOKENS", f"write:{WRITE}")
    monkeypatch.setenv("STREAMPCA_STORE", f"postgresql://owner:{SECRET}@127.0.0.1/models")
    credentials = Credentials(token=WRITE)
    with streampca.Client(address, credentials=credentials) as pca:
        assert SECRET not in f"{pca!r} {credentials!r} {Settings(_cli_parse_args=[])!r}"
    shown = subprocess.run([*COMMAND, "--help"], capture_output=True, text=True, check=True).stdout
    assert "STREAMPCA_TOKENS" in shown
    assert SECRET not in shown


def test_tokens_are_not_taken_from_a_flag(tmp_path):
    said = failed_start(tmp_path / "store", f"--tokens=write:{WRITE}")
    assert "use --tokens-file or STREAMPCA_TOKENS" in said
    assert SECRET not in said


@pytest.mark.parametrize(
    ("module", "words", "complaint"),
    [
        ("streampca_server", ["--token", SECRET], "arguments: --token ..."),
        ("streampca_server", [f"--database=postgresql://u:{SECRET}@db"], "arguments: --database"),
        ("streampca_server", [f"postgresql://u:{SECRET}@db"], "arguments: ..."),
        ("streampca_server.admin", [f"postgresql://u:{SECRET}@db"], "invalid choice"),
        ("streampca_server.admin", ["backup", "b", f"postgres://u:{SECRET}@db"], "arguments: ..."),
    ],
)
def test_a_mistyped_command_repeats_no_secret(module, words, complaint):
    command = [sys.executable, "-m", module, *words]
    said = subprocess.run(command, capture_output=True, text=True, timeout=60).stderr
    assert complaint in said
    assert SECRET not in said


def test_local_keeps_to_itself(guarded, tmp_path, monkeypatch):
    foreign = {
        "STREAMPCA_TOKENS": f"write:{WRITE}",
        "STREAMPCA_STORE": str(tmp_path / "foreign"),
        "STREAMPCA_HEALTH_LISTEN": "127.0.0.1:0",
        "streampca_workers": "2",
    }
    for name, value in (foreign | guarded.variables(WRITE)).items():
        monkeypatch.setenv(name, value)
    before = set(psutil.Process().children())
    with streampca.local() as pca:
        assert pca.fit("b", B).revision == 1
        (server,) = set(psutil.Process().children()) - before
        assert server.net_connections("inet") == []
    assert not (tmp_path / "foreign").exists()


def test_local_keeps_its_store_out_of_its_arguments(tmp_path):
    """It may be a URL with a password."""
    before = set(psutil.Process().children())
    with streampca.local(tmp_path / SECRET):
        (server,) = set(psutil.Process().children()) - before
        assert SECRET not in " ".join(server.cmdline())
    assert (tmp_path / SECRET / "streampca.db").exists()
    with pytest.raises(streampca.InvalidArgumentError, match="directory"), streampca.local(""):
        pass
