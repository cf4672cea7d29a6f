from datetime import timedelta

from sqlalchemy import select

from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.telemetry.devices.models import Contact
from harness.mobility import AssessmentScenario
from harness.motion import WeaknessScenario, get_morning, simulate_motion_log
from harness.visits import (
    BOTH_TASKS_SCRIPT,
    ENROLMENT_SCRIPT,
    VISIT_START,
    VisitScenario,
    simulate_imu_samples,
)
from tests.support.home import simulate_room_log
from tests.support.privacy import count_samples


def expire_samples(agency, days=30):
    agency.admin.put("/retention", {"sample_days": days})
    agency.run_jobs(JobKind.EXPIRE_SAMPLES)


def test_a_visits_samples_expire_only_if_asked_and_its_verdicts_and_model_stay(
    clock, agency
):
    visit_scenario, enrolment = (
        VisitScenario(agency),
        simulate_imu_samples(
            ENROLMENT_SCRIPT, VISIT_START - timedelta(1), labelled=True
        ),
    )
    visit_scenario.wearable.send_samples(enrolment)
    agency.run_jobs()
    visit, path = (
        visit_scenario.attend_visit(BOTH_TASKS_SCRIPT),
        f"/caregivers/{visit_scenario.caregiver.id}/enrolment",
    )
    state_before = (
        visit_scenario.coordinator.get(path)["tasks"],
        agency.admin.get("/models"),
    )
    clock.shift(timedelta(days=40))

    agency.run_jobs(JobKind.EXPIRE_SAMPLES)
    expire_samples(agency, 45)
    assert count_samples(agency, visit_scenario.wearable) > len(enrolment)
    expire_samples(agency)
    visit_scenario.coordinator.post(f"/visits/{visit}/rescore")
    agency.run_jobs(JobKind.TRAIN_POOL_MODEL)

    assert count_samples(agency, visit_scenario.wearable) == len(enrolment)
    assert visit_scenario.get_task_values(visit, "verdict") == [
        "confirmed",
        "confirmed",
    ]
    assert (
        visit_scenario.coordinator.get(path)["tasks"],
        agency.admin.get("/models"),
    ) == state_before


def test_expired_days_keep_their_results_and_marked_ones_their_samples(
    agency, time_machine
):
    ada, assessment_scenario = (
        WeaknessScenario(agency, time_machine).move_to_day(4),
        AssessmentScenario(agency),
    )
    hub = agency.add_device("rooms", resident_id=ada.id)
    hub.send_samples(simulate_room_log(range(3)))
    ada.send_samples(simulate_motion_log(range(3)))
    ada.mark_days(1, 1, "fine")
    walk = assessment_scenario.get_assessment(
        assessment_scenario.add_assessment(ada.id, 0.2)
    )
    ada.move_to_day(40)

    def list_first_levels():
        paths = (
            f"{ada.path}/days/{stream}?count=40" for stream in ("weakness", "home")
        )
        return [
            [day_result["level"] for day_result in agency.clinician.get(path)[:3]]
            for path in paths
        ]

    expire_samples(agency)
    agency.admin.patch(ada.path, {"handedness": "left"})
    agency.run_jobs()

    assert [
        count_samples(agency, device) for device in (hub, assessment_scenario.kinect)
    ] == [0, 0]
    assert count_samples(agency, ada.camera) == len(simulate_motion_log([1]))
    assert list_first_levels() == [["learning"] * 3] * 2
    assert (
        assessment_scenario.get_assessment(walk["id"])["measured"] == walk["measured"]
    )
    agency.clinician.get_page(f"{ada.path}/home")


def test_a_new_devices_imported_history_is_scored_before_it_expires(
    agency, time_machine
):
    ada = WeaknessScenario(agency, time_machine)
    time_machine.move_to(get_morning(50))
    camera = agency.add_device("motion", resident_id=agency.add_resident("Bob"))
    expire_samples(agency)
    for device in (camera, ada.camera):
        device.send_samples(simulate_motion_log([0]))

    expire_samples(agency)

    assert count_samples(agency, camera) == len(simulate_motion_log([0]))
    assert ada.list_levels(50)[0] == "learning"
    agency.admin.put("/retention", {"sample_days": 29}, status=422)
    assert agency.outsider.get("/retention") == {"sample_days": None}


def test_times_of_contact_expire_with_the_samples_but_for_the_last(
    agency, time_machine
):
    ada = WeaknessScenario(agency, time_machine)
    for day_index in (1, 2):
        time_machine.move_to(get_morning(day_index))
        ada.send_samples(simulate_motion_log([day_index - 1]))
    last_contact_at = agency.admin.get(f"/devices/{ada.camera.id}")["last_contact_at"]
    ada.move_to_day(40)

    expire_samples(agency)

    with agency.open_scope() as scope:
        assert scope.count(select(Contact)) == 1
    assert agency.admin.get("/devices")[0]["last_contact_at"] == last_contact_at
