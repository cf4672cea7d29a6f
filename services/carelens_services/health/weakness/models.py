from datetime import date
from uuid import UUID

from sqlalchemy.orm import Mapped, mapped_column

from carelens_services.platform.database.tables import TenantModel, make_foreign_key


class ActivityName(TenantModel):
    """What staff call one of the activities that a baseline's network found."""

    __tablename__ = "activity_names"

    resident_id: Mapped[UUID] = make_foreign_key(
        "residents", index=False, primary_key=True
    )
    baseline_since: Mapped[date] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
