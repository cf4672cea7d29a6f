import json
import re

import sqlalchemy as sa

from carelens_services.reporting.privacy.redaction import FREE_TEXT_COLUMNS
from carelens_services.schema import METADATA
from harness.visits import BOTH_TASKS_SCRIPT, YESTERDAY
from tests.support.privacy import erase_person, find_rows_containing

# Identifiers, secrets, people's own names, and text generated without any name.
UNREDACTED_COLUMNS = """
    activity_names.name alert_policies.contact_email approved_names.name
    approved_names.timezone audit_entries.action care_plans.rrule care_tasks.key
    care_tasks.service_code caregivers.name credentials.secret_hash devices.key_hash
    ecog_estimates.basis ecog_training_statuses.digest
    ecog_training_statuses.explanation enrolment_recordings.task heartbeats.host
    heartbeats.service home_access.door_secret home_access.previous_door_secret
    idempotency_keys.digest import_settings.code_page visits.external_id
    caregivers.external_id caregivers.member_id devices.external_id
    residents.external_id residents.member_id
    labels.value login_attempt_counters.key
    measurements.refusal mobility_statuses.estimate mobility_statuses.headline
    mobility_statuses.summary organisations.name organisations.timezone
    push_subscriptions.auth_secret push_subscriptions.endpoint
    push_subscriptions.public_key receiver_failures.receiver residents.name
    room_sensors.hardware_id room_sensors.name room_sensors.room
    residents.timezone statements.cited statements.task task_instructions.task
    users.email users.email_key users.name users.password_hash users.totp_secret
    visit_policies.service_code visit_tasks.task visits.outcomes webhooks.secret
    webhooks.url
"""


def test_every_text_column_is_redacted_or_known_to_hold_no_typed_name():
    text_columns = {
        str(column)
        for table in METADATA.sorted_tables
        for column in table.c
        if type(column.type) is sa.Text
    }
    redacted = {
        f"{column.class_.__tablename__}.{column.key}" for column in FREE_TEXT_COLUMNS
    }
    assert text_columns - redacted == set(UNREDACTED_COLUMNS.split())


def test_erasure_in_an_approved_period_leaves_no_name_and_no_dangling_reference(
    visit_scenario,
):
    agency, admin = visit_scenario.agency, visit_scenario.agency.admin
    resident = f"/residents/{visit_scenario.resident_id}"
    admin.patch(resident, {"name": "Zelda Quill", "address": "Key with Cara Giver"})
    neighbour = agency.add_resident("Bob", address="Next door to Zelda Quill")
    admin.patch("/tasks/sweeping", {"technique": "As Cara Giver does for Zelda Quill"})
    visit_scenario.attend_visit(BOTH_TASKS_SCRIPT)
    admin.post("/periods", YESTERDAY)
    [report] = admin.get("/reports/completion", params=YESTERDAY)

    for path, name in (
        (f"/caregivers/{visit_scenario.caregiver.id}", "Cara Giver"),
        (resident, "Zelda Quill"),
    ):
        erase_person(agency, path, name)

        assert find_rows_containing(agency, name) == {}
        bundle = admin.get("/fhir/visits", params=YESTERDAY)
        references = set(re.findall(r'"reference": "([^"]+)"', json.dumps(bundle)))
        assert len(references) == 3
        assert references <= {entry["fullUrl"] for entry in bundle["entry"]}
        [later_report] = admin.get("/reports/completion", params=YESTERDAY)
        assert later_report["outcomes"] == report["outcomes"]
    assert admin.get(f"/residents/{neighbour}")["address"] == "Next door to [erased]"
