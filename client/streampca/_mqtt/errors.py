"""Errors that stop the bridge, and errors that reject one message."""

from streampca._core.errors import Error


class SetupError(Error):
    """A configuration error: the bridge exits, and the broker keeps the readings."""


class Rejection(Error):
    """One message cannot be used. It goes to the dead-letter topic, and the stream goes on."""
