"""A server that wants a client certificate and a token, and logs every call."""

from streampca import Credentials
from tests.support.certificates import Authority
from tests.support.servers import Server

SECRET = "s3cret"
READ, WRITE, UNKNOWN = (f"{SECRET}-{kind}-0123456789" for kind in ("read", "write", "unknown"))


def tokens_flag(directory):
    file = directory / "tokens"
    file.write_text(f"# The dashboard\nread:{READ}\r\nwrite:{WRITE}  # The sensors\n")
    return f"--tokens-file={file}"


class Guarded(Server):
    def __init__(self, directory):
        self.authority = Authority(directory / "authority")
        self.files = self.authority.client_files()
        tls = self.authority.server_flags(mutual=True)
        super().__init__(directory, *tls, tokens_flag(directory), "--log-level=debug")

    def __exit__(self, *_):
        super().__exit__()
        assert SECRET not in self.log.read_text()

    def credentials(self, token):
        return Credentials(token=token, **self.files)

    def variables(self, token):
        files = {f"STREAMPCA_{name.upper()}": str(path) for name, path in self.files.items()}
        return files | {"STREAMPCA_TOKEN": token}
