"""Compares attendances with the home's own door and motion events.

A finding says only whether they agree, because the events are the resident's data.
"""

from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from carelens.core import intervals
from carelens.core.clock import HOUR_US, MINUTE_US, from_us, to_us
from carelens.core.streams import Stream
from carelens.engines.home.events import read_events
from carelens.engines.home.plan import HomePlan
from carelens_services.care.visits.evidence import list_sources, set_finding
from carelens_services.care.visits.models import Attendance, Visit
from carelens_services.care.visits.schemas import SourceFinding
from carelens_services.care.visits.service import lock_visits
from carelens_services.care.visits.states import EvidenceSource, SourceResult
from carelens_services.care.visits.windows import MAX_VISIT_DURATION
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.telemetry.devices.contacts import list_contact_times_us
from carelens_services.telemetry.devices.person_data import (
    has_expired,
    read_person_samples,
)
from carelens_services.telemetry.sensors.service import list_sensors

# The door may open this long before or after the tap.
_DOOR_TOLERANCE_US = 10 * MINUTE_US
# Events within this time before and after a stay show that the sensors were working.
_CONTEXT_US = 6 * HOUR_US
# A door sensor that saw this many arrivals in a row is on the door that caregivers use.
_CALIBRATION_VISIT_COUNT = 3
_DETAILS = {
    SourceResult.SUPPORTS: "They agree with the visit.",
    SourceResult.CONTRADICTS: "They were working, and do not agree with the visit.",
    SourceResult.INCONCLUSIVE: "Their events are not enough to tell.",
}


def check_home_sensors(context: JobContext) -> None:
    """Check the resident's unapproved visits that are near the job's time range."""
    findings = {}
    with context.open_read_scope() as scope:
        earliest = from_us(context.start_us - _CONTEXT_US)
        rows = scope.all(
            select(Attendance)
            .join(Visit, Visit.id == Attendance.visit_id)
            .where(
                Visit.resident_id == context.subject_id,
                Visit.period_id.is_(None),
                Visit.day >= (earliest - 3 * MAX_VISIT_DURATION).date(),
                Attendance.checked_out_at > earliest,
                Attendance.checked_in_at < from_us(context.end_us + _CONTEXT_US),
            )
        )
        for row in rows:
            if not (row.checked_in_at and row.checked_out_at):
                continue
            start_us, end_us = to_us(row.checked_in_at), to_us(row.checked_out_at)
            # Events after the stay cannot take support away.
            is_final = (
                _is_supported(row) and end_us + _DOOR_TOLERANCE_US < context.start_us
            )
            if is_final or has_expired(
                scope, context.subject_id, Stream.ROOMS, start_us
            ):
                continue
            finding = _compare_events(scope, context, start_us, end_us)
            stored_finding = row.sources.get(EvidenceSource.HOME_SENSORS)
            if stored_finding != (finding.model_dump() if finding else None):
                findings[row] = finding
    with context.open_final_scope() as scope:
        visit_filter = Visit.id.in_([row.visit_id for row in findings])
        visit_ids = lock_visits(
            scope, select(Visit).where(visit_filter, Visit.period_id.is_(None))
        )
        for row, finding in findings.items():
            attendance = scope.session.get(Attendance, row.id)
            if (
                attendance
                and row.visit_id in visit_ids
                and _get_times(attendance) == _get_times(row)
            ):
                set_finding(attendance, EvidenceSource.HOME_SENSORS, finding)


def _get_times(attendance: Attendance) -> tuple[datetime | None, datetime | None]:
    return attendance.checked_in_at, attendance.checked_out_at


def _is_supported(attendance: Attendance) -> bool:
    return EvidenceSource.HOME_SENSORS in list_sources(
        attendance, SourceResult.SUPPORTS
    )


def _compare_events(
    scope: TenantSession, context: JobContext, start_us: int, end_us: int
) -> SourceFinding | None:
    resident_id = context.subject_id
    samples = read_person_samples(
        scope, resident_id, Stream.ROOMS, start_us - _CONTEXT_US, end_us + _CONTEXT_US
    )
    records = list_sensors(scope, resident_id)
    plan = HomePlan(tuple(record.to_engine_sensor() for record in records))
    if not len(events := read_events(samples, UTC, plan)):
        return None
    is_door = events.mask_by_sensor(lambda sensor: sensor.is_exit)
    door_us, indoor_us = events.time_us[is_door], events.time_us[~is_door]
    first_us, last_us = start_us - _DOOR_TOLERANCE_US, end_us + _DOOR_TOLERANCE_US
    has_arrival = _has_event(door_us, first_us, start_us + _DOOR_TOLERANCE_US)
    has_departure = _has_event(door_us, end_us - _DOOR_TOLERANCE_US, last_us)
    has_movement = _has_event(indoor_us, start_us, end_us)

    def is_silent_but_working(times_us: NDArray[np.int64]) -> bool:
        is_working = (times_us < first_us).any() and (times_us > last_us).any()
        return bool(is_working) and not _has_event(times_us, first_us, last_us)

    # A hub that was offline, or a sensor that was unavailable, may have lost the
    # events.
    was_online = bool(
        list_contact_times_us(scope, resident_id, Stream.ROOMS, start_us, end_us)
    ) and not any(
        intervals.sum_seconds(record.get_outage_intervals().clip(first_us, last_us))
        for record in records
    )
    result = SourceResult.INCONCLUSIVE
    if has_arrival and has_departure and (has_movement or not len(indoor_us)):
        result = SourceResult.SUPPORTS
    elif was_online and (
        is_silent_but_working(events.time_us)
        or (
            is_silent_but_working(door_us)
            and _is_door_calibrated(scope, context, start_us)
        )
    ):
        result = SourceResult.CONTRADICTS
    return SourceFinding(result=result, detail=_DETAILS[result])


def _has_event(times_us: NDArray[np.int64], start_us: int, end_us: int) -> bool:
    return bool(((times_us >= start_us) & (times_us <= end_us)).any())


def _is_door_calibrated(
    scope: TenantSession, context: JobContext, before_us: int
) -> bool:
    previous_attendances = scope.all(
        select(Attendance)
        .join(Visit, Visit.id == Attendance.visit_id)
        .where(
            Visit.resident_id == context.subject_id,
            Attendance.checked_out_at < from_us(before_us),
        )
        .order_by(Attendance.checked_out_at.desc())
        .limit(_CALIBRATION_VISIT_COUNT)
    )
    return sum(map(_is_supported, previous_attendances)) == _CALIBRATION_VISIT_COUNT
