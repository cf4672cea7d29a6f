"""Random sequences of events and corrections never lose or invent an alert."""

import html
import shutil
from itertools import count, pairwise
from uuid import UUID

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import update

from carelens.core.clock import HOUR_US, MINUTE_US, get_utc_now, to_us
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import request_job
from harness.agency import open_agency
from harness.mobility import AssessmentScenario
from harness.motion import get_day
from tests.support.home import HomeScenario, build_events, to_time_us

STILLNESS_LIMIT_US = 4 * HOUR_US
EVENING_US = to_time_us(1, "20:00")
TODAY, MIDNIGHT = str(get_day(1)), f"{get_day(1)}T00:00"
USUAL_WEIGHT_KG = 70


class AlertMachine(RuleBasedStateMachine):
    """One resident's day, with the expected findings computed from the inputs alone."""

    def __init__(self, agency_context, time_machine):
        super().__init__()
        self.agency_context = agency_context
        self.agency = agency_context.__enter__()
        self.ada = HomeScenario(self.agency, time_machine)
        self.ada.send_events_until_still()
        self.ben = self.agency.add_resident("Ben")
        self.nurse, self.records = (
            self.agency.clinician,
            AssessmentScenario(self.agency),
        )
        self.records.add_record(self.ada.id, "weights", 30, weight_kg=USUAL_WEIGHT_KG)
        self.event_times_us = [to_time_us(1, "10:00")]
        self.low_weight_ids, self.answered_kinds = [], set()
        self.is_at_home = self.has_hub = True

    def teardown(self):
        self.agency_context.__exit__(None, None, None)

    @property
    def now_us(self):
        return to_us(get_utc_now())

    def list_alerts(self):
        return self.nurse.get("/alerts")

    def summarize_alerts(self):
        return {(a["id"], a["severity"], a["state"]) for a in self.list_alerts()}

    def set_status(self, status):
        self.ada.post("/status", {"status": status, "since": TODAY})

    @initialize(hours=st.sampled_from([5, 3]))
    def start_afternoon(self, hours):
        self.ada.advance_clock(self.now_us + hours * HOUR_US)

    @rule(minutes=st.sampled_from([70, 20]))
    def advance_clock(self, minutes):
        if self.now_us + minutes * MINUTE_US < EVENING_US:
            self.ada.advance_clock(self.now_us + minutes * MINUTE_US)

    @precondition(lambda self: self.has_hub)
    @rule(is_late=st.booleans())
    def send_movement(self, is_late):
        start_us = self.event_times_us[0] if is_late else self.now_us - 1
        times_us = list(range(start_us, self.now_us, HOUR_US))
        self.event_times_us = sorted({*self.event_times_us, *times_us})
        self.ada.send_samples(build_events("lounge", times_us), self.now_us)

    @rule()
    def toggle_status(self):
        self.is_at_home = not self.is_at_home
        self.set_status("home" if self.is_at_home else "hospital")

    @rule()
    def toggle_hub(self):
        self.has_hub = not self.has_hub
        if self.has_hub:
            self.ada.assign_hub(self.ada.id, starts_at=MIDNIGHT)
        else:
            self.ada.assign_hub(None)

    @rule(should_add=st.booleans())
    def change_weights(self, should_add):
        if self.low_weight_ids and not should_add:
            self.nurse.delete(f"/clinical-records/{self.low_weight_ids.pop(0)}")
        else:
            id = self.records.add_record(self.ada.id, "weights", weight_kg=62)
            self.low_weight_ids.append(id)
        self.agency.run_jobs()

    @rule(action=st.sampled_from(["close", "acknowledge", "snooze"]))
    def answer_alert(self, action):
        for alert in self.list_alerts()[:1]:
            answer = {
                "alert_ids": [alert["id"]],
                "action": action,
                "outcome": "confirmed",
            }
            self.ada.post("/case", answer)
            if action == "close":
                self.answered_kinds.add(alert["kind"])

    @precondition(lambda self: self.is_at_home and self.has_hub)
    @rule(action=st.sampled_from(["assignment", "status", "weight"]))
    def make_and_undo_a_mistake(self, action):
        expected = self.summarize_alerts()
        match action:
            case "assignment":
                self.ada.assign_hub(self.ben, starts_at=MIDNIGHT)
                self.ada.assign_hub(self.ada.id, starts_at=MIDNIGHT)
            case "status":
                self.set_status("deceased")
                self.set_status("home")
            case "weight":
                id = self.records.add_record(self.ada.id, "weights", 20, weight_kg=95)
                self.agency.run_jobs()
                self.nurse.delete(f"/clinical-records/{id}")
                self.agency.run_jobs()
        assert self.summarize_alerts() == expected

    @precondition(lambda self: self.is_at_home and self.has_hub)
    @rule()
    def fail_and_retry_scoring(self):
        expected = self.summarize_alerts()
        with self.agency.open_scope() as scope:
            request_job(scope, JobKind.SCORE_HOME, UUID(self.ada.id))
            failure = (
                update(Job).filter_by(kind=JobKind.SCORE_HOME).values(error="Failed")
            )
            scope.session.execute(failure)
        assert "Checking their data failed" in str(self.ada.get_status()["streams"])
        self.agency.run_jobs()
        assert self.summarize_alerts() == expected

    @invariant()
    def check_alerts_against_findings(self):
        alerts = self.list_alerts()
        assert {alert["subject_id"] for alert in alerts} <= {self.ada.id}
        severities = {alert["kind"]: alert["severity"] for alert in alerts}
        assert len(severities) == len(alerts)
        is_still = self.now_us - self.event_times_us[-1] > STILLNESS_LIMIT_US
        is_observed = self.is_at_home and self.has_hub
        handled_kinds = severities.keys() | self.answered_kinds
        if is_still and is_observed:
            assert "stillness" in handled_kinds
        if self.low_weight_ids and self.is_at_home:
            assert "weight_loss" in handled_kinds
        if "weight_loss" in severities:
            assert self.low_weight_ids
        if "stillness" in severities and is_observed:
            times_us = [*self.event_times_us, self.now_us]
            gaps_us = [end_us - start_us for start_us, end_us in pairwise(times_us)]
            assert max(gaps_us) > STILLNESS_LIMIT_US
            assert (severities["stillness"] == "urgent") == is_still

    @invariant()
    def check_views_agree(self):
        alerts, handover = (
            self.list_alerts(),
            self.nurse.get(f"{self.ada.path}/handover"),
        )
        assert {a["id"] for a in handover["alerts"]} == {a["id"] for a in alerts}
        priorities = {p["resident"]["id"]: p for p in self.nurse.get("/needs")}
        if alerts or self.is_at_home:
            for field in ("level", "group", "sentence", "alerts"):
                assert priorities[self.ada.id][field] == handover["status"][field]
        for path in ("/today", self.ada.path) if alerts else ():
            assert handover["status"]["level"] != "normal"
            page = html.unescape(self.nurse.get_page(path))
            assert all(alert["summary"] in page for alert in alerts)


def test_alerts_follow_findings(migrated_sqlite, tmp_path, time_machine):
    example_numbers = count()

    def create_machine():
        path = shutil.copy(
            migrated_sqlite, tmp_path / f"{next(example_numbers)}.sqlite"
        )
        return AlertMachine(open_agency(tmp_path, f"sqlite:///{path}"), time_machine)

    run_state_machine_as_test(
        create_machine, settings=settings(max_examples=8, stateful_step_count=10)
    )
