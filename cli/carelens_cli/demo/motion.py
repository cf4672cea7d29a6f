"""Simulated cameras: one row per minute per resident, one of whom becomes weaker."""

import numpy as np

from carelens.core.samples import concatenate_samples
from carelens.core.streams import Stream
from carelens.engines.weakness.simulation import (
    Effects,
    SimulatedResident,
    make_weakness_effects,
)
from carelens_cli.demo.agency import DemoAgency, DemoPerson
from carelens_cli.demo.personas import HISTORY_DAYS, Scenario

# Maps day number to the fraction of movement lost by the weakening resident.
_LOSS_BY_DAY = {HISTORY_DAYS - 15: 0, HISTORY_DAYS - 6: 0.3, HISTORY_DAYS - 3: 0.75}


def initialize_scenario(agency: DemoAgency) -> None:
    for resident in agency.residents:
        agency.add_device(
            _format_camera_name(resident), Stream.MOTION, resident_id=resident.id
        )


def simulate_interval(agency: DemoAgency, start_us: int, end_us: int) -> None:
    for resident in agency.residents:
        simulator = SimulatedResident(resident.number, agency.zone)
        daily_samples = [
            simulator.simulate_day(day, _compute_effects(resident, day_number))
            for day_number, day in agency.list_days(start_us, end_us)
        ]
        agency.send_samples(
            _format_camera_name(resident),
            concatenate_samples(daily_samples).slice_by_time(start_us, end_us),
        )


def _format_camera_name(resident: DemoPerson) -> str:
    return f"Camera, {resident.name}"


def _compute_effects(resident: DemoPerson, day_number: int) -> Effects:
    if resident.story is not Scenario.GROWING_WEAK:
        return {}
    loss = float(np.interp(day_number, list(_LOSS_BY_DAY), list(_LOSS_BY_DAY.values())))
    return {**make_weakness_effects(loss), "left_speed": 1 - loss / 3}
