"""A resident's pages for the home routine, floor plan, urgent limits and sensors."""

from datetime import timedelta
from itertools import combinations
from uuid import UUID

from fastapi import APIRouter, Request, Response

from carelens.core.clock import get_utc_now
from carelens.engines.home.events import format_minute_of_day
from carelens.engines.home.measures import THRESHOLDS
from carelens.engines.home.sensors import RoomUse
from carelens_services.health.days.results import get_chart_data
from carelens_services.health.days.streams import DailyStream
from carelens_services.health.home import service
from carelens_services.health.home.installation import get_installation
from carelens_services.health.home.limits import MINUTE_RANGES, list_limits
from carelens_services.health.home.message_templates import (
    LIMIT_LABELS,
    describe_override,
)
from carelens_services.health.home.weeks import list_weeks
from carelens_services.organisation.http.access import ClinicianSession, OfficeSession
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.schemas import Day
from carelens_services.telemetry.sensors.service import list_sensors
from carelens_web.charts.home import build_occupancy_chart, build_room_graph
from carelens_web.charts.home_weeks import build_weekly_charts
from carelens_web.pages.days import build_days_view
from carelens_web.rendering import render_page

router = APIRouter()

# Workers refresh a home's state every 15 minutes while it has recent events.
MAX_STATE_AGE = timedelta(minutes=30)
# A sensor with no event for this long has an unknown status.
SENSOR_IDLE_TIMEOUT = timedelta(days=1)
# The sensors page refreshes itself for this long after a walk test starts.
WALK_TEST_DURATION = timedelta(minutes=30)


@router.get("/residents/{resident_id}/home", name="home_page")
def show_home_page(
    request: Request,
    resident_id: UUID,
    scope: ClinicianSession,
    until: Day | None = None,
) -> Response:
    resident = scope.get(Resident, resident_id)
    view = build_days_view(scope, resident, DailyStream.HOME, THRESHOLDS, until)
    home = service.get_home_state(scope, resident)
    occupancy_chart, weekly_charts = None, []
    if dates := [day.day for day in view.days]:
        chart_data_by_day = get_chart_data(
            scope, resident, DailyStream.HOME, dates[0], dates[-1]
        )
        occupancy_chart = build_occupancy_chart(dates, chart_data_by_day)
        weekly_charts = build_weekly_charts(list_weeks(scope, resident, dates[-1]))
    return render_page(
        request,
        "residents/home.html",
        resident=resident,
        view=view,
        home=home,
        stale=home and get_utc_now() - home.looked_at > MAX_STATE_AGE,
        plan=service.get_floor_plan(scope, resident),
        quiet_before=get_utc_now() - SENSOR_IDLE_TIMEOUT,
        graph=build_room_graph(home) if home and home.rooms else None,
        strip=occupancy_chart,
        weekly_charts=weekly_charts,
        limits=list_limits(scope, resident),
    )


@router.get("/residents/{resident_id}/home/plan", name="floor_plan_page")
def show_floor_plan_page(
    request: Request, resident_id: UUID, scope: ClinicianSession
) -> Response:
    resident = scope.get(Resident, resident_id)
    home, plan = (
        service.get_home_state(scope, resident),
        service.get_floor_plan(scope, resident),
    )
    sensors = [record.to_engine_sensor() for record in list_sensors(scope, resident.id)]
    rooms = sorted(
        {
            sensor.room
            for sensor in sensors
            if sensor.is_motion_sensor and sensor.is_counted
        }
    )
    doors = plan.doors or (home.doors if home else [])
    activities = (*(home.activities if home else ()), *plan.activities)
    return render_page(
        request,
        "residents/floor_plan.html",
        resident=resident,
        plan=plan,
        rooms=rooms,
        pairs=list(combinations(rooms, 2)),
        doors={tuple(sorted(door.between)) for door in doors},
        activities={activity.name: activity.rooms for activity in activities},
    )


@router.get("/residents/{resident_id}/home/limits", name="limits_page")
def show_limits_page(
    request: Request, resident_id: UUID, scope: ClinicianSession
) -> Response:
    resident = scope.get(Resident, resident_id)
    return render_page(
        request,
        "residents/limits.html",
        resident=resident,
        limits=list_limits(scope, resident),
        labels=LIMIT_LABELS,
        ranges=MINUTE_RANGES,
        describe_override=describe_override,
        format_minute_of_day=format_minute_of_day,
    )


@router.get("/residents/{resident_id}/sensors", name="sensors_page")
def show_sensors_page(
    request: Request, resident_id: UUID, scope: OfficeSession
) -> Response:
    resident = scope.get(Resident, resident_id)
    installation = get_installation(scope, resident)
    started_at = installation.walk_test_at
    return render_page(
        request,
        "residents/sensors.html",
        resident=resident,
        installation=installation,
        is_walking=bool(started_at and get_utc_now() - started_at < WALK_TEST_DURATION),
        uses=list(RoomUse),
    )
