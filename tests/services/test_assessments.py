import gzip

import pytest

from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.formats.samples_csv import encode_samples_csv
from harness.mobility import AssessmentScenario, get_time_days_ago


@pytest.fixture
def assessment_scenario(agency):
    return AssessmentScenario(agency)


@pytest.fixture
def ada(agency):
    return agency.add_resident()


def close_alerts(assessment_scenario):
    for alert in assessment_scenario.list_alerts():
        assessment_scenario.clinician.post(
            f"/alerts/{alert['id']}/close", {"outcome": "confirmed"}
        )


def test_a_first_recording_gives_measures_phases_flags_and_a_replay(
    assessment_scenario, ada
):
    result = assessment_scenario.get_assessment(
        assessment_scenario.add_assessment(ada, 0.7)
    )
    assert result["state"] == "done"
    assert result["measured"]["measures"]["duration_s"] == pytest.approx(15, abs=1)
    assert len(result["measured"]["phases"]) == 5
    assert [flag["source"] for flag in result["review"]["flags"]] == ["CDC STEADI"]
    assert result["review"]["estimates"] == []
    replay = assessment_scenario.clinician.get(f"/assessments/{result['id']}/replay")
    assert len(replay["frames_cm"]) / replay["rate_hz"] == pytest.approx(16.5, abs=1)
    assert assessment_scenario.list_alerts() == []


def test_an_unassigned_recording_waits_with_a_replay(assessment_scenario, ada):
    id = assessment_scenario.add_assessment(None, 0.2, declared_task="")
    assert assessment_scenario.get_assessment(id)["state"] == "waiting"
    assert len(assessment_scenario.clinician.get("/assessments?waiting=true")) == 1
    assert (
        len(assessment_scenario.clinician.get(f"/assessments/{id}/replay")["frames_cm"])
        > 100
    )
    assessment_scenario.clinician.patch(
        f"/assessments/{id}", {"resident_id": ada, "task": "tug"}
    )
    assert (
        assessment_scenario.get_assessment(id)["review"]["headline"] == "First result"
    )
    assert assessment_scenario.clinician.get("/assessments?waiting=true") == []


def test_a_wrong_task_is_refused_until_it_is_corrected(assessment_scenario, ada):
    id = assessment_scenario.add_assessment(ada, 0.2, declared_task="walk")
    rejected_assessment = assessment_scenario.get_assessment(id)
    assert (rejected_assessment["state"], rejected_assessment["review"]) == (
        "refused",
        None,
    )
    assert "Choose timed up and go" in rejected_assessment["refusal"]
    assessment_scenario.clinician.patch(f"/assessments/{id}", {"task": "tug"})
    assert assessment_scenario.get_assessment(id)["state"] == "done"


def test_stopping_early_is_a_result_and_not_an_error(assessment_scenario, ada):
    id = assessment_scenario.add_assessment(
        ada, 0.2, declared_task="walk", completion="stopped_early"
    )
    result = assessment_scenario.get_assessment(id)
    assert (result["state"], result["refusal"]) == ("done", None)
    assert result["review"]["summary"] == "Stopped the 8 ft walk early."


def test_a_decline_alerts_once_and_again_only_if_it_goes_further(
    assessment_scenario, ada
):
    assessment_scenario.add_assessment(ada, 0.1, age_days=30)
    assessment_scenario.add_assessment(ada, 0.15, age_days=6)
    assert assessment_scenario.list_alerts() == []
    assessment_scenario.add_assessment(ada, 0.5, age_days=5)
    slower_id = assessment_scenario.add_assessment(ada, 0.52, age_days=4)
    assert assessment_scenario.list_alert_kinds() == ["mobility_decline"]
    close_alerts(assessment_scenario)
    assessment_scenario.clinician.patch(
        f"/assessments/{slower_id}", {"aid": "none", "note": "Tired"}
    )
    assessment_scenario.add_assessment(ada, 0.5, age_days=3)
    assert assessment_scenario.list_alerts() == []
    assessment_scenario.add_assessment(ada, 0.9)
    assert assessment_scenario.list_alert_kinds() == ["mobility_decline"]


