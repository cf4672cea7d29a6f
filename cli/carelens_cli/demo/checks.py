"""A caregiver's concern, a requested test, and the phone recording that answers it."""

import numpy as np

from carelens.core.clock import SECOND_US
from carelens.engines.mobility.pocket_simulation import simulate_pocket_recording
from carelens_cli.demo.agency import DemoAgency
from carelens_cli.demo.personas import HISTORY_DAYS, Scenario

TRIAL_DURATION_S = 15.5


def initialize_scenario(agency: DemoAgency) -> None:
    """The scenario needs a past visit, so it starts in `simulate_interval`."""


def simulate_interval(agency: DemoAgency, start_us: int, end_us: int) -> None:
    resident = next(r for r in agency.residents if r.story is Scenario.GROWING_WEAK)
    path = f"/residents/{resident.id}"
    if agency.call_api("GET", f"{path}/concerns"):
        return
    days = (
        f"first_day={agency.get_date(0)}&last_day={agency.get_date(HISTORY_DAYS - 1)}"
    )
    visit = agency.call_api("GET", f"/visits?{days}&resident_id={resident.id}")[-1]
    caregiver_id = visit["attendances"][0]["caregiver"]["id"]
    token = next(c.token for c in agency.caregivers if c.id == caregiver_id)
    concern = {"signs": ["weak", "eating_less"], "note": "Held on to the furniture."}
    agency.call_api(
        "POST", "/me/concerns", {"visit_id": visit["id"], **concern}, token=token
    )
    agency.call_api("POST", f"{path}/check-requests", {"kind": "tug"})
    samples = simulate_pocket_recording(TRIAL_DURATION_S)
    motion = np.column_stack([samples.time_us / SECOND_US, *samples.numbers.values()])
    trial = {"visit_id": visit["id"], "task": "tug", "motion": motion.round(3).tolist()}
    agency.call_api("POST", "/me/trials", trial, token=token)
