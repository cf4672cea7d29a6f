"""Trains the organisation's pool model and each caregiver's personal model when they
are outdated.
"""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens.core.streams import Stream
from carelens.engines.activity.catalogue import OTHER
from carelens.engines.activity.corpus import read_wear_sessions
from carelens.engines.activity.model import ActivityModel
from carelens.engines.activity.training import (
    PersonRecording,
    personalise_model,
    train_pool,
)
from carelens_services.care.recognition.replays import index_labelled_time
from carelens_services.care.recognition.training_manifest import (
    LabelledIntervals,
    TrainingManifest,
    find_sufficient_labels,
    load_labelled_intervals,
    read_training_data,
    sum_seconds_by_label,
)
from carelens_services.care.tasks.service import add_tasks_for_labels
from carelens_services.care.visits.models import Visit
from carelens_services.organisation.alerts.kinds import (
    AlertKind,
)
from carelens_services.organisation.alerts.models import Severity
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    reconcile_alert,
    reconcile_alerts,
)
from carelens_services.organisation.people.models import Caregiver
from carelens_services.organisation.people.service import list_caregivers
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.model_store.models import ModelKind, StoredModel
from carelens_services.platform.model_store.service import (
    get_current_model,
    save_model,
    select_versions,
)
from carelens_services.telemetry.devices.assignments import list_assignments

# A new pool model retrains every personal model, so labelled time must first grow by
# this factor.
POOL_GROWTH_FACTOR = 1.2
# More caregivers than this add training time and memory, but little new variation.
MAX_POOL_PEOPLE = 60


def train_pool_model(context: JobContext) -> None:
    """Retrain the pool model if needed, and request training for outdated personal
    models.

    This job runs after every new label. Usually it only requests training for that
    label's caregiver.
    """
    with context.open_read_scope() as scope:
        intervals_by_caregiver = {
            caregiver.id: load_labelled_intervals(scope, caregiver)
            for caregiver in list_caregivers(scope)
        }
        manifest = TrainingManifest(
            lessons={
                id: labelled_intervals
                for id, labelled_intervals in intervals_by_caregiver.items()
                if labelled_intervals.bouts
            }
        )
        # Use the newest version even if rolled back, or the same data would train it
        # again.
        stored_model = scope.first(
            select_versions(ModelKind.ACTIVITY_POOL, context.organisation_id)
        )
        trained_on = (
            TrainingManifest.model_validate(stored_model.trained_on)
            if stored_model
            else None
        )
        has_new_placement = bool(
            stored_model and _has_new_placement(scope, manifest, stored_model)
        )
    for caregiver_id, labelled_intervals in manifest.lessons.items():
        index_labelled_time(context, caregiver_id, labelled_intervals)
    model, error_messages = None, dict[UUID, str]()
    if has_new_placement or _needs_new_pool(manifest, trained_on):
        recordings = _load_usable_recordings(context, manifest, error_messages)
        try:
            model = train_pool(
                recordings,
                search_seconds=context.settings.search_seconds,
                on_progress=context.report_progress,
            )
        except InputError as error:
            error_messages = error_messages or dict.fromkeys(
                manifest.lessons, error.message
            )
    with context.open_final_scope() as scope:
        add_tasks_for_labels(scope, {bout.label for bout in manifest.list_bouts()})
        if model:
            _publish_pool(scope, model, manifest)
        for caregiver_id, message in error_messages.items():
            _report_unusable_labels(scope, caregiver_id, message)
        for caregiver_id, labelled_intervals in manifest.lessons.items():
            if _needs_personal_model(scope, caregiver_id, labelled_intervals):
                request_job(scope, JobKind.TRAIN_CAREGIVER_MODEL, caregiver_id)


def train_caregiver_model(context: JobContext) -> None:
    with context.open_read_scope() as scope:
        labelled_intervals = load_labelled_intervals(
            scope, scope.get(Caregiver, context.subject_id)
        )
        stored_model = get_current_model(
            scope, ModelKind.ACTIVITY_POOL, context.organisation_id
        )
        if not (
            stored_model
            and _needs_personal_model(scope, context.subject_id, labelled_intervals)
        ):
            return
        pool = ActivityModel.from_bytes(stored_model.data)
        samples, bouts = read_training_data(
            scope, context.subject_id, labelled_intervals
        )
    try:
        model = personalise_model(
            pool,
            PersonRecording(samples, bouts, labelled_intervals.handedness),
            search_seconds=context.settings.search_seconds / 3,
        )
    except InputError as error:
        with context.open_final_scope() as scope:
            _report_unusable_labels(scope, context.subject_id, error.message)
        return
    trained_on = TrainingManifest(
        lessons={context.subject_id: labelled_intervals}, pool_id=stored_model.id
    )
    with context.open_final_scope() as scope:
        save_model(
            scope,
            ModelKind.ACTIVITY_PERSONAL,
            context.subject_id,
            data=model.to_bytes(),
            summary=f"Macro F1 {model.report['macro_f1']:.2f} on their held-back "
            f"recordings; the pool alone has {model.report['pool_macro_f1']:.2f}.",
            report=model.report | {"tasks": model.tasks},
            trained_on=trained_on.model_dump(mode="json"),
            published=bool(model.report["beats_pool"]),
        )
        reconcile_alert(scope, context.subject_id, AlertKind.UNUSABLE_LABELS, [])


