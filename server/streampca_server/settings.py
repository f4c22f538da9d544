"""The server's settings, from flags or STREAMPCA_* variables."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import ByteSize, Field, NonNegativeFloat, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """Serve exact, durable PCA over gRPC. Each flag is also a variable, as in STREAMPCA_STORE."""

    model_config = SettingsConfigDict(
        env_prefix="STREAMPCA_",
        env_ignore_empty=True,
        cli_parse_args=True,
        cli_prog_name="streampca-server",
        cli_kebab_case=True,
        cli_implicit_flags=True,
    )

    listen: str = Field(
        default="127.0.0.1:50051",
        description="HOST:PORT, where port 0 takes a free one, or unix:PATH",
    )
    store: str = Field(
        default=str(user_data_path("streampca")), description="the directory that holds the models"
    )
    cache_size: ByteSize = Field(
        default=ByteSize(1 << 30), description="memory for cached models, such as 256MiB"
    )
    drain_seconds: NonNegativeFloat = Field(
        default=20, description="how long calls under way get to finish after SIGTERM"
    )
    stop_with_stdin: bool = Field(
        default=False, description="stop when standard input closes, so as not to outlive a parent"
    )

    @field_validator("listen")
    @classmethod
    def _check_address(cls, address: str) -> str:
        host, _, port = address.rpartition(":")
        if not (address.startswith("unix:") or (host and port.isdecimal() and int(port) < 65_536)):
            raise ValueError(f"got {address!r}; give HOST:PORT, such as 127.0.0.1:50051")
        return address

    @field_validator("store")
    @classmethod
    def _check_store(cls, store: str) -> str:
        if "://" in store or not store:
            raise ValueError("give the path of a directory")
        return str(Path(store).expanduser())
