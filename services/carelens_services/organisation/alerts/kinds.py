"""Every kind of alert, and the page that shows its evidence."""

from enum import StrEnum
from uuid import UUID

from carelens_services.organisation.accounts.models import Role


class AlertKind(StrEnum):
    WEAKNESS = "weakness"
    HOME = "home"
    STILLNESS = "stillness"
    NO_MORNING_MOVEMENT = "no_morning_movement"
    LONG_BATHROOM_STAY = "long_bathroom_stay"
    NIGHT_EXIT = "night_exit"
    LONG_ABSENCE = "long_absence"
    SINGLE_SENSOR = "single_sensor"
    MOBILITY_UNABLE = "mobility_unable"
    MOBILITY_DECLINE = "mobility_decline"
    ECOG_WORSE = "ecog_worse"
    WEIGHT_LOSS = "weight_loss"
    CONCERN = "concern"
    FALL = "fall"
    DECLINED_CARE = "declined_care"
    UNATTENDED_VISIT = "unattended_visit"
    SILENT_DEVICE = "silent_device"
    FAULTY_SENSOR = "faulty_sensor"
    LOW_BATTERY = "low_battery"
    WRONG_CLOCK = "wrong_clock"
    BLOCKED_CAMERA = "blocked_camera"
    UNUSABLE_LABELS = "unusable_labels"
    STOPPED_WORKER = "stopped_worker"


URGENT_HOME_KINDS = (
    AlertKind.STILLNESS,
    AlertKind.NO_MORNING_MOVEMENT,
    AlertKind.LONG_BATHROOM_STAY,
    AlertKind.NIGHT_EXIT,
    AlertKind.LONG_ABSENCE,
    AlertKind.SINGLE_SENSOR,
)
# The most serious first.
MOBILITY_KINDS = (
    AlertKind.MOBILITY_UNABLE,
    AlertKind.MOBILITY_DECLINE,
    AlertKind.ECOG_WORSE,
    AlertKind.WEIGHT_LOSS,
)
REPORTED_KINDS = (AlertKind.CONCERN, AlertKind.FALL)
# The health source of each kind, which is also a tab of the resident's page.
SOURCE_BY_KIND = {
    AlertKind.WEAKNESS: "weakness",
    **dict.fromkeys((AlertKind.HOME, *URGENT_HOME_KINDS), "home"),
    **dict.fromkeys(MOBILITY_KINDS, "mobility"),
    # These come from no sensor, and belong to the overview.
    **dict.fromkeys((*REPORTED_KINDS, AlertKind.DECLINED_CARE), ""),
}
DEVICE_KINDS = (
    AlertKind.SILENT_DEVICE,
    AlertKind.WRONG_CLOCK,
    AlertKind.BLOCKED_CAMERA,
    AlertKind.FAULTY_SENSOR,
)


def get_audience(kind: AlertKind) -> Role:
    if kind is AlertKind.STOPPED_WORKER:
        return Role.ADMIN
    return Role.CLINICIAN if kind in SOURCE_BY_KIND else Role.COORDINATOR


def build_evidence_path(
    kind: AlertKind, subject_id: UUID, visit_id: UUID | None
) -> str:
    if kind in SOURCE_BY_KIND:
        return f"/residents/{subject_id}/{SOURCE_BY_KIND[kind]}".rstrip("/")
    if kind is AlertKind.UNATTENDED_VISIT:
        return f"/visits/{visit_id}"
    if kind is AlertKind.UNUSABLE_LABELS:
        return f"/caregivers/{subject_id}"
    if kind is AlertKind.STOPPED_WORKER:
        return "/jobs"
    return f"/devices/{subject_id}"
