"""The job that groups residents by how their movement changed between two visits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from uuid import UUID

from sqlalchemy import delete

from carelens.core.errors import InputError
from carelens.engines.mobility.cohort import (
    COHORT_CODEC,
    MAX_PATIENTS,
    PatientCourse,
    analyse_cohort,
)
from carelens_services.health.assessments.models import (
    CohortAnalysis,
    Rater,
    TherapyCycle,
)
from carelens_services.health.assessments.records import (
    ClinicalRecords,
    find_nearest,
    read_records,
)
from carelens_services.health.assessments.schemas import CohortOut, CourseOut
from carelens_services.health.assessments.visits import (
    StoredVisit,
    list_visits,
    load_visits,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext

MAX_WEIGHT_GAP_DAYS = 7

_Pair = tuple[StoredVisit, StoredVisit, str | None]


def group_cohort(context: JobContext) -> None:
    with context.open_read_scope() as scope:
        courses = list(_iter_courses(scope))
    result = CohortOut(courses=[course_out for course_out, _ in courses], missing=None)
    try:
        result.analysis = COHORT_CODEC.to_json(
            analyse_cohort([course for _, course in courses])
        )
    except InputError as error:
        result.missing = f"{error.message.capitalize()}."
    with context.open_final_scope() as scope:
        scope.session.execute(delete(CohortAnalysis))
        scope.add(CohortAnalysis(result=result.model_dump(mode="json")))


def _iter_courses(scope: TenantSession) -> Iterator[tuple[CourseOut, PatientCourse]]:
    by_resident: dict[UUID, list[StoredVisit]] = defaultdict(list)
    for visit in list_visits(scope):
        by_resident[visit.resident_id].append(visit)
    for resident_id, visits in list(by_resident.items())[-MAX_PATIENTS:]:
        records = read_records(scope, resident_id)
        for before, after, therapy in _iter_visit_pairs(visits, records.therapy_cycles):
            if before.day < after.day and before.tasks & after.tasks:
                course_out = _describe_course(before, after, therapy, records)
                first, last = load_visits(scope, [before, after])
                changes = {
                    rater.value: change
                    for rater, change in course_out.ecog_changes.items()
                }
                clinical_changes = (
                    course_out.weight_change_pct,
                    changes,
                    course_out.hospital_visits,
                )
                yield course_out, PatientCourse(first, last, *clinical_changes)
                break


def _iter_visit_pairs(
    visits: Sequence[StoredVisit], cycles: Sequence[TherapyCycle]
) -> Iterator[_Pair]:
    """Yield pairs of visits, best first: around therapy, then furthest apart."""
    for cycle in reversed(cycles):
        earlier = [visit for visit in visits if visit.day <= cycle.day]
        later = [
            visit for visit in visits if cycle.last_day and visit.day >= cycle.last_day
        ]
        if earlier:
            yield earlier[-1], later[0] if later else visits[-1], cycle.therapy
    for after in reversed(visits):
        for before in visits:
            yield before, after, None


def _describe_course(
    before: StoredVisit,
    after: StoredVisit,
    therapy: str | None,
    records: ClinicalRecords,
) -> CourseOut:
    first, last = (
        find_nearest(records.weights, visit.day, within_days=MAX_WEIGHT_GAP_DAYS)
        for visit in (before, after)
    )
    weight_change_pct = None
    if first and last and first is not last:
        weight_change_pct = 100 * (last.weight_kg / first.weight_kg - 1)
    return CourseOut(
        resident_id=before.resident_id,
        before=before.day,
        after=after.day,
        therapy=therapy,
        weight_change_pct=weight_change_pct,
        ecog_changes={
            rater: grade_after - grade_before
            for rater in Rater
            if (grade_before := before.find_grade(records.ratings, rater)) is not None
            and (grade_after := after.find_grade(records.ratings, rater)) is not None
        },
        hospital_visits=sum(
            not visit.planned and visit.day >= before.day
            for visit in records.hospital_visits
        ),
    )
