from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import Select, func, select

from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.model_store.models import ModelKind, StoredModel


def save_model(
    scope: TenantSession,
    kind: ModelKind,
    subject_id: UUID,
    *,
    data: bytes,
    summary: str,
    report: Mapping[str, Any],
    trained_on: Mapping[str, Any],
    published: bool = True,
) -> StoredModel:
    """Add the next version. An unpublished version is stored but never used."""
    newest = scope.first(select_versions(kind, subject_id))
    return scope.add(
        StoredModel(
            kind=kind,
            subject_id=subject_id,
            version=newest.version + 1 if newest else 1,
            published=published,
            summary=summary,
            report=dict(report),
            trained_on=dict(trained_on),
            data=data,
        )
    )


def get_current_model(
    scope: TenantSession, kind: ModelKind, subject_id: UUID
) -> StoredModel | None:
    """Return the newest published version. Its large columns load on access."""
    return scope.first(select_versions(kind, subject_id).where(StoredModel.published))


def get_current_models(
    scope: TenantSession, kind: ModelKind
) -> dict[UUID, StoredModel]:
    """Return the newest published version for each subject that has one."""
    published = select(StoredModel).filter_by(kind=kind, published=True)
    oldest_first = scope.all(published.order_by(StoredModel.version))
    return {model.subject_id: model for model in oldest_first}


def select_versions(kind: ModelKind, subject_id: UUID) -> Select[StoredModel]:
    """Select the subject's models of `kind`, newest first."""
    subject_models = select(StoredModel).filter_by(kind=kind, subject_id=subject_id)
    return subject_models.order_by(StoredModel.version.desc())


def get_published_versions(scope: TenantSession) -> dict[tuple[ModelKind, UUID], int]:
    keys = StoredModel.kind, StoredModel.subject_id
    newest = select(*keys, func.max(StoredModel.version)).where(StoredModel.published)
    rows = scope.session.execute(newest.group_by(*keys))
    return {(kind, subject_id): version for kind, subject_id, version in rows}


def list_model_kinds(scope: TenantSession) -> Sequence[ModelKind]:
    return scope.all(select(StoredModel.kind).distinct().order_by(StoredModel.kind))


def list_versions(
    scope: TenantSession, model: StoredModel, *, limit: int
) -> Sequence[StoredModel]:
    """Return the newest versions that have the kind and subject of `model`."""
    return scope.all(select_versions(model.kind, model.subject_id).limit(limit))
