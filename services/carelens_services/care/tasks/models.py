from sqlalchemy import UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column

from carelens_services.platform.database.tables import Id, TenantModel


class CareTask(TenantModel):
    """An agency's custom task, or its override of a default task by key."""

    __tablename__ = "care_tasks"
    __table_args__ = (UniqueConstraint("organisation_id", "key"),)

    id: Mapped[Id]
    key: Mapped[str]
    name: Mapped[str]
    technique: Mapped[str]
    sensed: Mapped[bool]
    retired: Mapped[bool]
    essential: Mapped[bool] = mapped_column(server_default=false())
    service_code: Mapped[str] = mapped_column(server_default="")
