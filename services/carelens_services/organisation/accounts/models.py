from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from sqlalchemy import Index, UniqueConstraint, false, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from carelens_services.platform.database.tables import (
    AppendOnly,
    Base,
    CreatedAt,
    Id,
    Serial,
    TenantModel,
    make_foreign_key,
)


class Role(StrEnum):
    ADMIN = "admin"
    COORDINATOR = "coordinator"
    CLINICIAN = "clinician"
    CAREGIVER = "caregiver"


class CredentialType(StrEnum):
    BROWSER = "browser"
    API = "api"
    PASSWORD_LINK = "password_link"
    DEMO_LINK = "demo_link"


class Organisation(Base):
    __tablename__ = "organisations"

    id: Mapped[Id]
    name: Mapped[str]
    timezone: Mapped[str]
    simulated: Mapped[bool] = mapped_column(default=False)
    requires_authenticator: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[CreatedAt]

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)


def _build_email_key(organisation_id: UUID, email: str) -> str:
    return f"{organisation_id.hex}:{email}"


def _build_default_email_key(context: Any) -> str:
    values = context.get_current_parameters()
    return _build_email_key(values["organisation_id"], values["email"])


class User(TenantModel):
    __tablename__ = "users"
    __table_args__ = (UniqueConstraint("email_key", name="uq_users_email"),)

    id: Mapped[Id]
    email: Mapped[str] = mapped_column(index=True, server_default="")
    # Makes `email` unique within the organisation. SQLite cannot replace this table's
    # constraint with one on two columns.
    email_key: Mapped[str] = mapped_column(default=_build_default_email_key)
    name: Mapped[str]
    roles: Mapped[list[Any]]
    password_hash: Mapped[str | None]
    totp_secret: Mapped[str | None]  # Encrypted.
    # The time step of the last code used. None until one has confirmed the secret.
    totp_last_step: Mapped[int | None]
    disabled: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[CreatedAt]

    organisation: Mapped[Organisation] = relationship()

    @property
    def has_authenticator(self) -> bool:
        return self.totp_last_step is not None

    def set_email(self, email: str) -> None:
        self.email, self.email_key = (
            email,
            _build_email_key(self.organisation_id, email),
        )

    def may_act_as(self, *roles: Role | str) -> bool:
        return any(role in self.roles for role in (Role.ADMIN, *roles))


class Credential(TenantModel):
    """A secret that authenticates a user. Only its hash is stored."""

    __tablename__ = "credentials"

    id: Mapped[Id]
    user_id: Mapped[UUID] = make_foreign_key("users")
    credential_type: Mapped[CredentialType]
    name: Mapped[str] = mapped_column(default="")
    # An API token that only the roster calls accept.
    is_roster_only: Mapped[bool] = mapped_column(default=False, server_default=false())
    secret_hash: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[CreatedAt]
    expires_at: Mapped[datetime | None]


class LoginAttemptCounter(Base):
    """Counts failed sign-in attempts. `key` is a hash of an account or an address."""

    __tablename__ = "login_attempt_counters"

    key: Mapped[str] = mapped_column(primary_key=True)
    count: Mapped[int]
    since: Mapped[datetime] = mapped_column(index=True)


class AuditEntry(TenantModel, AppendOnly):
    """Who read or changed what. Holds ids only, so it can outlive an erasure."""

    __tablename__ = "audit_entries"
    __table_args__ = (
        Index(None, "organisation_id", "user_id", "id"),
        Index(None, "organisation_id", "action", "id"),
        Index(
            "ix_audit_entries_subject_ids",
            text("(lower(subject_ids::text)::jsonb)"),
            postgresql_using="gin",
        ).ddl_if(dialect="postgresql"),
    )

    id: Mapped[Serial]
    at: Mapped[CreatedAt]
    user_id: Mapped[UUID]
    action: Mapped[str]
    subject_ids: Mapped[list[Any]]
