import hashlib
from datetime import timedelta
from uuid import UUID

from sqlalchemy import delete, select

from carelens.core.clock import get_utc_now
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError
from carelens_services.platform.idempotency.models import IdempotencyKey

KEY_LIFETIME = timedelta(days=1)


def claim_idempotency_key(scope: TenantSession, user_id: UUID, key: str) -> None:
    """Store `key`, or raise ConflictError if a committed request has used it.

    A request that fails rolls its key back, so it can be corrected and sent again.
    """
    expired_ids = (
        select(IdempotencyKey.id)
        .where(IdempotencyKey.created_at < get_utc_now() - KEY_LIFETIME)
        .with_for_update(skip_locked=True)
    )
    scope.session.execute(
        delete(IdempotencyKey).where(IdempotencyKey.id.in_(expired_ids))
    )
    digest = hashlib.sha256(f"{user_id} {key}".encode()).hexdigest()
    insert = scope.build_upsert(IdempotencyKey, digest=digest).on_conflict_do_nothing()
    if scope.session.scalar(insert.returning(IdempotencyKey.id)) is None:
        raise ConflictError("This was saved already. Reload the page to see it.")
