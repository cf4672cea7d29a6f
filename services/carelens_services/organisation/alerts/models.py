from datetime import datetime, time
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey, Index, UniqueConstraint, false, text
from sqlalchemy.orm import Mapped, mapped_column

from carelens.core.clock import get_utc_now
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.alerts.kinds import (
    AlertKind,
    build_evidence_path,
)
from carelens_services.platform.database.tables import (
    AppendOnly,
    CreatedAt,
    EnumText,
    Id,
    Serial,
    TenantModel,
    make_foreign_key,
)
from carelens_services.platform.outbox.models import Topic

_OPEN = text("closed_at IS NULL")


class Severity(StrEnum):
    """Ordered from the most severe to the least."""

    URGENT = "urgent"
    HIGH = "high"
    LOW = "low"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)

    def exceeds(self, other: Severity) -> bool:
        return self.rank < other.rank


class AlertOutcome(StrEnum):
    CONFIRMED = "confirmed"
    FALSE_ALARM = "false_alarm"
    EXPLAINED = "explained"  # By something else, such as a visitor or a moved sensor.
    ENDED = "ended"


class AlertState(StrEnum):
    UNANSWERED = "unanswered"
    ACKNOWLEDGED = "acknowledged"
    SNOOZED = "snoozed"
    CLOSED = "closed"


def _make_user_key() -> Any:
    return mapped_column(ForeignKey("users.id", ondelete="SET NULL"))


class Alert(TenantModel):
    __tablename__ = "alerts"
    __table_args__ = (
        Index(
            "uq_alerts_open",
            "subject_id",
            "kind",
            unique=True,
            sqlite_where=_OPEN,
            postgresql_where=_OPEN,
        ),
        Index(None, "organisation_id", "is_ongoing"),
    )

    id: Mapped[Id]
    subject_id: Mapped[UUID] = mapped_column(index=True)
    kind: Mapped[AlertKind] = mapped_column(EnumText(AlertKind))
    audience: Mapped[Role]
    severity: Mapped[Severity]
    summary: Mapped[str]
    # For an unattended visit. It has no foreign key, so the alert outlives the visit.
    visit_id: Mapped[UUID | None]
    # The episode: when the finding first and last held.
    started_at: Mapped[datetime]
    last_true_at: Mapped[datetime]
    # Whether the finding held at the last check. It is kept current after closing too.
    is_ongoing: Mapped[bool] = mapped_column(default=False, server_default=false())
    created_at: Mapped[CreatedAt]
    closed_at: Mapped[datetime | None]
    closed_by: Mapped[UUID | None] = _make_user_key()
    outcome: Mapped[AlertOutcome | None]
    note: Mapped[str] = mapped_column(default="")
    assignee_id: Mapped[UUID | None] = _make_user_key()
    acknowledged_by: Mapped[UUID | None] = _make_user_key()
    acknowledged_at: Mapped[datetime | None]
    snoozed_until: Mapped[datetime | None]
    # The current notification: its reason, its highest severity and its progress.
    notification_topic: Mapped[Topic] = mapped_column(default=Topic.OPENED)
    notified_severity: Mapped[Severity]
    escalation_level: Mapped[int] = mapped_column(default=0)
    notified_at: Mapped[datetime | None]

    @property
    def page(self) -> str:
        return build_evidence_path(self.kind, self.subject_id, self.visit_id)

    @property
    def is_withdrawn(self) -> bool:
        """Whether the alert closed itself, as opposed to a person closing it."""
        return self.outcome is AlertOutcome.ENDED and self.closed_by is None

    @property
    def state(self) -> AlertState:
        if self.closed_at:
            return AlertState.CLOSED
        if self.snoozed_until and self.snoozed_until > get_utc_now():
            return AlertState.SNOOZED
        if self.acknowledged_at:
            return AlertState.ACKNOWLEDGED
        return AlertState.UNANSWERED


class AlertEvent(TenantModel, AppendOnly):
    """One entry in an alert's history. `user_id` is None for an automatic event."""

    __tablename__ = "alert_events"

    id: Mapped[Serial]
    alert_id: Mapped[UUID] = make_foreign_key("alerts")
    at: Mapped[CreatedAt]
    topic: Mapped[Topic]
    user_id: Mapped[UUID | None] = _make_user_key()
    detail: Mapped[str]


class StoredPolicy(TenantModel):
    """`schemas.Policy` describes the fields, and its defaults apply with no row."""

    __tablename__ = "alert_policies"
    __table_args__ = (UniqueConstraint("organisation_id"),)

    id: Mapped[Id]
    office_days: Mapped[list[Any]]
    office_opens: Mapped[time]
    office_closes: Mapped[time]
    contact_name: Mapped[str]
    contact_email: Mapped[str | None]
    contact_phone: Mapped[str]
    urgent_minutes: Mapped[int]
    high_minutes: Mapped[int]
    email_details: Mapped[bool]
