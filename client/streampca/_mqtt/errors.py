"""Errors that stop the bridge, and errors that reject one message."""

from streampca._core.errors import Error


class SetupError(Error):
    """A configuration error: the bridge exits, and the broker keeps the readings."""


class Rejection(Exception):
    """One message cannot be used. It goes to the dead-letter topic, and the stream goes on."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
