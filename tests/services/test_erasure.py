"""Export and erasure, checked against every table that the metadata lists."""

from datetime import timedelta
from uuid import UUID

import pytest
from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.platform.jobs.context import LeaseLostError, claim_job
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.model_store.models import StoredModel
from carelens_services.reporting.privacy import blocked_samples, export
from carelens_services.reporting.privacy.personal_data import (
    build_personal_data_filters,
)
from carelens_services.schema import METADATA
from carelens_workers.job_table import JOB_TABLE
from harness.mobility import AssessmentScenario
from harness.motion import get_morning, set_health_label, simulate_motion_log
from harness.visits import (
    BOTH_TASKS_SCRIPT,
    ENROLMENT_SCRIPT,
    NOW,
    VISIT_START,
    YESTERDAY,
    VisitScenario,
    from_minutes,
    simulate_imu_samples,
)
from tests.support.home import simulate_room_log
from tests.support.privacy import (
    PersonalDataExport,
    count_samples,
    erase_person,
    find_rows_containing,
    give_consent,
)

LAST_WEEK = VISIT_START - timedelta(days=7)
# A new table belongs here only if none of its rows is about a resident or a caregiver.
NON_PERSONAL_TABLES = {
    "import_settings",
    "alert_policies",
    "care_tasks",
    "ecog_training_statuses",
    "idempotency_keys",
    "login_attempt_counters",
    "organisations",
    "periods",
    "heartbeats",
    "retention_policies",
    "visit_policies",
    "webhooks",
}


def create_plan(visit_scenario, *caregivers):
    schedule = {"weekdays": ["WE"], "start_time": "18:00", "minutes": 5}
    participants = {
        "resident_id": visit_scenario.resident_id,
        "caregiver_ids": [c.id for c in caregivers],
    }
    return visit_scenario.coordinator.post("/plans", schedule | participants)["id"]


def fetch_pages(agency, *paths):
    date_query = "?first_day=2026-03-01&last_day=2026-03-31"
    common_paths = [
        "/today",
        "/alerts",
        "/jobs",
        "/models",
        "/devices",
        "/audit-log",
        "/users",
    ]
    dated_paths = ["/visits", "/reports", "/api/v1/reports/visits.csv"]
    return "".join(
        map(
            agency.admin.get_page,
            [*common_paths, *(p + date_query for p in dated_paths), *paths],
        )
    )


def claim_due_job(agency, kind):
    with agency.open_scope() as scope:
        job = scope.first(select(Job).filter_by(kind=kind))
        job.due_at = get_utc_now()
    return claim_job(agency.database, agency.settings, job.id)


def test_every_table_is_searched_for_a_person_or_known_to_hold_nobody(site):
    people = {Caregiver: site.caregiver.id, Resident: site.add_resident()}
    with site.open_scope() as scope:
        tables_per_person = [
            build_personal_data_filters(scope, scope.get(k, UUID(id)))
            for k, id in people.items()
        ]
    searched_tables = {
        table.__tablename__ for tables in tables_per_person for table in tables
    }

    sample_tables = {"chunks", "chunk_objects"}  # Read and deleted as samples.
    assert set(METADATA.tables) - searched_tables == NON_PERSONAL_TABLES | sample_tables


