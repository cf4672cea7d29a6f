"""Converts Home Assistant's history and Zigbee2MQTT's log to room events."""

from collections.abc import Mapping
from datetime import UTC
from typing import Any

import polars as pl
import pydantic_core

from carelens.core.errors import InputError
from carelens.formats.delimited_text import DelimitedText
from carelens.formats.parse_types import ParseOptions, ParseResult
from carelens.formats.room_sensors import build_events, classify_sensor
from carelens.formats.table import Table
from carelens.formats.times import TimeFormat, TimeNotation, read_times

_HISTORY_COLUMNS = ["entity_id", "state", "last_changed"]
_PUBLISH_PATTERN = (
    r"(?<time>\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?)"
    r".*MQTT publish: topic '[^/']+/(?<device>.+?)', payload '(?<payload>\{.*\})'"
)
# Each payload key's device class and active value. `contact` is true while closed.
ZIGBEE_KEYS = {
    "occupancy": ("occupancy", True),
    "presence": ("presence", True),
    "contact": ("door", False),
    "vibration": ("vibration", True),
}


def is_history(source: DelimitedText) -> bool:
    return all(map(source.find_column, ("entity_id", "last_changed")))


def read_history(source: DelimitedText, options: ParseOptions) -> ParseResult:
    """Parse the CSV export, which has no device classes."""
    table = source.to_table(
        required_columns=_HISTORY_COLUMNS, column_filter=lambda _: False
    )
    return _read_states(table, {}, options)


def is_json_history(body: Any) -> bool:
    match body:
        case [[{"entity_id": _}, *_], *_]:
            return True
    return False


def read_json_history(body: Any, options: ParseOptions) -> ParseResult:
    """Parse the REST API's history: a list of states for each entity.

    With `minimal_response`, only an entity's first state has its id and attributes.
    """
    states, device_classes = [], {}
    for first_state, *later_states in filter(None, body):
        entity = first_state["entity_id"].lower()
        device_classes[entity] = first_state.get("attributes", {}).get("device_class")
        states += [
            {"entity_id": entity} | state for state in (first_state, *later_states)
        ]
    columns = {name: [state[name] for state in states] for name in _HISTORY_COLUMNS}
    return _read_states(Table.from_columns(columns), device_classes, options)


def is_zigbee_log(source: DelimitedText) -> bool:
    return "MQTT publish: topic '" in source.text


def read_zigbee_log(source: DelimitedText, options: ParseOptions) -> ParseResult:
    """Return an event for each change to occupied or open.

    Every message repeats the device's cached state, so only changes count.
    """
    lines = pl.Series(source.text.split("\n"))
    messages = lines.str.extract_groups(_PUBLISH_PATTERN).struct.unnest().drop_nulls()
    messages = messages.filter(
        ~pl.col("device").str.contains("^bridge/|/availability$")
    )
    sensors = dict.fromkeys(messages["device"])
    times, devices, states = [], [], []
    for time, device, payload_text in messages.iter_rows():
        try:
            payload = pydantic_core.from_json(payload_text)
        except ValueError as error:
            raise InputError(
                f"a payload is not valid JSON: {error}", location=time
            ) from error
        for key, (device_class, active_value) in ZIGBEE_KEYS.items():
            if isinstance(payload.get(key), bool):
                sensors[device] = sensors[device] or classify_sensor(
                    device, device_class
                )
                times.append(time)
                devices.append(device)
                states.append("on" if payload[key] is active_value else "off")
                break
    table = Table.from_columns({"time": times, "sensor": devices, "state": states})
    time_us, time_format = read_times(table, options.zone)
    rows = table.cells.with_columns(time=time_us)
    triggers = rows.filter(pl.col("state") == "on", _get_previous_state() == "off")
    return build_events(triggers, sensors, time_format)


def _read_states(
    table: Table, device_classes: Mapping[str, str | None], options: ParseOptions
) -> ParseResult:
    """Return one room event for each time a motion or door sensor turned on."""
    entities = table.get_text("entity_id", required=True).str.to_lowercase()
    sensors = {
        entity: classify_sensor(entity.partition(".")[2], device_classes.get(entity))
        if entity.startswith("binary_sensor.")
        else None
        for entity in entities.unique()
    }
    rows = pl.DataFrame(
        {
            "sensor": entities,
            "state": table.get_text("state").str.to_lowercase(),
            "time": read_times(table, None, "last_changed")[0],
        }
    ).sort("time", maintain_order=True)
    # Skip states that are not transitions: the snapshot of all entities at the start of
    # the export, and an `on` that a sensor repeats after it was unavailable.
    is_first_timestamp = pl.col("time") == pl.col("time").min()
    is_snapshot = is_first_timestamp & (
        pl.col("sensor").filter(is_first_timestamp).n_unique() > 1
    )
    state = pl.col("state")
    last_known_state = pl.when(state.is_in(["on", "off"])).then(state).forward_fill()
    is_restored = (_get_previous_state() != "on") & (
        last_known_state.shift().fill_null("off").over("sensor") == "on"
    )
    triggers = rows.filter(
        pl.col("state") == "on",
        ~is_restored,
        ~is_snapshot,
    )
    time_format = TimeFormat(TimeNotation.WITH_OFFSET, options.zone or UTC)
    return build_events(triggers, sensors, time_format)


def _get_previous_state() -> pl.Expr:
    return pl.col("state").shift(fill_value="off").over("sensor")
