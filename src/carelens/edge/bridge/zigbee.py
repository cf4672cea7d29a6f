"""Reads Zigbee2MQTT's topics from an MQTT broker.

The session is persistent and a message is acknowledged only once it is spooled, so the
broker keeps what arrives while the bridge is down.
"""

import logging
import re
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import Annotated, Any
from urllib.parse import SplitResult, unquote

import paho.mqtt.client as mqtt
import pydantic_core
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode
from pydantic import AwareDatetime, Field, TypeAdapter, ValidationError

from carelens.core.clock import EARLIEST_US, from_us, get_utc_now, to_us
from carelens.core.errors import InputError
from carelens.core.streams import RoomEventKind
from carelens.edge.bridge.checkpoint import Checkpoint
from carelens.edge.bridge.publisher import HubSensor, Publisher, read_percent
from carelens.formats.home_assistant import ZIGBEE_KEYS
from carelens.formats.room_sensors import KIND_BY_DEVICE_CLASS

log = logging.getLogger(__name__)

_KEEPALIVE_S = 30
# Retained messages arrive in a burst after subscribing; a report waits for its end.
_SETTLING_S = 1.0
# ISO 8601, or milliseconds since the epoch.
_LAST_SEEN = TypeAdapter[datetime](
    Annotated[AwareDatetime, Field(gt=from_us(EARLIEST_US))]
)


class ZigbeeNetwork:
    """The state of Zigbee2MQTT's devices, built from its messages."""

    def __init__(self, checkpoint_path: Path) -> None:
        self._path, self._checkpoint = checkpoint_path, Checkpoint.load(checkpoint_path)
        self._devices: list[HubSensor] | None = None
        self._offline_names: set[str] = set()
        self._last_seen: dict[str, datetime] = {}
        self._has_warned_of_times = False

    def handle_message(
        self, topic: str, content: bytes, is_retained: bool, publisher: Publisher
    ) -> None:
        """Apply one message. `topic` is relative to the base topic."""
        try:
            payload = pydantic_core.from_json(content)
        except ValueError:  # Version 1 publishes availability as plain text.
            payload = {"state": content.decode(errors="replace")}
        if topic == "bridge/devices" and isinstance(payload, list):
            self._devices = list(filter(None, map(_parse_device, payload)))
        elif not isinstance(payload, dict):
            return
        elif topic == "bridge/state" or topic.endswith("/availability"):
            name = topic.rpartition("/")[0]
            self._offline_names.discard(name)
            if payload.get("state") == "offline":
                self._offline_names.add(name)
        elif not re.search(r"^bridge/|/[gs]et(/|$)", topic):
            self._handle_state(topic, payload, is_retained, publisher)

    def list_sensors(self) -> list[HubSensor] | None:
        """Return None until the list of devices has arrived."""
        return self._devices and [
            replace(
                device,
                available=self._offline_names.isdisjoint({"bridge", device.name}),
                battery_percent=self._checkpoint.battery_percent.get(device.name),
                battery_low=self._checkpoint.battery_low.get(device.name, False),
                last_seen=self._last_seen.get(device.name),
            )
            for device in self._devices
        ]

    def _handle_state(
        self,
        name: str,
        payload: dict[str, Any],
        is_retained: bool,
        publisher: Publisher,
    ) -> None:
        """Every message repeats the device's cached state, so only a change counts."""
        checkpoint = self._checkpoint.model_copy(deep=True)
        if (percent := read_percent(payload.get("battery"))) is not None:
            checkpoint.battery_percent[name] = percent
        if isinstance(is_low := payload.get("battery_low"), bool):
            checkpoint.battery_low[name] = is_low
        seen_at = None
        with suppress(ValidationError):
            seen_at = self._last_seen[name] = _LAST_SEEN.validate_python(
                payload.get("last_seen")
            )
        if key := next(
            (k for k in ZIGBEE_KEYS if isinstance(payload.get(k), bool)), None
        ):
            is_active = payload[key] is ZIGBEE_KEYS[key][1]
            if is_active and not is_retained and not checkpoint.is_active.get(name):
                event_us = to_us(seen_at or self._get_arrival_time())
                publisher.add_events([(name, _get_kind(key), event_us)])
            checkpoint.is_active[name] = is_active
        if checkpoint != self._checkpoint:
            checkpoint.save(self._path)
            self._checkpoint = checkpoint

    def _get_arrival_time(self) -> datetime:
        if not self._has_warned_of_times:
            log.warning(
                "messages have no last_seen, so delayed events get the wrong time; set "
                "advanced.last_seen to ISO_8601 in Zigbee2MQTT"
            )
        self._has_warned_of_times = True
        return get_utc_now()


