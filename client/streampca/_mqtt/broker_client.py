"""One connection to the broker, driven by its caller's thread."""

import select
import socket
import ssl
from collections.abc import Callable, Iterable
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

# How many unacknowledged readings the broker may send, and so the largest round.
WINDOW = 1000
# As long as the service remembers a silent producer.
_SESSION_SECONDS = 7 * 24 * 3600
_KEEPALIVE_SECONDS = 60
_MAX_IN_FLIGHT = 20
_TRANSIENT_REASONS = (
    "Server unavailable",
    "Server busy",
    "Quota exceeded",
    "Connection rate exceeded",
)
log = structlog.get_logger()


class Connection:
    """Raises OSError if the broker cannot be reached. Once closed, it is never opened again."""

    def __init__(
        self, settings: BridgeSettings, will: Publication, deliver: Callable[[Delivery], None]
    ) -> None:
        self._settings, self._deliver = settings, deliver
        self.is_ready = False
        self.unconfirmed: dict[int, Publication] = {}
        self._most_in_flight, self._n_packets = _MAX_IN_FLIGHT, 0
        self._is_v5 = settings.protocol == "5"
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2,
            settings.session_name,
            clean_session=None if self._is_v5 else False,
            protocol=paho.MQTTv5 if self._is_v5 else paho.MQTTv311,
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
        if self._is_v5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval, properties.ReceiveMaximum = _SESSION_SECONDS, WINDOW
            session = {"clean_start": False, "properties": properties}
        port = url.port or (8883 if is_secure else 1883)
        client.connect(url.hostname or "", port, _KEEPALIVE_SECONDS, **session)
        self._send_at_once(True)

    @property
    def is_open(self) -> bool:
        return self._client.socket() is not None

    @property
    def has_room(self) -> bool:
        return self.is_ready and self.is_open and len(self.unconfirmed) < self._most_in_flight

    def exchange(self, timeout: float) -> None:
        """Wait until something arrives, and then take what is there."""
        client = self._client
        if (link := client.socket()) is None:
            return
        if not (isinstance(link, ssl.SSLSocket) and link.pending()):
            select.select([link], [link] if client.want_write() else [], [], timeout)
        for _ in range(WINDOW):
            before = self._n_packets
            client.loop_read()
            if self._n_packets == before:
                break
        client.loop_write()
        client.loop_misc()

    def publish(self, message: Publication) -> None:
        sent = self._client.publish(message.topic, message.payload, qos=1, retain=message.retain)
        self.unconfirmed[sent.mid] = message

    def acknowledge(self, deliveries: Iterable[Delivery]) -> None:
        """In the order of arrival, as MQTT requires."""
        self._send_at_once(False)  # A TCP segment for each would wake the broker for each.
        for delivery in deliveries:
            if delivery.connection is self:
                self._client.ack(delivery.packet_id, delivery.qos)
        self._send_at_once(True)

    def close(self) -> None:
        self._client.disconnect()

    def _send_at_once(self, is_on: bool) -> None:
        if isinstance(link := self._client.socket(), socket.socket):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, is_on)

    def _on_connect(
        self, client: paho.Client, _: Any, flags: paho.ConnectFlags, code: ReasonCode, offer: Any
    ) -> None:
        if code.is_failure:
            self._refused("the connection", code)
            return
        log.info("connected", broker=self._settings.broker, resumed=flags.session_present)
        self._most_in_flight = min(_MAX_IN_FLIGHT, getattr(offer, "ReceiveMaximum", WINDOW))
        wish: Any = SubscribeOptions(qos=1, noLocal=True) if self._is_v5 else 1
        client.subscribe([(route.filter, wish) for route in self._settings.routes])

    def _on_subscribe(
        self, _client: paho.Client, _data: Any, _id: int, codes: list[ReasonCode], _: Any
    ) -> None:
        for route, code in zip(self._settings.routes, codes, strict=True):
            if code.value != 1:
                self._refused(f"a subscription to {route.topic!r} at QoS 1", code)
                return
        self.is_ready = True

    def _on_message(self, _client: paho.Client, _: Any, message: paho.MQTTMessage) -> None:
        self._n_packets += 1
        kept = bytes(message.payload[: MAX_PAYLOAD_BYTES + 1])
        self._deliver(
            Delivery(
                message.topic, kept, message.retain, message.dup, self, message.mid, message.qos
            )
        )

    def _on_publish(
        self, _client: paho.Client, _data: Any, packet_id: int, code: ReasonCode, _: Any
    ) -> None:
        self._n_packets += 1
        if code.is_failure:
            self._refused(f"a message to {self.unconfirmed[packet_id].topic!r}", code)
        else:
            del self.unconfirmed[packet_id]

    def _refused(self, what: str, code: ReasonCode) -> None:
        if str(code) not in _TRANSIENT_REASONS:
            raise SetupError(f"the broker refused {what}: {code}")
        log.warning("the broker refused for now", what=what, reason=str(code))
        self.close()


def _tls_context(settings: BridgeSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except ssl.SSLError as error:
        raise SetupError(f"the certificates and an unencrypted key must be PEM: {error}") from None
    return context
