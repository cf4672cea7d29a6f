"""Imports visits and care plans from a table of people and tasks by name."""

from collections.abc import Callable
from datetime import UTC, date, timedelta

from sqlalchemy import select

from carelens.core.errors import InputError, TooLargeError
from carelens_services.care.imports.directory import PersonDirectory
from carelens_services.care.imports.headers import SCHEDULE
from carelens_services.care.imports.schedule_rows import (
    ScheduleEntry,
    ScheduleParser,
    normalise_schedule_dates,
    uses_24_hour_clock,
)
from carelens_services.care.imports.schemas import (
    ImportEffect,
    ImportReport,
    ScheduleImportOptions,
)
from carelens_services.care.imports.service import (
    Outcome,
    Row,
    record_refusal,
    run_import,
)
from carelens_services.care.imports.source import read_source
from carelens_services.care.imports.visit_sync import VisitSync
from carelens_services.care.plans.models import CarePlan
from carelens_services.care.plans.recurrence import iter_occurrences
from carelens_services.care.plans.schemas import NewPlan
from carelens_services.care.plans.service import store_plan
from carelens_services.care.tasks.service import get_task_catalogue
from carelens_services.organisation.people.service import (
    list_caregivers,
    list_residents,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job

# Each such row updates its neighbours and requests an audit.
MAX_ATTENDED_ROWS = 10_000
_PROGRESS_ROW_COUNT = 2000
_COMPARED_PERIOD = timedelta(weeks=9)


def import_schedule(
    scope: TenantSession,
    content: bytes,
    options: ScheduleImportOptions,
    report_progress: Callable[[float], None] = lambda _: None,
) -> ImportReport:
    complete_days = _get_complete_days(options)
    source = normalise_schedule_dates(read_source(scope, content, SCHEDULE, options))
    tasks = get_task_catalogue(scope)
    parser = ScheduleParser(
        PersonDirectory(list_residents(scope)),
        PersonDirectory(list_caregivers(scope)),
        tasks,
        uses_24_hour_clock(source.table),
    )

    def import_rows(rows: dict[int, Row]) -> dict[int, Outcome]:
        entries: dict[int, ScheduleEntry] = {}
        outcomes: dict[int, Outcome] = {}
        if sum("actual_start" in row for row in rows.values()) > MAX_ATTENDED_ROWS:
            raise TooLargeError(
                f"more than {MAX_ATTENDED_ROWS:,} rows have actual times; split "
                "the file"
            )
        for row_count, (line, row) in enumerate(rows.items()):
            if row_count % _PROGRESS_ROW_COUNT == 0:
                report_progress(row_count / len(rows) / 2)
            with record_refusal(outcomes, line):
                entry = entries[line] = parser.parse_row(row)
                if isinstance(entry.terms, NewPlan):
                    outcomes[line] = _import_plan(scope, entry, entry.terms)
        sync = VisitSync(
            scope,
            tasks,
            has_tasks="tasks" in source.table.columns,
            is_preview=not options.apply,
        )
        outcomes |= sync.apply(
            entries, lambda fraction: report_progress((1 + fraction) / 2)
        )
        is_refused = any(
            effect is ImportEffect.REFUSED for effect, _ in outcomes.values()
        )
        if complete_days and not is_refused:  # A refused row's visit is not missing.
            outcomes.update(
                enumerate(sync.cancel_missing(*complete_days), max(rows) + 1)
            )
        return outcomes

    request_job(scope, JobKind.SCHEDULE_VISITS, scope.organisation_id)
    return run_import(scope, source, import_rows, apply=options.apply)


def _get_complete_days(options: ScheduleImportOptions) -> tuple[date, date] | None:
    first_day, last_day = options.complete_from, options.complete_until
    if first_day and last_day and first_day <= last_day:
        return first_day, last_day
    if first_day or last_day:
        raise InputError(
            "give both days of the period, the earlier first", field="complete_until"
        )
    return None


def _import_plan(
    scope: TenantSession, entry: ScheduleEntry, new_plan: NewPlan
) -> Outcome:
    """Add the plan, unless the resident has one at that time on one of its days."""
    query = select(CarePlan).filter_by(
        resident_id=new_plan.resident_id, start_time=new_plan.start_time
    )
    query = query.where(
        CarePlan.first_day <= (new_plan.last_day or date.max),
        CarePlan.last_day.is_(None) | (CarePlan.last_day >= new_plan.first_day),
    )
    plans = [plan for plan in scope.all(query) if _has_common_day(plan, new_plan)]
    if not plans and entry.is_cancelled:
        return ImportEffect.SKIPPED, f"Cancelled in the file: {entry.text}"
    if not plans:
        store_plan(scope, new_plan)
        return ImportEffect.ADDED, entry.text
    if not entry.is_cancelled and any(
        _has_same_terms(plan, new_plan) for plan in plans
    ):
        return ImportEffect.EXISTS, entry.text
    return ImportEffect.CONFLICT, (
        f"{entry.text}. Not {'cancelled' if entry.is_cancelled else 'applied'}: the "
        "resident has a care plan at that time. Change it on their page"
    )


def _has_common_day(plan: CarePlan, new_plan: NewPlan) -> bool:
    new_first_day, new_rule = new_plan.first_day or plan.first_day, new_plan.rrule or ""
    last_day = max(plan.first_day, new_first_day) + _COMPARED_PERIOD
    last_day = min(filter(None, (plan.last_day, new_plan.last_day, last_day)))
    stored_days, new_days = (
        set(iter_occurrences(rule, first_day, last_day, plan.start_time, UTC))
        for rule, first_day in ((plan.rrule, plan.first_day), (new_rule, new_first_day))
    )
    return bool(stored_days & new_days) or (plan.rrule, plan.first_day) == (
        new_rule,
        new_first_day,
    )


def _has_same_terms(plan: CarePlan, new_plan: NewPlan) -> bool:
    return (
        (plan.rrule, plan.minutes, plan.last_day)
        == (new_plan.rrule, new_plan.minutes, new_plan.last_day)
        and {*plan.caregiver_ids} == {*map(str, new_plan.caregiver_ids)}
        and {(task["task"], task["min_minutes"]) for task in plan.tasks}
        >= {(task.task, task.min_minutes) for task in new_plan.tasks}
    )
