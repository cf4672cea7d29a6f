"""How alerts are searched, filtered and sorted."""

from datetime import datetime, time, timedelta
from typing import Literal
from uuid import UUID

from pydantic import Field
from sqlalchemy import ColumnElement, Text, case, cast, func, select, true

from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.alerts.models import (
    Alert,
    AlertOutcome,
    AlertState,
    Severity,
)
from carelens_services.organisation.alerts.service import is_snoozed, match_audience
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.platform.listing import Listing, ListQuery, NameLookup, Sorts
from carelens_services.platform.schemas import Day, Name
from carelens_services.telemetry.devices.models import Device


class AlertFilter(ListQuery):
    state: AlertState | Literal["open", "all"] = "open"
    severity: Severity | None = None
    kind: Name | None = None
    outcome: AlertOutcome | None = None
    subject_id: UUID | None = None
    owner_id: UUID | None = Field(
        None, description="The assignee, or else the responsible clinician."
    )
    first_day: Day | None = Field(None, description="Of when it was raised.")
    last_day: Day | None = None


def match_state(state: str) -> ColumnElement[bool]:
    is_open = Alert.closed_at.is_(None)
    is_awake = is_open & ~is_snoozed()
    return {
        "all": true(),
        "open": is_open,
        AlertState.UNANSWERED: is_awake & Alert.acknowledged_at.is_(None),
        AlertState.ACKNOWLEDGED: is_awake & Alert.acknowledged_at.is_not(None),
        AlertState.SNOOZED: is_open & is_snoozed(),
        AlertState.CLOSED: ~is_open,
    }[state]


def build_alert_listing(scope: UserSession, list_query: AlertFilter) -> Listing[Alert]:
    filters = list_query.model_dump(
        include={"severity", "kind", "outcome", "subject_id"}, exclude_none=True
    )
    query = (
        select(Alert)
        .filter_by(**filters)
        .where(match_audience(scope), match_state(list_query.state))
    )
    if list_query.owner_id:
        clinician_id = select(Resident.clinician_id).where(
            Resident.id == Alert.subject_id
        )
        owner_id = func.coalesce(Alert.assignee_id, clinician_id.scalar_subquery())
        query = query.where(owner_id == list_query.owner_id)
    midnight = time(tzinfo=scope.user.organisation.zone)
    if list_query.first_day:
        start = datetime.combine(list_query.first_day, midnight)
        query = query.where(Alert.created_at >= start)
    if list_query.last_day:
        end = datetime.combine(list_query.last_day + timedelta(days=1), midnight)
        query = query.where(Alert.created_at < end)
    subject = NameLookup(Alert.subject_id, Resident, Caregiver, Device)
    weights = {
        severity.value: str(rank) for rank, severity in enumerate(reversed(Severity))
    }
    state_rank = case(
        (is_snoozed(), "0"), (Alert.acknowledged_at.is_(None), "2"), else_="1"
    )
    # As text, so that one column puts the unanswered first, and of those the newest.
    priority_key = cast(case(weights, value=Alert.severity), Text).concat(state_rank)
    priority_key = priority_key.concat(cast(Alert.created_at, Text))
    sorts: Sorts = {
        "severity": priority_key,
        "time": Alert.created_at,
        "subject": subject.join_for_sort,
    }
    default_sort = (
        "-time" if list_query.state in (AlertState.CLOSED, "all") else "-severity"
    )
    return Listing(
        query,
        sorts,
        default_sort,
        [subject.match_word, Alert.summary, Alert.kind, Alert.note],
    )


def count_alerts(scope: UserSession, state: str) -> int:
    return scope.count(
        select(Alert.id).where(match_audience(scope), match_state(state))
    )
