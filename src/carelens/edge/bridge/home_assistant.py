"""Reads Home Assistant's binary sensors, with their areas, classes and batteries.

Live events are spooled at once. The recorded history is read again behind them, from a
checkpoint, which fills any time without a connection.
"""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Event
from typing import Any

from carelens.core.clock import DAY_US, SECOND_US, from_us, get_utc_now, to_us
from carelens.edge.bridge.checkpoint import Checkpoint
from carelens.edge.bridge.home_assistant_api import (
    CommandError,
    Connection,
    open_connection,
)
from carelens.edge.bridge.publisher import (
    HubSensor,
    Publisher,
    SensorEvent,
    read_percent,
)
from carelens.formats.room_sensors import find_sensor_kind

log = logging.getLogger(__name__)

_SYNC_INTERVAL_S = 60
# The recorder commits every five seconds by default, so newer history may be
# incomplete.
_RECORDER_LAG_US = 30 * SECOND_US
_PREFIX = "binary_sensor."
# By entity id, as `get_states` returns them.
type States = dict[str, Any]


@dataclass(frozen=True)
class _Entity:
    sensor: HubSensor
    battery_ids: list[str]


class HomeAssistantSource:
    def __init__(
        self, url: str, token: str, history_days: int, checkpoint_path: Path
    ) -> None:
        self._url, self._token = url, token
        self._path, self._checkpoint = checkpoint_path, Checkpoint.load(checkpoint_path)
        self._initial_us = to_us(get_utc_now()) - history_days * DAY_US
        self._is_active: dict[str, bool] = {}  # Now, not at the checkpoint.
        self._spooled_events: set[SensorEvent] = set()  # Those after the checkpoint.
        self._has_warned_of_history = False

    def read_sensors(self, publisher: Publisher, stop_event: Event) -> None:
        with open_connection(self._url, self._token) as connection:
            connection.send_command("subscribe_events", event_type="state_changed")
            log.info("connected to Home Assistant")
            self._is_active = {}
            while not stop_event.is_set():
                states = {
                    s["entity_id"]: s for s in connection.send_command("get_states")
                }
                entities = _list_entities(connection, states)
                self._read_history(connection, entities, publisher)
                sync_due_s = time.monotonic() + _SYNC_INTERVAL_S
                while time.monotonic() < sync_due_s and not stop_event.is_set():
                    publisher.publish_sensors(
                        [_describe_entity(id, e, states) for id, e in entities.items()]
                    )
                    if not (event := connection.receive_event(0.5)):
                        continue
                    change, entity_id = event["data"], event["data"]["entity_id"]
                    if entity_id in entities:
                        self._handle_change(
                            entities[entity_id].sensor, change, publisher
                        )
                    elif entity_id.startswith(_PREFIX) and entity_id not in states:
                        sync_due_s = min(
                            sync_due_s, time.monotonic() + 2
                        )  # A new sensor.
                    states[entity_id] = change["new_state"]

    def _handle_change(
        self, sensor: HubSensor, change: Any, publisher: Publisher
    ) -> None:
        entity_id, new_state = change["entity_id"], change["new_state"] or {}
        _apply_state(
            self._is_active, entity_id, (change["old_state"] or {}).get("state")
        )
        if _apply_state(self._is_active, entity_id, new_state.get("state")):
            time_us = to_us(datetime.fromisoformat(new_state["last_changed"]))
            self._spool_events([(sensor.name, sensor.kind, time_us)], publisher)

    def _read_history(
        self,
        connection: Connection,
        entities: Mapping[str, _Entity],
        publisher: Publisher,
    ) -> None:
        start_us = self._checkpoint.history_until_us or self._initial_us
        until_us = max(start_us, to_us(get_utc_now()) - _RECORDER_LAG_US)
        try:
            history = connection.send_command(
                "history/history_during_period",
                start_time=from_us(start_us).isoformat(),
                entity_ids=list(entities),
                minimal_response=True,
                no_attributes=True,
            )
        except CommandError as error:
            if not self._has_warned_of_history:
                log.warning("%s; without history, an outage loses events", error)
            self._has_warned_of_history = True
            return
        checkpoint = self._checkpoint.model_copy(deep=True)
        is_active, events = dict(checkpoint.is_active), []
        for entity_id, rows in history.items():
            sensor = entities[entity_id].sensor
            for row in rows:
                time_us = to_us(datetime.fromtimestamp(row.get("lc", row["lu"]), UTC))
                # The first row is the state at `start_us`, which is no change.
                if _apply_state(is_active, entity_id, row["s"]) and time_us > start_us:
                    events.append((sensor.name, sensor.kind, time_us))
                if time_us <= until_us:
                    _apply_state(checkpoint.is_active, entity_id, row["s"])
        self._spool_events(events, publisher)
        self._is_active = is_active | self._is_active
        # While Home Assistant starts, its integrations have not listed their entities.
        if connection.send_command("get_config")["state"] == "RUNNING":
            checkpoint.history_until_us = until_us
            checkpoint.save(self._path)
            self._checkpoint = checkpoint
            self._spooled_events = {e for e in self._spooled_events if e[2] > until_us}

    def _spool_events(self, events: list[SensorEvent], publisher: Publisher) -> None:
        publisher.add_events(
            [event for event in events if event not in self._spooled_events]
        )
        self._spooled_events.update(events)


