"""Reader for CASAS logs: date, time, sensor names, message, optional activity."""

import re

import polars as pl

from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens.core.streams import RoomEventKind, Stream
from carelens.formats.delimited_text import DelimitedText
from carelens.formats.native_format import to_text_array
from carelens.formats.parse_types import ParseOptions, ParseResult, describe_ignored
from carelens.formats.times import read_times

_SEPARATOR = r'[\s,;|"]+'
_NAME = r"[^\s,;|\"]+"
_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}"
_OFFSET = r"(?:Z|UTC|GMT)\b|[+-]\d\d(?::?\d\d)?"
_TIME = rf"\d\d?:\d\d:\d\d(?:\.\d+)?(?: ?(?i:[ap]m)\b)?(?: ?(?:{_OFFSET}))?"
_TIMESTAMP = (
    rf'^[ \t"]*(?P<date>{_DATE})(?:{_SEPARATOR}|T)(?P<time>{_TIME}){_SEPARATOR}'
)
_LINE = rf"{_TIMESTAMP}(?P<event>.*)"
_TRIGGER = (
    rf"(?i)^(?P<names>(?:{_NAME}{_SEPARATOR}){{1,3}}?)"
    rf"(?P<message>ON|OPEN)(?:{_SEPARATOR}|$)"
)
_STATE_CHANGE = (
    rf"(?im){_TIMESTAMP}(?:{_NAME}{_SEPARATOR}){{1,3}}(?:ON|OFF|OPEN|CLOSE)\b"
)
# Lamp, light level, temperature and battery sensors do not locate a person.
_NON_PRESENCE_SENSOR = (
    r"(?i)light|lamp|temperature|battery|bell|^(?:L|LL|LS|T|BAT[PV]?)\d+\b"
)
_ZONE_ABBREVIATION = r"^(?:[ECMP][SD]T|BST|[CEW]ES?T|AE[SD]T)\b"
_NON_LOCATION_NAMES = ["ignore", "pir", "motion", "occupancy", "contact", "sensor"]
_EXTERIOR_DOOR = r"(?i)(?:^|[^a-z_])(?:outside|front|back|main|garage|entry)_?door\d*\b"


def is_casas_log(source: DelimitedText) -> bool:
    """Return whether `source` has state changes and no header."""
    has_header = source.find_column(r"date|time(_?stamp)?|date_?time")
    return not has_header and re.search(_STATE_CHANGE, source.head) is not None


def read_casas_log(source: DelimitedText, options: ParseOptions) -> ParseResult:
    """Return one room event for each motion sensor trigger or door opening."""
    table = source.match_lines(_LINE)
    table = table.with_text(
        "time", table.get_text("date") + " " + table.get_text("time")
    )
    time_us, time_format = read_times(table, options.zone)
    if (has_zone := table.get_text("event").str.contains(_ZONE_ABBREVIATION)).any():
        message = "starts with an ambiguous time zone; write an offset such as -05:00"
        table.raise_cell_error("event", has_zone, message)
    triggers = table.get_text("event").str.extract_groups(_TRIGGER).struct.unnest()
    is_presence_sensor = ~pl.col("names").str.contains(_NON_PRESENCE_SENSOR)
    events = triggers.with_columns(time=time_us).filter(is_presence_sensor)
    if events.is_empty():
        raise InputError("this CASAS log has no motion or door event")
    # A sensor's last name is its location, or its id if the log contains only ids.
    names = pl.col("names").str.extract_all(_NAME)
    location = names.list.filter(
        ~pl.element().str.to_lowercase().is_in(_NON_LOCATION_NAMES)
    ).list.last()
    room = location.str.replace_all(r"([a-z])([A-Z])", "${1}_${2}").str.to_lowercase()
    kind = (
        pl.when(pl.col("message").str.to_uppercase() == "ON")
        .then(pl.lit(RoomEventKind.MOTION.value))
        .when(pl.col("names").str.contains(_EXTERIOR_DOOR))
        .then(pl.lit(RoomEventKind.EXIT.value))
        .otherwise(pl.lit(RoomEventKind.CONTACT.value))
    )
    events = events.select("time", room=room, kind=kind).drop_nulls()
    ignored_names = triggers.filter(~is_presence_sensor)["names"].unique().sort()
    notes = describe_ignored("sensors", ignored_names.str.strip_chars(' \t,;|"'))
    if events["room"].str.contains(r"^[a-z]{1,2}\d+$").any():
        notes += [
            "Sensors with only an id count as rooms, and no such door as an exit."
        ]
    texts = {name: to_text_array(name, events[name]) for name in ("room", "kind")}
    samples = Samples(events["time"].to_numpy(), texts=texts)
    return ParseResult(Stream.ROOMS, samples, time_format, notes=notes)
