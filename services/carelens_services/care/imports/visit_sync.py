"""Makes stored visits follow the rows of a rostering system's file.

A row matches the visit with its id, or else one of its resident that it overlaps. The
row is applied only if the visit is still as the last import left it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import batched
from uuid import UUID

from sqlalchemy import select

from carelens.core.errors import InputError
from carelens_services.care.imports.actuals import apply_actuals
from carelens_services.care.imports.bulk_visits import can_insert_in_bulk, insert_visits
from carelens_services.care.imports.models import ImportedVisit
from carelens_services.care.imports.schedule_rows import ScheduleEntry
from carelens_services.care.imports.schemas import ImportEffect
from carelens_services.care.imports.service import Outcome, record_refusal
from carelens_services.care.imports.visit_index import VisitIndex
from carelens_services.care.imports.visit_terms import VisitRow, VisitTerms
from carelens_services.care.tasks.service import TaskCatalogue, validate_planned_tasks
from carelens_services.care.visits import service as visits
from carelens_services.care.visits.models import Visit
from carelens_services.care.visits.schemas import NewVisit, VisitChange
from carelens_services.care.visits.states import Cancellation
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError

_BATCH_ROW_COUNT = 1000
_CANCELLATION_NOTE = "Cancelled in the imported schedule"


@dataclass
class VisitSync:
    """`has_tasks` is False for a file with no such column, which changes no tasks."""

    scope: TenantSession
    tasks: TaskCatalogue
    has_tasks: bool
    is_preview: bool
    _links: dict[UUID, ImportedVisit] = field(default_factory=dict)
    _listed_ids: set[UUID] = field(default_factory=set)
    _open_days: set[date] = field(default_factory=set)

    def apply(
        self,
        entries: Mapping[int, ScheduleEntry],
        report_progress: Callable[[float], None],
    ) -> dict[int, Outcome]:
        """Apply the entries that are single visits, and return their outcomes."""
        outcomes: dict[int, Outcome] = {}
        rows = _drop_repeated_rows(
            {
                line: VisitRow.from_entry(entry, entry.terms)
                for line, entry in entries.items()
                if isinstance(entry.terms, NewVisit)
            },
            outcomes,
        )
        index = VisitIndex(self.scope, rows.values())
        for line, row in list(rows.items()):
            if visit_id := index.find_unchanged(row):
                self._listed_ids.add(visit_id)
                outcomes[line] = ImportEffect.EXISTS, rows.pop(line).entry.text
        for batch in _iter_batches(rows):
            candidate_ids = index.list_candidates(batch.values()) - self._listed_ids
            self._apply_batch(
                batch, self._match_visits(batch, candidate_ids, index), outcomes
            )
            report_progress(len(outcomes) / len(entries))
        return outcomes

    def _apply_batch(
        self,
        rows: Mapping[int, VisitRow],
        matches: dict[int, Visit],
        outcomes: dict[int, Outcome],
    ) -> None:
        session, added_lines, bulk_rows = self.scope.session, [], []
        with session.no_autoflush:  # Insert all visits in one flush.
            for line, row in rows.items():
                with record_refusal(outcomes, line):
                    if visit := matches.get(line):
                        outcomes[line] = self._update_visit(visit, row)
                    elif row.terms.is_cancelled:
                        outcomes[line] = (
                            ImportEffect.SKIPPED,
                            f"Cancelled in the file: {row.entry.text}",
                        )
                    else:
                        if can_insert_in_bulk(row, self.tasks):
                            bulk_rows.append(row)
                        else:
                            matches[line] = self._add_visit(row)
                            added_lines.append(line)
                        outcomes[line] = ImportEffect.ADDED, row.entry.text
        session.flush()
        for line in added_lines:
            self._link_visit(matches[line], rows[line], rows[line].terms)
        if bulk_rows and not self.is_preview:
            self._listed_ids.update(insert_visits(self.scope, bulk_rows, self.tasks))
        for line, visit in matches.items():
            self._listed_ids.add(visit.id)
            with record_refusal(outcomes, line):
                outcomes[line] = self._apply_actuals(visit, rows[line], outcomes[line])
        session.flush()

    def _apply_actuals(self, visit: Visit, row: VisitRow, outcome: Outcome) -> Outcome:
        (effect, text), actuals = outcome, row.entry.actuals
        if not actuals or effect in (ImportEffect.CONFLICT, ImportEffect.REFUSED):
            return outcome
        if row.terms.is_cancelled:
            raise InputError(
                "is given, but the visit is cancelled", field="actual_start"
            )
        text += f". Attended from {actuals.checked_in_at:%H:%M}"
        text += f" to {actuals.checked_out_at:%H:%M}" if actuals.checked_out_at else ""
        try:
            if VisitTerms.from_visit(visit).caregiver_ids != row.terms.caregiver_ids:
                raise ConflictError("Its caregivers were changed in Carelens.")
            has_changed = apply_actuals(
                self.scope, visit, visit.attendances, actuals, self.tasks
            )
        except ConflictError as error:
            return ImportEffect.CONFLICT, f"{text}. Not recorded. {error}"
        is_new_change = has_changed and effect is ImportEffect.EXISTS
        return ImportEffect.CHANGED if is_new_change else effect, text

    def cancel_missing(self, first_day: date, last_day: date) -> list[Outcome]:
        """Cancel the imported visits of those days that no row of `apply` matched."""
        self.scope.session.flush()
        is_due = Visit.day.between(
            first_day, last_day
        ) & Visit.cancellation.is_distinct_from(Cancellation.COORDINATOR)
        due_ids = visits.lock_visits(
            self.scope, select(Visit).join(ImportedVisit).where(is_due)
        )
        missing_visits = self._load_visits(set(due_ids) - self._listed_ids)
        outcomes: list[Outcome] = []
        for visit in missing_visits:
            text = f"Not in the file: {visit.resident.name}, {_describe_visit(visit)}"
            terms = VisitTerms.from_visit(visit)
            if reason := self._find_conflict(visit, terms, terms):
                outcomes.append(
                    (ImportEffect.CONFLICT, f"{text}. Not cancelled, because {reason}")
                )
                continue
            visits.cancel_visit(visit, _CANCELLATION_NOTE)
            self._links[visit.id].terms_digest = VisitTerms.from_visit(
                visit
            ).compute_digest()
            outcomes.append((ImportEffect.CANCELLED, text))
        return outcomes

    def _load_visits(self, visit_ids: set[UUID]) -> list[Visit]:
        """Return the visits in time order, and keep their links in `_links`."""
        loaded_visits: list[Visit] = []
        self._links = {}
        for ids in batched(visit_ids, _BATCH_ROW_COUNT, strict=False):
            loaded_visits += self.scope.all(select(Visit).where(Visit.id.in_(ids)))
            links = self.scope.all(
                select(ImportedVisit).where(ImportedVisit.visit_id.in_(ids))
            )
            self._links |= {link.visit_id: link for link in links}
        return sorted(loaded_visits, key=lambda visit: (visit.starts_at, visit.id))

    def _match_visits(
        self, rows: Mapping[int, VisitRow], candidate_ids: set[UUID], index: VisitIndex
    ) -> dict[int, Visit]:
        """Give each row at most one visit, and each visit to at most one row."""
        by_external_id, by_day = {}, defaultdict(list)
        for visit in self._load_visits(candidate_ids):
            link = self._links.get(visit.id)
            if visit.external_id:
                by_external_id[visit.external_id] = visit
            # A visit whose id is in the file belongs to that row.
            if visit.external_id not in index.external_ids and (
                link or visit.cancellation in (None, Cancellation.NOT_AT_HOME)
            ):
                for day in {visit.day, link.day if link else visit.day}:
                    by_day[visit.resident_id, day].append(visit)
        matches = {
            line: by_external_id[row.entry.external_id]
            for line, row in rows.items()
            if row.entry.external_id in by_external_id
        }
        matched_ids = {visit.id for visit in matches.values()}
        for is_match in (self._is_repeat, _is_same_visit, _is_overlapping):
            for line, row in rows.items():
                for visit in by_day[row.terms.resident_id, row.day]:
                    has_other_id = visit.external_id and row.entry.external_id
                    if (
                        line not in matches
                        and visit.id not in matched_ids
                        and not has_other_id
                        and is_match(visit, row)
                    ):
                        matches[line] = visit
                        matched_ids.add(visit.id)
        return matches

    def _is_repeat(self, visit: Visit, row: VisitRow) -> bool:
        """Return whether `row` is what was last imported, wherever `visit` is now."""
        link = self._links.get(visit.id)
        return bool(
            link and link.terms_digest == self._get_terms(visit, row).compute_digest()
        )

    def _get_terms(self, visit: Visit, row: VisitRow) -> VisitTerms:
        if self.has_tasks:
            return row.terms
        return replace(
            row.terms,
            min_seconds_by_task=VisitTerms.from_visit(visit).min_seconds_by_task,
        )

    def _add_visit(self, row: VisitRow) -> Visit:
        visit = visits.draft_visit(self.scope, row.new_visit, self.tasks)
        if visit.day not in self._open_days:
            visits.check_day_is_open(self.scope, visit.day)
            self._open_days.add(visit.day)
        self.scope.session.add(visit)
        return visit

    def _update_visit(self, visit: Visit, row: VisitRow) -> Outcome:
        stored_terms, terms = VisitTerms.from_visit(visit), self._get_terms(visit, row)
        text = row.entry.text
        if stored_terms == terms or (stored_terms.is_cancelled and terms.is_cancelled):
            if not visit.plan_id:
                self._link_visit(visit, row, stored_terms)
            return (
                ImportEffect.EXISTS,
                f"Cancelled: {text}" if terms.is_cancelled else text,
            )
        if self._is_repeat(visit, row):
            return (
                ImportEffect.EXISTS,
                f"{text}. Changed in Carelens since, to {_describe_visit(visit)}",
            )
        if reason := self._find_conflict(visit, stored_terms, terms):
            return (
                ImportEffect.CONFLICT,
                f"{text}. Not {'cancelled' if terms.is_cancelled else 'changed'}, "
                f"because {reason}. It stays {_describe_visit(visit)}",
            )
        text += f". It was {_describe_visit(visit)}"
        if terms.is_cancelled:
            visits.cancel_visit(visit, _CANCELLATION_NOTE)
        else:
            if stored_terms.is_cancelled:
                visits.restore_visit(visit)
            validate_planned_tasks(self.tasks, row.new_visit.tasks)
            change = VisitChange(
                starts_at=terms.starts_at,
                ends_at=terms.ends_at,
                caregiver_ids=row.new_visit.caregiver_ids,
            )
            visits.change_visit(self.scope, visit, change)
            if self.has_tasks:
                visits.set_tasks(visit, self.tasks, row.new_visit.tasks)
        self._link_visit(visit, row, VisitTerms.from_visit(visit))
        return (
            ImportEffect.CANCELLED if terms.is_cancelled else ImportEffect.CHANGED,
            text,
        )

    def _find_conflict(
        self, visit: Visit, stored_terms: VisitTerms, terms: VisitTerms
    ) -> str | None:
        link = self._links.get(visit.id)
        if visit.period_id:
            return "its period is approved"
        if visit.has_history:
            return "someone has attended or reviewed it"
        if link is None:
            return "it was planned in Carelens"
        if link.terms_digest != stored_terms.compute_digest():
            return "it was changed in Carelens"
        if terms.resident_id != stored_terms.resident_id:
            return f"its id belongs to a visit to {visit.resident.name}"
        return None

    def _link_visit(self, visit: Visit, row: VisitRow, terms: VisitTerms) -> None:
        link = self._links.get(visit.id) or ImportedVisit(
            organisation_id=visit.organisation_id, visit_id=visit.id
        )
        visit.external_id = row.entry.external_id or visit.external_id
        link.resident_id, link.day = terms.resident_id, row.day
        link.terms_digest = terms.compute_digest()
        self.scope.session.add(link)


def _iter_batches(rows: Mapping[int, VisitRow]) -> Iterator[dict[int, VisitRow]]:
    """Yield about _BATCH_ROW_COUNT rows at a time. A resident's rows stay together."""
    rows_by_resident: defaultdict[UUID, dict[int, VisitRow]] = defaultdict(dict)
    for line, row in rows.items():
        rows_by_resident[row.terms.resident_id][line] = row
    batch: dict[int, VisitRow] = {}
    for resident_rows in rows_by_resident.values():
        batch |= resident_rows
        if len(batch) >= _BATCH_ROW_COUNT:
            yield batch
            batch = {}
    if batch:
        yield batch


