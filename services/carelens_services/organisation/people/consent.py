"""Consent to sensors. Collection is allowed unless a withdrawal is on record."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import LATEST_US, to_us
from carelens.core.errors import InputError
from carelens_services.organisation.people.models import Consent
from carelens_services.platform.database.tenancy import TenantSession


def list_consents(scope: TenantSession, person_id: UUID) -> Sequence[Consent]:
    """Return the person's consent records, oldest first. The last one applies."""
    is_person = (Consent.caregiver_id == person_id) | (Consent.resident_id == person_id)
    return scope.all(select(Consent).where(is_person).order_by(Consent.id))


def list_withdrawals(
    scope: TenantSession, person_id: UUID | None
) -> list[tuple[int, int]]:
    """Return the withdrawn half-open intervals. An open one ends at `LATEST_US`."""
    spans, since_us = [], None
    for row in list_consents(scope, person_id) if person_id else ():
        if row.given and since_us:
            spans.append((since_us, to_us(row.recorded_at)))
        since_us = None if row.given else since_us or to_us(row.recorded_at)
    return [*spans, (since_us, LATEST_US)] if since_us else spans


def overlaps_interval(
    spans: Sequence[tuple[int, int]], start_us: int, end_us: int
) -> bool:
    return any(
        span_start_us < end_us and start_us < span_end_us
        for span_start_us, span_end_us in spans
    )


def check_consent(
    scope: TenantSession, person_id: UUID | None, *timestamps: datetime, field: str
) -> None:
    spans = list_withdrawals(scope, person_id)
    if any(
        overlaps_interval(spans, time_us, time_us + 1)
        for time_us in map(to_us, timestamps)
    ):
        message = "this person's consent to sensors is withdrawn for this time"
        raise InputError(message, field=field)
