"""Simulated caregivers: enrolment, visits and wearable data."""

import random
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import Any

from carelens.core.clock import SECOND_US, to_us
from carelens.core.samples import Samples
from carelens.core.streams import STANDARD_KIT, Placement, Stream
from carelens.engines.activity.catalogue import DEFAULT_TASKS, OTHER
from carelens.engines.activity.simulation import simulate_wearables
from carelens_cli.demo import visit_evidence
from carelens_cli.demo.agency import DemoAgency, DemoPerson
from carelens_cli.demo.personas import HISTORY_DAYS, Scenario
from carelens_cli.demo.rooms import format_hub_name

_TASKS = [task.key for task in DEFAULT_TASKS]
_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_DEVICE_LABELS = {
    Placement.CHEST: "vest",
    Placement.LEFT_WRIST: "left watch",
    Placement.RIGHT_WRIST: "right watch",
}
_VISIT_DURATION = timedelta(minutes=15)
_MIN_TASK_MINUTES = 2
# Auditing visits is most of the first start, so they have a shorter history.
_VISIT_HISTORY_DAYS = 14
# One caregiver is off sick around the demo's first day, and another covers.
_SICK_CAREGIVER_INDEX, _COVER_CAREGIVER_INDEX = 2, 3
_SICK_DAY_NUMBERS = range(HISTORY_DAYS - 3, HISTORY_DAYS + 2)
type ActivityScript = list[tuple[str, int]]


@dataclass(frozen=True)
class _RecurringVisit:
    """One resident's recurring visit."""

    resident: DemoPerson
    caregiver: DemoPerson
    weekdays: list[int]
    start: time
    tasks: list[str]

    def to_request_body(self) -> dict[str, Any]:
        sensed_tasks = [
            {"task": key, "min_minutes": _MIN_TASK_MINUTES} for key in self.tasks
        ]
        return {
            "resident_id": self.resident.id,
            "caregiver_ids": [self.caregiver.id],
            "tasks": [*sensed_tasks, {"task": "medication"}],
        }


@dataclass(frozen=True)
class _SimulatedVisit:
    """One visit's times. `script` lists the activities recorded from `arrived_at`."""

    arrived_at: datetime
    left_at: datetime
    script: ActivityScript
    ticked_tasks: list[str]
    is_at_home: bool


