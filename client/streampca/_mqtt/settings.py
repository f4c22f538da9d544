"""The bridge's settings. Flags override STREAMPCA_MQTT_* variables, which override a TOML file."""

import os
import tomllib
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, Literal
from urllib.parse import SplitResult, urlsplit

import xxhash
from pydantic import Field, FilePath, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from streampca._mqtt.errors import SetupError
from streampca._mqtt.routes import Route, overlap, wildcards
from streampca._wire.addresses import DEFAULT_ADDRESS


class Flags(Route):
    """Everything that a flag can set. Those of a route are the defaults of the file's routes."""

    config: FilePath | None = Field(default=None, description="a TOML file of settings and routes")
    server: str = Field(
        default=DEFAULT_ADDRESS,
        description="streampca's addresses, comma-separated; also STREAMPCA_SERVER",
    )
    broker: str = Field(
        default="mqtt://127.0.0.1:1883", description="mqtt://HOST:PORT, or mqtts:// for TLS"
    )
    protocol: Literal["5", "3.1.1"] = Field(default="5", description="the version of MQTT")
    client_id: str | None = Field(
        default=None, description="the name of the session; by default made from the routes"
    )
    username: str | None = Field(default=None, description="the user at the broker")
    password_file: FilePath | None = Field(
        default=None, description="a file that holds the password; or set STREAMPCA_MQTT_PASSWORD"
    )
    ca_file: FilePath | None = Field(
        default=None, description="the authority of the broker's certificate; else the system's"
    )
    cert_file: FilePath | None = Field(default=None, description="the bridge's own certificate")
    key_file: FilePath | None = Field(default=None, description="the key of that certificate")
    output: str = Field(
        default="streampca",
        pattern=r"^[^$+#\pC][^+#\pC]*$",
        description="the topic under which scores, alarms and dead letters appear",
    )

    @field_validator("broker")
    @classmethod
    def _check_broker(cls, broker: str) -> str:
        if "@" in broker:
            raise ValueError("leave the user out of the URL; see --username and --password-file")
        url = urlsplit(broker if "://" in broker else f"mqtt://{broker}")
        if url.scheme not in ("mqtt", "mqtts") or not url.hostname or url.port == 0:
            raise ValueError("give mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")
        return url.geturl()


class _CommandLine(Flags, BaseSettings):
    """Score and learn JSON readings from an MQTT broker, and publish scores and alarms to it."""

    model_config = SettingsConfigDict(
        env_prefix="STREAMPCA_MQTT_",
        env_ignore_empty=True,
        cli_prog_name="streampca-mqtt",
        cli_kebab_case=True,
        cli_hide_none_type=True,
    )


class BridgeSettings(Flags):
    routes: list[Route] = Field(default_factory=list)

    @property
    def url(self) -> SplitResult:
        return urlsplit(self.broker)

    @property
    def session_name(self) -> str:
        """The same at each start, yet different for bridges that do different work."""
        work = sorted((route.filter, route.template) for route in self.routes)
        return self.client_id or f"streampca{xxhash.xxh32_hexdigest(repr(work).encode())}"

    def read_password(self) -> str | None:
        if self.password_file:
            return self.password_file.read_text(encoding="utf-8").rstrip("\r\n")
        return os.environ.get("STREAMPCA_MQTT_PASSWORD") or None

    def is_output(self, topic: str) -> bool:
        return wildcards(f"{self.output}/#", topic) is not None


def load(arguments: Sequence[str]) -> BridgeSettings:
    try:
        flags = _CommandLine(_cli_parse_args=list(arguments))  # type: ignore[call-arg]
        given = flags.model_dump(exclude_unset=True)
        if server := os.environ.get("STREAMPCA_SERVER"):
            given.setdefault("server", server)
        settings = BridgeSettings.model_validate(_read_file(given.get("config")) | given)
        shared = settings.model_dump(include=set(Route.model_fields), exclude_unset=True)
        settings.routes = [
            Route.model_validate(shared | route.model_dump(exclude_unset=True))
            for route in settings.routes or [Route()]
        ]
        _check(settings)
    except ValidationError as error:
        # Without the values, one of which may be a password in the wrong place.
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise SetupError("; ".join(problems)) from None
    except ValueError as error:
        raise SetupError(str(error)) from None
    return settings


def _read_file(path: Path | None) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8")) if path else {}
    except ValueError as error:
        raise ValueError(f"{path} is not TOML: {error}") from None


def _check(settings: BridgeSettings) -> None:
    for route in settings.routes:
        route.check()
        if settings.is_output(route.filter):
            raise ValueError(
                f"topic {route.topic!r} lies under the bridge's own output; give another --output"
            )
    for one, other in combinations(settings.routes, 2):
        # A broker may deliver such a message once for each subscription, or only once.
        if overlap(one.filter, other.filter):
            raise ValueError(f"topics {one.topic!r} and {other.topic!r} overlap")
    if settings.url.scheme == "mqtt" and (settings.ca_file or settings.cert_file):
        raise ValueError("certificates are for TLS; give the broker as mqtts://HOST:PORT")
    if settings.key_file and not settings.cert_file:
        raise ValueError("--key-file needs --cert-file")
    if settings.read_password() and not settings.username:
        raise ValueError("a password needs --username")
