"""Login rate limits, stored in the database so that all servers share them."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import delete, update

from carelens.core.clock import get_utc_now
from carelens_services.organisation.accounts.models import LoginAttemptCounter
from carelens_services.organisation.accounts.secrets import hash_secret
from carelens_services.platform.database.connection import Database
from carelens_services.platform.database.tenancy import build_insert
from carelens_services.platform.errors import TooManyRequestsError

WINDOW = timedelta(minutes=15)
# The first limit is the lowest, so one client cannot lock an account everywhere.
MAX_PER_ACCOUNT_AND_ADDRESS, MAX_PER_ACCOUNT, MAX_PER_ADDRESS = 8, 24, 200


@contextmanager
def throttle_login(database: Database, account: str, address: str) -> Iterator[None]:
    """Count an attempt before the block, and uncount it if the block succeeds.

    Counting first means that concurrent attempts cannot exceed the limit.
    """
    limits = {
        hash_secret(f"{account} {address}"): MAX_PER_ACCOUNT_AND_ADDRESS,
        hash_secret(account): MAX_PER_ACCOUNT,
        hash_secret(address): MAX_PER_ADDRESS,
    }
    with database.open_session(write=True) as session:
        session.execute(
            delete(LoginAttemptCounter).where(
                LoginAttemptCounter.since < get_utc_now() - WINDOW
            )
        )
        for key, limit in limits.items():
            insert = build_insert(session, LoginAttemptCounter).values(
                key=key, count=1, since=get_utc_now()
            )
            upsert = insert.on_conflict_do_update(
                index_elements=["key"], set_={"count": LoginAttemptCounter.count + 1}
            )
            count, since = session.execute(
                upsert.returning(LoginAttemptCounter.count, LoginAttemptCounter.since)
            ).one()
            if count > limit:
                wait_s = round((since + WINDOW - get_utc_now()).total_seconds()) + 1
                message = (
                    f"Too many wrong tries. Try again in {wait_s // 60 + 1} minutes."
                )
                raise TooManyRequestsError(message, wait_s)
    yield
    with database.open_session(write=True) as session:
        for key in limits:
            session.execute(
                update(LoginAttemptCounter)
                .filter_by(key=key)
                .values(count=LoginAttemptCounter.count - 1)
            )
