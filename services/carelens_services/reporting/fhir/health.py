"""Ratings and measurements as Observations; model outputs as RiskAssessments."""

from collections.abc import Iterator
from datetime import date
from uuid import UUID

from carelens.engines.mobility.findings import PRIMARY_SCALES, SCALES
from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.health.assessments.models import (
    Assessment,
    AssessmentCompletion,
    Rater,
    Rating,
    Weight,
)
from carelens_services.health.assessments.schemas import AssessmentReview, EstimateOut
from carelens_services.health.days.models import StoredResult
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.people.models import Resident
from carelens_services.reporting.fhir.elements import (
    LOINC,
    Json,
    build_annotations,
    build_carelens_system_urn,
    build_concept,
    build_hl7_system_url,
    build_quantity,
    build_reference,
    build_resource,
    derive_id,
)

_ECOG = build_concept(LOINC, "89247-1", "ECOG performance status")
_ECOG_GRADES = ("LA9622-7", "LA9623-5", "LA9624-3", "LA9625-0", "LA9626-8")
_WEIGHT = build_concept(LOINC, "29463-7", "Body weight")
_TIMED_UP_AND_GO = build_concept(LOINC, "89423-8", "Timed up and go")
_DAILY_BY_STREAM = {daily_stream.stream: daily_stream for daily_stream in DailyStream}


def build_rating_observation(row: Rating) -> Json:
    grade = build_concept(LOINC, _ECOG_GRADES[row.grade], f"ECOG {row.grade}")
    is_self_rated = row.rater is Rater.PATIENT
    performer = (
        build_reference(row.resident_id)
        if is_self_rated
        else {"display": row.rater.title()}
    )
    fields = {
        "code": _ECOG,
        "valueCodeableConcept": grade,
        "interpretation": [grade],
        "performer": [performer],
    }
    return _build_observation(row.id, row.resident_id, "survey", row.day, fields)


def build_weight_observation(row: Weight) -> Json:
    fields = {"code": _WEIGHT, "valueQuantity": build_quantity(row.weight_kg, "kg")}
    return _build_observation(row.id, row.resident_id, "vital-signs", row.day, fields)


def build_mobility_observation(
    row: Assessment, task: MobilityTask, resident: Resident
) -> Json:
    """Return the assessment as an Observation.

    An incomplete task has no value, even if its recording was measured.
    """
    is_complete = row.completion is AssessmentCompletion.COMPLETED
    result = row.measurement.result if row.measurement and is_complete else None
    values = {
        scale: build_quantity(round(value, scale.decimals + 1), scale.unit)
        for name, value in (result["measures"] if result else {}).items()
        if value is not None and (scale := SCALES.get(name))
    }
    headline_scale = PRIMARY_SCALES[task]
    value = values.pop(headline_scale, None)
    absent_reason = "error" if is_complete else "not-performed"
    fields = {
        "code": _TIMED_UP_AND_GO
        if task is MobilityTask.TUG
        else build_concept(
            build_carelens_system_urn("mobility-task"),
            task,
            f"{headline_scale.label}, {task.label}",
        ),
        "valueQuantity": value,
        "dataAbsentReason": None
        if value
        else build_concept(build_hl7_system_url("data-absent-reason"), absent_reason),
        "method": {"text": row.method.label} if result else None,
        "note": build_annotations(row.review["summary"] if row.review else ""),
        "component": [
            {
                "code": build_concept(
                    build_carelens_system_urn("measure"), scale.name, scale.label
                ),
                "valueQuantity": quantity,
            }
            for scale, quantity in values.items()
        ],
    }
    recorded_at = row.recorded_at.astimezone(resident.zone)
    return _build_observation(row.id, resident.id, "exam", recorded_at, fields)


def _build_observation(
    id: UUID, resident_id: UUID, category: str, effective_date: date, fields: Json
) -> Json:
    common_fields = {
        "status": "final",
        "category": [
            build_concept(build_hl7_system_url("observation-category"), category)
        ],
        "subject": build_reference(resident_id),
        "effectiveDateTime": effective_date,
    }
    return build_resource("Observation", id, common_fields | fields)


def iter_ecog_risk_assessments(
    resident: Resident, day: date, assessments: list[Assessment]
) -> Iterator[Json]:
    """Yield a RiskAssessment for each rater.

    Each of `assessments` holds the estimates of the whole day.
    """
    reviews = [
        AssessmentReview.model_validate(assessment.review)
        for assessment in assessments
        if assessment.review
    ]
    estimates_by_rater = {
        estimate.rater: estimate for review in reviews for estimate in review.estimates
    }
    for rater, estimate in estimates_by_rater.items():
        fields = {
            "code": build_concept(
                build_carelens_system_urn("model"),
                "ecog",
                f"Estimate of the {rater}'s ECOG rating",
            ),
            "method": {"text": _describe_accuracy(estimate)},
            "basis": [
                build_reference(assessment.id)
                for assessment in assessments
                if assessment.task in estimate.tasks
            ],
            # FHIR's probabilities are percentages.
            "prediction": [
                {
                    "outcome": {"text": label},
                    "probabilityDecimal": round(100 * probability, 1),
                }
                for label, probability in estimate.probabilities.items()
            ],
        }
        yield _build_risk_assessment(resident.id, f"ecog/{rater}", day, fields)


def _describe_accuracy(estimate: EstimateOut) -> str:
    return (
        f"Carelens mobility model, version {estimate.model_version}. Right for "
        f"{estimate.accuracy:.0%} of visits of residents left out of training; the "
        f"commonest grade alone would be for {estimate.majority_accuracy:.0%}."
    )


def build_daily_risk_assessment(row: StoredResult) -> Json:
    daily_stream = _DAILY_BY_STREAM[row.stream]
    version = f", version {row.model_version}" if row.model_version else ""
    note_texts = [
        f"Score {row.score:.2f}; higher is worse." if row.score is not None else "",
        f"From {row.coverage:.0%} of the usual data." if row.coverage else "",
    ]
    prediction = {
        "outcome": {"text": "A change from what is usual for this resident"},
        "qualitativeRisk": build_concept(
            build_carelens_system_urn("level"), row.level, row.level.title()
        ),
        "rationale": "; ".join(row.reasons),
    }
    fields = {
        "code": build_concept(
            build_carelens_system_urn("model"),
            daily_stream,
            f"Daily {daily_stream} score",
        ),
        "method": {"text": f"Carelens {daily_stream} model{version}"},
        "prediction": [prediction],
        "note": build_annotations(*note_texts),
    }
    return _build_risk_assessment(row.resident_id, daily_stream, row.day, fields)


def _build_risk_assessment(
    resident_id: UUID, model: str, day: date, fields: Json
) -> Json:
    common_fields = {
        "status": "final",
        "subject": build_reference(resident_id),
        "occurrenceDateTime": day,
    }
    return build_resource(
        "RiskAssessment", derive_id(resident_id, model, day), common_fields | fields
    )
