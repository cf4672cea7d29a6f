from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from carelens_services.platform.database.tables import (
    CreatedAt,
    EnumText,
    Id,
    TenantModel,
)


class ModelKind(StrEnum):
    ACTIVITY_POOL = "activity_pool"
    ACTIVITY_PERSONAL = "activity"
    WEAKNESS_NETWORK = "weakness_network"
    WEAKNESS_CLASSIFIER = "weakness_classifier"
    HOME_BASELINE = "home_habits"
    PHYSICIAN_ECOG = "physician_ECOG"
    COORDINATOR_ECOG = "coordinator_ECOG"
    PATIENT_ECOG = "patient_ECOG"


class StoredModel(TenantModel):
    """The subject is the person or organisation that the model is for."""

    __tablename__ = "models"
    __table_args__ = (UniqueConstraint("kind", "subject_id", "version"),)

    id: Mapped[Id]
    kind: Mapped[ModelKind] = mapped_column(EnumText(ModelKind))
    subject_id: Mapped[UUID]
    version: Mapped[int]
    published: Mapped[bool]
    # When an admin rolled the model back, which unpublished it.
    withdrawn_at: Mapped[datetime | None]
    # It was trained on a person since erased. Results still cite its version.
    erased: Mapped[bool] = mapped_column(default=False)
    # One plain sentence on its data and held-out quality, and the figures behind it.
    summary: Mapped[str]
    report: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    # The training data, so that no result comes from a model trained on its input.
    trained_on: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    data: Mapped[bytes] = mapped_column(deferred=True)
    created_at: Mapped[CreatedAt]