def test_a_caregiver_is_exported_and_erased_and_their_colleague_keeps_all(
    clock, agency, monkeypatch
):
    monkeypatch.setattr(export, "BATCH_SIZE", 3)
    visit_scenario, sam = VisitScenario(agency), agency.add_caregiver("Sam Second")
    cara, path = visit_scenario.caregiver, f"/caregivers/{visit_scenario.caregiver.id}"
    device_fields = {"name": "Cara's watch", "caregiver_id": cara.id}
    agency.add_device("imu", **device_fields)
    sam_device = agency.add_device("imu", caregiver_id=sam.id)
    cara_recordings = [
        simulate_imu_samples(ENROLMENT_SCRIPT, LAST_WEEK, labelled=True),
        simulate_imu_samples(BOTH_TASKS_SCRIPT, VISIT_START),
    ]
    sam_device.send_samples(
        simulate_imu_samples(ENROLMENT_SCRIPT, LAST_WEEK, 1, labelled=True)
    )
    sam_device.send_samples(simulate_imu_samples([("other", 300)], VISIT_START, 1))
    for samples in cara_recordings:
        visit_scenario.wearable.send_samples(samples)
    agency.run_jobs()
    visit = visit_scenario.plan_visit(caregivers=[cara, sam])
    for caregiver in (cara, sam):
        visit_scenario.post_check_event(
            visit, "check-in", VISIT_START, caregiver=caregiver
        )
        visit_scenario.post_check_event(
            visit, "check-out", VISIT_START + from_minutes(5), caregiver=caregiver
        )
    agency.run_jobs()
    cara.post(f"/visits/{visit}/disputes", {"note": "I was early"})
    visit_scenario.post_decision(visit, None, "attended")
    visit_scenario.post_decision(
        visit, "feeding", "done", note="CARA GIVER and Sam Second agree"
    )
    visit_scenario.coordinator.post("/periods", YESTERDAY)
    create_plan(visit_scenario, cara)
    cara.post("/me/consent", {"given": True})
    cara.post(f"{path}/enrolment/take", {"task": "feeding"})
    tasks_before = visit_scenario.get_visit(visit)["tasks"]
    assert [task["verdict"] for task in tasks_before] == ["confirmed"] * 2

    data_export = PersonalDataExport(cara, "/me")
    assert data_export.find_incomplete_tables(agency, cara.id) == []
    assert data_export.count_samples("imu") == sum(map(len, cara_recordings))
    assert [
        w["caregiver_id"]
        for w in data_export.read_rows("audits")[-1]["result"]["witnesses"]
    ] == [cara.id]
    assert sam.id not in data_export
    assert [word for word in ("_hash", "secret") if word in data_export] == []

    erase_person(agency, path, " cara  giver ")

    assert find_rows_containing(agency, cara.id, cara.user_id).keys() == {
        "audit_entries"
    }
    assert (
        find_rows_containing(
            agency, "Cara Giver", "Cara's", "cara.giver", "I was early"
        )
        == {}
    )
    assert set(find_rows_containing(agency, visit_scenario.wearable.id)) <= {
        "devices",
        "assignments",
        "jobs",
        "audit_entries",
    }
    assert visit_scenario.wearable.send_samples(cara_recordings[1])["accepted"] == 0
    cara.get("/me/consent", status=401)
    with agency.open_scope() as scope:
        old_model, new_model = scope.all(
            select(StoredModel)
            .filter_by(kind="activity_pool")
            .order_by(StoredModel.version)
        )
        assert (old_model.data, old_model.published) == (b"", False)
        assert (new_model.published, list(new_model.trained_on["lessons"])) == (
            True,
            [sam.id],
        )
    visit_scenario.coordinator.patch(f"/caregivers/{sam.id}", {"handedness": "left"})
    agency.run_jobs(JobKind.SCHEDULE_VISITS, JobKind.WATCH_VISITS)
    assert (
        visit_scenario.get_visit(visit)["tasks"],
        visit_scenario.list_review_ids(),
    ) == (tasks_before, [])
    assert [
        caregiver["name"] for caregiver in visit_scenario.coordinator.get("/caregivers")
    ] == ["Sam Second"]
    sam.get_page(f"/visits/{visit}")
    pages = fetch_pages(
        agency,
        f"/visits/{visit}",
        f"/residents/{visit_scenario.resident_id}/plans",
        f"/models/{old_model.id}",
    )
    assert "[erased] and Sam Second agree" in pages
    assert "A caregiver on this plan has left" in pages


