"""Adds the recent trend of the source that determined each resident's rank."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

from sqlalchemy import select

from carelens.core.clock import get_utc_now, list_dates
from carelens_services.health.assessments.models import Assessment, Measurement
from carelens_services.health.days.models import StoredResult
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.reporting.today.priorities import (
    MAX_MOBILITY_AGE,
    MOBILITY_SOURCE,
    TREND_DAYS,
)
from carelens_services.reporting.today.schemas import ResidentPriority


def add_trends(scope: TenantSession, priorities: Sequence[ResidentPriority]) -> None:
    zones = dict(scope.session.execute(select(Resident.id, Resident.timezone)).all())
    for daily_stream in DailyStream:
        stream_priorities = [
            priority for priority in priorities if priority.source == daily_stream
        ]
        _add_score_trends(scope, daily_stream, stream_priorities, zones)
    _add_speed_trends(
        scope,
        [priority for priority in priorities if priority.source == MOBILITY_SOURCE],
    )


def _add_score_trends(
    scope: TenantSession,
    daily_stream: DailyStream,
    priorities: Sequence[ResidentPriority],
    zones: Mapping[UUID, str],
) -> None:
    row = StoredResult
    score_query = select(row.resident_id, row.day, row.score).where(
        row.resident_id.in_([priority.resident.id for priority in priorities]),
        row.stream == daily_stream.stream,
        row.day >= get_utc_now().date() - timedelta(days=TREND_DAYS + 1),
    )
    rows = scope.session.execute(score_query.order_by(row.id)).all()
    scores = {(resident_id, day): score for resident_id, day, score in rows}
    days_by_zone = {zone: _list_trend_days(zone) for zone in set(zones.values())}
    for priority in priorities:
        resident_id = priority.resident.id
        priority.trend = [
            scores.get((resident_id, day)) for day in days_by_zone[zones[resident_id]]
        ]
        priority.trend_of = f"{daily_stream.title()} score, last {TREND_DAYS} days"


def _list_trend_days(zone: str) -> list[date]:
    today = get_utc_now().astimezone(ZoneInfo(zone)).date()
    return list(list_dates(today - timedelta(TREND_DAYS), today - timedelta(1)))


def _add_speed_trends(
    scope: TenantSession, priorities: Sequence[ResidentPriority]
) -> None:
    speed = Measurement.result["measures"]["gait_speed_m_s"].as_float()
    speed_query = (
        select(Assessment.resident_id, Assessment.task, speed)
        .join(Assessment.measurement)
        .where(
            Assessment.resident_id.in_(
                [priority.resident.id for priority in priorities]
            )
        )
        .where(Assessment.recorded_at >= get_utc_now() - MAX_MOBILITY_AGE)
        .where(~Assessment.discarded, Measurement.refusal.is_(None))
        .order_by(Assessment.recorded_at)
    )
    speeds = defaultdict(list)
    for resident_id, task, value in scope.session.execute(speed_query):
        if value and value > 0:
            speeds[resident_id].append((task, value))
    for priority in priorities:
        resident_speeds = speeds[priority.resident.id]
        tasks = [task for task, _ in resident_speeds]
        # Speeds from different tasks are not comparable.
        most_common_task = max(tasks, key=tasks.count, default=None)
        priority.trend = [
            value for task, value in resident_speeds if task is most_common_task
        ][-TREND_DAYS:]
        priority.trend_of = "Gait speed, last 3 months"