def _drop_repeated_rows(
    rows: Mapping[int, VisitRow], outcomes: dict[int, Outcome]
) -> dict[int, VisitRow]:
    """Return the first row for each id, and for each resident and start."""
    first_lines: dict[object, int] = {}
    unique_rows = {}
    for line, row in rows.items():
        start_key = (
            None
            if row.terms.is_cancelled
            else (row.terms.resident_id, row.terms.starts_at)
        )
        keys = filter(None, (row.entry.external_id, start_key))
        first_line = min(
            (first_lines.setdefault(key, line) for key in keys), default=line
        )
        if first_line == line:
            unique_rows[line] = row
        elif rows[first_line].terms == row.terms:
            outcomes[line] = ImportEffect.EXISTS, row.entry.text
        else:
            message = (
                f"line {first_line} has the same id, or the same resident and start. "
                "Name two caregivers in one row, with a second_caregiver column"
            )
            outcomes[line] = ImportEffect.REFUSED, message
    return unique_rows


def _is_same_visit(visit: Visit, row: VisitRow) -> bool:
    if visit.starts_at != row.terms.starts_at:
        return False
    is_unnamed_cancellation = row.terms.is_cancelled and not row.terms.caregiver_ids
    return (
        is_unnamed_cancellation
        or VisitTerms.from_visit(visit).caregiver_ids == row.terms.caregiver_ids
    )


def _is_overlapping(visit: Visit, row: VisitRow) -> bool:
    """A cancellation must not match the visit that replaces it, nor the reverse."""
    if row.terms.is_cancelled or visit.cancellation is Cancellation.COORDINATOR:
        return False
    return visit.starts_at < row.terms.ends_at and row.terms.starts_at < visit.ends_at


def _describe_visit(visit: Visit) -> str:
    names = " and ".join(attendance.caregiver.name for attendance in visit.attendances)
    start, end = (
        time.astimezone(visit.resident.zone)
        for time in (visit.starts_at, visit.ends_at)
    )
    status = ", cancelled" if visit.cancellation else ""
    return f"{start:%a %d %b %H:%M} to {end:%H:%M} with {names or 'nobody'}{status}"
