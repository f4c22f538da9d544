"""The MQTT client. It runs on its caller's thread, reconnects, and resends unconfirmed messages."""

import select
import socket
import ssl
import time
from collections import Counter, deque
from typing import Any

import structlog

from streampca._core.extras import needs_extra
from streampca._mqtt.errors import SetupError
from streampca._mqtt.messages import Delivery, Publication
from streampca._mqtt.payloads import MAX_PAYLOAD_BYTES
from streampca._mqtt.settings import BridgeSettings

with needs_extra("mqtt"):
    from paho.mqtt import client as paho
    from paho.mqtt.enums import CallbackAPIVersion
    from paho.mqtt.packettypes import PacketTypes
    from paho.mqtt.properties import Properties
    from paho.mqtt.reasoncodes import ReasonCode
    from paho.mqtt.subscribeoptions import SubscribeOptions

# How many unacknowledged readings the broker may send, and so the size of the largest batch.
WINDOW = 1000
# The window does not limit QoS 0 messages, which would fill the memory during an outage.
_MAX_INBOX = 100 * WINDOW
_MAX_IN_FLIGHT = 20
# As long as the service remembers an idle producer.
_SESSION_SECONDS = 7 * 24 * 3600
_KEEPALIVE_SECONDS = 60
_MIN_BACKOFF, _MAX_BACKOFF = 0.1, 2.0
_TRANSIENT = "Server unavailable", "Server busy", "Quota exceeded", "Connection rate exceeded"
_HUNG_UP = "it hung up; check --protocol, the URL's scheme and the certificates"
log = structlog.get_logger()


