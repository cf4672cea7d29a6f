"""Labels that come from decisions on uncertain tasks."""

import pytest
from sqlalchemy import select

from carelens.core.clock import SECOND_US, to_us
from carelens_services.telemetry.labels.models import Label
from harness.visits import VISIT_START

# Sweeping is planned for a minute, so 54 s is neither enough nor clearly short.
SCRIPT = [("other", 60), ("sweeping", 54), ("other", 186)]


def list_labels(visit_scenario):
    with visit_scenario.agency.open_scope() as scope:
        return [
            (
                label.value,
                *(
                    (t - to_us(VISIT_START)) / SECOND_US
                    for t in (label.start_us, label.end_us)
                ),
            )
            for label in scope.all(select(Label))
        ]


def test_an_upheld_task_is_learned_from_but_a_tick_or_an_overruled_task_is_not(
    visit_scenario,
):
    visit = visit_scenario.attend_visit(SCRIPT, tasks=["sweeping"])
    assert visit_scenario.get_task_values(visit, "verdict") == ["uncertain"]

    visit_scenario.post_decision(
        visit, "sweeping", "done", reason="caregiver_confirmed"
    )
    assert list_labels(visit_scenario) == []

    for _ in range(2):
        visit_scenario.post_decision(visit, "sweeping", "done")
    assert list_labels(visit_scenario) == [
        ("sweeping", pytest.approx(60, abs=4), pytest.approx(114, abs=4))
    ]

    visit_scenario.post_decision(visit, "sweeping", "not_done")
    assert list_labels(visit_scenario) == []
