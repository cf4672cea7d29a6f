from datetime import UTC, datetime, timedelta
from uuid import UUID, uuid4

import pytest

from carelens.core.clock import get_utc_now
from carelens_services.organisation.alerts.escalation import compute_escalation_time
from carelens_services.organisation.alerts.kinds import AlertKind
from carelens_services.organisation.alerts.models import Severity
from carelens_services.organisation.alerts.reconciliation import (
    reconcile_alert,
)
from carelens_services.organisation.alerts.schemas import Policy
from harness.agency import open_agency
from harness.motion import (
    LONDON,
    VERY_WEAK_EFFECTS,
    WeaknessScenario,
    simulate_motion_log,
)
from tests.support.messages import SUMMARY, extract_link

TEAM_NAMES = ["nina", "omar"]
ALL_NAMES = ["admin", "night", "nina", "omar"]


def test_an_unanswered_alert_reaches_ever_more_people_and_then_stops(
    alert_scenario, inbox
):
    alert_scenario.report_finding()
    recipients = [inbox.pop_recipient_names()]
    for minutes in (14, 1, 15, 600):
        alert_scenario.advance_clock(minutes)
        recipients.append(inbox.pop_recipient_names())

    assert recipients == [["nina"], [], TEAM_NAMES, ALL_NAMES, []]
    history = alert_scenario.nina.get(f"{alert_scenario.path}/history")
    assert [event["detail"] for event in history[:2]] == [SUMMARY, "To Nina, Omar."]


def test_at_night_only_what_is_urgent_reaches_the_contact(alert_scenario, inbox):
    alert_scenario.advance_clock(11 * 60)
    alert_scenario.report_finding("high", kind="weakness")
    assert inbox.pop_recipient_names() == ["nina"]

    alert_scenario.report_finding()

    assert inbox.pop_recipient_names() == ["night", "nina"]


@pytest.mark.parametrize(
    ("notified_time", "expected_time"),
    [
        ("2026-03-11T09:00", "2026-03-11T13:00"),
        ("2026-03-11T00:05", "2026-03-11T12:00"),
        ("2026-03-11T17:00", "2026-03-12T08:00"),
        # A weekend on which daylight saving time starts.
        ("2026-03-28T23:00", "2026-03-29T11:00"),
    ],
)
def test_a_high_alert_waits_out_the_night_but_not_the_weekend(
    notified_time, expected_time
):
    def parse_utc(text):
        return datetime.fromisoformat(text).replace(tzinfo=UTC)

    assert compute_escalation_time(
        Policy(), Severity.HIGH, parse_utc(notified_time), LONDON
    ) == parse_utc(expected_time)


def test_an_acknowledgement_lasts_until_the_alert_worsens_or_recurs(
    alert_scenario, inbox
):
    def list_notified_after(*args, **options):
        alert_scenario.omar.post(f"{alert_scenario.path}/acknowledge")
        inbox.pop_messages()
        alert_scenario.advance_clock(300)
        alert_scenario.report_finding(*args, **options)
        return inbox.pop_recipient_names()

    alert_scenario.report_finding("high")

    assert list_notified_after("high") == []
    assert list_notified_after("urgent") == ["night", "nina"]
    assert list_notified_after("high") == list_notified_after("urgent") == []
    assert list_notified_after(
        "high", started_at=get_utc_now() + timedelta(hours=1)
    ) == ["nina"]
    assert [alert["state"] for alert in alert_scenario.nina.get("/alerts")] == [
        "unanswered"
    ]


def test_a_snoozed_alert_is_marked_so_on_today_and_returns_with_a_reminder(
    alert_scenario, inbox
):
    alert_scenario.report_finding()
    alert_scenario.nina.post(
        f"{alert_scenario.path}/snooze", {"minutes": 61}, status=422
    )
    alert_scenario.nina.post(f"{alert_scenario.path}/snooze", {"minutes": 60})
    inbox.pop_messages()

    alert_scenario.advance_clock(59)
    assert inbox.pop_messages() == []
    [priority] = alert_scenario.nina.get("/needs")
    assert (priority["group"], priority["level"]) == ("answered", "watch")
    assert "Snoozed until" in alert_scenario.nina.get_page("/today")
    assert len(alert_scenario.nina.get("/alerts?state=snoozed")) == 1

    alert_scenario.advance_clock(1)
    [reminder] = inbox.pop_messages()
    assert "snooze" in reminder["Subject"]
    assert alert_scenario.nina.get("/needs")[0]["sentence"] == SUMMARY


