"""Simulated room sensors: one resident is restless at night, and one sensor fails."""

import numpy as np

from carelens.core.samples import concatenate_samples
from carelens.core.streams import Stream
from carelens.engines.home.simulation import SimulatedHome
from carelens_cli.demo.agency import DemoAgency, DemoPerson
from carelens_cli.demo.personas import HISTORY_DAYS, Scenario

# Maps day number to restlessness, from 0 to 1.
_RESTLESSNESS_BY_DAY = {HISTORY_DAYS - 7: 0, HISTORY_DAYS - 3: 1}
_SENSOR_FAILURE_DAY = HISTORY_DAYS - 4


def initialize_scenario(agency: DemoAgency) -> None:
    for resident in agency.residents:
        agency.add_device(
            format_hub_name(resident), Stream.ROOMS, resident_id=resident.id
        )


def simulate_interval(agency: DemoAgency, start_us: int, end_us: int) -> None:
    for resident in agency.residents:
        simulator = SimulatedHome(resident.number, agency.zone)
        daily_samples = [
            simulator.simulate_day(
                day,
                restless=_compute_restlessness(resident, day_number),
                dead=_get_failed_sensor(resident, day_number),
            )
            for day_number, day in agency.list_days(start_us, end_us)
        ]
        agency.send_samples(
            format_hub_name(resident),
            concatenate_samples(daily_samples).slice_by_time(start_us, end_us),
        )


def format_hub_name(resident: DemoPerson) -> str:
    return f"Room sensors, {resident.name}"


def _compute_restlessness(resident: DemoPerson, day_number: int) -> float:
    if resident.story is not Scenario.RESTLESS_NIGHTS:
        return 0
    day_numbers, levels = zip(*_RESTLESSNESS_BY_DAY.items(), strict=True)
    return float(np.interp(day_number, day_numbers, levels))


def _get_failed_sensor(resident: DemoPerson, day_number: int) -> str:
    has_failed = (
        resident.story is Scenario.DEAD_SENSOR and day_number >= _SENSOR_FAILURE_DAY
    )
    return "bathroom" if has_failed else ""
