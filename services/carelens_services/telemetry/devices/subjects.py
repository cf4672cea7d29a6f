"""The names of everything that a job, a model or an alert can be about."""

from uuid import UUID

from sqlalchemy import select

from carelens_services.organisation.accounts.service import get_organisation
from carelens_services.organisation.people.service import get_names_by_id
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.telemetry.devices.models import Device


def get_subject_names(scope: TenantSession) -> dict[UUID, str]:
    """Return the names of the organisation, its devices and its people, by id."""
    devices = scope.session.execute(select(Device.id, Device.name))
    return {
        scope.organisation_id: get_organisation(scope).name,
        **dict(devices.all()),
        **get_names_by_id(scope),
    }
