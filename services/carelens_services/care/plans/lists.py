"""Search, filter and sort definitions for care plans."""

from uuid import UUID

from sqlalchemy import select

from carelens_services.care.plans.models import CarePlan
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.listing import Listing, ListQuery, NameLookup, Sorts


class PlanFilter(ListQuery):
    resident_id: UUID | None = None


def build_plan_listing(list_query: PlanFilter) -> Listing[CarePlan]:
    query, resident_name = select(CarePlan), NameLookup(CarePlan.resident_id, Resident)
    if list_query.resident_id:
        query = query.filter_by(resident_id=list_query.resident_id)
    sorts: Sorts = {
        "resident": resident_name.join_for_sort,
        "time": CarePlan.start_time,
    }
    return Listing(query, sorts, "resident", search_columns=[resident_name.match_word])