def test_the_assignee_is_notified_and_must_answer(alert_scenario, inbox):
    alert_scenario.report_finding()
    path, coordinator = (
        f"{alert_scenario.path}/assign",
        alert_scenario.agency.coordinator,
    )
    alert_scenario.nina.post(path, {"user_id": coordinator.user_id}, status=422)
    self_assigned_alert = alert_scenario.nina.post(
        path, {"user_id": alert_scenario.nina.user_id}
    )
    alert_scenario.advance_clock(0)
    inbox.pop_messages()

    reassigned_alert = alert_scenario.nina.post(
        path, {"user_id": alert_scenario.omar.user_id}
    )
    alert_scenario.advance_clock(0)

    assert (self_assigned_alert["state"], reassigned_alert["state"]) == (
        "acknowledged",
        "unanswered",
    )
    assert inbox.pop_recipient_names() == ["omar"]
    assert (
        alert_scenario.nina.get(f"/alerts?owner_id={alert_scenario.nina.user_id}") == []
    )


def test_the_team_is_notified_when_the_responsible_clinician_has_left(
    alert_scenario, inbox
):
    alert_scenario.admin.patch(
        f"/users/{alert_scenario.nina.user_id}", {"disabled": True}
    )
    alert_scenario.report_finding()

    assert inbox.pop_recipient_names() == ["omar"]


def test_sixty_high_scores_are_one_email_with_a_link_and_no_detail(
    alert_scenario, inbox
):
    for _ in range(60):
        alert_scenario.clock.shift(10)
        alert_scenario.report_finding("high")

    [message] = inbox.pop_messages()
    assert extract_link(message).endswith(alert_scenario.path)
    for private_text in ("Ada", "movement", "stillness", alert_scenario.ada):
        assert private_text not in message["Subject"] + message.get_content()


def test_details_are_emailed_once_the_admin_asks(alert_scenario, inbox):
    alert_scenario.set_policy(email_details=True)
    alert_scenario.report_finding()

    assert f"Ada Lovelace: {SUMMARY}" in inbox.pop_messages()[0].get_content()


def test_a_backlog_emails_nothing_old_and_the_rest_as_one(alert_scenario, inbox):
    for days in range(40):
        observed_at = get_utc_now() - timedelta(days=days * 3)
        alert_scenario.report_finding(
            "high",
            subject_id=UUID(alert_scenario.ada) if days == 0 else uuid4(),
            last_true_at=observed_at,
            run_jobs=False,
        )
    for _ in range(30):
        alert_scenario.report_finding("low", subject_id=uuid4(), run_jobs=False)
    alert_scenario.advance_clock(1)

    subjects = {message["To"]: message["Subject"] for message in inbox.pop_messages()}
    assert subjects == {
        "nina@elm.example": "A high-priority alert is new, and 30 more (Elm Care)",
        "omar@elm.example": "A low-priority alert is new, and 29 more (Elm Care)",
    }


def test_after_an_outage_closed_and_old_alerts_are_not_sent(alert_scenario, inbox):
    inbox.rcpt_error = "451 Try later"
    alert_scenario.report_finding()
    alert_scenario.report_finding(kind="night_exit", run_jobs=False)
    with alert_scenario.agency.open_scope() as scope:
        reconcile_alert(scope, UUID(alert_scenario.ada), AlertKind.STILLNESS, [])
    inbox.rcpt_error = None

    alert_scenario.advance_clock(49 * 60)

    assert inbox.pop_messages() == []
    assert (
        alert_scenario.list_deliveries("q=alert")[0]["result"]
        == "The alert was closed first."
    )


