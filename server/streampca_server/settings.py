"""The server's settings, from flags or STREAMPCA_* variables."""

import argparse
import os
import re
import sys
from typing import Literal, NoReturn, Self

from platformdirs import user_data_path
from pydantic import (
    ByteSize,
    Field,
    FilePath,
    NonNegativeFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, CliSettingsSource, CliSuppress, SettingsConfigDict

from streampca._core.cgroups import cpu_count
from streampca._wire.addresses import is_loopback

DEFAULT_STORE = str(user_data_path("streampca"))
# Set by the parent of `--workers`, and not by people.
WORKER_VARIABLE = "_STREAMPCA_WORKER"
OFF = "off"


class RedactingParser(argparse.ArgumentParser):
    """Its usage errors repeat no argument's value, which may be a secret."""

    def error(self, message: str) -> NoReturn:
        lead, is_unknown, words = message.partition("unrecognized arguments: ")
        if is_unknown:
            shown = (re.match(r"--[a-z-]+(?==|$)", word) for word in words.split())
            message = lead + is_unknown + " ".join(flag[0] if flag else "..." for flag in shown)
        super().error(re.sub(r"(?<=invalid choice): .*(?= \(choose from)", "", message))


class Settings(BaseSettings):
    """Serve exact, durable PCA over gRPC. Each flag is also a variable, as in STREAMPCA_STORE."""

    model_config = SettingsConfigDict(
        env_prefix="STREAMPCA_",
        env_ignore_empty=True,
        hide_input_in_errors=True,
        cli_kebab_case=True,
        cli_implicit_flags=True,
        cli_hide_none_type=True,
    )

    listen: str = Field(
        default="127.0.0.1:50051",
        description="HOST:PORT, where port 0 takes a free one, or unix:PATH",
    )
    store: str = Field(
        default=DEFAULT_STORE,
        min_length=1,
        repr=False,
        description="the directory that holds the models, or a postgresql:// URL",
    )
    workers: PositiveInt = Field(default=1, description="server processes that share the port")

    tls_cert: FilePath | None = Field(
        default=None, description="the server's PEM certificate chain"
    )
    tls_key: FilePath | None = Field(default=None, description="its PEM private key")
    tls_client_ca: FilePath | None = Field(
        default=None, description="admit only clients with a certificate from this PEM authority"
    )
    tokens_file: FilePath | None = Field(
        default=None,
        description="a file of read:TOKEN and write:TOKEN entries; or put them in STREAMPCA_TOKENS",
    )
    tokens: CliSuppress[SecretStr | None] = None
    insecure: bool = Field(
        default=False, description="listen beyond loopback without tokens or client certificates"
    )

    cache_size: ByteSize | None = Field(
        default=None,
        description="memory for cached models; else a quarter of --max-memory, up to 1GiB",
    )
    max_in_flight: ByteSize | None = Field(
        default=None,
        description="memory for calls' data; else a quarter of --max-memory, up to 1GiB",
    )
    max_memory: ByteSize | None = Field(
        default=None,
        description="shed load above this resident size; else at 70 percent of what there is",
    )
    max_calls: PositiveInt = Field(default=1000, description="unary calls under way")
    max_streams: PositiveInt = Field(default=2000, description="open streams")
    max_decompositions: PositiveInt = Field(
        default=max(2, cpu_count() // 4), description="large decompositions at once"
    )
    drain_seconds: NonNegativeFloat = Field(
        default=20, description="how long calls under way get to finish after SIGTERM"
    )

    health_listen: str = Field(
        default=OFF, description="HOST:PORT that serves health alone, without TLS, or off"
    )
    metrics_listen: str = Field(
        default="127.0.0.1:9464",
        description="HOST:PORT for Prometheus, or off; each further worker takes the next port",
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="debug logs every call"
    )
    stop_with_stdin: bool = Field(
        default=False, description="stop when standard input closes, so as not to outlive a parent"
    )

    @classmethod
    def from_command_line(cls) -> Self:
        parser = RedactingParser("streampca-server", description=cls.__doc__, allow_abbrev=False)
        flags: CliSettingsSource[RedactingParser] = CliSettingsSource(
            cls, root_parser=parser, cli_parse_args=True
        )
        return cls(_cli_settings_source=flags)  # type: ignore[call-arg]

    @property
    def worker_number(self) -> int | None:
        """None unless this process is one of several workers."""
        number = os.environ.get(WORKER_VARIABLE)
        return None if number is None else int(number)

    def token_entries(self) -> str | None:
        """None if calls need no token."""
        sources = [
            self.tokens.get_secret_value() if self.tokens else None,
            self.tokens_file.read_text("utf-8-sig", "replace") if self.tokens_file else None,
        ]
        return None if sources == [None, None] else "\n".join(filter(None, sources))

    @field_validator("listen")
    @classmethod
    def _check_listen(cls, address: str) -> str:
        return address if address.startswith("unix:") else _host_and_port(address)

    @field_validator("store")
    @classmethod
    def _check_store(cls, store: str) -> str:
        if "://" in store and not store.startswith(("postgresql://", "postgres://")):
            raise ValueError("give a directory, or a postgresql:// URL")
        return store

    @field_validator("tokens")
    @classmethod
    def _check_tokens(cls, tokens: SecretStr | None) -> SecretStr | None:
        if tokens is not None and tokens.get_secret_value() != os.environ.get("STREAMPCA_TOKENS"):
            raise ValueError(
                "every user can read a process's flags; use --tokens-file or STREAMPCA_TOKENS"
            )
        return tokens

    @field_validator("health_listen", "metrics_listen")
    @classmethod
    def _check_side_address(cls, address: str) -> str:
        return address if address == OFF else _host_and_port(address)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key) or (self.tls_client_ca and not self.tls_cert):
            raise ValueError("TLS needs both --tls-cert and --tls-key")
        authenticates = self.tokens or self.tokens_file or self.tls_client_ca
        if not (is_loopback(self.listen) or authenticates or self.insecure):
            raise ValueError(
                f"{self.listen} is beyond loopback, so anyone who reaches it could read and delete "
                "models; give --tokens-file or --tls-client-ca, or else --insecure"
            )
        if self.workers > 1 and (self.listen.startswith("unix:") or sys.platform != "linux"):
            raise ValueError(
                "--workers needs a TCP port on Linux, whose kernel shares out its calls"
            )
        return self


def _host_and_port(address: str) -> str:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65_536):
        raise ValueError(f"got {address!r}; give HOST:PORT, such as 127.0.0.1:50051")
    return address
