"""Sentences about the current state of a home, for alerts and pages."""

from collections.abc import Sequence

import numpy as np

from carelens.core import intervals
from carelens.core.clock import MINUTE_US, from_us
from carelens.engines.home.events import format_minute_of_day
from carelens.engines.home.limits import NIGHT_EXIT_MINUTES, LimitName, UrgentLimits
from carelens.engines.home.occupancy import OUT, VISITED, OccupancyTimeline
from carelens.engines.home.summary import HomeData
from carelens.engines.home.urgent import UrgentEvent, UrgentEventKind
from carelens_services.health.home.schemas import SensorOut
from carelens_services.organisation.people.models import ResidentStatus

# A hub that sends heartbeats is heard from more often than this.
_HEARTBEAT_TIMEOUT_US = 30 * MINUTE_US
LIMIT_LABELS = {
    LimitName.STILLNESS: "No movement",
    LimitName.SINGLE_SENSOR: "Only one sensor firing",
    LimitName.RISING: "Not getting up",
    LimitName.BATHROOM: "Bathroom by day",
    LimitName.NIGHT_BATHROOM: "Bathroom at night",
    LimitName.NIGHT_EXIT: "Going out at night",
    LimitName.ABSENCE: "Long absence",
}
_LIMIT_TEMPLATES = {
    LimitName.STILLNESS: "No movement at home for {}",
    LimitName.SINGLE_SENSOR: "Only one sensor firing for {}",
    LimitName.RISING: "Not up by {}",
    LimitName.BATHROOM: "In the bathroom by day for {}",
    LimitName.NIGHT_BATHROOM: "In the bathroom from 21:00 to 06:00 for {}",
    LimitName.NIGHT_EXIT: "Going out from 23:00 to 06:00 for {}",
    LimitName.ABSENCE: "Being out for {}",
}


def describe_urgent_event(
    event: UrgentEvent,
    home: HomeData,
    occupancy: OccupancyTimeline,
    sensors: Sequence[SensorOut],
) -> str:
    since = _format_time(event.since_us, occupancy)
    room_text = f", last in the {event.room}" if event.room else ""
    match event.kind:
        case UrgentEventKind.NIGHT_EXIT:
            text = f"Went out in the night, on {since}, with no movement at home after."
        case UrgentEventKind.LONG_ABSENCE:
            text = f"No movement at home since the outside door opened on {since}."
        case UrgentEventKind.LONG_BATHROOM_STAY:
            text = f"A long stay in the bathroom, since {since}."
        case UrgentEventKind.NO_MORNING_MOVEMENT if not event.room:
            text = f"Not up by {_format_time(event.due_us, occupancy)}."
        case UrgentEventKind.NO_MORNING_MOVEMENT:
            text = f"No morning movement: none since {since}{room_text}."
        case UrgentEventKind.SINGLE_SENSOR:
            text = (
                f"Only the {event.room} sensor has fired since {since}. They may be "
                "unable to get up, or something else may be setting it off."
            )
        case UrgentEventKind.STILLNESS:
            text = f"No movement since {since}{room_text}."
    if event.ended_us:
        return f"{text} That ended on {_format_time(event.ended_us, occupancy)}."
    if intervals.contains_times(home.blind_intervals, np.array([occupancy.end_us]))[0]:
        text += (
            " The sensors are unavailable, so it is either no movement or no signal."
        )
    elif not (home.heartbeats_us > occupancy.end_us - _HEARTBEAT_TIMEOUT_US).any() and (
        event.limit is not LimitName.SINGLE_SENSOR
    ):
        text += " The hub is silent too, so it is either no movement or no signal."
    if faulty := [sensor.name for sensor in sensors if sensor.fault]:
        text += f" A faulty sensor may hide movement: {', '.join(faulty)}."
    return text


def describe_whereabouts(occupancy: OccupancyTimeline, status: ResidentStatus) -> str:
    if status is not ResidentStatus.HOME:
        return f"Not at home ({status}), so nothing is watched."
    location = occupancy.locate_resident(np.array([occupancy.end_us - 1]))[0]
    if location == VISITED:
        return "A carer is in."
    if not len(occupancy.events):
        return "No recent events, so Carelens cannot tell how they are now."
    last_time = _format_time(occupancy.events.time_us[-1], occupancy)
    if location == OUT:
        return f"Out since {last_time}."
    room = (*occupancy.events.rooms, "home")[occupancy.last_room_index[-1]]
    return f"Last movement in the {room}, on {last_time}."


def describe_learned_limits(limits: UrgentLimits) -> dict[LimitName, str]:
    hours = sorted(
        {round(minutes / 60, 1) for minutes in limits.still_minutes.values()}
    )
    single_sensor_hours = round(limits.single_sensor_minutes / 60)
    up_by = limits.rise_deadline_minute
    values = {
        LimitName.STILLNESS: " to ".join(
            f"{h:g}" for h in sorted({hours[0], hours[-1]})
        )
        + " waking hours",
        LimitName.SINGLE_SENSOR: f"{single_sensor_hours} waking hours",
        LimitName.RISING: format_minute_of_day(up_by) if up_by else "late morning",
        LimitName.BATHROOM: _format_minutes(limits.bathroom_minutes),
        LimitName.NIGHT_BATHROOM: _format_minutes(limits.night_bathroom_minutes),
        LimitName.NIGHT_EXIT: f"{NIGHT_EXIT_MINUTES} min, unless that is their habit",
        LimitName.ABSENCE: _format_minutes(limits.absence_minutes),
    }
    return {name: _LIMIT_TEMPLATES[name].format(text) for name, text in values.items()}


def describe_override(name: LimitName, minutes: int | None) -> str:
    if minutes is None:
        return f"Switched off: {LIMIT_LABELS[name].lower()}"
    if name is LimitName.RISING:
        return _LIMIT_TEMPLATES[name].format(format_minute_of_day(minutes))
    has_hours = name in (LimitName.STILLNESS, LimitName.SINGLE_SENSOR)
    suffix = ", counting 08:00 to 22:00" * has_hours
    return _LIMIT_TEMPLATES[name].format(_format_minutes(minutes) + suffix)


def describe_limits(limits: UrgentLimits) -> list[str]:
    overrides = {
        name: describe_override(name, m) for name, m in limits.overrides.items()
    }
    return list((describe_learned_limits(limits) | overrides).values())


def _format_minutes(minutes: float) -> str:
    hours, remainder = divmod(round(minutes), 60)
    return " ".join(
        [f"{hours} h"] * bool(hours) + [f"{remainder} min"] * bool(remainder)
    )


def _format_time(time_us: int, occupancy: OccupancyTimeline) -> str:
    local = from_us(time_us).astimezone(occupancy.zone)
    return f"{local:%a} {local.day} {local:%b} at {local:%H:%M %Z}"
