"""Each job kind's handler, queue, priority and interval."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache

from carelens_services.platform.database.connection import Database
from carelens_services.platform.jobs.context import claim_job
from carelens_services.platform.jobs.dispatch import UrgentJobFinder
from carelens_services.platform.jobs.execution import Handler, execute_job
from carelens_services.platform.jobs.kinds import JobKind, Queue
from carelens_services.platform.settings import Settings
lazy from carelens_services.care.plans.scheduling import refresh_visits, schedule_visits
lazy from carelens_services.care.recognition.auditing import audit_visit
lazy from carelens_services.care.recognition.matching import match_wearable_data
lazy from carelens_services.care.recognition.training import (
    train_caregiver_model,
    train_pool_model,
)
lazy from carelens_services.care.visits.home_sensors import check_home_sensors
lazy from carelens_services.care.visits.monitoring import watch_visits
lazy from carelens_services.health.assessments.cohort import group_cohort
lazy from carelens_services.health.assessments.measuring import measure_assessment
lazy from carelens_services.health.assessments.review import (
    estimate_again,
    review_mobility,
)
lazy from carelens_services.health.assessments.training import train_ecog_models
lazy from carelens_services.health.days.closing import close_days
lazy from carelens_services.health.home.monitoring import watch_homes
lazy from carelens_services.health.home.scoring import score_home
lazy from carelens_services.health.weakness.scoring import score_weakness
lazy from carelens_services.health.weakness.training import train_weakness
lazy from carelens_services.ingest.routing import route_samples
lazy from carelens_services.notifications.delivery.sending import deliver_messages
lazy from carelens_services.notifications.triage.notification import deliver_alerts
lazy from carelens_services.reporting.privacy.blocked_samples import (
    delete_refused_samples,
)
lazy from carelens_services.reporting.privacy.erasure import erase_person
lazy from carelens_services.reporting.privacy.retention import expire_samples
lazy from carelens_services.reporting.status.outages import watch_workers
lazy from carelens_services.telemetry.devices.archiving import archive_samples
lazy from carelens_services.telemetry.devices.monitoring import watch_home_devices
lazy from carelens_services.telemetry.samples.compaction import compact_samples


class Priority(IntEnum):
    """In a backlog the lowest value runs first."""

    HIGH = 0
    # Caused by every device's data, so it must not delay a verdict.
    NORMAL = 1
    # Due for all wearables or cameras at once, so it must not delay an urgent alert.
    LOW = 2


@dataclass(frozen=True)
class JobSpec:
    """With `interval_s`, the scheduler requests the job for each organisation."""

    handler: Handler
    queue: Queue
    priority: Priority = Priority.HIGH
    interval_s: float | None = None


# The lambdas keep the imports lazy: a process loads only the engines that it runs.
JOB_TABLE = {
    JobKind.ROUTE_SAMPLES: JobSpec(
        lambda context: route_samples(context), Queue.SCORING, Priority.NORMAL
    ),
    JobKind.ROUTE_WEARABLE_SAMPLES: JobSpec(
        lambda context: route_samples(context), Queue.SCORING, Priority.LOW
    ),
    JobKind.COMPACT_SAMPLES: JobSpec(
        lambda context: compact_samples(context), Queue.TRAINING, Priority.LOW
    ),
    JobKind.ARCHIVE_SAMPLES: JobSpec(
        lambda context: archive_samples(context),
        Queue.TRAINING,
        Priority.LOW,
        interval_s=300,
    ),
    JobKind.DELETE_REFUSED_SAMPLES: JobSpec(
        lambda context: delete_refused_samples(context), Queue.SCORING
    ),
    JobKind.ERASE_PERSON: JobSpec(lambda context: erase_person(context), Queue.SCORING),
    JobKind.EXPIRE_SAMPLES: JobSpec(
        lambda context: expire_samples(context), Queue.TRAINING, interval_s=6 * 3600
    ),
    JobKind.MATCH_WEARABLE_DATA: JobSpec(
        lambda context: match_wearable_data(context), Queue.SCORING, Priority.NORMAL
    ),
    JobKind.TRAIN_POOL_MODEL: JobSpec(
        lambda context: train_pool_model(context), Queue.TRAINING
    ),
    JobKind.TRAIN_CAREGIVER_MODEL: JobSpec(
        lambda context: train_caregiver_model(context), Queue.TRAINING
    ),
    JobKind.AUDIT_VISIT: JobSpec(lambda context: audit_visit(context), Queue.SCORING),
    JobKind.SCHEDULE_VISITS: JobSpec(
        lambda context: schedule_visits(context), Queue.SCORING, interval_s=3600
    ),
    JobKind.CHECK_HOME_SENSORS: JobSpec(
        lambda context: check_home_sensors(context), Queue.SCORING, Priority.LOW
    ),
    JobKind.REFRESH_VISITS: JobSpec(
        lambda context: refresh_visits(context), Queue.SCORING
    ),
    JobKind.WATCH_VISITS: JobSpec(
        lambda context: watch_visits(context), Queue.SCORING, interval_s=60
    ),
    JobKind.WATCH_DEVICES: JobSpec(
        lambda context: watch_home_devices(context), Queue.SCORING, interval_s=60
    ),
    JobKind.MEASURE_ASSESSMENT: JobSpec(
        lambda context: measure_assessment(context), Queue.SCORING
    ),
    JobKind.REVIEW_MOBILITY: JobSpec(
        lambda context: review_mobility(context), Queue.SCORING
    ),
    JobKind.ESTIMATE_ECOG_AGAIN: JobSpec(
        lambda context: estimate_again(context), Queue.SCORING
    ),
    JobKind.TRAIN_ECOG_MODELS: JobSpec(
        lambda context: train_ecog_models(context), Queue.TRAINING
    ),
    JobKind.TRAIN_COHORT_GROUPS: JobSpec(
        lambda context: group_cohort(context), Queue.TRAINING
    ),
    JobKind.CLOSE_DAYS: JobSpec(
        lambda context: close_days(context), Queue.SCORING, interval_s=60
    ),
    JobKind.SCORE_WEAKNESS: JobSpec(
        lambda context: score_weakness(context), Queue.SCORING, Priority.LOW
    ),
    JobKind.SCORE_HOME: JobSpec(
        lambda context: score_home(context), Queue.SCORING, Priority.NORMAL
    ),
    JobKind.WATCH_HOMES: JobSpec(
        lambda context: watch_homes(context), Queue.SCORING, interval_s=60
    ),
    JobKind.TRAIN_WEAKNESS: JobSpec(
        lambda context: train_weakness(context), Queue.TRAINING
    ),
    JobKind.WATCH_WORKERS: JobSpec(
        lambda context: watch_workers(context), Queue.DELIVERY, interval_s=60
    ),
    JobKind.DELIVER_ALERTS: JobSpec(
        lambda context: deliver_alerts(context), Queue.DELIVERY, interval_s=60
    ),
    JobKind.DELIVER_MESSAGES: JobSpec(
        lambda context: deliver_messages(context), Queue.DELIVERY, interval_s=30
    ),
}
QUEUE_BY_KIND = {kind: spec.queue for kind, spec in JOB_TABLE.items()}
INTERVALS_S = {
    kind: spec.interval_s for kind, spec in JOB_TABLE.items() if spec.interval_s
}


def run_job(database: Database, settings: Settings, job_id: int) -> None:
    if context := claim_job(database, settings, job_id):
        execute_job(context, JOB_TABLE[context.kind].handler)


def run_job_in_order(
    database: Database, settings: Settings, queue: Queue, job_id: int
) -> None:
    """Run the due jobs of `queue` that have a higher priority, and then `job_id`."""
    while urgent_id := _get_urgent_job_finder(queue).find_before(database, job_id):
        run_job(database, settings, urgent_id)
    run_job(database, settings, job_id)


@cache
def _get_urgent_job_finder(queue: Queue) -> UrgentJobFinder:
    return UrgentJobFinder(
        {kind: spec.priority for kind, spec in JOB_TABLE.items() if spec.queue is queue}
    )