@pytest.mark.both_databases
def test_a_resident_is_exported_and_erased_and_their_caregiver_keeps_the_visit(
    clock, agency
):
    clock.move_to(get_morning(3))
    visit_scenario, assessment_scenario = (
        VisitScenario(agency),
        AssessmentScenario(agency),
    )
    ada, bob = visit_scenario.resident_id, agency.add_resident("Bob Other")
    path, motion = (
        f"/residents/{ada}",
        set_health_label(simulate_motion_log(range(2)), "fine"),
    )
    camera = agency.add_device("motion", resident_id=ada)
    camera.send_samples(motion)
    agency.add_device("rooms", resident_id=ada).send_samples(
        simulate_room_log(range(2))
    )
    give_consent(agency, path)
    for resident in (ada, bob):
        for age_days, frailty in ((20, 0.1), (0, 0.8)):
            retained_assessment = assessment_scenario.add_assessment(
                resident, frailty, age_days
            )
            assessment_scenario.add_rating(resident, round(2 * frailty), age_days)
        note = {"text": "Ada Resident had tea with Bob Other."}
        agency.clinician.post(f"/residents/{resident}/notes", note)
    assessment_scenario.add_record(ada, "weights", weight_kg=60)
    agency.clinician.post(
        f"{path}/marks", {"first_day": "2026-01-06", "mark": "unwell"}
    )
    create_plan(visit_scenario, visit_scenario.caregiver)
    visit = visit_scenario.attend_visit(None, get_utc_now() - timedelta(days=1))
    visit_scenario.coordinator.post(
        "/periods", {"first_day": "2026-01-07", "last_day": "2026-01-07"}
    )
    alerts = [
        alert["id"]
        for alert in assessment_scenario.list_alerts()
        if alert["subject_id"] == ada
    ]
    assert {"alerts", "cohort_analyses", "day_results"} <= find_rows_containing(
        agency, ada
    ).keys()

    data_export = PersonalDataExport(agency.admin, path)
    assert data_export.find_incomplete_tables(agency, ada) == []
    assert data_export.count_samples("motion") == len(motion)
    assert sum("skeleton" in name for name in data_export.files) == 2
    assert bob not in data_export

    erase_person(agency, path, "Ada Resident")

    assert find_rows_containing(agency, ada).keys() == {"audit_entries"}
    assert find_rows_containing(agency, "Ada Resident", "Elm Row", *alerts) == {}
    assert len(find_rows_containing(agency, str(agency.id))["chunks"]) == 2
    assert "labels" not in find_rows_containing(agency, camera.id)
    assert assessment_scenario.get_assessment(retained_assessment)["state"] == "done"
    assert [
        resident["name"] for resident in visit_scenario.coordinator.get("/residents")
    ] == ["Bob Other"]
    remaining_visit = visit_scenario.caregiver.get(f"/visits/{visit}")
    assert (
        remaining_visit["resident"]["name"],
        bool(remaining_visit["period_id"]),
    ) == (
        "Erased resident",
        True,
    )
    visit_scenario.caregiver.get_page("/my/visits")
    agency.run_jobs(JobKind.CLOSE_DAYS, JobKind.SCHEDULE_VISITS, JobKind.WATCH_HOMES)
    residents = (f"/residents/{id}" for id in (bob, remaining_visit["resident"]["id"]))
    assert "[erased] had tea with Bob Other." in fetch_pages(
        agency, f"/visits/{visit}", *residents
    )


def test_grade_models_and_the_cohort_are_made_again_without_an_erased_resident(site):
    first_resident, *other_residents = AssessmentScenario(site).add_rated_residents(9)

    erase_person(site, f"/residents/{other_residents.pop()}", "Resident 8")

    with site.open_scope() as scope:
        old_model, new_model = scope.all(
            select(StoredModel).order_by(StoredModel.version)
        )
        assert (old_model.erased, old_model.data, new_model.published) == (
            True,
            b"",
            True,
        )
        assert new_model.trained_on["residents"] == sorted(
            [first_resident, *other_residents]
        )
    assert len(site.clinician.get("/mobility/cohort")["courses"]) == 8
    assert "ECOG" in site.clinician.get_page(f"/residents/{first_resident}/mobility")


