"""The weakness engine, plugged into the daily job."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from carelens.core.levels import LEARNING_DAYS, DayResult
from carelens.engines.weakness import scoring
from carelens.engines.weakness.features import FeatureWindows
from carelens.engines.weakness.network import BayesianNetwork
from carelens.engines.weakness.summary import WeaknessDaySummary, summarise_day
from carelens.engines.weakness.voting import ClassifierVote
from carelens_services.health.days.scoring import (
    DailyScorer,
    ScoringPeriod,
    update_days,
)
from carelens_services.health.days.streams import DailyStream
from carelens_services.health.weakness import service
from carelens_services.health.weakness.camera_check import check_cameras
from carelens_services.health.weakness.inputs import read_presence, request_training
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.model_store.models import ModelKind
from carelens_services.platform.model_store.service import save_model
lazy from carelens.engines.weakness.activities import describe_activities
lazy from carelens.engines.weakness.supervised import WeaknessClassifier


def score_weakness(context: JobContext) -> None:
    check_cameras(context)
    scorer = DailyScorer(
        daily=DailyStream.WEAKNESS,
        summarise=_summarise_days,
        from_bytes=WeaknessDaySummary.from_bytes,
        chart_data=_build_chart_data,
        score_period=_score_period,
    )
    if resident := update_days(context, scorer):
        with context.open_final_scope() as scope:
            request_training(scope, resident)


def _summarise_days(
    context: JobContext, resident: Resident, days: Sequence[date]
) -> list[WeaknessDaySummary]:
    return [
        summary for day in days if (summary := _summarise_day(context, resident, day))
    ]


def _summarise_day(
    context: JobContext, resident: Resident, day: date
) -> WeaknessDaySummary | None:
    presence = read_presence(context, resident, day)
    if not len(presence.rows):
        return None
    summary = summarise_day(presence, day, resident.zone)
    with context.open_read_scope() as scope:
        baseline = service.get_baseline_start(scope, resident, day)
        model = service.find_newest_model(
            scope, ModelKind.WEAKNESS_CLASSIFIER, resident, baseline, day=day
        )
        if not (model and model.published):
            return summary
        content = model.data

    classifier = WeaknessClassifier.from_bytes(content)
    weak_fraction = classifier.predict_weak_fraction(presence, resident.zone)
    if weak_fraction is None:
        return summary
    return replace(
        summary,
        vote=ClassifierVote(weak_fraction, classifier.alert_fraction, model.version),
    )


def _build_chart_data(summary: WeaknessDaySummary) -> dict[str, Any]:
    hours = summary.hourly_totals
    return {
        "watched_s": hours.monitored_s.round().tolist(),
        "alone_s": hours.alone_s.round().tolist(),
        "movement": (hours.movement / np.maximum(hours.alone_s, 1)).tolist(),
    }


def _score_period(
    context: JobContext, period: ScoringPeriod[WeaknessDaySummary]
) -> list[tuple[DayResult, int | None]]:
    windows = scoring.select_training_windows(period.summaries, period.unwell_days)
    network, version = (
        _load_or_train_network(context, period, windows) if windows else (None, None)
    )
    profile = scoring.ResidentProfile(
        period.resident.handedness, period.unwell_days, network
    )
    results = scoring.score_days(period.summaries, period.dates, profile)
    return [(result, version) for result in results]


def _load_or_train_network(
    context: JobContext,
    period: ScoringPeriod[WeaknessDaySummary],
    windows: FeatureWindows,
) -> tuple[BayesianNetwork, int]:
    """Return the stored network, or a new version if the learning days have changed."""
    resident, baseline = period.resident, period.baseline_since
    table = windows.to_matrix(sorted(windows.features))
    digest = hashlib.sha256(table.tobytes() + windows.activity.tobytes()).hexdigest()
    with context.open_read_scope() as scope:
        model = service.find_newest_model(
            scope, ModelKind.WEAKNESS_NETWORK, resident, baseline
        )
        if model and model.trained_on["digest"] == digest:
            return BayesianNetwork.from_bytes(model.data), model.version

    network = scoring.fit_resident_network(windows)
    report = {"version": 1, "activities": describe_activities(network, windows)}
    with context.open_write_scope() as scope:
        model = save_model(
            scope,
            ModelKind.WEAKNESS_NETWORK,
            resident.id,
            data=network.to_bytes(),
            summary=f"Learned {len(network.activities)} activities from "
            f"{windows.duration_s.sum() / 3600:.0f} hours alone in view in the first "
            f"{LEARNING_DAYS} days with data.",
            report=report,
            trained_on={
                "version": 1,
                "baseline": baseline.isoformat(),
                "applies_from": baseline.isoformat(),
                "digest": digest,
            },
        )
    return network, model.version
