"""Guided enrolment: a caregiver performs each task between a start and a stop, which
label the interval.
"""

from collections import Counter
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import select

from carelens.core import intervals
from carelens.core.clock import SECOND_US, from_us, get_utc_now, to_us
from carelens.core.errors import InputError
from carelens.core.samples import Span
from carelens.core.streams import Stream
from carelens.engines.activity.catalogue import OTHER
from carelens_services.care.recognition import schemas
from carelens_services.care.recognition.model_selection import (
    format_model_name,
    request_training,
    select_caregiver_models,
)
from carelens_services.care.recognition.models import EnrolmentRecording
from carelens_services.care.recognition.training_manifest import (
    LabelledIntervals,
    as_intervals,
    find_sufficient_labels,
    load_labelled_intervals,
    sum_seconds_by_label,
)
from carelens_services.care.tasks.schemas import TaskOut
from carelens_services.care.tasks.service import get_task_catalogue
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.people.models import Caregiver
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError, NotFoundError
from carelens_services.telemetry.devices.assignments import list_assignments
from carelens_services.telemetry.devices.models import Device
from carelens_services.telemetry.devices.service import serialize_devices
from carelens_services.telemetry.labels.models import Label, LabelKind, LabelSource
from carelens_services.telemetry.labels.service import add_label

# Trimmed from each end of a recording, where the caregiver is handling the phone.
PHONE_HANDLING_MARGIN = timedelta(seconds=3)
MIN_LABEL_DURATION = timedelta(seconds=5)
MAX_RECORDING_DURATION = timedelta(minutes=10)
MAX_LABEL_DURATION = timedelta(hours=2)
MAX_SENDING_GAP = timedelta(seconds=90)
_OTHER_MOVEMENT = TaskOut(
    key=OTHER,
    name="Other movement",
    technique="Do anything that is none of the tasks: walk about, sit, stand and talk, "
    "write, use your phone. This teaches the model what not to count.",
)


def get_recordable_tasks(scope: TenantSession) -> dict[str, TaskOut]:
    tasks = [task for task in get_task_catalogue(scope).values() if task.sensed]
    return {task.key: task for task in (*tasks, _OTHER_MOVEMENT) if not task.retired}


def start_recording(
    scope: TenantSession, caregiver: Caregiver, task: str
) -> EnrolmentRecording:
    _check_recordable(scope, task)
    if find_active_recording(scope, caregiver):
        raise ConflictError("A recording is running. Stop or discard it first.")
    return scope.add(EnrolmentRecording(caregiver_id=caregiver.id, task=task))


def find_active_recording(
    scope: TenantSession, caregiver: Caregiver
) -> EnrolmentRecording | None:
    return scope.first(select(EnrolmentRecording).filter_by(caregiver_id=caregiver.id))


def stop_recording(scope: UserSession, caregiver: Caregiver) -> Label:
    if (recording := find_active_recording(scope, caregiver)) is None:
        raise ConflictError("No recording is running.")
    start, end = (
        recording.started_at + PHONE_HANDLING_MARGIN,
        get_utc_now() - PHONE_HANDLING_MARGIN,
    )
    if end - start > MAX_RECORDING_DURATION:
        raise ConflictError(
            "This ran for over 10 minutes, so it surely holds more than the task. "
            "Discard it and record again."
        )
    if end - start < MIN_LABEL_DURATION:
        raise ConflictError("That is too short to learn from. Keep going a little.")
    scope.session.delete(recording)
    return label_interval(
        scope, caregiver.id, recording.task, start, end, LabelSource.ENROLMENT
    )


def label_interval(
    scope: UserSession,
    caregiver_id: UUID,
    task: str,
    start: datetime,
    end: datetime,
    source: LabelSource,
) -> Label:
    _check_recordable(scope, task)
    if (
        not MIN_LABEL_DURATION <= end - start <= MAX_LABEL_DURATION
        or end > get_utc_now()
    ):
        raise InputError("A label marks between 5 seconds and 2 hours of the past.")
    span = Span(to_us(start), to_us(end), task)
    request_training(scope)
    return add_label(scope, caregiver_id, LabelKind.ACTIVITY, span, source)


def remove_label(scope: TenantSession, caregiver: Caregiver, label_id: UUID) -> None:
    label = scope.get(Label, label_id)
    if label.person_id != caregiver.id or label.source is not LabelSource.ENROLMENT:
        raise NotFoundError("No such recording.")
    scope.session.delete(label)
    request_training(scope)


def build_enrolment_progress(
    scope: TenantSession, caregiver: Caregiver
) -> schemas.EnrolmentProgress:
    labelled_intervals = load_labelled_intervals(scope, caregiver)
    model = scope.first(select_caregiver_models(scope, caregiver.id))
    counts = Counter(bout.label for bout in labelled_intervals.bouts)
    seconds, sufficient_labels = (
        sum_seconds_by_label(labelled_intervals.bouts),
        find_sufficient_labels(labelled_intervals.bouts),
    )
    label_query = select(Label).filter_by(
        person_id=caregiver.id, kind=LabelKind.ACTIVITY
    )
    latest_labels = scope.all(label_query.order_by(Label.created_at.desc()).limit(10))
    recording = find_active_recording(scope, caregiver)
    return schemas.EnrolmentProgress(
        wearables=_list_wearables(scope, caregiver),
        tasks=[
            schemas.TaskProgress(
                task=key,
                name=task.name,
                technique=task.technique,
                recordings=counts[key],
                seconds=seconds[key],
                is_enough=key in sufficient_labels,
                is_learned=bool(model and key in model.report["tasks"]),
            )
            for key, task in get_recordable_tasks(scope).items()
        ],
        take=schemas.EnrolmentRecordingOut.model_validate(recording)
        if recording
        else None,
        latest_labels=[
            to_label_schema(label, labelled_intervals) for label in latest_labels
        ],
        model=format_model_name(model) if model else None,
        model_summary=model.summary if model else None,
    )


def to_label_schema(
    label: Label, labelled_intervals: LabelledIntervals
) -> schemas.LabelOut:
    label_bounds = as_intervals([(label.start_us, label.end_us)])
    return schemas.LabelOut(
        id=label.id,
        task=label.value,
        starts_at=from_us(label.start_us),
        seconds=round((label.end_us - label.start_us) / SECOND_US),
        source=label.source,
        has_samples=len(
            intervals.compute_intersection(
                label_bounds, labelled_intervals.to_intervals()
            )
        )
        > 0,
    )


def _list_wearables(
    scope: TenantSession, caregiver: Caregiver
) -> list[schemas.WearableOut]:
    current_time = get_utc_now()
    assignments = list_assignments(
        scope, caregiver.id, Stream.IMU, to_us(current_time), to_us(current_time) + 1
    )
    devices = serialize_devices(
        scope, [scope.get(Device, row.device_id) for row in assignments]
    )
    return [
        schemas.WearableOut(
            name=device.name,
            placement=row.placement,
            last_sample_at=device.last_sample_at,
            is_sending=bool(
                device.last_sample_at
                and current_time - device.last_sample_at < MAX_SENDING_GAP
            ),
        )
        for row, device in zip(assignments, devices, strict=True)
        if not device.revoked
    ]


def _check_recordable(scope: TenantSession, task: str) -> None:
    if task not in get_recordable_tasks(scope):
        raise InputError(f"{task!r} is not a task that sensors can learn", field="task")