def test_an_alert_is_only_for_its_role_and_organisation(alert_scenario):
    alert_scenario.report_finding()
    for client, status in [
        (alert_scenario.agency.coordinator, 403),
        (alert_scenario.agency.outsider, 404),
    ]:
        assert client.get("/alerts?state=all") == []
        client.get_page(alert_scenario.path, status=status)
        for suffix in ("", "/history"):
            client.get(alert_scenario.path + suffix, status=status)
        for action in ("acknowledge", "assign", "snooze", "close"):
            body = {"minutes": 5, "outcome": "confirmed"}
            client.post(f"{alert_scenario.path}/{action}", body, status=status)
    assert alert_scenario.agency.outsider.get("/deliveries") == []
    assert alert_scenario.agency.outsider.get("/alert-policy")["contact_email"] is None
    alert_scenario.nina.put("/alert-policy", {}, status=403)


def test_the_list_pages_by_priority_and_exports_closed_alerts(alert_scenario):
    def list_kinds(query):
        return [alert["kind"] for alert in alert_scenario.admin.get(f"/alerts?{query}")]

    a, b, c, d = "silent_device", "faulty_sensor", "unattended_visit", "unusable_labels"
    for kind, severity in zip(
        (a, b, c, d), ("high", "low", "urgent", "high"), strict=True
    ):
        alert_scenario.clock.shift(1)
        alert_scenario.report_finding(severity, kind=kind)
    first_response = alert_scenario.agency.http.get(
        "/api/v1/alerts?limit=2",
        headers={"Authorization": f"Bearer {alert_scenario.admin.token}"},
    )
    second_page = alert_scenario.admin.get_page(first_response.links["next"]["url"])
    assert [alert["kind"] for alert in first_response.json() + second_page] == [
        c,
        d,
        a,
        b,
    ]

    alert_scenario.admin.post(f"{alert_scenario.path}/acknowledge")
    assert list_kinds("") == [c, a, d, b]
    close_body = {"outcome": "explained", "note": "=1+1"}
    alert_scenario.admin.post(f"{alert_scenario.path}/close", close_body)
    alert_scenario.admin.post(f"{alert_scenario.path}/close", close_body, status=409)

    assert list_kinds("q=LOVELACE&severity=high") == [a]
    assert list_kinds("state=closed&first_day=2026-03-11&last_day=2026-03-11") == [d]
    assert list_kinds("last_day=2026-03-10") == []
    assert "'=1+1" in alert_scenario.admin.get("/alerts?state=all&format=csv")


def test_the_alerts_page_query_count_is_constant(alert_scenario):
    query_counts = []
    for index in range(3):
        alert_scenario.report_finding(
            subject_id=UUID(alert_scenario.agency.add_resident(f"Resident {index}"))
        )
        with alert_scenario.agency.capture_queries() as queries:
            alert_scenario.nina.get_page("/alerts")
        query_counts.append(len(queries))

    assert query_counts[0] == query_counts[2]


@pytest.mark.parametrize(
    ("outcome", "mark"),
    [("confirmed", "unwell"), ("false_alarm", "fine"), ("explained", None)],
)
def test_an_outcome_marks_the_alerts_unmarked_days(
    tmp_path, sqlite_url, time_machine, outcome, mark
):
    with open_agency(tmp_path, sqlite_url) as agency:
        ada = WeaknessScenario(agency, time_machine)
        ada.move_to_day(19).send_samples(
            simulate_motion_log(
                range(19), dict.fromkeys([16, 17, 18], VERY_WEAK_EFFECTS)
            )
        )
        assert ada.list_levels(2) == ["alert", "alert"]
        ada.mark_days(17, 17, "unwell")

        [alert] = ada.list_alerts()
        agency.clinician.post(f"/alerts/{alert['id']}/close", {"outcome": outcome})
        agency.run_jobs()

        marks = [day["mark"] for day in ada.list_days(4)]
        assert (marks[0], marks[2:]) == (None, ["unwell", mark])
        assert ada.list_alerts() == []


def test_only_a_real_stillness_marks_its_day(alert_scenario):
    for outcome in ("false_alarm", "confirmed"):
        alert_scenario.report_finding(started_at=get_utc_now())
        alert_scenario.nina.post(f"{alert_scenario.path}/close", {"outcome": outcome})
        alert_scenario.advance_clock(24 * 60)

    days = alert_scenario.nina.get(f"/residents/{alert_scenario.ada}/days/home?count=2")
    assert [day["mark"] for day in days] == [None, "unwell"]
