"""Writes this release's backup, with simulated data in every stored format."""

import json
import lzma
import tempfile
from dataclasses import replace
from datetime import UTC, timedelta
from importlib.metadata import version
from pathlib import Path

import time_machine
from sqlalchemy import select

from carelens.core.clock import to_us
from carelens.core.samples import Samples, concatenate_samples
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.engines.weakness.simulation import (
    SimulatedResident,
    make_weakness_effects,
)
from carelens_migrations.backup import create_backup
from carelens_migrations.runner import migrate_database
from carelens_services.platform.model_store.models import StoredModel
from carelens_services.schema import open_database
from harness.agency import open_agency
from harness.traffic import build_room_events
from harness.visits import (
    ENROLMENT_SCRIPT,
    NO_SWEEPING_SCRIPT,
    NOW,
    VISIT_START,
    VisitScenario,
    from_minutes,
    simulate_imu_samples,
)
from tests.stored.predictions import compute_predictions


def round_channels(samples, prefix="", digits=1):
    numbers = {
        k: v.round(digits) for k, v in samples.numbers.items() if k.startswith(prefix)
    }
    return replace(samples, numbers=numbers)


def add_visit(visit_scenario):
    enrolment = simulate_imu_samples(
        ENROLMENT_SCRIPT, VISIT_START - from_minutes(90), labelled=True
    )
    for samples in (enrolment, simulate_imu_samples(NO_SWEEPING_SCRIPT, VISIT_START)):
        visit_scenario.wearable.send_samples(round_channels(samples, "right_wrist_acc"))
    visit_scenario.agency.run_jobs()
    visit_scenario.post_decision(
        visit_scenario.attend_visit(None), "sweeping", "not_done"
    )


def add_days(visit_scenario):
    agency, assignee = (
        visit_scenario.agency,
        {"resident_id": visit_scenario.resident_id},
    )
    days = [(NOW - timedelta(days=age_days)).date() for age_days in range(24, 0, -1)]
    simulated_resident, unwell_days = SimulatedResident(0, UTC), days[-7:]
    log = concatenate_samples(
        [
            simulated_resident.simulate_day(
                d, make_weakness_effects(0.6) if d in unwell_days else {}
            )
            for d in days
        ]
    )
    numbers = {name: log.numbers[name].round() for name in ("motion", "people")}
    agency.add_device("motion", **assignee).send_samples(Samples(log.time_us, numbers))
    agency.add_device("rooms", **assignee).send_samples(build_room_events(days))
    for mark, (first_day, *_, last_day) in {
        "fine": days[8:15],
        "unwell": unwell_days,
    }.items():
        mark_body = {
            "first_day": str(first_day),
            "last_day": str(last_day),
            "mark": mark,
        }
        agency.clinician.post(
            f"/residents/{visit_scenario.resident_id}/marks", mark_body
        )


def add_assessments(agency):
    kinect = agency.add_device("skeleton")
    for index in range(10):
        resident, grade = agency.add_resident(f"Resident {index}"), index % 2
        start_us = to_us(VISIT_START + from_minutes(index))
        walk = simulate_recording(
            MobilityTask.WALK, frailty=0.4 * grade, seed=index, start_us=start_us
        )
        kinect.send_samples(
            round_channels(walk.samples, digits=2), task="walk", resident_id=resident
        )
        rating = {"day": str(VISIT_START.date()), "rater": "physician", "grade": grade}
        agency.clinician.post(f"/residents/{resident}/ratings", rating)


def main():
    target = Path(__file__).with_name(f"{version('carelens')}.backup.xz")
    with tempfile.TemporaryDirectory() as directory, time_machine.travel(NOW):
        url, backup = f"sqlite:///{directory}/live", Path(directory) / "backup"
        migrate_database(open_database(url))
        with open_agency(Path(directory), url) as agency:
            visit_scenario = VisitScenario(agency)
            add_visit(visit_scenario)
            add_days(visit_scenario)
            add_assessments(agency)
            agency.run_jobs()
            create_backup(agency.database, backup)
            with agency.open_scope() as scope:
                predictions = compute_predictions(scope.all(select(StoredModel)))
        with target.open("xb") as file:
            file.write(lzma.compress(backup.read_bytes()))
        predictions_path = target.with_name(f"{version('carelens')}.predictions.json")
        predictions_path.write_text(json.dumps(predictions, indent=1) + "\n")


if __name__ == "__main__":
    main()
