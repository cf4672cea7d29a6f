"""Keeps a source connected, while another thread delivers the spool."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from typing import Protocol

from carelens.edge.bridge.publisher import Publisher
from carelens.edge.client import DeviceClient
from carelens.edge.delivery import run_delivery_loop
from carelens.edge.spool import SpoolFullError

log = logging.getLogger(__name__)

_DELIVERY_INTERVAL_S, _RECONNECT_DELAY_S = 1.0, 2.0


class Source(Protocol):
    def read_sensors(self, publisher: Publisher, stop_event: Event) -> None:
        """Connect and publish until `stop_event` is set. Raise OSError on a failure."""


def run_bridge(source: Source, client: DeviceClient, stop_event: Event) -> None:
    """Run until `stop_event` is set, or until the hub or the server refuses access."""
    publisher, last_failure = Publisher(client), ""
    with ThreadPoolExecutor() as executor:
        delivery = executor.submit(
            run_delivery_loop, client, stop_event, _DELIVERY_INTERVAL_S
        )
        delivery.add_done_callback(lambda _: stop_event.set())
        try:
            while not stop_event.is_set():
                try:
                    source.read_sensors(publisher, stop_event)
                except (OSError, SpoolFullError) as error:
                    if str(error) != last_failure:
                        log.warning(
                            "cannot read the sensors, and will keep trying: %s", error
                        )
                    last_failure = str(error)
                    with suppress(SpoolFullError):
                        publisher.publish_disconnection()
                    stop_event.wait(_RECONNECT_DELAY_S)
        finally:
            stop_event.set()
    delivery.result()
