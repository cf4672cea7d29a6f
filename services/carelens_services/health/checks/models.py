from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.platform.database.tables import (
    AppendOnly,
    CreatedAt,
    Id,
    TenantModel,
    make_foreign_key,
)


class SoftSign(StrEnum):
    CONFUSED = "confused"
    SLEEPY = "sleepy"
    WEAK = "weak"
    EATING_LESS = "eating_less"
    BREATHLESS = "breathless"
    IN_PAIN = "in_pain"
    HOT_OR_COLD = "hot_or_cold"
    TOILET_CHANGE = "toilet_change"
    SKIN_CHANGE = "skin_change"
    WITHDRAWN = "withdrawn"

    @property
    def label(self) -> str:
        return _SIGN_LABELS[self]


_SIGN_LABELS = {
    SoftSign.CONFUSED: "more muddled or agitated",
    SoftSign.SLEEPY: "sleepier or harder to wake",
    SoftSign.WEAK: "weaker or less steady",
    SoftSign.EATING_LESS: "eating or drinking less",
    SoftSign.BREATHLESS: "short of breath or coughing",
    SoftSign.IN_PAIN: "new or worse pain",
    SoftSign.HOT_OR_COLD: "hot, cold or shivering",
    SoftSign.TOILET_CHANGE: "a change in urine or bowels",
    SoftSign.SKIN_CHANGE: "new swelling, redness or sore skin",
    SoftSign.WITHDRAWN: "quieter or lower in mood",
}


class CheckKind(StrEnum):
    """The checklist, or a MobilityTask that a caregiver can time."""

    CHECKLIST = "checklist"
    TUG = "tug"
    WALK_4M = "walk_4m"
    CHAIR_RISES = "chair_rises"

    @property
    def task(self) -> MobilityTask | None:
        return None if self is CheckKind.CHECKLIST else MobilityTask(self)

    @property
    def label(self) -> str:
        return self.task.label if self.task else "checklist of signs"


class Concern(TenantModel, AppendOnly):
    """A caregiver's completed checklist. It may say that the resident is as usual."""

    __tablename__ = "concerns"

    id: Mapped[Id]
    resident_id: Mapped[UUID] = make_foreign_key("residents")
    author_id: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    signs: Mapped[list[Any]]
    has_fallen: Mapped[bool]
    is_as_usual: Mapped[bool]
    note: Mapped[str]
    observed_at: Mapped[datetime]
    created_at: Mapped[CreatedAt]

    @property
    def summary(self) -> str:
        labels = ["a fall"] * self.has_fallen + [
            SoftSign(sign).label for sign in self.signs
        ]
        state = "as usual" if self.is_as_usual else "not themselves"
        return "; ".join(labels) or state


class CheckRequest(TenantModel):
    """Its answer is derived: the first result of its kind after it was made."""

    __tablename__ = "check_requests"

    id: Mapped[Id]
    resident_id: Mapped[UUID] = make_foreign_key("residents")
    kind: Mapped[CheckKind]
    requested_by: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[CreatedAt]
    # When a clinician cancelled it, or read its answer.
    closed_at: Mapped[datetime | None] = mapped_column(index=True)
