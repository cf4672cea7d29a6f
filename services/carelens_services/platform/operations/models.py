from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from carelens_services.platform.database.tables import Base


class Heartbeat(Base):
    """When a worker or the scheduler on one machine last reached the database."""

    __tablename__ = "heartbeats"

    service: Mapped[str] = mapped_column(primary_key=True)
    host: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]
