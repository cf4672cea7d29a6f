"""Reads the input files of `carelens home` into the engine's types."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

lazy from pydantic import ValidationError

from carelens.core.errors import InputError, add_error_source
from carelens.core.samples import Span
from carelens.core.streams import Stream
from carelens.engines.home.log import HomeLog
from carelens.engines.home.plan import HomePlan
from carelens.engines.home.sensors import MAX_SENSORS
from carelens.engines.home.summary import HomeData
from carelens.formats.activity_labels import read_activities
from carelens.formats.files import read_file
from carelens.formats.recordings import Recording, read_recording
from carelens.formats.times import TimeFormat
lazy from carelens_services.health.home.schemas import FloorPlan


def read_home_logs(
    files: Sequence[str],
    zone: ZoneInfo | None,
    plan_path: Path | None,
    activities_path: Path | None = None,
) -> Iterator[tuple[str, TimeFormat, HomeLog]]:
    if activities_path and len(files) > 1:
        raise InputError(
            f"requires exactly one FILE, got {len(files)}", field="--activities"
        )
    floor_plan = read_plan(plan_path)
    labels = read_activities(activities_path, zone) if activities_path else []
    for file in files:
        recording = read_recording(file, Stream.ROOMS, zone)
        first_us, last_us = recording.samples.time_us[[0, -1]]
        overlaps = (
            span.start_us <= last_us and span.end_us > first_us for span in labels
        )
        if activities_path and not any(overlaps):
            message = f"no activity falls in the time of {file}; write times as it does"
            raise InputError(message).with_source(activities_path)
        with add_error_source(file):
            log = build_home_log(recording, floor_plan, labels)
        yield file, recording.time_format, log


def build_home_log(
    recording: Recording, plan: HomePlan, labels: Sequence[Span] = ()
) -> HomeLog:
    if len(set(recording.samples.texts["room"].tolist())) > MAX_SENSORS:
        message = (
            f"more than {MAX_SENSORS} different rooms; give one file for each home"
        )
        raise InputError(message, field="room")
    return HomeLog(
        HomeData(recording.samples, recording.time_format.zone, plan, labels)
    )


def read_plan(path: Path | None) -> HomePlan:
    if path is None:
        return HomePlan()

    try:
        return FloorPlan.model_validate_json(read_file(path)).to_engine_plan()
    except ValidationError as error:
        first_error = error.errors()[0]
        field = ".".join(map(str, first_error["loc"]))
        raise InputError(first_error["msg"], field=field).with_source(path) from error