def test_the_order_of_arrival_does_not_matter(assessment_scenario, ada):
    latest_id = assessment_scenario.add_assessment(ada, 0.6)
    assert assessment_scenario.list_alerts() == []
    assessment_scenario.add_assessment(ada, 0.1, age_days=30)
    assert (
        assessment_scenario.get_assessment(latest_id)["review"]["headline"] == "Slower"
    )
    assert assessment_scenario.list_alert_kinds() == ["mobility_decline"]


def test_imported_history_is_marked_but_alerts_nobody(assessment_scenario, ada):
    assessment_scenario.add_assessment(ada, 0.1, age_days=60)
    assert (
        assessment_scenario.get_assessment(
            assessment_scenario.add_assessment(ada, 0.6, age_days=30)
        )["review"]["level"]
        == "alert"
    )
    assert assessment_scenario.list_alerts() == []


def test_only_visits_with_the_same_aid_are_compared(assessment_scenario, ada):
    assessment_scenario.add_assessment(ada, 0.1, age_days=30)
    first_review = assessment_scenario.get_assessment(
        assessment_scenario.add_assessment(ada, 0.6, age_days=5, aid="frame")
    )["review"]
    assert (first_review["headline"], first_review["earlier"]) == ("New aid", 0)
    second_review = assessment_scenario.get_assessment(
        assessment_scenario.add_assessment(ada, 0.6)
    )["review"]
    assert (second_review["aid"], second_review["earlier"]) == ("frame", 1)
    assert assessment_scenario.list_alerts() == []


def test_correcting_the_resident_withdraws_the_alert(assessment_scenario, agency, ada):
    assessment_scenario.add_assessment(ada, 0.1, age_days=30)
    id = assessment_scenario.add_assessment(ada, 0.6)
    assert len(assessment_scenario.list_alerts()) == 1
    bo = agency.add_resident("Bo")
    assessment_scenario.clinician.patch(f"/assessments/{id}", {"resident_id": bo})
    assert assessment_scenario.list_alerts() == []
    mobility_status = assessment_scenario.clinician.get(f"/residents/{ada}/mobility")
    assert mobility_status["headline"] == "First result"


def test_newly_unable_alerts_and_still_unable_does_not(assessment_scenario, ada):
    unable_body = {"resident_id": ada, "task": "tug", "completion": "unable"}
    assessment_scenario.add_assessment(ada, 0.4, age_days=30)
    id = assessment_scenario.clinician.post("/assessments", unable_body)["id"]
    assert assessment_scenario.list_alert_kinds() == ["mobility_unable"]
    close_alerts(assessment_scenario)
    assessment_scenario.clinician.post("/assessments", unable_body)
    assert assessment_scenario.list_alerts() == []
    assessment_scenario.clinician.patch(
        f"/assessments/{id}", {"completion": "completed"}, status=422
    )


def test_a_worse_rating_alerts_until_it_is_corrected(assessment_scenario, ada):
    assessment_scenario.add_rating(ada, 1, age_days=20)
    assessment_scenario.add_rating(ada, 2, age_days=1, rater="patient")
    assert assessment_scenario.list_alerts() == []
    assessment_scenario.add_rating(ada, 3)
    (alert,) = assessment_scenario.list_alerts()
    assert alert["summary"] == "The physician's ECOG rating went from 1 to 3."
    assessment_scenario.add_rating(ada, 1)
    assert assessment_scenario.list_alerts() == []
    records = assessment_scenario.clinician.get(f"/residents/{ada}/clinical-records")
    assert [rating["grade"] for rating in records["ratings"]] == [1, 2, 1]


