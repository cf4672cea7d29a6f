"""How users and the audit log are searched, filtered and sorted."""

import re
from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import ColumnElement, Text, cast, false, func, select
from sqlalchemy.dialects.postgresql import JSONB

from carelens_services.organisation.accounts.models import AuditEntry, Role, User
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.listing import (
    Listing,
    ListQuery,
    contains_word,
    to_lowercase,
)

_FULL_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PARTIAL_ID = re.compile(r"[0-9a-f-]+")


class UserFilter(ListQuery):
    role: Role | None = None


class AuditFilter(ListQuery):
    user_id: UUID | None = None


def build_user_listing(list_query: UserFilter) -> Listing[User]:
    query = select(User)
    if list_query.role:
        query = query.where(cast(User.roles, Text).contains(list_query.role))
    sorts = {"name": to_lowercase(User.name), "email": User.email}
    return Listing(query, sorts, "name", search_columns=[User.name, User.email])


def build_audit_listing(list_query: AuditFilter) -> Listing[AuditEntry]:
    query = select(AuditEntry)
    if list_query.user_id:
        query = query.filter_by(user_id=list_query.user_id)
    sorts = {"at": AuditEntry.id, "action": AuditEntry.action}
    return Listing(query, sorts, "-at", [_match_entry_word])


def match_subject_id(scope: TenantSession, id: str) -> ColumnElement[bool]:
    """Match the entries about `id`, which must be a full id in lower case."""
    subject_ids_text = cast(AuditEntry.subject_ids, Text)
    if scope.session.get_bind().dialect.name == "sqlite":
        return contains_word(subject_ids_text, id)
    return cast(to_lowercase(subject_ids_text), JSONB).contains([id])


def _match_entry_word(scope: TenantSession, word: str) -> ColumnElement[bool]:
    """Match entries by `word`. Only a partial id requires a scan of the whole log."""
    if _FULL_ID.fullmatch(word):
        return match_subject_id(scope, word)
    actions = [action for action in _list_actions(scope) if word in action.lower()]
    matches_action = AuditEntry.action.in_(actions) if actions else false()
    if _PARTIAL_ID.fullmatch(word):
        return matches_action | contains_word(cast(AuditEntry.subject_ids, Text), word)
    return matches_action


def _list_actions(scope: TenantSession) -> Sequence[str]:
    """Return the distinct actions, by a recursive skip scan of the index."""
    entries = AuditEntry.__table__.c
    first_action = select(func.min(entries.action).label("action")).where(
        entries.organisation_id == scope.organisation_id
    )
    actions_cte = first_action.cte(recursive=True)
    next_action = first_action.where(
        entries.action > actions_cte.c.action
    ).scalar_subquery()
    all_actions = actions_cte.union_all(
        select(next_action).where(actions_cte.c.action.is_not(None))
    )
    return scope.all(
        select(all_actions.c.action).where(all_actions.c.action.is_not(None))
    )
