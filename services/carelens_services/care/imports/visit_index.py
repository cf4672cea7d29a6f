"""Finds the stored visits that a schedule's rows may be, without loading them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date
from itertools import batched
from uuid import UUID

from sqlalchemy import ColumnElement, select

from carelens_services.care.imports.models import ImportedVisit
from carelens_services.care.imports.visit_terms import VisitRow
from carelens_services.care.visits.models import Visit
from carelens_services.care.visits.service import lock_visits
from carelens_services.platform.database.tenancy import TenantSession

_MAX_IDS_PER_QUERY = 10_000


class VisitIndex:
    """It locks the visits that it covers."""

    def __init__(self, scope: TenantSession, rows: Collection[VisitRow]) -> None:
        self.external_ids = set(filter(None, (row.entry.external_id for row in rows)))
        self._by_external_id: dict[str, UUID] = {}
        self._by_day: defaultdict[tuple[UUID, date], set[UUID]] = defaultdict(set)
        self._unchanged: dict[tuple[str | None, bytes], UUID] = {}
        if days := {row.day for row in rows}:
            # A visit that was moved in Carelens is also sought on its imported day.
            imported_ids = select(ImportedVisit.visit_id).where(
                ImportedVisit.day.between(min(days), max(days))
            )
            self._add_visits(
                scope,
                Visit.day.between(min(days), max(days)) | Visit.id.in_(imported_ids),
            )
        other_ids = self.external_ids - self._by_external_id.keys()
        for ids in batched(other_ids, _MAX_IDS_PER_QUERY, strict=False):
            self._add_visits(scope, Visit.external_id.in_(ids))

    def find_unchanged(self, row: VisitRow) -> UUID | None:
        """Return the visit that `row` made, if it has not been moved or cancelled."""
        if row.entry.actuals or not self._unchanged:
            return None
        return self._unchanged.get((row.entry.external_id, row.terms.compute_digest()))

    def list_candidates(self, rows: Iterable[VisitRow]) -> set[UUID]:
        visit_ids = set()
        for row in rows:
            visit_ids |= self._by_day.get((row.terms.resident_id, row.day), set())
            if visit_id := self._by_external_id.get(row.entry.external_id or ""):
                visit_ids.add(visit_id)
        return visit_ids

    def _add_visits(self, scope: TenantSession, condition: ColumnElement[bool]) -> None:
        lock_visits(scope, select(Visit).where(condition))
        is_untouched = ~Visit.rearranged & Visit.cancellation.is_(None)
        query = (
            select(
                Visit.id, Visit.resident_id, Visit.day, Visit.external_id, is_untouched
            )
            .add_columns(ImportedVisit.day, ImportedVisit.terms_digest)
            .outerjoin(ImportedVisit, ImportedVisit.visit_id == Visit.id)
            .where(condition)
        )
        for (
            id,
            resident_id,
            day,
            external_id,
            is_as_imported,
            imported_day,
            digest,
        ) in scope.session.execute(query):
            for indexed_day in (day, imported_day or day):
                self._by_day[resident_id, indexed_day].add(id)
            if external_id:
                self._by_external_id[external_id] = id
            if digest and is_as_imported:
                self._unchanged[external_id, digest] = id
