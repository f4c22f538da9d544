"""Certificate authorities, and PEM files that they have signed."""

import trustme


class Authority:
    def __init__(self, directory):
        directory.mkdir(exist_ok=True)
        self._directory, self._authority, self._n_issued = directory, trustme.CA(), 0
        self.file = directory / "ca.pem"
        self._authority.cert_pem.write_to_path(self.file)

    def issue(self, name="127.0.0.1", **validity):
        """The files of a certificate and of its key."""
        self._n_issued += 1
        paths = [self._directory / f"{self._n_issued}.{kind}" for kind in ("pem", "key")]
        issued = self._authority.issue_cert(name, **validity)
        issued.cert_chain_pems[0].write_to_path(paths[0])
        issued.private_key_pem.write_to_path(paths[1])
        return paths

    def server_flags(self, name="127.0.0.1", *, mutual=False, **validity):
        certificate, key = self.issue(name, **validity)
        clients = [f"--tls-client-ca={self.file}"] if mutual else []
        return f"--tls-cert={certificate}", f"--tls-key={key}", *clients

    def client_files(self, **validity):
        """Fields of `Credentials` for mutual TLS."""
        certificate, key = self.issue("client.test", **validity)
        return {"ca_file": self.file, "cert_file": certificate, "key_file": key}
