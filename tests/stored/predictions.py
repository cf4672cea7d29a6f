"""Runs each kind of stored model on fixed simulated input."""

from datetime import UTC, date

import numpy as np

from carelens.engines.activity.model import ActivityModel
from carelens.engines.activity.timeline import predict_timeline
from carelens.engines.home.baseline import HomeBaseline
from carelens.engines.home.summary import HomeData, summarise_day
from carelens.engines.mobility.model import MobilityModel
from carelens.engines.mobility.performance import MobilityVisit, TaskPerformance
from carelens.engines.mobility.preparation import prepare_recording
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.engines.weakness.features import extract_window_features
from carelens.engines.weakness.network import BayesianNetwork
from carelens.engines.weakness.presence import find_presence
from carelens.engines.weakness.simulation import (
    SimulatedResident,
    make_weakness_effects,
)
from carelens.engines.weakness.supervised import WeaknessClassifier
from harness.traffic import build_room_events
from harness.visits import BOTH_TASKS_SCRIPT, VISIT_START, simulate_imu_samples

DAY = date(2026, 3, 12)


def predict_activity(model):
    spans = predict_timeline(
        model, simulate_imu_samples(BOTH_TASKS_SCRIPT, VISIT_START)
    )
    seconds = dict.fromkeys(model.labels, 0)
    for span in spans:
        seconds[span.label] += (span.end_us - span.start_us) / 1e6
    return [*seconds.values(), np.mean([span.confidence for span in spans])]


def predict_home(model):
    summary = summarise_day(HomeData(build_room_events([DAY]), UTC), DAY)
    residual, room_errors = model.compute_residual(summary)
    limits = model.limits
    return [
        residual,
        *room_errors,
        *limits.still_minutes.values(),
        *limits.get_bathroom_limits(np.array([60, 720])),
        limits.compute_waking_minutes(720).item(),
    ]


def predict_mobility(model):
    task, visits = MobilityTask.WALK, []
    for frailty in (0, 0.4):
        samples = simulate_recording(task, frailty=frailty, seed=99).samples
        visits.append(
            MobilityVisit(
                "new",
                {
                    task: [
                        TaskPerformance.from_recording(prepare_recording(samples, task))
                    ]
                },
            )
        )
    return model.predict(visits).ravel()


def simulate_presences():
    resident = SimulatedResident(0, UTC)
    return [
        find_presence(resident.simulate_day(DAY, make_weakness_effects(loss)))
        for loss in (0, 0.6)
    ]


def predict_weak_fractions(model):
    return [
        model.predict_weak_fraction(presence, UTC) for presence in simulate_presences()
    ]


def predict_log_likelihoods(model):
    return [
        model.compute_log_likelihood(extract_window_features(presence, UTC)).mean()
        for presence in simulate_presences()
    ]


# For each stored kind: the model's class, and a function from the model to numbers.
MODELS = {
    "activity_pool": (ActivityModel, predict_activity),
    "home_habits": (HomeBaseline, predict_home),
    "physician_ECOG": (MobilityModel, predict_mobility),
    "weakness_classifier": (WeaknessClassifier, predict_weak_fractions),
    "weakness_network": (BayesianNetwork, predict_log_likelihoods),
}


def compute_predictions(stored_models):
    predictions = {}
    for stored_model in stored_models:
        model_class, predict_numbers = MODELS[stored_model.kind]
        numbers = predict_numbers(model_class.from_bytes(stored_model.data))
        key = f"{stored_model.kind} {stored_model.version}"
        predictions[key] = [n if n is None else round(float(n), 5) for n in numbers]
    return predictions
