"""A clinic's shared Kinect: weekly assessments of every resident, with ratings."""

from datetime import date, datetime, time

import numpy as np

from carelens.core.clock import MINUTE_US, to_us
from carelens.core.streams import Stream
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens_cli.demo.agency import DemoAgency, DemoPerson
from carelens_cli.demo.personas import HISTORY_DAYS, Scenario

KINECT_NAME = "Clinic room Kinect"
TASKS = (MobilityTask.WALK, MobilityTask.TUG)
# The sixth clinic day is the day before the demo's first run.
CLINIC_DAY_OFFSET = (HISTORY_DAYS - 1) % 7
SLOT_US = 15 * MINUTE_US
FRAILTIES = (0.4, 0.05, 0.38, 0.1, 0.68, 0.1, 0.12, 0.66, 0.08, 0.36, 0.7, 0.04)
# Frailty thresholds for grades 1 and 2, and the standard deviation of each rater's
# bias.
GRADE_THRESHOLDS = (0.24, 0.54)
RATER_NOISE = {"physician": 0.04, "coordinator": 0.06, "patient": 0.1}
VOLUNTEER_COUNT = 3


def initialize_scenario(agency: DemoAgency) -> None:
    agency.add_device(KINECT_NAME, Stream.SKELETON)
    for number in range(VOLUNTEER_COUNT):
        for task_index, task in enumerate(TASKS):
            start_us = (
                _compute_slot_start_us(agency, agency.get_date(0), number)
                + task_index * MINUTE_US
            )
            simulation = simulate_recording(
                task, frailty=0, seed=number, start_us=start_us
            )
            agency.send_samples(KINECT_NAME, simulation.samples, task=task)
    for assessment in agency.call_api("GET", "/assessments?waiting=true"):
        agency.call_api(
            "PATCH", f"/assessments/{assessment['id']}", {"is_reference": True}
        )
    for resident in agency.residents:
        if resident.story is Scenario.FALLING_ECOG:
            first_day, last_day, hospital_day = (
                str(agency.get_date(n)) for n in (21, 40, 36)
            )
            cycle = {
                "therapy": "Chemotherapy, cycle 1",
                "day": first_day,
                "last_day": last_day,
            }
            _post_clinical_record(agency, resident, "therapy-cycles", cycle)
            visit = {"day": hospital_day, "reason": "Dehydration"}
            _post_clinical_record(agency, resident, "hospital-visits", visit)


def simulate_interval(agency: DemoAgency, start_us: int, end_us: int) -> None:
    """Send all recordings before any rating, so that the models are trained once."""
    visits = [
        (resident, day_number // 7, day)
        for resident in agency.residents
        for day_number, day in agency.list_days(start_us, end_us)
        if day_number % 7 == CLINIC_DAY_OFFSET
        if start_us <= _compute_slot_start_us(agency, day, resident.number + 1) < end_us
    ]
    for visit in visits:
        _send_assessments(agency, *visit)
    for visit in visits:
        _post_ratings_and_weight(agency, *visit)


def _send_assessments(
    agency: DemoAgency, resident: DemoPerson, week: int, day: date
) -> None:
    """Send a walk recording, and in odd weeks also a timed up-and-go."""
    for task_index, task in enumerate(TASKS[: 1 + week % 2]):
        simulation = simulate_recording(
            task,
            frailty=_compute_frailty(resident, week),
            seed=1000 * week + 10 * resident.number + task_index,
            start_us=_compute_slot_start_us(agency, day, resident.number)
            + 5 * task_index * MINUTE_US,
            size=0.94 + 0.01 * (5 * resident.number % 12),
        )
        agency.send_samples(
            KINECT_NAME, simulation.samples, task=task, resident_id=resident.id
        )


def _post_ratings_and_weight(
    agency: DemoAgency, resident: DemoPerson, week: int, day: date
) -> None:
    frailty = _compute_frailty(resident, week)
    # Each rater's bias for a resident is constant, so only a change in frailty changes
    # a grade.
    rater_biases = np.random.default_rng(resident.number).normal(
        0, [*RATER_NOISE.values()]
    )
    for rater, bias in zip(RATER_NOISE, rater_biases, strict=True):
        if rater == "physician" or week % 2:
            grade = int(np.searchsorted(GRADE_THRESHOLDS, frailty + bias))
            rating = {"day": str(day), "rater": rater, "grade": grade}
            _post_clinical_record(agency, resident, "ratings", rating)
    weight_loss_kg = 8 * (frailty - _compute_frailty(resident, 0))
    noise_kg = np.random.default_rng([resident.number, week]).normal(0, 0.3)
    weight_kg = round(58 + 7 * resident.number % 25 - weight_loss_kg + noise_kg, 1)
    _post_clinical_record(
        agency, resident, "weights", {"day": str(day), "weight_kg": weight_kg}
    )


def _compute_frailty(resident: DemoPerson, week: int) -> float:
    baseline, weeks_ill = FRAILTIES[resident.number], min(max(week - 2, 0), 3)
    weekly_increase = {Scenario.FALLING_ECOG: 0.19, Scenario.GROWING_WEAK: 0.02}
    return baseline + weekly_increase.get(resident.story, 0) * weeks_ill


def _compute_slot_start_us(agency: DemoAgency, day: date, slot: int) -> int:
    return to_us(datetime.combine(day, time(9), agency.zone)) + slot * SLOT_US


def _post_clinical_record(
    agency: DemoAgency, resident: DemoPerson, kind: str, body: object
) -> None:
    agency.call_api("POST", f"/residents/{resident.id}/{kind}", body)
