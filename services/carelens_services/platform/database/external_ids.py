"""Another system's id of a row, which is unique within an organisation."""

from typing import Any

from sqlalchemy import select

from carelens.core.errors import InputError
from carelens_services.platform.database.tenancy import TenantSession


def check_external_id(
    scope: TenantSession, table: Any, external_id: str | None, owner: object = None
) -> None:
    """Raise InputError if a row of `table` other than `owner` has `external_id`."""
    row = external_id and scope.first(select(table).filter_by(external_id=external_id))
    if row and row is not owner:
        raise InputError(f"is already the id of {row.name}", field="external_id")
