"""The loop. A message is acknowledged once the service has it, and the broker has its results.

Each round takes whatever has arrived, so a lone reading waits for nothing and a backlog makes
large batches. One thread does it all, and looks after the connection whenever it waits.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress

import structlog

import streampca
from streampca._mqtt.batch_processor import BatchProcessor
from streampca._mqtt.broker_client import WINDOW
from streampca._mqtt.link import Link
from streampca._mqtt.outputs import Outputs
from streampca._mqtt.producer import RetryingClient
from streampca._mqtt.settings import BridgeSettings

_TICK_SECONDS = 0.2
_STATUS_SECONDS = 1.0
_DRAIN_SECONDS = 5.0
# Shorter than the keep-alive, which is not served during a call.
_CALL_SECONDS = 30.0
log = structlog.get_logger()


class _Interrupted(Exception):
    """The bridge is stopping, and cannot finish its round. The broker will deliver it again."""


class Bridge:
    def __init__(self, settings: BridgeSettings) -> None:
        self._settings, self._outputs = settings, Outputs(settings.output)
        self.counts = self._outputs.counts
        self._link = Link(settings, self._outputs.status("lost", with_counts=False), self.counts)
        self._deadline = math.inf
        self._last_status: object = None
        self._last_status_at = -math.inf

    def stop(self) -> None:
        """Finish the round under way, and then return from `run`. Safe in a signal handler."""
        self._deadline = min(self._deadline, time.monotonic() + _DRAIN_SECONDS)

    def run(self) -> None:
        settings, link = self._settings, self._link
        for route in settings.routes:
            if not (route.timestamp or route.sequence):
                log.warning(
                    "without --timestamp or --sequence, a redelivered reading counts twice",
                    topic=route.topic,
                )
        with streampca.Client(settings.server, timeout=_CALL_SECONDS, retry_for=0) as client:
            processor = BatchProcessor(
                settings, RetryingClient(client, self._wait_for_service), self._outputs
            )
            with suppress(_Interrupted):
                while self._deadline == math.inf:
                    self._publish_status("running")
                    link.exchange(0 if link.inbox else _TICK_SECONDS)
                    if link.inbox:
                        self._process_inbox(processor)
        self._shut_down()

    def _process_inbox(self, processor: BatchProcessor) -> None:
        link = self._link
        n_done = processor.process(link.inbox[:WINDOW])
        link.publish(self._outputs.take())
        self._exchange_until(lambda: link.is_settled)
        link.acknowledge(n_done)

    def _wait_for_service(self) -> None:
        if self._deadline < math.inf:
            raise _Interrupted
        self._publish_status("waiting")
        resume = time.monotonic() + _TICK_SECONDS
        self._exchange_until(lambda: time.monotonic() > resume)

    def _exchange_until(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            if time.monotonic() > self._deadline:
                raise _Interrupted
            self._link.exchange(_TICK_SECONDS)

    def _publish_status(self, state: str) -> None:
        if (now := time.monotonic()) < self._last_status_at + _STATUS_SECONDS:
            return
        # A new connection has to replace the will that the last one left.
        status = self._link.ready, self._outputs.status(state)
        if status[0] and status != self._last_status:
            self._link.publish([status[1]])
            self._last_status, self._last_status_at = status, now

    def _shut_down(self) -> None:
        link = self._link
        if connection := link.ready:
            # Its confirmation also shows that the broker has read the acknowledgements before it.
            link.publish([*self._outputs.take(), self._outputs.status("stopped")])
            self._deadline = time.monotonic() + _DRAIN_SECONDS
            with suppress(_Interrupted):
                self._exchange_until(lambda: link.is_settled or not connection.is_open)
            connection.close()
        log.info("stopped", **self.counts)