def initialize_scenario(agency: DemoAgency) -> None:
    enrolled_at = datetime.combine(agency.get_date(-1), time(10), agency.zone)
    for caregiver in agency.caregivers:
        for placement in STANDARD_KIT:
            name = _format_device_name(caregiver, placement)
            agency.add_device(
                name, Stream.IMU, caregiver_id=caregiver.id, placement=placement
            )
        script: ActivityScript = [(task, 45) for task in (*_TASKS, OTHER, OTHER)] * 2
        _send_by_placement(
            agency, caregiver, _simulate_samples(caregiver, script, to_us(enrolled_at))
        )
    for recurring_visit in _build_recurring_visits(agency):
        weekdays = [_WEEKDAYS[weekday] for weekday in recurring_visit.weekdays]
        schedule = {
            "weekdays": weekdays,
            "start_time": recurring_visit.start.isoformat(),
        }
        agency.call_api(
            "POST",
            "/plans",
            recurring_visit.to_request_body()
            | schedule
            | {"minutes": _VISIT_DURATION.seconds // 60},
        )
    visit_evidence.initialize_homes(agency)
    absence = {
        "caregiver_id": agency.caregivers[_SICK_CAREGIVER_INDEX].id,
        "cover_id": agency.caregivers[_COVER_CAREGIVER_INDEX].id,
        "first_day": str(agency.get_date(_SICK_DAY_NUMBERS[0])),
        "last_day": str(agency.get_date(_SICK_DAY_NUMBERS[-1])),
    }
    agency.call_api("POST", "/absences", absence)


def simulate_interval(agency: DemoAgency, start_us: int, end_us: int) -> None:
    """Simulate the part of each visit that falls between `start_us` and `end_us`."""
    with visit_evidence.allow_replayed_taps(agency, end_us - start_us):
        _send_visits(agency, start_us, end_us)


def _send_visits(agency: DemoAgency, start_us: int, end_us: int) -> None:
    days = agency.list_days(start_us, end_us)
    date_query = f"first_day={days[0][1]}&last_day={days[-1][1]}"
    existing_visits = agency.call_api("GET", f"/visits?{date_query}&limit=500")
    visits_by_key = {
        (visit["resident"]["id"], visit["day"]): visit for visit in existing_visits
    }
    for day_number, day in days:
        if day_number < HISTORY_DAYS - _VISIT_HISTORY_DAYS:
            continue
        for recurring_visit in _build_recurring_visits(agency):
            is_off = recurring_visit.caregiver.number == _SICK_CAREGIVER_INDEX
            if is_off and day_number in _SICK_DAY_NUMBERS:
                cover = agency.caregivers[_COVER_CAREGIVER_INDEX]
                recurring_visit = replace(recurring_visit, caregiver=cover)
            start = datetime.combine(day, recurring_visit.start, agency.zone)
            simulated_visit = _simulate_visit(
                recurring_visit, start, _get_scenario(recurring_visit, day_number, day)
            )
            overlaps_interval = (
                to_us(simulated_visit.arrived_at) < end_us
                and to_us(simulated_visit.left_at) >= start_us
            )
            if overlaps_interval and day.weekday() in recurring_visit.weekdays:
                times = {
                    "starts_at": str(start),
                    "ends_at": str(start + _VISIT_DURATION),
                }
                visit = visits_by_key.get((recurring_visit.resident.id, str(day)))
                visit = visit or agency.call_api(
                    "POST", "/visits", recurring_visit.to_request_body() | times
                )
                if _is_unmodified(visit, recurring_visit, start, simulated_visit):
                    _send_attendance(
                        agency,
                        recurring_visit,
                        visit["id"],
                        simulated_visit,
                        start_us,
                        end_us,
                    )


def _build_recurring_visits(agency: DemoAgency) -> list[_RecurringVisit]:
    """Build one per resident.

    Caregiver 0, the demo's sign-in, has a visit every day.
    """
    recurring_visits = []
    for resident in agency.residents:
        n = resident.number
        caregiver = agency.caregivers[n % len(agency.caregivers)]
        weekdays = (
            [n % 7, (n + 3) % 7]
            if caregiver.number
            else [[1, 3, 5], [0, 2, 4, 6]][n > 0]
        )
        tasks = [
            _TASKS[(2 * n + 3 * task_index + task_index // 2) % len(_TASKS)]
            for task_index in range(3)
        ]
        start = time(8 + n % 6 if caregiver.number else 18, 30 * (n % 2))
        recurring_visits.append(
            _RecurringVisit(resident, caregiver, weekdays, start, tasks)
        )
    return recurring_visits


def _is_unmodified(
    visit: dict[str, Any],
    recurring_visit: _RecurringVisit,
    start: datetime,
    simulated_visit: _SimulatedVisit,
) -> bool:
    """Return False if a user of the demo has edited `visit` or checked in to it."""
    if not visit["attendances"]:
        return False
    [attendance, *_] = visit["attendances"]
    return (
        attendance["caregiver"]["id"] == recurring_visit.caregiver.id
        and datetime.fromisoformat(visit["starts_at"]) == start
        and datetime.fromisoformat(
            attendance["checked_in_at"] or str(simulated_visit.arrived_at)
        )
        == simulated_visit.arrived_at
        and len(visit["tasks"]) == len(recurring_visit.tasks) + 1
        and not (visit["cancellation"] or visit["period_id"])
    )


def _get_scenario(
    recurring_visit: _RecurringVisit, day_number: int, day: date
) -> Scenario:
    """Return the resident's scenario on one day of the last week, else NONE."""
    is_scenario_day = (
        HISTORY_DAYS - 7 <= day_number < HISTORY_DAYS
        and day.weekday() == recurring_visit.weekdays[0]
    )
    return recurring_visit.resident.story if is_scenario_day else Scenario.NONE


def _simulate_visit(
    recurring_visit: _RecurringVisit, start: datetime, scenario: Scenario
) -> _SimulatedVisit:
    rng = random.Random(f"{recurring_visit.resident.number} {start}")
    arrived_at = start + timedelta(seconds=rng.randint(-180, 120))
    script: ActivityScript = [(OTHER, rng.randint(20, 50))]
    for task in recurring_visit.tasks:
        is_skipped = scenario is Scenario.CONTRADICTED_VISIT or (
            scenario is Scenario.SKIPPED_TASK and task == recurring_visit.tasks[1]
        )
        script.append((OTHER if is_skipped else task, rng.randint(145, 190)))
        script.append((OTHER, rng.randint(20, 50)))
    ticked_tasks = [*recurring_visit.tasks, "medication"]
    if scenario is Scenario.SHORT_VISIT:
        script, ticked_tasks = script[:3], ticked_tasks[:1]
    left_at = arrived_at + timedelta(seconds=sum(seconds for _, seconds in script))
    # FLAT_BATTERY truncates all three devices' data, since one phone relays them.
    return _SimulatedVisit(
        arrived_at,
        left_at,
        script[:3] if scenario is Scenario.FLAT_BATTERY else script,
        ticked_tasks,
        is_at_home=scenario is not Scenario.CONTRADICTED_VISIT,
    )


def _send_attendance(
    agency: DemoAgency,
    recurring_visit: _RecurringVisit,
    visit_id: str,
    simulated_visit: _SimulatedVisit,
    start_us: int,
    end_us: int,
) -> None:
    def send_event(method: str, path: str, at: datetime, **body: object) -> None:
        if start_us <= to_us(at) < end_us:
            url_path, body["at"] = f"/visits/{visit_id}/{path}", at.isoformat()
            agency.call_api(
                method, url_path, body, token=recurring_visit.caregiver.token
            )

    samples = replace(
        _simulate_samples(
            recurring_visit.caregiver,
            simulated_visit.script,
            to_us(simulated_visit.arrived_at),
        ),
        texts={},
    )
    _send_by_placement(
        agency, recurring_visit.caregiver, samples.slice_by_time(start_us, end_us)
    )
    resident, is_at_home = recurring_visit.resident, simulated_visit.is_at_home
    if is_at_home:
        events = visit_evidence.simulate_door_events(
            simulated_visit.arrived_at, simulated_visit.left_at
        )
        agency.send_samples(
            format_hub_name(resident), events.slice_by_time(start_us, end_us)
        )
    evidence = visit_evidence.build_check_in_evidence(
        agency, resident, is_at_home=is_at_home
    )
    send_event("POST", "check-in", simulated_visit.arrived_at, **evidence)
    for task in simulated_visit.ticked_tasks:
        send_event("PUT", f"tasks/{task}/mark", simulated_visit.left_at, mark="done")
    send_event("POST", "check-out", simulated_visit.left_at)


def _simulate_samples(
    caregiver: DemoPerson, script: ActivityScript, start_us: int
) -> Samples:
    seed = start_us // SECOND_US
    return simulate_wearables(
        script, person_seed=caregiver.number, seed=seed, start_us=start_us
    )


def _send_by_placement(
    agency: DemoAgency, caregiver: DemoPerson, samples: Samples
) -> None:
    for placement in STANDARD_KIT:
        channels = {
            name.removeprefix(f"{placement}_"): values
            for name, values in samples.numbers.items()
            if name.startswith(placement)
        }
        agency.send_samples(
            _format_device_name(caregiver, placement),
            replace(samples, numbers=channels),
        )


def _format_device_name(caregiver: DemoPerson, placement: Placement) -> str:
    return f"{caregiver.name.split()[0]}’s {_DEVICE_LABELS[placement]}"