def _is_trainable(manifest: TrainingManifest) -> bool:
    bouts = manifest.list_bouts()
    return (
        bool(find_sufficient_labels(bouts) - {OTHER})
        and len(sum_seconds_by_label(bouts)) > 1
    )


def _needs_new_pool(
    manifest: TrainingManifest, trained_on: TrainingManifest | None
) -> bool:
    if not _is_trainable(manifest) or trained_on is None:
        return _is_trainable(manifest)
    new_bouts, old_bouts = manifest.list_bouts(), trained_on.list_bouts()
    return (
        bool(find_sufficient_labels(new_bouts) - find_sufficient_labels(old_bouts))
        or sum_seconds_by_label(new_bouts).total()
        >= POOL_GROWTH_FACTOR * sum_seconds_by_label(old_bouts).total()
        or any(
            id not in manifest.lessons
            or manifest.lessons[id].is_inconsistent_with(labelled_intervals)
            for id, labelled_intervals in trained_on.lessons.items()
        )
    )


def _has_new_placement(
    scope: TenantSession, manifest: TrainingManifest, pool: StoredModel
) -> bool:
    """Return whether new labels are from a placement for which `pool` has no inputs."""
    trained_on = TrainingManifest.model_validate(pool.trained_on)
    pool_placements = {None, *pool.report.get("importance", ())}
    return _is_trainable(manifest) and any(
        assignment.placement not in pool_placements
        for id, labelled_intervals in manifest.lessons.items()
        if labelled_intervals != trained_on.lessons.get(id)
        for bout in labelled_intervals.bouts[-1:]
        for assignment in list_assignments(
            scope, id, Stream.IMU, bout.start_us, bout.end_us
        )
    )


def _needs_personal_model(
    scope: TenantSession, caregiver_id: UUID, labelled_intervals: LabelledIntervals
) -> bool:
    pool = get_current_model(scope, ModelKind.ACTIVITY_POOL, scope.organisation_id)
    manifest = TrainingManifest(
        lessons={caregiver_id: labelled_intervals}, pool_id=pool.id if pool else None
    )
    if pool is None or not _is_trainable(manifest):
        return False
    # This pool has no held-out classifier for the caregiver to validate a personal
    # model against.
    is_too_small = pool.report["validation"] != "by_person"
    if is_too_small and str(caregiver_id) in pool.trained_on["lessons"]:
        return False
    latest_model = scope.first(
        select_versions(ModelKind.ACTIVITY_PERSONAL, caregiver_id)
    )
    return (
        latest_model is None
        or TrainingManifest.model_validate(latest_model.trained_on) != manifest
    )


def _load_usable_recordings(
    context: JobContext, manifest: TrainingManifest, error_messages: dict[UUID, str]
) -> list[PersonRecording]:
    """Load each caregiver's training data, and record the errors of unusable data in
    `error_messages`.

    One caregiver's faulty device must not prevent training on the others.
    """

    def rank_by_variety(id: UUID) -> tuple[int, int]:
        bouts = manifest.lessons[id].bouts
        return -len(sum_seconds_by_label(bouts)), bouts[0].start_us

    recordings = []
    for id in sorted(manifest.lessons, key=rank_by_variety)[:MAX_POOL_PEOPLE]:
        with context.open_read_scope() as scope:
            samples, bouts = read_training_data(scope, id, manifest.lessons[id])
        recording = PersonRecording(samples, bouts, manifest.lessons[id].handedness)
        try:
            read_wear_sessions([recording])
            recordings.append(recording)
        except InputError as error:
            error_messages[id] = error.message
    return recordings


def _publish_pool(
    scope: TenantSession, model: ActivityModel, trained_on: TrainingManifest
) -> None:
    save_model(
        scope,
        ModelKind.ACTIVITY_POOL,
        scope.organisation_id,
        data=model.to_bytes(),
        summary=_format_pool_summary(model.report),
        report=model.report | {"tasks": model.tasks},
        trained_on=trained_on.model_dump(mode="json"),
    )
    reconcile_alerts(
        scope, AlertKind.UNUSABLE_LABELS, dict.fromkeys(trained_on.lessons, ())
    )
    pending_visit_ids = select(Visit.id).filter_by(
        is_model_pending=True, period_id=None
    )
    for visit_id in scope.all(pending_visit_ids):
        request_job(scope, JobKind.AUDIT_VISIT, visit_id)


def _format_pool_summary(report: Mapping[str, Any]) -> str:
    held_out_unit = "people" if report["validation"] == "by_person" else "recordings"
    people_text = f"{report['people']} people" if report["people"] > 1 else "one person"
    return (
        f"Learned from {people_text}. Macro F1 {report['macro_f1']:.2f} "
        f"on {held_out_unit} left "
        f"out of training; about {report['review_share']:.0%} of five-task visits "
        "would need a person to look."
    )


def _report_unusable_labels(
    scope: TenantSession, caregiver_id: UUID, message: str
) -> None:
    candidate = AlertCandidate(
        severity=Severity.LOW,
        summary=f"Their labelled recordings cannot be learned from: {message}.",
        started_at=get_utc_now(),
        last_true_at=get_utc_now(),
    )
    reconcile_alert(scope, caregiver_id, AlertKind.UNUSABLE_LABELS, [candidate])
