from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped

from carelens_services.platform.database.tables import CreatedAt, Serial, TenantModel


class IdempotencyKey(TenantModel):
    """The digest of a committed request's key. The response is not stored."""

    __tablename__ = "idempotency_keys"
    __table_args__ = (UniqueConstraint("organisation_id", "digest"),)

    id: Mapped[Serial]
    digest: Mapped[str]
    created_at: Mapped[CreatedAt]
