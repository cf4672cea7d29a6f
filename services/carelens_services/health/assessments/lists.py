"""How assessments are searched, filtered and sorted."""

from uuid import UUID

from pydantic import Field
from sqlalchemy import select

from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.health.assessments.models import Assessment
from carelens_services.health.assessments.service import IS_WAITING
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.listing import Listing, ListQuery, NameLookup, Sorts


class AssessmentFilter(ListQuery):
    resident_id: UUID | None = None
    task: MobilityTask | None = None
    is_reference: bool | None = None
    waiting: bool | None = Field(None, description="Whether it is still to assign.")


def build_assessment_listing(list_query: AssessmentFilter) -> Listing[Assessment]:
    filters = list_query.model_dump(
        include={"resident_id", "task", "is_reference"}, exclude_none=True
    )
    query = select(Assessment).filter_by(**filters)
    if list_query.waiting is not None:
        query = query.where(IS_WAITING if list_query.waiting else ~IS_WAITING)
    resident = NameLookup(Assessment.resident_id, Resident)
    sorts: Sorts = {"time": Assessment.recorded_at, "resident": resident.join_for_sort}
    return Listing(
        query, sorts, "-time", search_columns=[resident.match_word, Assessment.note]
    )
