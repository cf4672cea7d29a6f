"""An assessment scenario: an Agency with a shared Kinect."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np

from carelens.core.clock import SECOND_US, get_utc_now, to_us
from carelens.engines.mobility.pocket_simulation import simulate_pocket_recording
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask


def get_time_days_ago(days):
    return get_utc_now().astimezone(ZoneInfo("Europe/London")) - timedelta(
        days, minutes=10
    )


def simulate_motion_rows(duration_s):
    """Return a simulated pocket recording as the rows that the API takes."""
    samples = simulate_pocket_recording(duration_s)
    rows = np.column_stack([samples.time_us / SECOND_US, *samples.numbers.values()])
    return rows.round(3).tolist()


class AssessmentScenario:
    def __init__(self, agency):
        self.agency, self.clinician = agency, agency.clinician
        self.kinect, self.recording_count = agency.add_device("skeleton"), 0

    def add_assessment(
        self,
        resident_id,
        frailty,
        age_days=0,
        task="tug",
        declared_task=None,
        **details,
    ):
        """Post a simulated recording from the Kinect and return the assessment's id."""
        self.recording_count += 1
        recording = simulate_recording(
            MobilityTask(task),
            frailty=frailty,
            seed=self.recording_count,
            start_us=to_us(get_time_days_ago(age_days)),
        )
        query = {
            "task": task if declared_task is None else declared_task,
            "resident_id": resident_id,
        }
        previous_ids = self.list_assessment_ids()
        self.kinect.send_samples(
            recording.samples, **{k: v for k, v in query.items() if v}
        )
        (id,) = self.list_assessment_ids() - previous_ids
        if details:
            self.clinician.patch(f"/assessments/{id}", details)
        return id

    def add_time(self, resident_id, duration_s, age_days=0, task="tug", **details):
        body = {"resident_id": resident_id, "task": task, "duration_s": duration_s}
        body["recorded_at"] = get_time_days_ago(age_days).isoformat()
        return self.clinician.post("/assessments", body | details)["id"]

    def list_assessment_ids(self):
        return {assessment["id"] for assessment in self.clinician.get("/assessments")}

    def add_record(self, resident_id, kind, age_days=0, **values):
        body = {"day": str(get_time_days_ago(age_days).date()), **values}
        return self.clinician.post(f"/residents/{resident_id}/{kind}", body)["id"]

    def add_rating(self, resident_id, grade, age_days=0, rater="physician"):
        return self.add_record(
            resident_id, "ratings", age_days, rater=rater, grade=grade
        )

    def get_assessment(self, assessment_id):
        self.agency.run_jobs()
        return self.clinician.get(f"/assessments/{assessment_id}")

    def list_alerts(self):
        self.agency.run_jobs()
        return self.clinician.get("/alerts")

    def list_alert_kinds(self):
        return [alert["kind"] for alert in self.list_alerts()]

    def add_rated_residents(self, count=8):
        """Add `count` residents, each with two rated walks, and return their ids.

        The second walk has a higher frailty and a worse ECOG grade than the first.
        """
        residents = [self.agency.add_resident(f"Resident {n}") for n in range(count)]
        for index, resident in enumerate(residents):
            for age_days, frailty, grade in ((40, 0.1, 0), (20, 0.6, 1 + (index == 0))):
                self.add_assessment(resident, frailty + 0.01 * index, age_days, "walk")
                self.add_rating(resident, grade, age_days)
        self.agency.run_jobs()
        return residents
