"""The blocking client: a shell that carries out the steps of each call on the caller's thread."""

from typing import Self

from streampca._client.base import BaseClient, opener, raise_first, stream_opener
from streampca._client.blocking.monitor import Monitor
from streampca._client.blocking.stream import Stream
from streampca._client.calls.monitor import MonitorState
from streampca._client.calls.stream import StreamState
from streampca._core.errors import Error


class Client(BaseClient):
    """A connection to a streampca server. Threads may share it; a forked process makes its own.

    With several addresses, as a list or comma-separated, calls take turns among the servers and
    fail over between them. `credentials` come from the environment unless they are given.

    Each call must end within `timeout` seconds, unless it is given its own. While the server is
    unavailable, a call is retried for `retry_for` seconds, and a retried write counts once.
    """

    stream = stream_opener(StreamState, Stream)
    monitor = opener(MonitorState, Monitor)

    _run = BaseClient._run_blocking

    def close(self) -> None:
        """Deliver and close the streams, and disconnect. Raises if any rows are left behind."""
        raise_first(self._close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        raise_first(self._close(), error)

    def _close(self) -> list[Error]:
        try:
            return [
                failure
                for stream in self._open_streams()
                for failure in stream._close(with_client=True)
            ]
        finally:
            self._disconnect()
