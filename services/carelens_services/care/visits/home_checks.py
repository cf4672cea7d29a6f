"""Compares a tap's position and door code with the home's."""

import math
import re
from datetime import datetime

from sqlalchemy import ColumnElement, select

from carelens_services.care.access.models import HomeAccess
from carelens_services.care.access.schemas import GeoPosition
from carelens_services.care.access.service import (
    find_home_access,
    get_home_position,
    is_same_home,
)
from carelens_services.care.visits.evidence import list_sources, set_finding
from carelens_services.care.visits.models import Attendance, Visit
from carelens_services.care.visits.schemas import SourceFinding
from carelens_services.care.visits.service import lock_visits
from carelens_services.care.visits.states import EvidenceSource, SourceResult
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.batches import update_column
from carelens_services.platform.database.tenancy import TenantSession

# A position this near, and at least this accurate, supports the visit.
NEAR_DISTANCE_M = 200
# A position contradicts the visit if it is this far even allowing for its accuracy.
FAR_DISTANCE_M = 500
# Browsers report a 68% or a 95% radius, so a contradiction allows twice the radius.
_ACCURACY_FACTOR = 2
_EARTH_RADIUS_M = 6_371_000


def check_location(scope: TenantSession, visit: Visit, attendance: Attendance) -> None:
    if attendance.check_in_place or attendance.check_out_place:
        home = find_home_access(scope, visit.resident_id)
        _set_location_finding(home, visit, attendance)


def recheck_locations(scope: TenantSession, resident: Resident) -> None:
    """Compare the unapproved visits at the present address with a changed position."""
    home = find_home_access(scope, resident.id)
    visits = select(Visit).where(
        Visit.resident_id == resident.id,
        Visit.place == resident.address,
        Visit.period_id.is_(None),
        Visit.grade.is_not(None),
    )
    lock_visits(scope, visits)
    for visit in scope.all(visits):
        for attendance in visit.present:
            _set_location_finding(home, visit, attendance)


def check_door_code(
    scope: TenantSession,
    visit: Visit,
    attendance: Attendance,
    text: str,
    event_time: datetime,
) -> None:
    """Check the code in `text`. A mistyped or replaced code is inconclusive."""
    if EvidenceSource.DOOR_CODE in list_sources(attendance, SourceResult.SUPPORTS):
        return
    code = re.sub(r"[^A-Z0-9]", "", text.upper())
    is_valid = (HomeAccess.door_secret == code) | (
        (HomeAccess.previous_door_secret == code)
        & (HomeAccess.door_code_issued_at > event_time)
    )
    home = scope.first(select(HomeAccess).where(is_valid))
    if home is None:
        result, detail = (
            SourceResult.INCONCLUSIVE,
            "The code was mistyped or has been replaced.",
        )
    elif is_same_home(visit.resident, scope.get(Resident, home.resident_id)):
        result, detail = SourceResult.SUPPORTS, "It is this home’s code."
    else:
        result, detail = SourceResult.CONTRADICTS, "It is another home’s code."
    set_finding(
        attendance,
        EvidenceSource.DOOR_CODE,
        SourceFinding(result=result, detail=detail),
    )


def erase_distances(scope: TenantSession, row_filter: ColumnElement[bool]) -> None:
    """Remove the distances from the matching attendances, and keep their results."""
    rows = scope.session.execute(
        select(Attendance.id, Attendance.sources).where(row_filter)
    )
    key, erased = (
        EvidenceSource.LOCATION.value,
        {"detail": "The distance has been erased."},
    )
    sources_by_id = {
        id: sources | {key: sources[key] | erased}
        for id, sources in rows
        if sources.get(key)
    }
    update_column(scope, Attendance.sources, sources_by_id)


def compute_distance_m(first: GeoPosition, second: GeoPosition) -> float:
    """Return the great-circle distance, by the haversine formula."""
    first_latitude, second_latitude = (
        math.radians(first.latitude),
        math.radians(second.latitude),
    )
    haversine = (
        math.sin((second_latitude - first_latitude) / 2) ** 2
        + math.cos(first_latitude)
        * math.cos(second_latitude)
        * math.sin(math.radians(second.longitude - first.longitude) / 2) ** 2
    )
    return 2 * _EARTH_RADIUS_M * math.asin(min(math.sqrt(haversine), 1))


def _set_location_finding(
    home: HomeAccess | None, visit: Visit, attendance: Attendance
) -> None:
    is_current = home is not None and home.position_address == visit.resident.address
    home_position = get_home_position(home) if home and is_current else None
    results, sentences = set(), []
    for action, stored_position in (
        ("Checked in", attendance.check_in_place),
        ("Checked out", attendance.check_out_place),
    ):
        if not (home_position and stored_position):
            continue
        position = GeoPosition.model_validate(stored_position)
        distance_m, accuracy_m = (
            compute_distance_m(home_position, position),
            position.accuracy_m or 0,
        )
        if distance_m - _ACCURACY_FACTOR * accuracy_m > FAR_DISTANCE_M:
            results.add(SourceResult.CONTRADICTS)
        elif max(distance_m, accuracy_m) <= NEAR_DISTANCE_M:
            results.add(SourceResult.SUPPORTS)
        margin = f", give or take {_format_distance(accuracy_m)}" if accuracy_m else ""
        sentences.append(
            f"{action} {_format_distance(distance_m)} from the home{margin}."
        )
    precedence = (SourceResult.CONTRADICTS, SourceResult.SUPPORTS)
    result = next(
        (result for result in precedence if result in results),
        SourceResult.INCONCLUSIVE,
    )
    finding = SourceFinding(result=result, detail=" ".join(sentences))
    set_finding(attendance, EvidenceSource.LOCATION, finding if sentences else None)


def _format_distance(distance_m: float) -> str:
    if distance_m < 1000:
        return f"{distance_m:.0f} m"
    return f"{distance_m / 1000:,.{1 if distance_m < 10_000 else 0}f} km"