def test_verdicts_of_an_erased_model_stand_until_someone_asks_for_new_ones(
    visit_scenario,
):
    agency, sam = (
        visit_scenario.agency,
        visit_scenario.agency.add_caregiver("Sam Second"),
    )
    agency.add_device("imu", caregiver_id=sam.id).send_samples(
        simulate_imu_samples(ENROLMENT_SCRIPT, LAST_WEEK, labelled=True)
    )
    agency.run_jobs()
    visit = visit_scenario.attend_visit(BOTH_TASKS_SCRIPT)

    erase_person(agency, f"/caregivers/{sam.id}", "Sam Second")
    with agency.open_scope() as scope:
        request_job(scope, JobKind.AUDIT_VISIT, UUID(visit))
    agency.run_jobs()
    assert len(visit_scenario.coordinator.get(f"/visits/{visit}/audits")) == 1

    visit_scenario.coordinator.post(f"/visits/{visit}/rescore")
    agency.run_jobs()
    assert len(visit_scenario.coordinator.get(f"/visits/{visit}/audits")) == 2


def test_an_erasure_resumes_after_a_crash_and_keeps_others_samples_in_a_chunk(
    clock, agency, monkeypatch
):
    ada, bob = agency.add_resident("Ada"), agency.add_resident("Bob")
    camera = agency.add_device("motion", resident_id=bob)
    times = [(VISIT_START + from_minutes(n)).timestamp() for n in range(30)]
    camera.send_samples(
        {"time": times, "channels": {"motion": [1] * 30, "health": ["fine"] * 30}}
    )
    middle_range = {
        "starts_at": str(VISIT_START + from_minutes(10)),
        "ends_at": str(VISIT_START + from_minutes(20)),
    }
    agency.admin.post(
        f"/devices/{camera.id}/assignments", {"resident_id": ada, **middle_range}
    )
    agency.run_jobs(JobKind.TRAIN_COHORT_GROUPS)
    with agency.open_scope() as scope:
        request_job(scope, JobKind.TRAIN_COHORT_GROUPS, agency.id)
    stale_job = claim_due_job(agency, JobKind.TRAIN_COHORT_GROUPS)
    agency.admin.post(f"/residents/{ada}/erasure", {"name": "Ada"})

    def exit_worker(*_):
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(blocked_samples, "delete_sample_batch", exit_worker)
        with pytest.raises(SystemExit):
            JOB_TABLE[JobKind.ERASE_PERSON].handler(
                claim_due_job(agency, JobKind.ERASE_PERSON)
            )
    assert [erasure["state"] for erasure in agency.admin.get("/erasures")] == [
        "running"
    ]
    with pytest.raises(LeaseLostError):
        JOB_TABLE[stale_job.kind].handler(stale_job)
    clock.move_to(NOW + from_minutes(1))
    agency.run_jobs()

    assert find_rows_containing(agency, ada).keys() == {"audit_entries"}
    assert count_samples(agency, camera) == 20
    assert count_samples(agency, camera, start=times[10], end=times[20]) == 0
    labels = PersonalDataExport(agency.admin, f"/residents/{bob}").read_rows("labels")
    assert sorted(round((x["end_us"] - x["start_us"]) / 60e6) for x in labels) == [
        9,
        10,
    ]


def test_only_an_admin_erases_and_only_by_the_right_name(site):
    path = f"/residents/{site.add_resident()}"
    for client in (site.coordinator, site.clinician, site.caregiver):
        client.post(f"{path}/erasure", {"name": "Ada Resident"}, status=403)
        client.get(f"{path}/data", status=403)
    site.admin.post(f"{path}/erasure", {"name": "Ada"}, status=422)
    [admin] = [user for user in site.admin.get("/users") if "admin" in user["roles"]]
    admin_caregiver = site.admin.post(
        "/caregivers", {"name": "Me", "user_id": admin["id"]}
    )
    site.admin.post(
        f"/caregivers/{admin_caregiver['id']}/erasure", {"name": "Me"}, status=409
    )

    assert site.admin.get("/erasures") == []
    assert site.admin.get(f"{path}/consent")["state"] == "missing"


def test_a_name_that_is_also_a_word_or_part_of_anothers_is_redacted_with_care(site):
    will, other_resident = site.add_resident("Will"), site.add_resident("Will Stone")
    note = {"text": "Will Stone will visit Will and William."}
    site.clinician.post(f"/residents/{other_resident}/notes", note)

    erase_person(site, f"/residents/{will}", "Will")

    [stored_note] = site.clinician.get(f"/residents/{other_resident}/notes")
    assert stored_note["text"] == "Will Stone will visit [erased] and William."
