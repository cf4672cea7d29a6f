from datetime import date, time
from typing import Any
from uuid import UUID

from sqlalchemy.orm import Mapped

from carelens_services.platform.database.tables import (
    CreatedAt,
    Id,
    TenantModel,
    make_foreign_key,
)


class CarePlan(TenantModel):
    """A schedule of at most one visit a day, at a wall-clock time in the resident's
    time zone.
    """

    __tablename__ = "care_plans"

    id: Mapped[Id]
    resident_id: Mapped[UUID] = make_foreign_key("residents")
    rrule: Mapped[str]
    first_day: Mapped[date]
    last_day: Mapped[date | None]
    start_time: Mapped[time]
    minutes: Mapped[int]
    caregiver_ids: Mapped[list[Any]]
    tasks: Mapped[list[Any]]
    # The plan that continues this one on changed terms from the day after `last_day`.
    successor_id: Mapped[UUID | None]
    created_at: Mapped[CreatedAt]
