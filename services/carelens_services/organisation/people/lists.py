"""How caregivers and residents are searched, filtered and sorted."""

from datetime import date

from pydantic import Field
from sqlalchemy import func, select

from carelens_services.organisation.people.models import (
    Caregiver,
    Resident,
    ResidentStatus,
    StatusChange,
)
from carelens_services.platform.listing import Listing, ListQuery, to_lowercase


class CaregiverFilter(ListQuery):
    has_account: bool | None = None


class ResidentFilter(ListQuery):
    status: ResidentStatus | None = Field(None, description="Where they are today.")


def build_caregiver_listing(list_query: CaregiverFilter) -> Listing[Caregiver]:
    query = select(Caregiver).filter_by(is_anonymized=False)
    if list_query.has_account is not None:
        query = query.where(Caregiver.user_id.is_not(None) == list_query.has_account)
    sorts = {"name": to_lowercase(Caregiver.name), "added": Caregiver.created_at}
    return Listing(query, sorts, "name", search_columns=[Caregiver.name])


def build_resident_listing(
    list_query: ResidentFilter, today: date
) -> Listing[Resident]:
    query = select(Resident).filter_by(is_anonymized=False)
    if list_query.status:
        latest_status = (
            select(StatusChange.status)
            .where(StatusChange.resident_id == Resident.id, StatusChange.since <= today)
            .order_by(StatusChange.since.desc())
            .limit(1)
        )
        status = func.coalesce(
            latest_status.scalar_subquery(), ResidentStatus.HOME.value
        )
        query = query.where(status == list_query.status)
    sorts = {
        "name": to_lowercase(Resident.name),
        "address": to_lowercase(Resident.address),
    }
    return Listing(
        query, sorts, "name", search_columns=[Resident.name, Resident.address]
    )
