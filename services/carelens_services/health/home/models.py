from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy.orm import Mapped, mapped_column

from carelens_services.platform.database.tables import TenantModel, make_foreign_key

# Of the JSON in these tables, which each holds it as "version". In version 1 a plan
# held the sensors, and a state had no `learned_limits` or `episodes`.
JSON_VERSION = 2


class StoredFloorPlan(TenantModel):
    __tablename__ = "floor_plans"

    resident_id: Mapped[UUID] = make_foreign_key(
        "residents", index=False, primary_key=True
    )
    plan: Mapped[dict[str, Any]]
    walk_test_at: Mapped[datetime | None]


class StoredLimits(TenantModel):
    """A clinician's urgent limits for one resident."""

    __tablename__ = "urgent_limits"

    resident_id: Mapped[UUID] = make_foreign_key(
        "residents", index=False, primary_key=True
    )
    # "minutes" maps each changed limit to its value, or to null if it is switched off.
    overrides: Mapped[dict[str, Any]]
    changed_at: Mapped[datetime]


class HomeState(TenantModel):
    """The state of the home at a worker's last check."""

    __tablename__ = "home_states"

    resident_id: Mapped[UUID] = make_foreign_key(
        "residents", index=False, primary_key=True
    )
    # When something may have become urgent without any new event.
    next_check_at: Mapped[datetime | None] = mapped_column(index=True)
    state: Mapped[dict[str, Any]]
