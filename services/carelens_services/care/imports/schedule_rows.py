"""Converts the rows of a schedule to visits and care plans, without storing them."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from carelens.core.errors import InputError
from carelens.formats import rota
from carelens.formats.table import Table
from carelens_services.care.imports.actuals import find_task_key
from carelens_services.care.imports.directory import PersonDirectory
from carelens_services.care.imports.schemas import Actuals
from carelens_services.care.imports.service import (
    Row,
    get_external_id,
    parse_choice,
    require_cell,
)
from carelens_services.care.imports.source import ImportSource, normalise_dates
from carelens_services.care.plans.recurrence import build_weekly_rule, normalise_rule
from carelens_services.care.plans.schemas import NewPlan
from carelens_services.care.tasks.service import TaskCatalogue
from carelens_services.care.visits.attendance import MAX_CHECK_IN_OFFSET
from carelens_services.care.visits.schemas import NewVisit
from carelens_services.care.visits.states import TaskSelfReport
from carelens_services.organisation.people.models import Caregiver, Resident

_IS_CANCELLED_STATUS = {
    "planned|scheduled|confirmed|booked|published|(un)?(allocated|assigned)"
    "|accepted|active|open|pending|started|in progress"
    "|completed?|done|missed|late|": False,
    r"cancelled|.*\bcancel(l?ed|lation)?\b.*|called off"
    "|deleted|void(ed)?|suspended|on hold": True,
}
_IS_CANCELLED_FLAG = {"no|n|false|0|": False, "yes|y|true|1|x|cancell?ed": True}
_DATE_AND_TIME = r"^(?<day>.*\d)(?:T|,?\s+)(?<time>\d\d?:\d\d.*)$"
_UNASSIGNED_VALUES = ("unassigned", "unallocated", "nobody")
_DATE_FIELD_BY_TIME_FIELD = {
    "start": "date",
    "end": "end_day",
    "actual_start": "actual_start_day",
    "actual_end": "actual_end_day",
}
# Under a header that gives no unit, a smaller number may be hours.
_MIN_BARE_DURATION = 13


@dataclass(frozen=True)
class ScheduleEntry:
    resident: Resident
    caregivers: Sequence[Caregiver]
    terms: NewVisit | NewPlan
    external_id: str | None
    is_cancelled: bool
    text: str
    actuals: Actuals | None


def normalise_schedule_dates(source: ImportSource) -> ImportSource:
    """Split the dates off the time fields, and rewrite all valid dates as ISO 8601."""
    table = source.table
    for time_field, date_field in _DATE_FIELD_BY_TIME_FIELD.items():
        parts = table.get_text(time_field).str.extract_groups(_DATE_AND_TIME).struct
        table = table.with_text(
            time_field, parts.field("time").fill_null(table.get_text(time_field))
        )
        table = table.with_text(
            date_field, parts.field("day").fill_null(table.get_text(date_field))
        )
    return normalise_dates(
        replace(source, table=table), ["until", *_DATE_FIELD_BY_TIME_FIELD.values()]
    )


def uses_24_hour_clock(table: Table) -> bool:
    cells = {
        cell
        for field in _DATE_FIELD_BY_TIME_FIELD
        for cell in table.get_text(field).drop_nulls()
    }
    return any(map(rota.is_24_hour_time, cells))


@dataclass(frozen=True)
class ScheduleParser:
    residents: PersonDirectory[Resident]
    caregivers: PersonDirectory[Caregiver]
    tasks: TaskCatalogue
    is_24_hour_file: bool
    _tasks_by_cell: dict[str, list[tuple[str, float]]] = dataclasses.field(
        default_factory=dict
    )

    def parse_row(self, row: Row) -> ScheduleEntry:
        resident = self.residents.find_person(row, "resident")
        fields = ["caregiver"] * _has_caregiver(row) + [
            *({"second_caregiver"} & row.keys())
        ]
        caregivers = [self.caregivers.find_person(row, field) for field in fields]
        start = datetime.combine(
            _parse_date(row, "date"),
            rota.parse_start(
                require_cell(row, "start"), is_24_hour_file=self.is_24_hour_file
            ),
        )
        minutes = _parse_duration(row, start)
        tasks = self._parse_tasks(row.get("tasks", ""))
        actuals = self._parse_actuals(row, start)
        task_summary = ", ".join(
            f"{self.tasks[key].name} {min_minutes:g} min" for key, min_minutes in tasks
        )
        text = (
            f"{' and '.join(caregiver.name for caregiver in caregivers) or 'Nobody'} "
            f"to {resident.name}, "
            f"{start:%a %d %b %Y at %H:%M} for {minutes} min: "
            f"{task_summary or 'no tasks'}"
        )
        zoned_start = start.replace(tzinfo=resident.zone)
        if zoned_start.utcoffset() != zoned_start.replace(fold=1).utcoffset():
            text += f". The clocks change then; it was read as {zoned_start:%H:%M %Z}"
        common_fields = {
            "resident_id": resident.id,
            "caregiver_ids": [caregiver.id for caregiver in caregivers],
            "tasks": [
                {"task": key, "min_minutes": min_minutes} for key, min_minutes in tasks
            ],
        }
        until = _parse_date(row, "until") if "until" in row else None
        terms: NewVisit | NewPlan
        if rule := _parse_rule(row, start.date()):
            if actuals:
                raise InputError(
                    "belongs to one visit, but the row repeats", field="actual_start"
                )
            terms = NewPlan.model_validate(
                common_fields
                | {
                    "first_day": start.date(),
                    "last_day": until,
                    "rrule": rule,
                    "start_time": start.time(),
                    "minutes": minutes,
                }
            )
            text += f". Repeats {rule} until {until or 'further notice'}"
        else:
            end = start + timedelta(minutes=minutes)
            if until not in (None, start.date(), end.date()):
                raise InputError(
                    f"is {until}, but the row has no `repeat`", field="until"
                )
            terms = NewVisit.model_validate(
                common_fields | {"starts_at": start, "ends_at": end}
            )
        return ScheduleEntry(
            resident,
            caregivers,
            terms,
            get_external_id(row),
            is_cancelled(row),
            text,
            actuals,
        )

    def _parse_tasks(self, cell: str) -> list[tuple[str, float]]:
        if cell not in self._tasks_by_cell:
            self._tasks_by_cell[cell] = [
                (find_task_key(self.tasks, name), min_minutes)
                for name, min_minutes in rota.parse_tasks(cell)
            ]
        return self._tasks_by_cell[cell]

    def _parse_actuals(self, row: Row, planned_start: datetime) -> Actuals | None:
        if row.keys().isdisjoint(("actual_start", "actual_end", "tasks_done")):
            return None
        start = self._parse_actual_time(
            row, "actual_start", planned_start - MAX_CHECK_IN_OFFSET
        )
        end = (
            self._parse_actual_time(row, "actual_end", start)
            if "actual_end" in row
            else None
        )
        done_tasks = self._parse_tasks(row.get("tasks_done", ""))
        return Actuals(
            checked_in_at=start,
            checked_out_at=end,
            tasks={key: TaskSelfReport.DONE for key, _ in done_tasks},
        )

    def _parse_actual_time(self, row: Row, name: str, earliest: datetime) -> datetime:
        """Return the cell's time on its own date or, with none, from `earliest` on."""
        try:
            time = rota.parse_start(
                require_cell(row, name), is_24_hour_file=self.is_24_hour_file
            )
        except InputError as error:
            raise InputError(error.message, field=name) from error
        if (date_field := _DATE_FIELD_BY_TIME_FIELD[name]) in row:
            return datetime.combine(_parse_date(row, date_field), time)
        moment = datetime.combine(earliest.date(), time)
        return moment + timedelta(days=moment < earliest)


