"""Results that need no worker: a phone's motion, a time, or that there is neither."""

from datetime import datetime, timedelta
from uuid import UUID, uuid4, uuid5

import numpy as np

from carelens.core.clock import SECOND_US, get_utc_now
from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens.engines.mobility import pocket
from carelens.engines.mobility.measures import Measures
from carelens.engines.mobility.skeleton import RATE_HZ, UnusableRecordingError
from carelens.engines.mobility.tasks import TIMED_TASKS, MobilityTask
from carelens_services.health.assessments.models import (
    Assessment,
    AssessmentCompletion,
    AssessmentMethod,
    Measurement,
)
from carelens_services.health.assessments.schemas import (
    MeasurementResult,
    MotionRow,
    NewAssessment,
    OfflineSubmission,
    TimedPhase,
)
from carelens_services.health.assessments.service import check_not_future
from carelens_services.health.assessments.updates import request_updates
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.people.consent import check_consent
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.schemas import to_utc

WALK_4M_DISTANCE_M = 4


def derive_row_id(scope: UserSession, submission: OfflineSubmission) -> UUID:
    """Return an id that is the same each time that this user sends the submission."""
    key = submission.submission_id
    return uuid5(scope.user.id, key) if key else uuid4()


def compute_event_time(submission: OfflineSubmission) -> datetime:
    return get_utc_now() - timedelta(seconds=submission.age_s)


def add_assessment(scope: UserSession, new: NewAssessment) -> Assessment:
    resident, id = (
        scope.get(Resident, new.resident_id, lock=True),
        derive_row_id(scope, new),
    )
    if assessment := scope.session.get(Assessment, id):
        return assessment
    recorded_at = (
        to_utc(new.recorded_at, resident.zone)
        if new.recorded_at
        else compute_event_time(new)
    )
    check_not_future(recorded_at)
    method, measurement = AssessmentMethod.TYPED, None
    if new.motion:
        check_consent(scope, resident.id, recorded_at, field="motion")
        method, measurement = (
            AssessmentMethod.PHONE,
            _measure_motion(new.task, new.motion),
        )
    elif new.duration_s:
        method = AssessmentMethod.STOPWATCH if new.by_stopwatch else method
        measurement = _measure_duration(new.task, new.duration_s)
    elif new.completion is AssessmentCompletion.COMPLETED:
        raise InputError("is needed for a completed task", field="duration_s")
    details = new.model_dump(
        include={"resident_id", "task", "completion", "aid", "help", "note"}
    )
    assessment = scope.add(
        Assessment(id=id, method=method, recorded_at=recorded_at, **details)
    )
    if measurement:
        measurement.assessment_id = id
        scope.add(measurement)
    scope.session.refresh(assessment, ["measurement"])
    request_updates(scope, resident.id)
    return assessment


def _measure_duration(task: MobilityTask, duration_s: float) -> Measurement:
    if task not in TIMED_TASKS:
        raise InputError(
            f"with a time, must be one of {', '.join(TIMED_TASKS)}", field="task"
        )
    speed_m_s = (
        WALK_4M_DISTANCE_M / duration_s if task is MobilityTask.WALK_4M else None
    )
    measures = Measures(
        start_s=0, end_s=duration_s, duration_s=duration_s, gait_speed_m_s=speed_m_s
    )
    result = MeasurementResult(measures=measures, phases=[])
    return Measurement(task=task, result=result.model_dump(mode="json"))


def _measure_motion(task: MobilityTask, rows: list[MotionRow]) -> Measurement:
    if task is not MobilityTask.TUG:
        raise InputError("with motion, must be tug", field="task")
    time_s, *channels = np.array(sorted(rows)).T
    names = (*pocket.ACC_CHANNELS, *pocket.GYRO_CHANNELS)
    samples = Samples(
        (time_s * SECOND_US).astype(np.int64),
        dict(zip(names, np.array(channels, np.float32), strict=True)),
    )
    try:
        phases = pocket.find_pocket_phases(samples)
    except UnusableRecordingError as refusal:
        return Measurement(task=task, refusal=str(refusal))
    result = MeasurementResult(
        measures=pocket.compute_pocket_measures(phases),
        phases=[
            TimedPhase(
                name=name, start_s=phase.start / RATE_HZ, end_s=phase.end / RATE_HZ
            )
            for name, phase in phases.items()
        ],
    )
    return Measurement(task=task, result=result.model_dump(mode="json"))
