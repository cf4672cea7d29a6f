"""Visit scenarios with simulated IMU samples. NOW is noon on a Wednesday."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

from carelens.core.clock import to_us
from carelens.engines.activity.simulation import simulate_wearables
from carelens.engines.activity.training import PersonRecording, train_pool
from carelens_services.care.recognition.training_manifest import TrainingManifest
from carelens_services.platform.model_store.models import ModelKind
from carelens_services.platform.model_store.service import save_model

NOW = datetime(2026, 3, 11, 12, tzinfo=UTC)
VISIT_START = datetime(2026, 3, 10, 9, tzinfo=UTC)
YESTERDAY = {"first_day": "2026-03-10", "last_day": "2026-03-10"}
# Scenarios post past taps for five-minute stays, which the default policy reviews.
REPLAY_POLICY = {"min_stay_percent": 0, "max_tap_delay_minutes": 366 * 24 * 60}
ENROLMENT_SCRIPT = [("feeding", 45), ("other", 60), ("sweeping", 45)] * 2
BOTH_TASKS_SCRIPT = [
    ("other", 30),
    ("feeding", 90),
    ("other", 30),
    ("sweeping", 90),
    ("other", 60),
]
NO_SWEEPING_SCRIPT = [("other", 30), ("feeding", 90), ("other", 180)]


def from_minutes(count):
    return timedelta(minutes=count)


def simulate_imu_samples(script, start, person_seed=0, labelled=False):
    seed = int(start.timestamp())
    samples = simulate_wearables(
        script, person_seed=person_seed, seed=seed, start_us=to_us(start)
    )
    return samples if labelled else replace(samples, texts={})


@cache
def train_pool_model():
    recordings = [
        simulate_imu_samples(ENROLMENT_SCRIPT, VISIT_START, n, labelled=True)
        for n in range(3)
    ]
    people = [
        PersonRecording(recording, recording.find_spans("activity"))
        for recording in recordings
    ]
    return train_pool(people, search_seconds=0)


def save_pool_model(scope, model):
    return save_model(
        scope,
        ModelKind.ACTIVITY_POOL,
        scope.organisation_id,
        data=model.to_bytes(),
        summary="Trained on simulated wear.",
        report=model.report | {"tasks": model.tasks},
        trained_on=TrainingManifest(lessons={}).model_dump(mode="json"),
    )


class VisitScenario:
    """A visit scenario: one caregiver with a wearable, and one resident."""

    def __init__(self, agency, *, keep_default_policy=False):
        self.agency, self.coordinator = agency, agency.coordinator
        self.caregiver = agency.caregiver
        self.resident_id = agency.add_resident(address="1 Elm Row")
        self.wearable = agency.add_device("imu", caregiver_id=self.caregiver.id)
        if not keep_default_policy:
            self.coordinator.patch("/visit-policy", REPLAY_POLICY)

    def add_pool_model(self):
        """Store the cached pool model, so that the test does not have to train one."""
        with self.agency.open_scope() as scope:
            return save_pool_model(scope, train_pool_model())

    def plan_visit(
        self,
        start=VISIT_START,
        tasks=("feeding", "sweeping"),
        caregivers=(),
        **extra_fields,
    ):
        return self.coordinator.post(
            "/visits",
            {
                "resident_id": self.resident_id,
                "caregiver_ids": [
                    caregiver.id for caregiver in caregivers or [self.caregiver]
                ],
                "starts_at": start.isoformat(),
                "ends_at": (start + from_minutes(30)).isoformat(),
                "tasks": [{"task": task, "min_minutes": 1} for task in tasks],
                **extra_fields,
            },
        )["id"]

    def post_check_event(self, visit_id, event_name, at, caregiver=None, **options):
        path = f"/visits/{visit_id}/{event_name}"
        return (caregiver or self.caregiver).post(
            path, {"at": at.isoformat()}, **options
        )

    def mark_task(self, visit_id, task, mark_task="done", at=VISIT_START, **options):
        body = {"mark": mark_task, "at": at and at.isoformat()}
        return self.caregiver.put(
            f"/visits/{visit_id}/tasks/{task}/mark", body, **options
        )

    def attend_visit(
        self, script, start=VISIT_START, tasks=("feeding", "sweeping"), marks=None
    ):
        """Plan, attend and audit a five-minute visit, and return its id.

        Each task is marked "done" unless `marks` has another value for it.
        """
        visit_id = self.plan_visit(start, tasks)
        self.post_check_event(visit_id, "check-in", start)
        if script:
            self.wearable.send_samples(simulate_imu_samples(script, start))
        for task, mark in (dict.fromkeys(tasks, "done") | (marks or {})).items():
            self.mark_task(visit_id, task, mark, start)
        self.post_check_event(visit_id, "check-out", start + from_minutes(5))
        self.agency.run_jobs()
        return visit_id

    def get_visit(self, visit_id):
        return self.coordinator.get(f"/visits/{visit_id}")

    def get_task_values(self, visit_id, field):
        return [task[field] for task in self.get_visit(visit_id)["tasks"]]

    def post_decision(self, visit_id, task, ruling, status=None, **extra_fields):
        body = {"ruling": ruling, "reason": "evidence_reviewed", **extra_fields}
        subject = f"tasks/{task}" if task else f"caregivers/{self.caregiver.id}"
        path = f"/visits/{visit_id}/{subject}/decisions"
        return self.coordinator.post(path, body, status=status)

    def list_review_ids(self, queue_name="queue"):
        return [
            visit["id"]
            for visit in self.coordinator.get(f"/visits?review={queue_name}")
        ]
