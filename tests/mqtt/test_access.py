"""Passwords, TLS and the broker's permissions."""

import subprocess

from tests.mqtt.peers import assert_learned, calm, reading, until
from tests.mqtt.processes import program

PASSWORD = "correct horse"


def certificate(directory, name):
    """Self-signed, and so its own authority."""
    paths = directory / f"{name}.pem", directory / f"{name}.key"
    request = "req -x509 -newkey rsa:2048 -nodes -days 1 -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-subj", f"/CN={name}"]
    subprocess.run([*command, "-out", paths[0], "-keyout", paths[1]], check=True)
    return paths


def test_a_password_and_certificates(bare_site, pca, model_id, tmp_path):
    (authority, key), (own, own_key) = (certificate(tmp_path, name) for name in ("broker", "own"))
    users, secret = tmp_path / "users", tmp_path / "secret"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", users, "pca", PASSWORD], check=True)
    secret.write_text(f"{PASSWORD}\n")

    def prepare(client):
        client.username_pw_set("pca", PASSWORD)
        client.tls_set(authority, own, own_key)

    site = bare_site.open(
        *(f"certfile {authority}", f"keyfile {key}", f"cafile {own}", "require_certificate true"),
        *("allow_anonymous false", f"password_file {users}", "autosave_interval 0"),
        prepare=prepare,
    )
    flags = f"--topic={model_id}", "--username=pca", f"--cert-file={own}", f"--key-file={own_key}"
    trusting = *flags, f"--ca-file={authority}"
    wrong = {"STREAMPCA_MQTT_PASSWORD": "incorrect horse"}
    untrusting = site.bridge(*flags, f"--password-file={secret}", scheme="mqtts", wait=False)
    unknown = site.bridge(*trusting, scheme="mqtts", environment=wrong, wait=False)
    assert "certificate is not trusted" in untrusting.last_words()
    assert "refused the connection: Not authorized" in unknown.last_words()

    bridge, rows = site.bridge(*trusting, f"--password-file={secret}", scheme="mqtts"), calm(300)
    site.peer.send(model_id, *map(reading, rows))
    assert_learned(pca, model_id, rows)
    bridge.finish()
    assert not any("horse" in each.log.read_text() for each in (untrusting, unknown, bridge))


def test_a_dead_letter_that_the_broker_refuses_leaves_its_message_unacknowledged(
    bare_site, tmp_path
):
    rules = tmp_path / "rules"
    rules.write_text("topic in\ntopic streampca/status\n")
    site = bare_site.open(f"acl_file {rules}")
    bridge = site.bridge("--topic=in")
    site.peer.send("in", b"junk")
    assert "refused a message to 'streampca/dead-letters'" in bridge.last_words()
    assert "'streampca/dead-letters'" in site.bridge("--topic=in", wait=False).last_words()


def test_tls_to_a_plain_port_points_at_the_scheme(site):
    bridge = site.bridge("--topic=in", scheme="mqtts", wait=False)
    until(lambda: "the URL's scheme" in bridge.log.read_text())
