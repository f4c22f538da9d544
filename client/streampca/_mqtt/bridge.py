"""The main loop. A message is acknowledged once it is stored and the broker has its results.

Each round takes whatever has arrived, so a single reading is not delayed and a backlog makes large
batches. One thread does everything, and polls the broker whenever it waits.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress

import structlog

import streampca
from streampca._mqtt.batch_processor import BatchProcessor
from streampca._mqtt.broker_client import WINDOW, BrokerClient
from streampca._mqtt.outputs import Outputs
from streampca._mqtt.producer import RetryingClient
from streampca._mqtt.settings import BridgeSettings

_TICK_SECONDS = 0.2
_STATUS_SECONDS = 1.0
_DRAIN_SECONDS = 5.0
# Shorter than the MQTT keep-alive, since no pings are sent during a call.
_CALL_SECONDS = 30.0
log = structlog.get_logger()


class _Interrupted(Exception):
    """The bridge is stopping, and cannot finish its round. The broker will deliver it again."""


class Bridge:
    def __init__(self, settings: BridgeSettings) -> None:
        self._settings, self._outputs = settings, Outputs(settings.output)
        self.counts = self._outputs.counts
        will = self._outputs.status("lost", with_counts=False)
        self._broker = BrokerClient(settings, will, self.counts)
        self._deadline = math.inf
        self._last_status: object = None
        self._last_status_at = -math.inf

    def stop(self) -> None:
        """Finish the round under way, and then return from `run`. Safe in a signal handler."""
        self._deadline = min(self._deadline, time.monotonic() + _DRAIN_SECONDS)

    def run(self) -> None:
        settings, broker = self._settings, self._broker
        for route in settings.routes:
            if not (route.timestamp or route.sequence):
                log.warning(
                    "without --timestamp or --sequence, a redelivered reading counts twice",
                    topic=route.topic,
                )
        with streampca.Client(settings.server, timeout=_CALL_SECONDS, retry_for=0) as client:
            service = RetryingClient(client, self._wait_for_service)
            processor = BatchProcessor(settings, service, self._outputs)
            with suppress(_Interrupted):
                while self._deadline == math.inf:
                    self._publish_status("running")
                    broker.poll(0 if broker.inbox else _TICK_SECONDS)
                    if broker.inbox:
                        self._process_inbox(processor)
        self._shut_down()

    def _process_inbox(self, processor: BatchProcessor) -> None:
        n_done = processor.process(self._broker.inbox[:WINDOW])
        self._broker.outbox.extend(self._outputs.take())
        self._poll_until(lambda: self._broker.is_flushed)
        self._broker.acknowledge(n_done)

    def _wait_for_service(self) -> None:
        if self._deadline < math.inf:
            raise _Interrupted
        self._publish_status("waiting")
        resume = time.monotonic() + _TICK_SECONDS
        self._poll_until(lambda: time.monotonic() > resume)

    def _poll_until(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            if time.monotonic() > self._deadline:
                raise _Interrupted
            self._broker.poll(_TICK_SECONDS)

    def _publish_status(self, state: str) -> None:
        if (now := time.monotonic()) < self._last_status_at + _STATUS_SECONDS:
            return
        # After a reconnect, the status must overwrite the previous connection's last will.
        status = self._broker.connection, self._outputs.status(state)
        if status[0] and status != self._last_status:
            self._broker.outbox.append(status[1])
            self._last_status, self._last_status_at = status, now

    def _shut_down(self) -> None:
        broker = self._broker
        if connection := broker.connection:
            # Once the broker confirms the status, it has also read the earlier acknowledgements.
            broker.outbox.extend([*self._outputs.take(), self._outputs.status("stopped")])
            self._deadline = time.monotonic() + _DRAIN_SECONDS
            with suppress(_Interrupted):
                self._poll_until(lambda: broker.is_flushed or not broker.connection)
            connection.disconnect()
        log.info("stopped", **self.counts)