def test_a_worse_rating_alerts_though_it_was_repeated_since(assessment_scenario, ada):
    for age_days, grade in ((20, 1), (2, 2), (0, 2)):
        assessment_scenario.add_rating(ada, grade, age_days)
    assert assessment_scenario.list_alert_kinds() == ["ecog_worse"]


def test_losing_a_twentieth_of_the_weight_in_six_months_alerts(
    assessment_scenario, ada
):
    for age_days, weight_kg in ((300, 84), (100, 80), (3, 77)):
        assessment_scenario.add_record(ada, "weights", age_days, weight_kg=weight_kg)
    assert assessment_scenario.list_alerts() == []
    id = assessment_scenario.add_record(ada, "weights", weight_kg=76)
    assert "from 80 to 76 kg" in assessment_scenario.list_alerts()[0]["summary"]
    assessment_scenario.clinician.delete(f"/clinical-records/{id}")
    assert assessment_scenario.list_alerts() == []


def test_days_in_hospital_raise_no_alert(assessment_scenario, ada):
    status = {"status": "hospital", "since": str(get_time_days_ago(2).date())}
    assessment_scenario.clinician.post(f"/residents/{ada}/status", status)
    assessment_scenario.add_rating(ada, 0, age_days=20)
    assessment_scenario.add_rating(ada, 3)
    assert assessment_scenario.list_alerts() == []


def test_impossible_records_are_refused_by_field(assessment_scenario, ada):
    today, future_day = (str(get_time_days_ago(days).date()) for days in (0, -3))
    for kind, body, field in (
        ("ratings", {"day": today, "rater": "physician", "grade": 5}, "grade"),
        ("ratings", {"day": future_day, "rater": "physician", "grade": 1}, "day"),
        ("weights", {"day": today, "weight_kg": 7}, "weight_kg"),
        (
            "therapy-cycles",
            {"day": future_day, "last_day": today, "therapy": "A"},
            "last_day",
        ),
    ):
        problem = assessment_scenario.clinician.post(
            f"/residents/{ada}/{kind}", body, status=422
        )
        assert problem["errors"][0]["field"] == field


def test_an_upload_is_stored_once_and_never_for_two_residents(
    assessment_scenario, agency, ada
):
    file = encode_samples_csv(
        simulate_recording(MobilityTask.WALK, frailty=0, seed=0).samples
    )
    query = {"task": "walk", "resident_id": ada, "start": "2026-07-01T10:00"}

    def upload_recording(content=file, status=201, **changes):
        return assessment_scenario.clinician.post(
            "/assessments/upload",
            content=content,
            params=query | changes,
            status=status,
        )

    first_upload = upload_recording(aid="stick")
    assert upload_recording(gzip.compress(file))["id"] == first_upload["id"]
    assert first_upload["recorded_at"] == "2026-07-01T09:00:00Z"
    assert (
        "with a stick"
        in assessment_scenario.get_assessment(first_upload["id"])["review"]["summary"]
    )
    upload_recording(resident_id=agency.add_resident("Bo"), status=409)
    assert "time" in upload_recording(b"a,b\n1,2\n", status=422)["detail"]
    assert "ahead" in upload_recording(start="2199-01-01T10:00", status=422)["detail"]
    assert assessment_scenario.list_assessment_ids() == {first_upload["id"]}


def test_only_this_organisations_clinicians_see_or_change_anything(
    assessment_scenario, agency, ada
):
    id, rating = (
        assessment_scenario.add_assessment(ada, 0.2),
        assessment_scenario.add_rating(ada, 1),
    )
    agency.run_jobs()
    for client, status in ((agency.outsider, 404), (agency.coordinator, 403)):
        for path in (f"/assessments/{id}", f"/residents/{ada}/mobility"):
            client.get(path, status=status)
            client.get_page(path, status=status)
        client.get(f"/assessments/{id}/replay", status=status)
        client.get(f"/residents/{ada}/clinical-records", status=status)
        client.patch(f"/assessments/{id}", {"discarded": True}, status=status)
        client.delete(f"/clinical-records/{rating}", status=status)
    assert agency.outsider.get("/assessments") == []
    assert agency.outsider.get("/mobility/models")[0]["rated_visits"] == 0
    outsider_resident = agency.outsider.post("/residents", {"name": "Oak"})["id"]
    assessment_scenario.clinician.patch(
        f"/assessments/{id}", {"resident_id": outsider_resident}, status=404
    )


