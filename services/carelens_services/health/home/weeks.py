"""Weekly values of the plain measures, from stored day summaries."""

from collections import defaultdict
from dataclasses import asdict, replace
from datetime import date, timedelta
from statistics import mean, median

from carelens.core.levels import Level
from carelens.engines.home.faults import FaultKind, SensorFault
from carelens.engines.home.plain_measures import compute_plain_measures
from carelens.engines.home.sensors import RoomUse
from carelens.engines.home.summary import HomeDaySummary
from carelens_services.health.days.models import StoredResult, StoredSummary
from carelens_services.health.days.results import (
    select_current_results,
    select_summaries,
)
from carelens_services.health.days.streams import DailyStream
from carelens_services.health.home.schemas import WeekOut
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.telemetry.sensors.service import list_sensors

WEEK_COUNT = 26


def list_weeks(
    scope: TenantSession, resident: Resident, last_day: date
) -> list[WeekOut]:
    """Return the weeks with data, oldest first. Days at `no_data` are left out."""
    first_day = last_day - timedelta(days=last_day.weekday(), weeks=WEEK_COUNT - 1)
    results = select_current_results(resident, DailyStream.HOME, first_day).where(
        StoredResult.day <= last_day, StoredResult.level != Level.NO_DATA
    )
    dead_names = {
        row.day: {fault["sensor"] for fault in row.details.get("faults", ())}
        for row in scope.all(results)
    }
    query = select_summaries(resident, DailyStream.HOME).where(
        StoredSummary.day.in_(dead_names)
    )
    days = list(
        map(
            HomeDaySummary.from_bytes,
            scope.all(query.with_only_columns(StoredSummary.data)),
        )
    )
    sensors = {sensor for day in days for sensor in day.sensors}
    sensors |= {
        sensor
        for record in list_sensors(scope, resident.id)
        if (sensor := record.to_engine_sensor()).is_in_service
    }
    uses = {sensor.use for sensor in sensors}
    has_sensor = {
        "outings": any(sensor.is_exit for sensor in sensors),
        "night_bathroom_visits": RoomUse.BATHROOM in uses,
        "kitchen_minutes": RoomUse.KITCHEN in uses,
    }
    rows_by_monday = defaultdict(list)
    for day in days:
        faults = [
            SensorFault(sensor, FaultKind.DEAD, 0, 0)
            for sensor in sensors
            if sensor.name in dead_names[day.date]
        ]
        measures = compute_plain_measures(replace(day, faults=(*day.faults, *faults)))
        rows_by_monday[day.date - timedelta(days=day.date.weekday())].append(
            asdict(measures)
        )
    weeks = []
    for monday, rows in rows_by_monday.items():
        values = {}
        for name in rows[0]:
            day_values = [row[name] for row in rows if row[name] is not None]
            average = median if name == "rise_minute" else mean
            is_measured = day_values and has_sensor.get(name, True)
            values[name] = round(average(day_values), 1) if is_measured else None
        weeks.append(WeekOut(monday=monday, day_count=len(rows), **values))
    return weeks