class ZigbeeSource:
    def __init__(
        self,
        broker: SplitResult,
        base_topic: str,
        client_id: str,
        checkpoint_path: Path,
    ) -> None:
        if not base_topic.strip("/") or re.search("[#+]", base_topic):
            raise InputError("must be a topic without wildcards", field="--base-topic")
        self._broker, self._client_id = broker, client_id
        self._prefix = f"{base_topic.rstrip('/')}/"
        self._network = ZigbeeNetwork(checkpoint_path)

    def read_sensors(self, publisher: Publisher, stop_event: Event) -> None:
        report_from_s = float("inf")

        def on_connect(
            client: mqtt.Client, _: None, __: object, reason: ReasonCode, ___: object
        ) -> None:
            nonlocal report_from_s
            if str(reason) in ("Not authorized", "Bad user name or password"):
                raise InputError(
                    "the broker refused its user name or password", field="source"
                )
            if reason.is_failure:
                raise ConnectionError(f"the broker refused the connection: {reason}")
            log.info("connected to the MQTT broker")
            client.subscribe(f"{self._prefix}#", qos=1)
            report_from_s = time.monotonic() + _SETTLING_S

        def on_message(client: mqtt.Client, _: None, message: mqtt.MQTTMessage) -> None:
            # The persistent session may still hold the subscription of another base
            # topic.
            if message.topic.startswith(self._prefix):
                topic = message.topic.removeprefix(self._prefix)
                self._network.handle_message(
                    topic, bytes(message.payload), message.retain, publisher
                )
            client.ack(message.mid, message.qos)

        client = self._connect()
        client.on_connect, client.on_message = on_connect, on_message
        try:
            while not stop_event.is_set():
                if error_code := client.loop(timeout=0.5):
                    raise ConnectionError(mqtt.error_string(error_code))
                sensors = self._network.list_sensors()
                if sensors is not None and time.monotonic() >= report_from_s:
                    publisher.publish_sensors(sensors)
        finally:
            client.disconnect()

    def _connect(self) -> mqtt.Client:
        broker = self._broker
        client = mqtt.Client(
            CallbackAPIVersion.VERSION2,
            self._client_id,
            clean_session=False,
            manual_ack=True,
        )
        if broker.username:
            client.username_pw_set(
                unquote(broker.username), unquote(broker.password or "")
            )
        if is_encrypted := broker.scheme == "mqtts":
            client.tls_set()
        port = broker.port or (8883 if is_encrypted else 1883)
        client.connect(broker.hostname or "", port, _KEEPALIVE_S)
        return client


def _parse_device(device: Any) -> HubSensor | None:
    """Return the sensor in one entry of `bridge/devices`, if it can show activity."""
    match device:
        case {"disabled": True}:
            return None
        case {"friendly_name": str(name), "definition": {"exposes": list(exposes)}}:
            properties = [
                item.get("property") for item in exposes if isinstance(item, dict)
            ]
            if key := next((key for key in ZIGBEE_KEYS if key in properties), None):
                description = str(device.get("description")).casefold()
                return HubSensor(
                    name,
                    _get_kind(key),
                    device.get("ieee_address"),
                    area=name.rpartition("/")[0].rpartition("/")[2].strip() or None,
                    outside_door="outside door" in description,
                    outdoor="outdoor" in description,
                )
    return None


def _get_kind(key: str) -> RoomEventKind:
    return KIND_BY_DEVICE_CLASS[ZIGBEE_KEYS[key][0]]
