"""Background delivery of a live device's spool."""

import logging
from threading import Event

from carelens.core.errors import InputError
from carelens.edge.client import BatchResult, DeviceClient, UnreachableError

log = logging.getLogger(__name__)


def check_delivery(delivery: BatchResult) -> bool:
    """Log any refusal or rejections; return whether `delivery` was accepted in full."""
    for message in delivery.complaints:
        log.warning("%s", message)
    return not (delivery.refusal or delivery.rejected)


def run_delivery_loop(
    client: DeviceClient, stop_event: Event, interval_s: float
) -> None:
    """Deliver spooled batches until `stop_event` is set, retrying through any outage.

    Only an invalid or revoked key ends the loop early.
    """
    is_failing = False
    while not stop_event.wait(interval_s):
        try:
            for delivery in client.deliver(retry_timeout_s=0):
                check_delivery(delivery)
                if stop_event.is_set():
                    return
        except (InputError, UnreachableError) as error:
            if isinstance(error, InputError) and error.field == "key":
                raise
            if not is_failing:
                log.warning("%s; rows wait in %s", error, client.spool.directory)
            is_failing = True
        else:
            if is_failing:
                log.info("the server answers again")
            is_failing = False