def _apply_state(is_active: dict[str, bool], entity_id: str, state: str | None) -> bool:
    """Record `state`, and return whether it is an event.

    `unavailable` and `unknown` are skipped, so the `on` after them counts unless the
    sensor was already on before.
    """
    was_active = is_active.get(entity_id, False)
    if state in ("on", "off"):
        is_active[entity_id] = state == "on"
    return state == "on" and not was_active


def _list_entities(connection: Connection, states: States) -> dict[str, _Entity]:
    areas, labels, devices, entries = (
        {
            row[key]: row
            for row in connection.send_command(f"config/{name}_registry/list")
        }
        for name, key in (
            ("area", "area_id"),
            ("label", "label_id"),
            ("device", "id"),
            ("entity", "entity_id"),
        )
    )

    def get_device_class(entity_id: str) -> str | None:
        device_class: str | None = states[entity_id]["attributes"].get("device_class")
        return device_class

    batteries = [
        entries[id]
        for id in states
        if id in entries and get_device_class(id) == "battery"
    ]
    entities = {}
    for entity_id in filter(lambda id: id.startswith(_PREFIX), states):
        name, entry = entity_id.removeprefix(_PREFIX), entries.get(entity_id, {})
        kind = find_sensor_kind(name, get_device_class(entity_id))
        # A phone's sensors say nothing about a room.
        if (
            not kind
            or entry.get("entity_category")
            or entry.get("platform") == "mobile_app"
        ):
            continue
        device_id = entry.get("device_id")
        device = devices.get(device_id, {})
        area = areas.get(entry.get("area_id") or device.get("area_id"), {})
        label_names = {
            labels[label_id]["name"].casefold()
            for owner in (entry, device, area)
            for label_id in owner.get("labels", ())
            if label_id in labels
        }
        entities[entity_id] = _Entity(
            HubSensor(
                name,
                kind,
                entry.get("id"),
                area.get("name"),
                outside_door="outside door" in label_names,
                outdoor="outdoor" in label_names,
            ),
            [
                row["entity_id"]
                for row in batteries
                if device_id and row["device_id"] == device_id
            ],
        )
    return entities


def _describe_entity(entity_id: str, entity: _Entity, states: States) -> HubSensor:
    state = states[entity_id] or {"state": "unavailable"}
    is_available = state["state"] != "unavailable"
    readings = [states[id]["state"] for id in entity.battery_ids if states[id]]
    percents = (
        percent for percent in map(read_percent, readings) if percent is not None
    )
    return replace(
        entity.sensor,
        available=is_available,
        battery_percent=min(percents, default=None),
        battery_low="on" in readings,
        last_seen=datetime.fromisoformat(state["last_updated"])
        if is_available
        else None,
    )
