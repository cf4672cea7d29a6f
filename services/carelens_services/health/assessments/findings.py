"""Findings in a resident's mobility results, ratings and weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import pairwise

from carelens.engines.mobility.findings import PRIMARY_SCALES, Trend
from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.health.assessments.history import AssessmentResult
from carelens_services.health.assessments.models import (
    AssessmentCompletion,
    Rater,
    Rating,
    Weight,
)
from carelens_services.health.assessments.records import ClinicalRecords
from carelens_services.organisation.alerts.kinds import (
    AlertKind,
)

# GLIM's criteria for malnutrition (Cederholm et al. 2019): 5% within six months, or 10%
# beyond. GLIM sets no limit to the second period; an older weight says little of today.
WEIGHT_LOSS_FRACTION, LONG_WEIGHT_LOSS_FRACTION = 0.05, 0.1
WEIGHT_LOSS_WINDOW, LONG_WEIGHT_LOSS_WINDOW = timedelta(days=183), timedelta(days=731)
# From this grade a person is in bed or a chair for most of their waking hours.
MIN_SEVERE_ECOG = 3


@dataclass(frozen=True)
class MobilityFinding:
    """Episodes are timed by when their evidence was entered, since entries come late.

    A finding `is_current` while no later result of its kind has replaced it.
    """

    kind: AlertKind
    headline: str
    summary: str
    day: date
    first_known_at: datetime
    known_at: datetime
    is_current: bool


def find_mobility_findings(
    results: Sequence[AssessmentResult], records: ClinicalRecords
) -> list[MobilityFinding]:
    findings = list(_find_weight_losses(records.weights))
    for task in MobilityTask:
        task_results = [result for result in results if result.task is task]
        findings += [
            *_find_inabilities(task_results),
            *_find_declines(task, task_results),
        ]
    for rater in Rater:
        findings += _find_worse_ratings(
            [rating for rating in records.ratings if rating.rater is rater]
        )
    return findings


def _find_inabilities(results: Sequence[AssessmentResult]) -> Iterator[MobilityFinding]:
    first_known_at = None
    for before, result in pairwise(results):
        known_at = result.assessment.changed_at
        if result.assessment.completion is not AssessmentCompletion.UNABLE:
            first_known_at = None
        elif before.assessment.completion is not AssessmentCompletion.UNABLE:
            first_known_at = known_at
        if first_known_at:
            summary = f"No longer able to do the {result.task.label}."
            times = result.day, first_known_at, known_at
            yield MobilityFinding(
                AlertKind.MOBILITY_UNABLE,
                "Unable",
                summary,
                *times,
                result is results[-1],
            )


def _find_declines(
    task: MobilityTask, results: Sequence[AssessmentResult]
) -> Iterator[MobilityFinding]:
    """A further decline beyond noise starts a new episode."""
    first_value, first_known_at = None, None
    for result in results:
        change, known_at = result.main_change, result.assessment.changed_at
        if not (change and change.trend is Trend.WORSE):
            first_value = None
            continue
        if (
            first_value is None
            or first_known_at is None
            or PRIMARY_SCALES[task].classify_trend(change.value, first_value)
            is Trend.WORSE
        ):
            first_value, first_known_at = change.value, known_at
        summary = result.review.summary
        times = result.day, first_known_at, known_at
        yield MobilityFinding(
            AlertKind.MOBILITY_DECLINE, "Slower", summary, *times, result is results[-1]
        )


def _find_worse_ratings(ratings: Sequence[Rating]) -> Iterator[MobilityFinding]:
    changes = [(a, b) for a, b in pairwise(ratings) if a.grade != b.grade]
    if ratings and (first := ratings[0]).grade >= MIN_SEVERE_ECOG:
        summary = f"The {first.rater}'s first ECOG rating is {first.grade}."
        times = first.day, first.changed_at, first.changed_at
        yield MobilityFinding(
            AlertKind.ECOG_WORSE,
            f"Rated ECOG {first.grade}",
            summary,
            *times,
            not changes,
        )
    for before, rating in changes:
        if rating.grade > before.grade:
            summary = (
                f"The {rating.rater}'s ECOG rating went from {before.grade} to "
                f"{rating.grade}."
            )
            times = rating.day, rating.changed_at, rating.changed_at
            is_current = rating is changes[-1][1]
            yield MobilityFinding(
                AlertKind.ECOG_WORSE, "Rated worse", summary, *times, is_current
            )


def _find_weight_losses(weights: Sequence[Weight]) -> Iterator[MobilityFinding]:
    """A further loss of the same share starts a new episode."""
    first = None
    for index, weight in enumerate(weights):
        highest = _find_weight_lost_from(weights[:index], weight)
        if highest is None:
            first = None
            continue
        if first is None or _has_lost(first, weight):
            first = weight
        is_long_ago = weight.day - highest.day > WEIGHT_LOSS_WINDOW
        year = f" {highest.day.year}" if is_long_ago else ""
        summary = (
            f"Weight fell by {1 - weight.weight_kg / highest.weight_kg:.0%} since "
            f"{highest.day.day} {highest.day:%b}{year}, from {highest.weight_kg:g} to "
            f"{weight.weight_kg:g} kg."
        )
        times = weight.day, first.changed_at, weight.changed_at
        is_current = weight is weights[-1]
        yield MobilityFinding(
            AlertKind.WEIGHT_LOSS, "Weight loss", summary, *times, is_current
        )


def _find_weight_lost_from(earlier: Sequence[Weight], weight: Weight) -> Weight | None:
    """Return the highest earlier weight by which `weight` meets a criterion."""
    for window, fraction in (
        (WEIGHT_LOSS_WINDOW, WEIGHT_LOSS_FRACTION),
        (LONG_WEIGHT_LOSS_WINDOW, LONG_WEIGHT_LOSS_FRACTION),
    ):
        recent = [entry for entry in earlier if weight.day - entry.day <= window]
        highest = max(reversed(recent), key=lambda entry: entry.weight_kg, default=None)
        if highest and _has_lost(highest, weight, fraction):
            return highest
    return None


def _has_lost(
    before: Weight, after: Weight, fraction: float = WEIGHT_LOSS_FRACTION
) -> bool:
    return round(1 - after.weight_kg / before.weight_kg, 6) >= fraction
