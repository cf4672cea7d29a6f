"""The job that learns each rater's ECOG grades, or says what is missing for that."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import select

from carelens.engines.mobility import grades
from carelens.engines.mobility.evaluation import (
    EVALUATION_CODEC,
    MIN_PATIENTS,
    ModelEvaluation,
)
from carelens.engines.mobility.features import MAX_REFERENCES, select_references
from carelens.engines.mobility.tasks import MobilityTask
from carelens.engines.mobility.training import MobilityTrainingResult, train_model
from carelens_services.health.assessments.models import (
    MODEL_KIND_BY_RATER,
    Assessment,
    EcogTrainingStatus,
    Measurement,
    MobilityStatus,
    Rater,
    Rating,
)
from carelens_services.health.assessments.schemas import NO_RATED_VISITS
from carelens_services.health.assessments.visits import (
    StoredVisit,
    list_visits,
    load_visit,
    load_visits,
    select_usable_measurements,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.model_store.service import save_model

# Older visits add little, and the SVM's time grows with the square of their number.
MAX_VISITS = 2000

type GradedVisits = Sequence[tuple[StoredVisit, int]]
# Each healthy reference's patient id, task and measurement id.
type References = Sequence[tuple[UUID, MobilityTask, UUID]]


@dataclass(frozen=True)
class _TrainingSet:
    """The training data of one rater's model."""

    rater: Rater
    graded_visits: GradedVisits
    references: References

    @property
    def digest(self) -> str:
        document = {
            "version": 1,
            "rater": self.rater,
            "visits": [
                [visit.resident_id, visit.day, visit.trials, grade]
                for visit, grade in self.graded_visits
            ],
            "references": self.references,
        }
        return hashlib.sha256(json.dumps(document, default=str).encode()).hexdigest()

    @property
    def visits(self) -> list[StoredVisit]:
        return [visit for visit, _ in self.graded_visits]

    def build_labels(self) -> list[str]:
        visit_grades = [grade for _, grade in self.graded_visits]
        bands = grades.merge_rare_grades(
            visit_grades, [str(visit.resident_id) for visit in self.visits]
        )
        return [band.label for grade in visit_grades for band in bands if grade in band]


def train_ecog_models(context: JobContext) -> None:
    """Train the models whose training data has changed. It is idempotent."""
    with context.open_read_scope() as scope:
        trained_digests = set(scope.all(select(EcogTrainingStatus.digest)))
        training_sets = [
            training_set
            for training_set in _build_training_sets(scope)
            if training_set.digest not in trained_digests
        ]
    for number, training_set in enumerate(training_sets):
        context.report_progress(number / len(training_sets))
        training = _train_model(context, training_set)
        with context.open_write_scope() as scope:
            _store_training(scope, training_set, training)


def _build_training_sets(scope: TenantSession) -> list[_TrainingSet]:
    visits, ratings = list_visits(scope), defaultdict(list)
    for rating in scope.all(select(Rating).order_by(Rating.day)):
        ratings[rating.resident_id].append(rating)
    references, training_sets = _list_references(scope), []
    for rater in Rater:
        graded_visits = [
            (visit, grade)
            for visit in visits
            if (grade := visit.find_grade(ratings[visit.resident_id], rater))
            is not None
        ]
        training_sets.append(
            _TrainingSet(rater, graded_visits[-MAX_VISITS:], references)
        )
    return training_sets


def _list_references(scope: TenantSession) -> References:
    query = (
        select_usable_measurements()
        .with_only_columns(Assessment.resident_id, Measurement.id)
        .where(Assessment.is_reference)
        .limit(MAX_REFERENCES)
    )
    return [
        (resident_id or id, task, id)
        for task in MobilityTask
        for resident_id, id in scope.session.execute(
            query.where(Assessment.task == task)
        )
    ]


def _train_model(
    context: JobContext, training_set: _TrainingSet
) -> MobilityTrainingResult | None:
    if len(set(build_labels := training_set.build_labels())) < 2:
        return None
    with context.open_read_scope() as scope:
        visits = load_visits(scope, training_set.visits)
        references = [
            load_visit(scope, patient_id, [(task, id)])
            for patient_id, task, id in training_set.references
        ]
    return train_model(visits, build_labels, select_references(references))


def _store_training(
    scope: TenantSession,
    training_set: _TrainingSet,
    training: MobilityTrainingResult | None,
) -> None:
    """Store the model. Only the newest is used, even if an older one scored better."""
    row = scope.first(select(EcogTrainingStatus).filter_by(rater=training_set.rater))
    row = row or EcogTrainingStatus(rater=training_set.rater)
    earlier_model_id, row.model_id = row.model_id, None
    row.digest, row.rated_visits = training_set.digest, len(training_set.graded_visits)
    row.residents = len({visit.resident_id for visit in training_set.visits})
    row.explanation = _explain_missing_grades(training_set.graded_visits)
    if training and (result := training.model.evaluation):
        row.explanation = _explain_evaluation(result)
        stored = save_model(
            scope,
            MODEL_KIND_BY_RATER[training_set.rater],
            scope.organisation_id,
            data=training.model.to_bytes(),
            summary=f"{result.visit_count} rated visits of "
            f"{result.patient_count} residents. "
            f"{row.explanation} Method: {training.model.ensemble_name}.",
            report={
                "version": 1,
                "recipe": training.model.ensemble_name,
                **EVALUATION_CODEC.to_json(result),
            },
            trained_on=_build_manifest(training_set, training),
            published=result.is_reliable,
        )
        row.model_id = stored.id if stored.published else None
    scope.add(row)
    if row.model_id != earlier_model_id:
        for resident_id in sorted(scope.all(select(MobilityStatus.resident_id))):
            request_job(scope, JobKind.REVIEW_MOBILITY, resident_id)


def _build_manifest(
    training_set: _TrainingSet, training: MobilityTrainingResult
) -> Mapping[str, object]:
    """Return `trained_on`, with each visit's leave-one-resident-out probabilities."""
    held_out = (
        []
        if training.held_out_probabilities is None
        else training.held_out_probabilities.tolist()
    )
    bases = [visit.basis for visit in training_set.visits]
    return {
        "version": 1,
        "residents": sorted({str(visit.resident_id) for visit in training_set.visits}),
        "references": [
            f"{patient_id} {id.hex}" for patient_id, _, id in training_set.references
        ],
        "held_out": dict(zip(bases, held_out, strict=True)),
    }


def _explain_missing_grades(graded_visits: GradedVisits) -> str:
    if not graded_visits:
        return NO_RATED_VISITS
    counts = []
    for grade in sorted({grade for _, grade in graded_visits}):
        resident_ids = [
            visit.resident_id
            for visit, visit_grade in graded_visits
            if visit_grade == grade
        ]
        counts.append(
            f"ECOG {grade} (visits: {len(resident_ids)}, "
            f"residents: {len(set(resident_ids))})"
        )
    return (
        f"It takes two different grades, each at {grades.MIN_VISITS_PER_GRADE} visits "
        f"of {grades.MIN_PATIENTS_PER_GRADE} residents or more. "
        f"So far: {', '.join(counts)}."
    )


def _explain_evaluation(result: ModelEvaluation) -> str:
    if result.patient_count < MIN_PATIENTS:
        return f"It takes rated visits of {MIN_PATIENTS} residents to check a model."
    figures = (
        f"Right at {result.accuracy:.0%} of the visits of residents left out of "
        f"training; always guessing the commonest grade gets "
        f"{result.majority_accuracy:.0%}."
    )
    if result.is_reliable:
        return figures
    return f"{figures} That is no sure lead: rate more residents, of different grades."
