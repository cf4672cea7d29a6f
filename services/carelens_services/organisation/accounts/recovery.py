"""Forgotten passwords, for anyone who is not signed in."""

from datetime import timedelta

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens_services.organisation.accounts.models import User
from carelens_services.platform.database.connection import Database
from carelens_services.platform.outbox.models import Delivery, Topic
from carelens_services.platform.outbox.service import enqueue_delivery

RESET_LINK_LIFETIME = timedelta(hours=1)
# Per account, so that requests from many addresses cannot flood its inbox.
MAX_RESETS_BY_PERIOD = {timedelta(hours=1): 3, timedelta(days=1): 10}


def request_reset(database: Database, email: str) -> None:
    """Queue a link for each account with `email`: one in each organisation at most."""
    with database.open_session(write=False) as session:
        users = session.scalars(
            select(User).filter_by(email=email, disabled=False)
        ).all()
    for user in users:
        _enqueue_reset(database, user)


def _enqueue_reset(database: Database, matching_user: User) -> None:
    with database.open_tenant_session(
        matching_user.organisation_id, write=True
    ) as scope:
        user = scope.get(User, matching_user.id, lock=True)
        resets = select(Delivery).filter_by(
            topic=Topic.PASSWORD_RESET, subject_id=user.id
        )
        if all(
            scope.count(resets.where(Delivery.created_at > get_utc_now() - period))
            < max_count
            for period, max_count in MAX_RESETS_BY_PERIOD.items()
        ):
            enqueue_delivery(scope, Topic.PASSWORD_RESET, user.id, user.email)
