"""Interprets the names and states of room sensors, for every reader of room events."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens.core.streams import RoomEventKind, Stream
from carelens.engines.home import sensor_names
from carelens.formats.parse_types import ParseResult, describe_ignored, format_names
from carelens.formats.table import Table
from carelens.formats.times import TimeFormat

STATE_COLUMNS = (
    "state",
    "status",
    "value",
    "message",
    "occupancy",
    "occupied",
    "presence",
    "motion",
)
_ACTIVE_STATES = [
    "on",
    "true",
    "1",
    "1.0",
    "yes",
    "open",
    "opened",
    "detected",
    "motion",
    "active",
    "occupied",
    "present",
]
_INACTIVE_STATES = [
    "off",
    "false",
    "0",
    "0.0",
    "no",
    "close",
    "closed",
    "clear",
    "cleared",
    "no motion",
    "no_motion",
    "inactive",
    "idle",
    "unoccupied",
    "vacant",
    "absent",
    "unavailable",
    "unknown",
]
KIND_BY_DEVICE_CLASS = {
    **dict.fromkeys(("motion", "occupancy", "presence"), RoomEventKind.MOTION),
    **dict.fromkeys(
        ("door", "opening", "garage_door", "window"), RoomEventKind.CONTACT
    ),
    **dict.fromkeys(("vibration", "moving"), RoomEventKind.UNKNOWN),
}
type Sensor = tuple[str, str]  # The room and the kind of event.


def find_sensor_kind(
    name: str, device_class: str | None = None
) -> RoomEventKind | None:
    """Return a binary sensor's kind, or None if it cannot show a person's activity.

    `device_class` is Home Assistant's. Without it, `name` proposes the kind.
    """
    if sensor_names.is_diagnostic_name(name):
        return None
    if device_class:
        return KIND_BY_DEVICE_CLASS.get(device_class)
    if sensor_names.is_door_attribute(name):
        return RoomEventKind.UNKNOWN
    return sensor_names.propose_kind(name) or RoomEventKind.UNKNOWN


def classify_sensor(name: str, device_class: str | None = None) -> Sensor | None:
    """Return the room and event kind, or None as `find_sensor_kind` does."""
    if (kind := find_sensor_kind(name, device_class)) is None:
        return None
    if kind is RoomEventKind.CONTACT and sensor_names.is_plain_exit_name(name):
        kind = RoomEventKind.EXIT
    room = name if kind is RoomEventKind.UNKNOWN else sensor_names.propose_room(name)
    return "_".join(sensor_names.split_tokens(room)) or name, kind.value


def classify_location(name: str) -> Sensor | None:
    """Like `classify_sensor`, but a name with no type is a room's motion sensor."""
    if sensor_names.is_appliance_name(name):
        return None
    return classify_sensor(name, None if sensor_names.propose_kind(name) else "motion")


def select_triggers(result: ParseResult, table: Table) -> ParseResult:
    """Drop the rows of `result` whose state in `table` is off, and count them."""
    is_active = is_inactive = pl.repeat(False, len(table), eager=True)
    for column in filter(table.columns.__contains__, STATE_COLUMNS):
        states = table.get_text(column).str.to_lowercase()
        is_known = states.is_in(_ACTIVE_STATES + _INACTIVE_STATES).fill_null(True)
        if not is_known.all():
            message = "is not a state such as on or off; remove the row or the column"
            table.raise_cell_error(column, ~is_known, message)
        is_active = is_active | states.is_in(_ACTIVE_STATES).fill_null(False)
        is_inactive = is_inactive | states.is_in(_INACTIVE_STATES).fill_null(False)
    if not (is_off := (is_inactive & ~is_active).to_numpy()).any():
        return result
    mask = result.incomplete_mask
    return replace(
        result,
        samples=result.samples.select_rows(~is_off),
        incomplete_mask=None if mask is None else mask[~is_off],
        notes=[
            *result.notes,
            f"Rows skipped as off: {is_off.sum()}.",
        ],
    )


def build_events(
    triggers: pl.DataFrame,
    sensors: Mapping[str, Sensor | None],
    time_format: TimeFormat,
) -> ParseResult:
    """Convert `triggers`, with columns `sensor` and `time`, to room events.

    `sensors` classifies every sensor in the file. Those that are None go in a note.
    """
    ignored_names = sorted(name for name, sensor in sensors.items() if not sensor)
    if sensors and len(ignored_names) == len(sensors):
        raise InputError(
            "has no motion or door sensor, such as kitchen_motion or front_door, among "
            f"{format_names(ignored_names)}"
        )
    events = triggers.filter(~pl.col("sensor").is_in(ignored_names))
    pairs = np.array([sensors[name] for name in events["sensor"]], object)
    room, kind = pairs.reshape(-1, 2).T
    samples = Samples(events["time"].to_numpy(), texts={"room": room, "kind": kind})
    notes = describe_ignored(
        "sensors, not named as motion or door sensors,", ignored_names
    )
    if unknown_names := sorted(
        name
        for name, sensor in sensors.items()
        if sensor and sensor[1] == RoomEventKind.UNKNOWN
    ):
        notes.append(
            "These sensors have no known type. Their events are kept, and count once "
            f"the floor plan gives them one: {format_names(unknown_names)}."
        )
    return ParseResult(Stream.ROOMS, samples, time_format, notes=notes)