def is_cancelled(row: Row) -> bool:
    return parse_choice(row, "status", _IS_CANCELLED_STATUS) or parse_choice(
        row, "cancelled", _IS_CANCELLED_FLAG
    )


def _has_caregiver(row: Row) -> bool:
    """An empty cell may be a merged one, so only a cancelled row may leave it empty."""
    if row.get("caregiver", "").casefold() in _UNASSIGNED_VALUES:
        return False
    return any(field.startswith("caregiver") for field in row) or not is_cancelled(row)


def _parse_date(row: Row, field: str) -> date:
    text = require_cell(row, field)
    try:
        return date.fromisoformat(text)
    except ValueError as error:
        raise InputError(
            f"{text[:40]!r} is not a date like 2026-03-01", field=field
        ) from error


def _parse_duration(row: Row, start: datetime) -> int:
    if "minutes" in row:
        minutes = rota.parse_minutes(row["minutes"], "minutes")
    elif "end" in row:
        minutes = rota.parse_end_minutes(row["start"], row["end"])
    elif "duration" in row:
        minutes = rota.parse_minutes(
            row["duration"], "duration", min_bare_number=_MIN_BARE_DURATION
        )
    else:
        raise InputError("give either this or `minutes`", field="end")
    end = start + timedelta(minutes=minutes)
    if "end" in row:
        end_time = rota.parse_time(row["end"], "end")
        has_other_day = "end_day" in row and _parse_date(row, "end_day") != end.date()
        if has_other_day or (end_time.hour % 12, end_time.minute) != (
            end.hour % 12,
            end.minute,
        ):
            raise InputError(f"is not {minutes} minutes after the start", field="end")
    return minutes


def _parse_rule(row: Row, first_day: date) -> str | None:
    repeat, days = row.get("repeat", ""), row.get("days", "")
    if days and repeat.casefold() not in ("", "weekly", "yes"):
        raise InputError(f"needs a weekly `repeat`, not {repeat[:40]!r}", field="days")
    if not (rule := rota.parse_repeat(days or repeat, first_day)):
        return None
    return normalise_rule(rule if isinstance(rule, str) else build_weekly_rule(rule))
