"""Builds a therapy course for each subject of an INDEX, from first to last visit."""

from collections import defaultdict
from collections.abc import Sequence

from carelens.engines.mobility.cohort import PatientCourse
from carelens.formats.index import ECOG_COLUMNS, IndexEntry
from carelens_cli.console import print_warning
from carelens_cli.mobility_files import IndexedVisit, load_visits


def load_courses(entries: Sequence[IndexEntry]) -> list[PatientCourse]:
    visits_by_subject = defaultdict(list)
    for visit in load_visits(entries):
        visits_by_subject[visit.visit.patient].append(visit)
    courses = []
    for subject, visits in visits_by_subject.items():
        usable_visits = [visit for visit in visits if visit.is_usable]
        hospital_counts = [
            count
            for visit in visits
            if (count := visit.clinical_values.get("hospital_visits")) is not None
        ]
        hospital_visits = int(max(hospital_counts)) if hospital_counts else None
        course = (
            _build_course(usable_visits[0], usable_visits[-1], hospital_visits)
            if usable_visits[1:]
            else None
        )
        if course and course.tasks:
            courses.append(course)
        else:
            print_warning(
                f"Left out {subject}: no task at both their first and last visit."
            )
    return courses


def _build_course(
    before: IndexedVisit, after: IndexedVisit, hospital_visits: int | None
) -> PatientCourse:
    first_values, last_values = before.clinical_values, after.clinical_values
    changes = {
        name: last_values[name] - first_values[name]
        for name in first_values.keys() & last_values.keys()
    }
    weight_change_kg = changes.get("weight_kg")
    return PatientCourse(
        before.visit,
        after.visit,
        None
        if weight_change_kg is None
        else 100 * weight_change_kg / first_values["weight_kg"],
        {
            rater: int(changes[column])
            for rater, column in ECOG_COLUMNS.items()
            if column in changes
        },
        hospital_visits,
    )
