"""A visit is all that one resident completed before a Kinect on one local day."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from uuid import UUID

from sqlalchemy import Select, select

from carelens.engines.mobility.performance import MobilityVisit, TaskPerformance
from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.health.assessments.models import (
    Assessment,
    AssessmentCompletion,
    AssessmentMethod,
    Measurement,
    Rater,
    Rating,
)
from carelens_services.health.assessments.records import find_nearest
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession

MAX_RATING_GAP_DAYS = 3

type Trials = Sequence[tuple[MobilityTask, UUID]]


@dataclass(frozen=True)
class StoredVisit:
    """`trials` holds each measurement's task and id, in time order."""

    resident_id: UUID
    day: date
    trials: Trials

    @property
    def tasks(self) -> set[MobilityTask]:
        return {task for task, _ in self.trials}

    @property
    def basis(self) -> str:
        """The measurement ids, as a key that changes with the visit's recordings."""
        return " ".join(id.hex for _, id in self.trials)

    def find_grade(self, ratings: Sequence[Rating], rater: Rater) -> int | None:
        rater_ratings = [rating for rating in ratings if rating.rater is rater]
        rating = find_nearest(rater_ratings, self.day, within_days=MAX_RATING_GAP_DAYS)
        return rating.grade if rating else None


def select_usable_measurements() -> Select[Measurement]:
    return (
        select(Measurement)
        .join(Assessment, Assessment.id == Measurement.assessment_id)
        .where(Assessment.task == Measurement.task, Measurement.refusal.is_(None))
        .where(
            Assessment.completion == AssessmentCompletion.COMPLETED,
            Assessment.method == AssessmentMethod.KINECT,
            ~Assessment.discarded,
        )
        .order_by(Assessment.recorded_at, Assessment.created_at)
    )


def list_visits(
    scope: TenantSession, resident: Resident | None = None
) -> list[StoredVisit]:
    """Return the visits of `resident`, or of everyone, oldest first."""
    residents = [resident] if resident else scope.all(select(Resident))
    zones = {person.id: person.zone for person in residents}
    query = select_usable_measurements().with_only_columns(
        Assessment.resident_id, Assessment.recorded_at, Measurement.task, Measurement.id
    )
    if resident:
        query = query.where(Assessment.resident_id == resident.id)
    trials = defaultdict(list)
    for resident_id, at, task, id in scope.session.execute(query):
        if task and resident_id and resident_id in zones:
            day = at.astimezone(zones[resident_id]).date()
            trials[resident_id, day].append((task, id))
    return [StoredVisit(*key, visit_trials) for key, visit_trials in trials.items()]


def load_visits(
    scope: TenantSession, visits: Collection[StoredVisit]
) -> list[MobilityVisit]:
    return [load_visit(scope, visit.resident_id, visit.trials) for visit in visits]


def load_visit(
    scope: TenantSession, patient_id: UUID, trials: Iterable[tuple[MobilityTask, UUID]]
) -> MobilityVisit:
    performances = defaultdict(list)
    for task, id in trials:
        if stored := scope.first(select(Measurement.performance).filter_by(id=id)):
            performances[task].append(TaskPerformance.from_bytes(stored))
    return MobilityVisit(str(patient_id), dict(performances))