def test_with_few_ratings_no_grade_is_shown_and_the_lack_is_named(assessment_scenario):
    residents = assessment_scenario.add_rated_residents(3)
    physician_model = assessment_scenario.clinician.get("/mobility/models")[0]
    assert (physician_model["rated_visits"], physician_model["model_id"]) == (6, None)
    assert "ECOG 0 (visits: 3, residents: 3)" in physician_model["explanation"]
    assert (
        assessment_scenario.get_assessment(
            assessment_scenario.add_assessment(residents[0], 0.6)
        )["review"]["estimates"]
        == []
    )
    assert (
        "there are 3"
        in assessment_scenario.clinician.get("/mobility/cohort")["missing"]
    )


def test_ratings_train_a_model_whose_estimates_stay_until_it_fails_validation(
    assessment_scenario, agency, ada
):
    assessment_scenario.add_assessment(None, 0, task="walk", is_reference=True)
    residents = assessment_scenario.add_rated_residents()
    id = assessment_scenario.add_assessment(ada, 0.65, task="walk")
    (estimate,) = assessment_scenario.get_assessment(id)["review"]["estimates"]
    assert (estimate["label"], estimate["residents"]) == ("ECOG 1 or worse", 8)
    assert 0.7 < estimate["probability"] < 0.99
    assert [model["version"] for model in agency.admin.get("/models")] == [1]

    assessment_scenario.add_rating(ada, 2)
    assert assessment_scenario.get_assessment(id)["review"]["estimates"] == [estimate]
    assessment_scenario.clinician.post(f"/residents/{ada}/estimates")
    (new_estimate,) = assessment_scenario.get_assessment(id)["review"]["estimates"]
    assert (new_estimate["model_version"], new_estimate["residents"]) == (2, 9)

    for resident in residents[:4]:
        assessment_scenario.add_rating(resident, 1, age_days=40)
        assessment_scenario.add_rating(resident, 0, age_days=20)
    assert assessment_scenario.get_assessment(id)["review"]["estimates"] == []
    assert (
        "no sure lead"
        in assessment_scenario.clinician.get("/mobility/models")[0]["explanation"]
    )


def test_the_cohort_compares_the_visits_around_therapy(assessment_scenario, agency):
    residents = [agency.add_resident(f"Resident {n}") for n in range(6)]
    for index, resident in enumerate(residents):
        for age_days, is_ill in ((40, False), (20, index < 2)):
            assessment_scenario.add_assessment(
                resident, 0.1 + 0.6 * is_ill, age_days, "walk"
            )
            assessment_scenario.add_record(
                resident, "weights", age_days, weight_kg=70 - 7 * is_ill
            )
    assessment_scenario.add_assessment(residents[0], 0.1, task="walk")
    cycle = {"therapy": "Cycle 1", "last_day": str(get_time_days_ago(25).date())}
    assessment_scenario.add_record(residents[0], "therapy-cycles", 39, **cycle)
    assessment_scenario.add_record(residents[0], "hospital-visits", 30)
    assessment_scenario.add_record(residents[0], "hospital-visits", 31, planned=True)
    agency.run_jobs()
    cohort = assessment_scenario.clinician.get("/mobility/cohort")
    course = cohort["courses"][0]
    assert (course["after"], course["hospital_visits"]) == (
        str(get_time_days_ago(20).date()),
        1,
    )
    assert course["weight_change_pct"] == pytest.approx(-10)
    assert [member["group"] for member in cohort["analysis"]["members"]] == [
        2,
        2,
        1,
        1,
        1,
        1,
    ]
