"""TLS and mutual TLS: who gets in, and what the others are told."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest

import streampca
from streampca import Credentials
from tests.app.launch import failed_start
from tests.support.certificates import Authority
from tests.support.clients import connect
from tests.support.data import B
from tests.support.guarded import WRITE
from tests.support.oracles import assert_is_model_of_b
from tests.support.scraping import events
from tests.support.servers import Server

EXPIRED = {"not_after": datetime(2020, 1, 1, tzinfo=UTC)}


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def encrypted(authority, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("encrypted"), *authority.server_flags()) as running:
        yield running


def assert_kept_out(address, credentials, advice):
    for kind in ("blocking", "asyncio"):
        with (
            connect(kind, address, credentials=credentials, retry_for=0) as pca,
            pytest.raises(streampca.UnavailableError) as caught,
        ):
            pca.list_models()
        assert advice in str(caught.value)


def probe(*arguments):
    command = [sys.executable, "-m", "streampca.probe", *arguments]
    return subprocess.run(command, capture_output=True, timeout=60).returncode


def test_a_client_that_trusts_the_authority(encrypted, authority, client_kind, model_id):
    credentials = Credentials(ca_file=authority.file)
    with connect(client_kind, encrypted.address, credentials=credentials) as pca:
        assert_is_model_of_b(pca.fit(model_id, B))


def test_another_authority(encrypted, tmp_path):
    for credentials in (Credentials(ca_file=Authority(tmp_path).file), Credentials(tls=True)):
        assert_kept_out(encrypted.address, credentials, "not from the authority")


@pytest.mark.parametrize(
    ("flaw", "advice"),
    [(EXPIRED, "server's certificate has expired"), ({"name": "x.test"}, "name")],
)
def test_a_flawed_certificate(start_server, authority, flaw, advice):
    server = start_server(*authority.server_flags(**flaw))
    assert_kept_out(server.address, Credentials(ca_file=authority.file), advice)


def test_tls_at_one_end_only(encrypted, authority, address):
    assert_kept_out(encrypted.address, Credentials(), "may want TLS")
    assert_kept_out(address, Credentials(ca_file=authority.file), "the server does not")
    assert events(encrypted)  # Failed handshakes leave every line of the log JSON.


def test_mutual_tls_admits_only_valid_certificates_of_its_authority(guarded, authority):
    trust = {"ca_file": guarded.authority.file, "token": WRITE}
    for files in ({}, authority.client_files(), guarded.authority.client_files(**EXPIRED)):
        assert_kept_out(guarded.address, Credentials(**files | trust), "client certificate")


def test_unusable_files_are_named_before_any_call(authority, address):
    (certificate, key), (_, other_key) = authority.issue(), authority.issue()
    for files, complaint in [
        ({"ca_file": key}, "ca_file holds no PEM certificate"),
        ({"ca_file": key.with_name("absent")}, "ca_file cannot be read"),
        ({"cert_file": certificate}, "needs both"),
        ({"cert_file": certificate, "key_file": other_key}, "a pair"),
    ]:
        with pytest.raises(streampca.InvalidArgumentError, match=complaint):
            streampca.Client(address, credentials=Credentials(**files))


def test_the_server_refuses_half_a_setup(authority, tmp_path):
    (certificate, _), (_, other_key) = authority.issue(), authority.issue()
    assert "needs both" in failed_start(tmp_path / "s", f"--tls-client-ca={authority.file}")
    flags = f"--tls-cert={certificate}", f"--tls-key={other_key}"
    assert "key that matches" in failed_start(tmp_path / "s", *flags)


def test_the_probe_takes_certificates_from_the_environment(guarded, monkeypatch):
    assert probe(guarded.address) == 1
    for name, value in guarded.variables(token="").items():
        monkeypatch.setenv(name, value)
    assert probe(guarded.address) == 0


def test_the_health_port_needs_no_certificate_and_serves_nothing_else(
    start_server, authority, monkeypatch
):
    flags = authority.server_flags("pca.test", mutual=True)
    server = start_server(*flags, "--health-listen=127.0.0.1:0")
    address = events(server, "serving health")[0]["address"]
    with streampca.Client(address) as pca, pytest.raises(streampca.Error) as caught:
        pca.list_models()
    assert caught.value.reason == "UNIMPLEMENTED"
    monkeypatch.setenv("STREAMPCA_TLS", "1")
    assert probe("--plain", address) == 0
    assert server.stop() == 0
