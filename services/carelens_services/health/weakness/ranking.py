"""Which measures and activities change most on a resident's weaker days."""

from collections.abc import Sequence
from statistics import fmean

from carelens.core.levels import DayLabel, Level
from carelens.engines.weakness.catalogue import FEATURES
from carelens.engines.weakness.measures import MEASURES, REPORTED_MEASURES
from carelens_services.health.days.schemas import DayOut
from carelens_services.health.weakness import service
from carelens_services.health.weakness.schemas import (
    ActivityTime,
    ClassifierOut,
    ClassifierReport,
    MeasureChange,
    WeaknessRanking,
)
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.model_store.models import ModelKind

MAX_MEASURES = 5


def rank_changes(
    scope: TenantSession, resident: Resident, days: Sequence[DayOut]
) -> WeaknessRanking:
    """Compare the weaker `days` of the current baseline with the usual ones."""
    baseline = service.get_baseline_start(scope, resident)
    scored_days = [day for day in days if day.score is not None and day.day >= baseline]
    weaker_days = [day for day in scored_days if _was_weaker(day)]
    normal_days = [
        day for day in scored_days if day.level is Level.NORMAL and not _was_weaker(day)
    ]
    model = service.find_newest_model(
        scope, ModelKind.WEAKNESS_CLASSIFIER, resident, baseline
    )
    report = ClassifierReport(**model.report) if model and model.report else None
    from_marks = bool(model and model.published)
    changes = _rank_measures(weaker_days)
    if report and from_marks:
        changes = [(FEATURES[name], change) for name, change in report.telling_features]
    return WeaknessRanking(
        weaker_day_count=len(weaker_days),
        from_marks=from_marks,
        measures=[MeasureChange(name=name, change=change) for name, change in changes],
        activities=[
            ActivityTime(
                activity=activity,
                usual_minutes=_compute_mean_minutes(normal_days, activity.position),
                weaker_minutes=_compute_mean_minutes(weaker_days, activity.position),
            )
            for activity in service.list_activities(scope, resident, baseline)
        ],
        classifier=ClassifierOut(
            version=model.version, summary=model.summary, report=report
        )
        if model
        else None,
    )


def _was_weaker(day: DayOut) -> bool:
    return (
        day.mark is DayLabel.UNWELL
        if day.mark
        else day.level in (Level.WATCH, Level.ALERT)
    )


def _rank_measures(days: Sequence[DayOut]) -> list[tuple[str, float]]:
    """Return the measures furthest from baseline in z-score, with their mean change."""

    def list_values(kind: str, name: str) -> list[float]:
        return [day.details[kind][name] for day in days if name in day.details[kind]]

    names = [name for name in REPORTED_MEASURES if list_values("changes", name)]
    names.sort(key=lambda name: -abs(sum(list_values("shortfalls", name))))
    return [
        (MEASURES[name].label, fmean(list_values("changes", name)))
        for name in names[:MAX_MEASURES]
    ]


def _compute_mean_minutes(days: Sequence[DayOut], position: int) -> float | None:
    by_day = (day.details["activity_minutes"] for day in days)
    daily_minutes = [minutes[position] for minutes in by_day if position < len(minutes)]
    return fmean(daily_minutes) if daily_minutes else None
