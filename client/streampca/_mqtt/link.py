"""The broker across connections: what has arrived, and what it has yet to confirm."""

import ssl
import time
from collections import Counter, deque
from collections.abc import Iterable

import structlog

from streampca._mqtt.broker_client import WINDOW, Connection
from streampca._mqtt.errors import SetupError
from streampca._mqtt.messages import Delivery, Publication
from streampca._mqtt.settings import BridgeSettings

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
# No window holds back QoS 0, so during an outage it would fill the memory.
_MAX_HELD = 100 * WINDOW
_HUNG_UP = "it hung up; check --protocol, the URL's scheme and the certificates"
log = structlog.get_logger()


class Link:
    def __init__(self, settings: BridgeSettings, will: Publication, counts: Counter[str]) -> None:
        self._settings, self._will, self._counts = settings, will, counts
        # It outlives a connection: a killed broker may have lost what it had already passed on.
        self.inbox: list[Delivery] = []
        self._outbox: deque[Publication] = deque()
        self._connection: Connection | None = None
        self._pause, self._next_attempt = _FIRST_PAUSE, 0.0
        self._last_fault = ""

    @property
    def ready(self) -> Connection | None:
        """The connection, once it has its subscriptions."""
        connection = self._connection
        return connection if connection and connection.is_ready and connection.is_open else None

    @property
    def is_settled(self) -> bool:
        """Whether the broker has confirmed everything published."""
        return not (self._outbox or (self._connection and self._connection.unconfirmed))

    def publish(self, messages: Iterable[Publication]) -> None:
        self._outbox.extend(messages)

    def acknowledge(self, count: int) -> None:
        """Be done with the first deliveries of the inbox."""
        if self._connection:
            self._connection.acknowledge(self.inbox[:count])
        del self.inbox[:count]

    def exchange(self, timeout: float) -> None:
        connection = self._connection
        if connection is None:
            self._connect(timeout)
            return
        while self._outbox and connection.has_room:
            connection.publish(self._outbox.popleft())
        connection.exchange(timeout)
        if not connection.is_open:
            self._outbox.extendleft(reversed(connection.unconfirmed.values()))
            self._connection = None
            if connection.is_ready:
                self._pause, self._last_fault = _FIRST_PAUSE, ""
                self._failed("the connection broke, or another client took its ID")
            else:
                self._failed(_HUNG_UP)

    def _connect(self, timeout: float) -> None:
        if (wait := self._next_attempt - time.monotonic()) > 0:
            time.sleep(min(wait, timeout))
            return
        try:
            self._connection = Connection(self._settings, self._will, self._receive)
        except ssl.SSLCertVerificationError as error:
            raise SetupError(
                f"the broker's certificate is not trusted: {error.verify_message}"
            ) from None
        except (ssl.SSLError, ConnectionResetError) as error:
            self._failed(f"{_HUNG_UP} ({error})")
        except OSError as error:
            self._failed(str(error))

    def _failed(self, fault: str) -> None:
        if fault != self._last_fault:
            log.warning("waiting for the broker", broker=self._settings.broker, error=fault)
        self._last_fault, self._next_attempt = fault, time.monotonic() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _receive(self, delivery: Delivery) -> None:
        self._counts["received"] += 1
        if delivery.qos or len(self.inbox) < _MAX_HELD:
            self.inbox.append(delivery)
        else:
            self._counts["dropped"] += 1
