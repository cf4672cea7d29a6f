from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from carelens.core.clock import to_us
from harness.motion import (
    VERY_WEAK_EFFECTS,
    WeaknessScenario,
    get_day,
    get_morning,
    set_constant_channels,
    simulate_motion_log,
)

SEATED_OPTIONS = {"awake_hours": (9, 17), "regions": ("right_",)}
# The effect occurs so often that the baseline score alone treats it as normal.
UNWELL_EFFECTS = {"right_speed": 1.9}


@pytest.fixture
def ada(agency, time_machine):
    return WeaknessScenario(agency, time_machine)


def test_movement_during_a_care_visit_is_not_the_residents(ada, agency):
    start, end = get_morning(16), get_morning(16) + timedelta(hours=2)
    day_log = set_constant_channels(simulate_motion_log([16]), people=1)
    is_during_visit = (to_us(start) <= day_log.time_us) & (day_log.time_us < to_us(end))
    motion = np.where(is_during_visit, 50_000, 0).astype(np.float32)
    ada.move_to_day(16).send_samples(simulate_motion_log(range(16)))
    plan = {"resident_id": ada.id, "caregiver_ids": [agency.caregiver.id]}
    times = {"starts_at": start.isoformat(), "ends_at": end.isoformat()}
    visit = agency.coordinator.post("/visits", plan | times)["id"]
    agency.caregiver.post(f"/visits/{visit}/check-in", {})
    ada.time_machine.move_to(end + timedelta(minutes=1))
    agency.caregiver.post(f"/visits/{visit}/check-out", {})

    ada.move_to_day(17).send_samples(
        replace(day_log, numbers={**day_log.numbers, "motion": motion})
    )

    # The check-in came a moment after the first row.
    assert ada.list_days(1)[0]["details"]["changes"]["moving"] < -0.99


def test_staff_name_the_activities_that_were_found(ada, agency):
    ada.move_to_day(15).send_samples(simulate_motion_log(range(15)))

    agency.clinician.put(f"{ada.path}/activities/0", {"name": "Dozing"})

    first_activity, *other_activities = agency.clinician.get(f"{ada.path}/activities")
    assert [first_activity["name"], other_activities[0]["name"]] == [
        "Dozing",
        "Moving a little, mostly 14:00 to 22:00",
    ]
    assert first_activity["movement"] < 1 < other_activities[-1]["movement"]
    assert sum(
        activity["share"] for activity in (first_activity, *other_activities)
    ) == pytest.approx(1, abs=0.01)
    agency.clinician.put(f"{ada.path}/activities/4", {"name": "No"}, status=404)


def test_marked_days_train_a_classifier_that_scores_only_later_days(ada, agency):
    effects = dict.fromkeys([*range(0, 26, 2), 27], UNWELL_EFFECTS)
    ada.move_to_day(26).send_samples(
        simulate_motion_log(range(26), effects, **SEATED_OPTIONS)
    )
    for day_index in range(14, 26):
        mark = {
            "first_day": str(get_day(day_index)),
            "mark": ("unwell", "fine")[day_index % 2],
        }
        agency.clinician.post(f"{ada.path}/marks", mark)
    agency.run_jobs()

    ada.move_to_day(28).send_samples(
        simulate_motion_log(range(24, 28), effects, **SEATED_OPTIONS)
    )

    *training_days, fine_day, unwell_day = ada.list_days(4)
    page = agency.clinician.get_page(f"{ada.path}/weakness")
    assert "Classifier version 1. In use" in page
    assert "ight-side speed" in page
    assert [
        day_result["details"]["classifier_version"] for day_result in training_days
    ] == [None] * 2
    assert (fine_day["level"], unwell_day["level"]) == ("normal", "alert")
    assert "looked like the days marked unwell" in unwell_day["reasons"][0]

    ada.mark_days(14, 25, None)
    ada.move_to_day(29).send_samples(simulate_motion_log([28], **SEATED_OPTIONS))
    assert ada.list_days(1)[0]["details"]["classifier_version"] is None


def test_the_ranking_names_what_fell_on_weaker_days(agency, time_machine):
    ada = WeaknessScenario(agency, time_machine)
    ada.move_to_day(22).send_samples(
        simulate_motion_log(range(22), dict.fromkeys(range(19, 22), VERY_WEAK_EFFECTS))
    )

    ranking = agency.clinician.get(f"{ada.path}/weakness-ranking")

    assert (ranking["weaker_day_count"], ranking["from_marks"]) == (3, False)
    changes = {measure["name"]: measure["change"] for measure in ranking["measures"]}
    assert len(changes) == 5
    assert next(iter(changes.values())) < -0.1, changes
