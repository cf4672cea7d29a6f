"""Homes from before sensors were records."""

import json
from uuid import uuid4

import pytest
import sqlalchemy as sa
from alembic import command

from carelens_migrations.runner import _build_config

pytestmark = pytest.mark.both_databases


def build_sensor(name, kind, **settings):
    return {
        "name": name,
        "sent_as": kind,
        "kind": kind,
        "room": name,
        "use": "other",
        "ignored": False,
    } | settings


def test_settings_become_records_and_a_doubtful_exit_becomes_a_contact():
    exit_names = "front door", "main bedroom door", "back bedroom door", "conservatory"
    state = {"sensors": [build_sensor(name, "exit") for name in exit_names]}
    confirmed = [
        build_sensor("back bedroom door", "exit"),
        build_sensor("garden", "motion"),
    ]
    plan = {"version": 1, "pet": True, "sensors": confirmed}
    values = {"id": uuid4().hex, "state": json.dumps(state), "plan": json.dumps(plan)}

    with sa.create_engine("sqlite://", poolclass=sa.NullPool).begin() as connection:
        command.upgrade(_build_config(connection), "0011")
        for statement in (
            "home_states (organisation_id, resident_id, state) "
            "VALUES (:id, :id, :state)",
            "floor_plans (organisation_id, resident_id, plan) VALUES (:id, :id, :plan)",
            "jobs (organisation_id, subject_id, kind, generation, finished_generation, "
            "attempts) VALUES (:id, :id, 'score_home', 3, 3, 0)",
        ):
            connection.execute(sa.text(f"INSERT INTO {statement}"), values)
        command.upgrade(_build_config(connection), "0012")
        sensors, [(new_plan,)], jobs = (
            connection.execute(sa.text(query)).all()
            for query in (
                "SELECT name, kind, outdoor, is_confirmed FROM room_sensors ORDER BY 1",
                "SELECT plan FROM floor_plans",
                "SELECT generation FROM jobs",
            )
        )

    assert sensors == [
        ("back bedroom door", "exit", False, True),
        ("garden", "motion", True, True),
        ("main bedroom door", "contact", False, False),
    ]
    assert json.loads(new_plan) == {"version": 2, "pet": True}
    assert jobs == [(4,)]
