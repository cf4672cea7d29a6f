"""The setup steps from an empty organisation to its first result, with completion
derived from its data.
"""

from typing import Any

from sqlalchemy import Select, select

from carelens.core.streams import Stream
from carelens_services.care.visits.models import Visit, VisitTask
from carelens_services.health.assessments.models import Measurement
from carelens_services.health.days.models import StoredResult
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.model_store.models import ModelKind, StoredModel
from carelens_services.reporting.today.schemas import Checklist, ChecklistStep
from carelens_services.telemetry.devices.models import Contact, Device


def build_checklist(scope: TenantSession) -> Checklist:
    def build_step(title: str, page: str, *queries: Select[Any]) -> ChecklistStep:
        is_done = any(scope.first(query) is not None for query in queries)
        return ChecklistStep(title=title, page=page, is_done=is_done)

    wearables = select(Device.id).filter_by(stream=Stream.IMU)
    home_devices = select(Device.id).where(Device.stream != Stream.IMU)
    has_contact = Device.id.in_(select(Contact.device_id))
    invited_caregivers = select(Caregiver.id).where(Caregiver.user_id.is_not(None))
    audited_tasks = select(VisitTask.id).where(VisitTask.verdict.is_not(None))
    resident_step = build_step("Add a resident", "/residents", select(Resident.id))
    return Checklist(
        visits=[
            resident_step,
            build_step("Add a caregiver", "/caregivers", select(Caregiver.id)),
            build_step("Invite them to sign in", "/caregivers", invited_caregivers),
            build_step("Add their wearables", "/devices", wearables),
            build_step(
                "Connect it, so that it sends", "/devices", wearables.where(has_contact)
            ),
            build_step(
                "Have them record a few tasks",
                "/caregivers",
                select(StoredModel.id).filter_by(kind=ModelKind.ACTIVITY_POOL),
            ),
            build_step("Give the resident a care plan", "/residents", select(Visit.id)),
            build_step("See the first audited visit", "/visits", audited_tasks),
        ],
        health=[
            resident_step,
            build_step("Add a camera, room hub or Kinect", "/devices", home_devices),
            build_step(
                "Connect it, so that it sends",
                "/devices",
                home_devices.where(has_contact),
            ),
            build_step(
                "See the first day or assessment",
                "/residents",
                select(StoredResult.id),
                select(Measurement.id),
            ),
        ],
    )
