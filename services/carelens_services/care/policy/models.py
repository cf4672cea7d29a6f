from typing import Any

from sqlalchemy import UniqueConstraint, true
from sqlalchemy.orm import Mapped, mapped_column

from carelens_services.platform.database.tables import Id, TenantModel


class StoredVisitPolicy(TenantModel):
    __tablename__ = "visit_policies"
    __table_args__ = (UniqueConstraint("organisation_id"),)

    id: Mapped[Id]
    min_stay_percent: Mapped[int]
    max_tap_delay_minutes: Mapped[int]
    expects_live_check_ins: Mapped[bool] = mapped_column(
        default=True, server_default=true()
    )
    service_code: Mapped[str]
    # A list of `ReasonCode`.
    reasons: Mapped[list[Any]]
