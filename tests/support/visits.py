"""A visit scenario under the default policy, whose taps arrive as they are made."""

import csv
import io

from carelens.core.clock import get_utc_now
from carelens_services.platform.jobs.kinds import JobKind
from harness.visits import VisitScenario, from_minutes

HOME = {"latitude": 51.5, "longitude": -0.1}
ABROAD = {"latitude": 48.85, "longitude": 2.35, "accuracy_m": 20}
TODAY = {"first_day": "2026-03-11", "last_day": "2026-03-11"}


class LiveScenario(VisitScenario):
    def __init__(self, agency, clock):
        super().__init__(agency, keep_default_policy=True)
        self.clock = clock
        self.access_path = f"/residents/{self.resident_id}/access"
        self.caregiver.put("/me/location-consent", {"shares_location": True})

    def advance_minutes(self, count):
        self.clock.shift(from_minutes(count))
        self.agency.run_jobs(JobKind.WATCH_VISITS)

    def perform_visit(self, minutes=30, mark="done", caregivers=(), **check_in_fields):
        """Plan 30 minutes from now with medication, stay `minutes`, return the id."""
        visit_id = self.plan_visit(get_utc_now(), ["medication"], caregivers)
        self.caregiver.post(f"/visits/{visit_id}/check-in", check_in_fields)
        self.mark_task(visit_id, "medication", mark, at=None)
        self.clock.shift(from_minutes(minutes))
        self.caregiver.post(f"/visits/{visit_id}/check-out", {})
        self.advance_minutes(1)
        return visit_id

    def get_attendance(self, visit_id):
        return next(
            attendance
            for attendance in self.get_visit(visit_id)["attendances"]
            if attendance["caregiver"]["id"] == self.caregiver.id
        )

    def get_source_results(self, visit_id):
        sources = self.get_attendance(visit_id)["sources"]
        return {source: finding["result"] for source, finding in sources.items()}

    def export_rows(self, days=TODAY):
        text = self.coordinator.get("/reports/visits.csv", params=days)
        return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))

    def get_report(self, name, by="caregiver"):
        rows = self.coordinator.get(f"/reports/{name}", params=TODAY | {"by": by})
        return {row["name"]: row for row in rows}

    def add_daily_plan(self, **changes):
        """Add a plan for 18:00, and return its id and its request body."""
        body = {
            "resident_id": self.resident_id,
            "caregiver_ids": [self.caregiver.id],
            "rrule": "FREQ=DAILY",
            "start_time": "18:00",
            "minutes": 30,
        } | changes
        return self.coordinator.post("/plans", body)["id"], body

    def list_visits(self, last_day="2026-03-20"):
        visits = self.coordinator.get("/visits", params={"last_day": last_day})
        return [visit for visit in visits if not visit["cancellation"]]
