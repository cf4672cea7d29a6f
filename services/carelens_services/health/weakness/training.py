"""Training a resident's classifier on the days that clinicians have marked."""

from carelens.core.levels import DayLabel
from carelens.engines.weakness.network import BayesianNetwork
from carelens.engines.weakness.supervised import (
    LabelledDay,
    TrainingResult,
    train_classifier,
)
from carelens.engines.weakness.voting import MIN_DAYS_PER_CLASS
from carelens_services.health.days.results import select_current_results
from carelens_services.health.days.streams import DailyStream
from carelens_services.health.weakness import service
from carelens_services.health.weakness.inputs import (
    list_training_days,
    read_presence,
    to_json,
)
from carelens_services.health.weakness.schemas import ClassifierReport
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.model_store.models import ModelKind
from carelens_services.platform.model_store.service import save_model

MAX_REPORTED_FEATURES = 5
TOO_FEW_DAYS_SUMMARY = (
    f"Not in use: it needs {MIN_DAYS_PER_CLASS} days marked unwell and "
    f"{MIN_DAYS_PER_CLASS} marked fine, each with time alone in view."
)


def train_weakness(context: JobContext) -> None:
    """Train a classifier that applies from today, so it scores no training day."""
    with context.open_read_scope() as scope:
        if not (resident := scope.session.get(Resident, context.subject_id)):
            return
        baseline = service.get_baseline_start(scope, resident)
        stored = service.find_newest_model(
            scope, ModelKind.WEAKNESS_NETWORK, resident, baseline
        )
        if stored is None:
            return
        network = BayesianNetwork.from_bytes(stored.data)
        marks = list_training_days(scope, resident, baseline)
        normal_only = {
            row.day: row.details["normal_only"]
            for row in scope.all(
                select_current_results(resident, DailyStream.WEAKNESS, baseline)
            )
            if "normal_only" in row.details
        }
    days = [
        LabelledDay.from_presence(
            day, mark, read_presence(context, resident, day), resident.zone, network
        )
        for mark in DayLabel
        for day in marks[mark]
    ]
    result = train_classifier(days, network, normal_only)
    with context.open_final_scope() as scope:
        save_model(
            scope,
            ModelKind.WEAKNESS_CLASSIFIER,
            resident.id,
            data=result.classifier.to_bytes() if result else b"",
            summary=_format_summary(result) if result else TOO_FEW_DAYS_SUMMARY,
            report=_build_report(result).model_dump() if result else {},
            trained_on={
                "version": 1,
                "baseline": baseline.isoformat(),
                "applies_from": get_local_today(resident).isoformat(),
                "marks": to_json(marks),
            },
            published=bool(result and result.should_publish),
        )


def _format_summary(result: TrainingResult) -> str:
    return (
        f"{'In use' if result.should_publish else 'Not in use'}: "
        "on marked days that it had "
        "not seen, its balanced accuracy was "
        f"{result.classifier_accuracy:.0%}, against "
        f"{result.normal_only_accuracy:.0%} for the score from usual days alone."
    )


def _build_report(result: TrainingResult) -> ClassifierReport:
    choice = result.selection
    return ClassifierReport(
        method=choice.method,
        window_s=choice.window_s,
        features=choice.features,
        activities=list(map(int, choice.activities)),
        accuracy=result.accuracy,
        normal_only=result.normal_only_accuracy,
        telling_features=list(result.feature_changes.items())[:MAX_REPORTED_FEATURES],
        telling_activities=list(map(int, choice.activity_ranking)),
    )
