"""Seed data: a few simulated people with a year of results computed by the product."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from uuid import UUID

from benchmarks.speed.figures import BenchmarkInputs
from carelens.core.clock import get_utc_now
from carelens.core.levels import LEARNING_DAYS
from carelens.core.samples import concatenate_samples
from carelens.engines.home.simulation import SimulatedHome
from carelens.engines.weakness.simulation import SimulatedResident
from carelens_services.platform.jobs.kinds import JobKind
from harness.agency import Agency, ApiClient, open_agency
from harness.mobility import AssessmentScenario
from harness.motion import LONDON
from harness.visits import (
    BOTH_TASKS_SCRIPT,
    ENROLMENT_SCRIPT,
    NO_SWEEPING_SCRIPT,
    VisitScenario,
    from_minutes,
    simulate_imu_samples,
)

YEAR_DAYS = 365
SECOND_MONTH_DAYS = 58
SMOKE_HISTORY_DAYS = LEARNING_DAYS + 3
TASKS = ("feeding", "sweeping", "medication")


@dataclass
class SeedData:
    """`ids` is keyed by route parameter, `tokens` by role, `visits` by state."""

    organisation_id: UUID
    history_days: int
    newcomer_history_days: int
    tokens: dict[str, str] = field(default_factory=dict)
    ids: dict[str, str] = field(default_factory=dict)
    visits: dict[str, str] = field(default_factory=dict)


class ReopenedAgency(Agency):
    """The seed agency, opened on a copy of its database."""

    def __init__(self, settings, seed_data: SeedData) -> None:
        self.seed_data = seed_data
        super().__init__(settings)
        for role, token in seed_data.tokens.items():
            setattr(self, role, ApiClient(self.http, token))

    def _create_organisation(self, *_):
        return self.seed_data.organisation_id, None


def get_today() -> date:
    return datetime.now(LONDON).date()


def create_seed_data(inputs: BenchmarkInputs, database_url: str) -> SeedData:
    history_days = inputs.select_size(YEAR_DAYS, smoke=SMOKE_HISTORY_DAYS)
    newcomer_days = inputs.select_size(SECOND_MONTH_DAYS, smoke=SMOKE_HISTORY_DAYS)
    with open_agency(inputs.temp_directory, database_url) as agency:
        scenario = VisitScenario(agency)
        seed_data = SeedData(agency.id, history_days, newcomer_days)
        seed_data.ids = {
            "resident_id": scenario.resident_id,
            "newcomer_id": agency.add_resident("Nia Newcomer"),
            "caregiver_id": scenario.caregiver.id,
            "device_id": scenario.wearable.id,
        }
        seed_data.visits = _simulate_visits(scenario)
        _simulate_home_days(agency, seed_data, "resident", history_days)
        _simulate_home_days(agency, seed_data, "newcomer", newcomer_days)
        seed_data.ids["assessment_id"] = _add_assessments(
            agency, scenario.resident_id, month_count=inputs.select_size(12, smoke=2)
        )
        erased_resident_id = agency.add_resident("Lee Leaver")
        erasure = agency.admin.post(
            f"/residents/{erased_resident_id}/erasure", {"name": "Lee Leaver"}
        )
        agency.clinician.post(
            f"/residents/{scenario.resident_id}/notes", {"text": "Ate little at lunch."}
        )
        agency.run_jobs(JobKind.WATCH_VISITS, JobKind.CLOSE_DAYS)
        seed_data.ids |= {
            "erasure_id": erasure["id"],
            "visit_id": seed_data.visits["decided"],
            "alert_id": agency.admin.get("/alerts?kind=unattended_visit")[0]["id"],
            "model_id": agency.admin.get("/models?kind=activity_pool")[0]["id"],
            "clinician_id": agency.clinician.user_id,
            "user_id": agency.coordinator.user_id,
        }
        for role in ("admin", "coordinator", "clinician", "caregiver"):
            seed_data.tokens[role] = getattr(agency, role).token
        return seed_data


def _simulate_visits(scenario: VisitScenario) -> dict[str, str]:
    start = get_utc_now().replace(microsecond=0)
    scenario.wearable.send_samples(
        simulate_imu_samples(
            ENROLMENT_SCRIPT, start - timedelta(days=300), labelled=True
        )
    )
    scenario.agency.run_jobs()
    scripts = {
        "clean": BOTH_TASKS_SCRIPT,
        "queued": NO_SWEEPING_SCRIPT,
        "decided": NO_SWEEPING_SCRIPT,
    }
    visits = {
        name: scenario.attend_visit(script, start - from_minutes(120 * number), TASKS)
        for number, (name, script) in enumerate({**scripts, "lower": None}.items(), 1)
    }
    scenario.post_decision(visits["decided"], "sweeping", "not_done")
    for name, offset_minutes in {
        "planned": 600,
        "overdue": -20,
        "under_way": -5,
    }.items():
        visits[name] = scenario.plan_visit(start + from_minutes(offset_minutes), TASKS)
    scenario.post_check_event(visits["under_way"], "check-in", start - from_minutes(5))
    return visits


def _simulate_home_days(
    agency: Agency, seed_data: SeedData, person_key: str, day_count: int
) -> None:
    """Send `day_count` days of data.

    Seeds are fixed, so people differ only in history length.
    """
    days = [
        get_today() - timedelta(days=days_ago) for days_ago in range(day_count, -1, -1)
    ]
    for stream, simulator in (
        ("motion", SimulatedResident(17, LONDON, labelled=True)),
        ("rooms", SimulatedHome(3, LONDON)),
    ):
        device = agency.add_device(
            stream, resident_id=seed_data.ids[f"{person_key}_id"]
        )
        device.send_samples(
            concatenate_samples([simulator.simulate_day(day) for day in days])
        )
        seed_data.ids[f"{person_key}_{stream}_id"] = device.id
        seed_data.tokens[f"{person_key}_{stream}"] = device.token
    agency.run_jobs()


def _add_assessments(agency: Agency, resident_id: str, *, month_count: int) -> str:
    """Add two tasks, a rating and a weight per month.

    Return the last assessment's id.
    """
    clinic = AssessmentScenario(agency)
    clinic.add_rated_residents()
    for days_ago in range(30 * month_count - 25, 0, -30):
        for task in ("walk", "tug"):
            assessment_id = clinic.add_assessment(resident_id, 0.2, days_ago, task)
        clinic.add_rating(resident_id, 0, days_ago)
        clinic.add_record(resident_id, "weights", days_ago, weight_kg=64)
    return assessment_id