class BrokerClient:
    """Messages arrive in `inbox` and leave from `outbox` whenever `poll` is called."""

    def __init__(self, settings: BridgeSettings, will: Publication, counts: Counter[str]) -> None:
        self._settings, self._will, self._counts = settings, will, counts
        # The inbox outlives a connection: a killed broker may have lost what it had delivered.
        self.inbox: list[Delivery] = []
        self.outbox: deque[Publication] = deque()
        self._in_flight: dict[int, Publication] = {}
        self._max_in_flight, self._n_packets = _MAX_IN_FLIGHT, 0
        # Each connection has a paho client of its own.
        self._client: paho.Client | None = None
        self._is_subscribed = False
        self._backoff, self._next_attempt, self._last_error = _MIN_BACKOFF, 0.0, ""

    @property
    def connection(self) -> paho.Client | None:
        """The current connection, if it is open and subscribed."""
        client = self._client
        return client if client and self._is_subscribed and client.socket() else None

    @property
    def is_flushed(self) -> bool:
        """Whether the broker has confirmed everything published."""
        return not (self.outbox or self._in_flight)

    def poll(self, timeout: float) -> None:
        """Connect if necessary. Otherwise send, and read what arrives within the timeout."""
        if (client := self._client) is None:
            self._reconnect(timeout)
            return
        while self.outbox and self.connection and len(self._in_flight) < self._max_in_flight:
            message = self.outbox.popleft()
            sent = client.publish(message.topic, message.payload, qos=1, retain=message.retain)
            self._in_flight[sent.mid] = message
        if sock := client.socket():
            if not (isinstance(sock, ssl.SSLSocket) and sock.pending()):
                select.select([sock], [sock] if client.want_write() else [], [], timeout)
            for _ in range(WINDOW):
                before = self._n_packets
                client.loop_read()
                if self._n_packets == before:
                    break
            client.loop_write()
            client.loop_misc()
        if client.socket() is None:
            self._drop_connection()

    def acknowledge(self, count: int) -> None:
        """Acknowledge and remove the first deliveries of the inbox, in order as MQTT requires."""
        if client := self._client:
            _set_nodelay(client, False)  # One TCP segment for each would wake the broker for each.
            for delivery in self.inbox[:count]:
                if delivery.connection is client:
                    client.ack(delivery.packet_id, delivery.qos)
            _set_nodelay(client, True)
        del self.inbox[:count]

    def _reconnect(self, timeout: float) -> None:
        if (wait := self._next_attempt - time.monotonic()) > 0:
            time.sleep(min(wait, timeout))
            return
        try:
            self._client = self._connect()
        except ssl.SSLCertVerificationError as error:
            raise SetupError(
                f"the broker's certificate is not trusted: {error.verify_message}"
            ) from None
        except (ssl.SSLError, ConnectionResetError) as error:
            self._back_off(f"{_HUNG_UP} ({error})")
        except OSError as error:
            self._back_off(str(error))

    def _connect(self) -> paho.Client:
        settings, will, is_v5 = self._settings, self._will, self._settings.protocol == "5"
        client = paho.Client(
            CallbackAPIVersion.VERSION2,
            settings.session_name,
            clean_session=None if is_v5 else False,
            protocol=paho.MQTTv5 if is_v5 else paho.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_publish = self._on_message, self._on_publish
        client.username_pw_set(settings.username, settings.read_password())
        client.will_set(will.topic, will.payload, qos=1, retain=will.retain)
        url, session = settings.url, dict[str, Any]()
        if is_secure := url.scheme == "mqtts":
            client.tls_set_context(_tls_context(settings))
        if is_v5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval, properties.ReceiveMaximum = _SESSION_SECONDS, WINDOW
            session = {"clean_start": False, "properties": properties}
        port = url.port or (8883 if is_secure else 1883)
        client.connect(url.hostname or "", port, _KEEPALIVE_SECONDS, **session)
        _set_nodelay(client, True)
        return client

    def _drop_connection(self) -> None:
        if self._is_subscribed:
            self._backoff, self._last_error = _MIN_BACKOFF, ""
            self._back_off("the connection broke, or another client took its ID")
        else:
            self._back_off(_HUNG_UP)
        self.outbox.extendleft(reversed(self._in_flight.values()))
        self._client, self._is_subscribed, self._in_flight = None, False, {}

    def _back_off(self, error: str) -> None:
        if error != self._last_error:
            log.warning("waiting for the broker", broker=self._settings.broker, error=error)
        self._last_error, self._next_attempt = error, time.monotonic() + self._backoff
        self._backoff = min(2 * self._backoff, _MAX_BACKOFF)

    def _on_connect(
        self, client: paho.Client, _: Any, flags: paho.ConnectFlags, code: ReasonCode, offer: Any
    ) -> None:
        if code.is_failure:
            _handle_refusal(client, "the connection", code)
            return
        log.info("connected", broker=self._settings.broker, resumed=flags.session_present)
        self._max_in_flight = min(_MAX_IN_FLIGHT, getattr(offer, "ReceiveMaximum", WINDOW))
        qos: Any = SubscribeOptions(qos=1, noLocal=True) if self._settings.protocol == "5" else 1
        client.subscribe([(route.filter, qos) for route in self._settings.routes])

    def _on_subscribe(
        self, client: paho.Client, _data: Any, _id: int, codes: list[ReasonCode], _: Any
    ) -> None:
        for route, code in zip(self._settings.routes, codes, strict=True):
            if code.value != 1:
                _handle_refusal(client, f"a subscription to {route.topic!r} at QoS 1", code)
                return
        self._is_subscribed = True

    def _on_message(self, client: paho.Client, _: Any, got: paho.MQTTMessage) -> None:
        self._n_packets += 1
        self._counts["received"] += 1
        if got.qos or len(self.inbox) < _MAX_INBOX:
            payload = bytes(got.payload[: MAX_PAYLOAD_BYTES + 1])
            delivery = Delivery(got.topic, payload, got.retain, got.dup, client, got.mid, got.qos)
            self.inbox.append(delivery)
        else:
            self._counts["dropped"] += 1

    def _on_publish(
        self, client: paho.Client, _data: Any, packet_id: int, code: ReasonCode, _: Any
    ) -> None:
        self._n_packets += 1
        if code.is_failure:
            _handle_refusal(client, f"a message to {self._in_flight[packet_id].topic!r}", code)
        else:
            del self._in_flight[packet_id]


def _handle_refusal(client: paho.Client, what: str, code: ReasonCode) -> None:
    if str(code) not in _TRANSIENT:
        raise SetupError(f"the broker refused {what}: {code}")
    log.warning("the broker refused for now", what=what, reason=str(code))
    client.disconnect()


def _set_nodelay(client: paho.Client, is_on: bool) -> None:
    if isinstance(sock := client.socket(), socket.socket):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, is_on)


def _tls_context(settings: BridgeSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except ssl.SSLError as error:
        raise SetupError(f"the certificates and an unencrypted key must be PEM: {error}") from None
    return context
