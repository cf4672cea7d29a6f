"""Each local midnight closes a day, whether or not anything was sent in it."""

from datetime import timedelta

from sqlalchemy import select

from carelens.core.clock import compute_day_bounds_us, to_us
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.people.service import (
    get_local_today,
    list_residents,
)
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import request_job
from carelens_services.telemetry.devices.models import Assignment, Device

# Midnight may have passed between the last run's clock reading and its end.
_OVERLAP = timedelta(seconds=30)


def close_days(context: JobContext) -> None:
    """Requests scores for the days that have ended since this last ran."""
    with context.open_final_scope() as scope:
        last_run_at = scope.get(Job, context.job_id).finished_at
        assigned_streams = select(Assignment.resident_id, Device.stream).join(Device)
        monitored = set(scope.session.execute(assigned_streams.distinct()))
        for resident in list_residents(scope):
            since = last_run_at - _OVERLAP if last_run_at else resident.created_at
            end_us = compute_day_bounds_us(get_local_today(resident), resident.zone)[0]
            for daily in DailyStream:
                if to_us(since) < end_us and (resident.id, daily.stream) in monitored:
                    request_job(
                        scope,
                        daily.job,
                        resident.id,
                        start_us=to_us(since),
                        end_us=end_us,
                    )
