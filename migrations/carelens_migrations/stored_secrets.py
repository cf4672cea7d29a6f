"""Encrypts the secrets of earlier releases, and finds those that a key cannot read."""

from collections.abc import Iterator
from contextlib import closing

from sqlalchemy import select, update

from carelens_services.organisation.accounts.models import User
from carelens_services.platform.database.connection import Database
from carelens_services.platform.encryption import CIPHERTEXT_PREFIX, SecretKey
from carelens_services.platform.outbox.models import PushSubscription, Webhook


def encrypt_plaintext_secrets(database: Database, key: SecretKey) -> None:
    """Encrypt each secret that is still plain text. Idempotent."""
    row_count = 0
    with database.open_session(write=True) as session:
        for table, column in ((User, User.totp_secret), (Webhook, Webhook.secret)):
            query = select(table.id, column).where(
                ~column.startswith(CIPHERTEXT_PREFIX)
            )
            for id, plaintext in session.execute(query.with_for_update()).all():
                values = {column: key.encrypt(plaintext or "")}
                session.execute(update(table).filter_by(id=id).values(values))
                row_count += 1
    if row_count:
        _discard_old_row_versions(database)


def _discard_old_row_versions(database: Database) -> None:
    """Remove the plain text from SQLite's log, or from PostgreSQL's table files."""
    if database.is_sqlite:
        with closing(database.engine.raw_connection()) as raw_connection:
            raw_connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
    else:
        with database.connect_single_statement(write=True) as connection:
            connection.exec_driver_sql("VACUUM FULL users, webhooks")


def iter_unreadable_secrets(database: Database, key: SecretKey) -> Iterator[str]:
    """Yield a sentence, with its remedy, for each secret that `key` cannot decrypt."""
    with database.open_session(write=False) as session:
        for user in session.scalars(select(User).filter_by(disabled=False)):
            if user.has_authenticator and key.decrypt(user.totp_secret or "") is None:
                yield (
                    f"{user.email} cannot sign in until their authenticator is removed"
                    ", under Users or with `carelens org password-link --lost-phone`."
                )
        for webhook in session.scalars(select(Webhook)):
            if key.decrypt(webhook.secret) is None:
                yield f"The webhook {webhook.name!r} needs a new secret under Settings."
        subscriptions = select(User.email, PushSubscription.auth_secret).join(
            PushSubscription, PushSubscription.user_id == User.id
        )
        for email, auth_secret in session.execute(subscriptions):
            if key.decrypt(auth_secret) is None:
                yield f"{email} must turn on phone notifications again."
