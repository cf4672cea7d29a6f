import base64
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import pyotp
import pytest
from sqlalchemy import select, update

from carelens_services.organisation.accounts.models import User
from carelens_services.organisation.people.models import Caregiver
from carelens_services.platform.encryption import load_secret_key
from carelens_services.platform.outbox.models import Webhook
from carelens_services.platform.settings import Settings
from carelens_services.schema import open_database
from carelens_services.telemetry.devices.models import Device
from tests.support.privacy import find_rows_containing

PASSWORD = "a long enough password"
TOTP_SECRET = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"
WEBHOOK = {"name": "Pager", "url": "https://pager.example/hook"}


@pytest.fixture
def run_in_home(run_cli, monkeypatch):
    def run_command(home, *args, database_url=""):
        monkeypatch.setenv("CARELENS_HOME", str(home))
        monkeypatch.setenv("CARELENS_DATABASE_URL", database_url)
        return run_cli(*args)

    return run_command


def set_up_authenticator(agency):
    secret = agency.admin.password_link.rpartition("/")[2]
    agency.http.post("/api/v1/password", json={"secret": secret, "password": PASSWORD})
    totp = pyotp.TOTP(
        agency.admin.post("/me/authenticator", {"password": PASSWORD})["secret"]
    )
    agency.admin.post("/me/authenticator/confirmation", {"code": totp.now()})
    return totp


def test_a_restore_without_the_key_locks_two_factor_accounts_until_reset(
    clock, site, tmp_path, run_in_home
):
    totp, backup, new_home = (
        set_up_authenticator(site),
        tmp_path / "b",
        tmp_path / "new",
    )
    webhook = site.admin.post("/webhooks", WEBHOOK)
    site.add_resident()
    key_path = site.settings.secret_key_path

    assert str(key_path) in run_in_home(tmp_path, "backup", backup).stdout
    assert key_path.stat().st_mode & 0o077 == 0
    for secret in (totp.secret, webhook["secret"], key_path.read_text().strip()):
        assert secret.encode() not in backup.read_bytes()
    output = run_in_home(new_home, "restore", backup).stdout
    assert "admin@elm.example cannot sign in" in output
    assert "'Pager' needs a new secret" in output
    assert (
        "BROKEN  The secret key has changed" in run_in_home(new_home, "doctor").stdout
    )

    def sign_in():
        clock.shift(30)
        body = {"email": "admin@elm.example", "password": PASSWORD, "code": totp.now()}
        return site.http.post("/api/v1/sign-in", json=body).status_code

    site.app.state.database = open_database(Settings(home=new_home).database_url)
    assert sign_in() == 204  # With the original key.
    site.settings.home = new_home
    assert (sign_in(), len(site.admin.get("/residents"))) == (403, 1)
    run_in_home(new_home, "org", "password-link", "admin@elm.example", "--lost-phone")
    site.admin.post(f"/webhooks/{webhook['id']}/secret")
    assert sign_in() == 204
    assert "decrypts every stored secret" in run_in_home(new_home, "doctor").stdout


def test_migrating_encrypts_plain_text_secrets(agency, tmp_path, run_in_home):
    webhook_secret = f"whsec_{base64.b64encode(uuid4().bytes).decode()}"
    agency.admin.post("/webhooks", WEBHOOK)
    with agency.open_scope() as scope:
        scope.session.execute(update(User).values(totp_secret=TOTP_SECRET))
        scope.session.execute(update(Webhook).values(secret=webhook_secret))

    for _ in range(2):
        url = agency.settings.database_url
        run_in_home(
            tmp_path, "org", "password-link", "admin@elm.example", database_url=url
        )

    assert find_rows_containing(agency, TOTP_SECRET, webhook_secret) == {}
    for path in tmp_path.glob("carelens.sqlite*"):
        assert TOTP_SECRET.encode() not in path.read_bytes()
    with agency.open_scope() as scope:
        stored = (
            scope.first(select(User.totp_secret)),
            scope.first(select(Webhook.secret)),
        )
    key = load_secret_key(agency.settings)
    assert list(map(key.decrypt, stored)) == [TOTP_SECRET, webhook_secret]


def test_an_earlier_releases_secrets_and_disabled_users_are_migrated(
    tmp_path, run_in_home
):
    stored = Path(__file__).parents[1] / "stored/0.2.0.backup.xz"
    (backup := tmp_path / "old").write_bytes(lzma.decompress(stored.read_bytes()))
    with closing(sqlite3.connect(backup, autocommit=True)) as connection:
        connection.execute("UPDATE users SET totp_secret = ?", [TOTP_SECRET])
        connection.execute(
            "UPDATE users SET disabled = id IN (SELECT user_id FROM caregivers)"
        )

    assert run_in_home(tmp_path / "home", "restore", backup).status == 0

    settings = Settings(home=tmp_path / "home")
    with open_database(settings.database_url).open_session(write=False) as session:
        ciphertexts = session.scalars(select(User.totp_secret))
        assert set(map(load_secret_key(settings).decrypt, ciphertexts)) == {TOTP_SECRET}
        assert session.scalar(select(Caregiver.left_at)) is not None
        devices = session.scalars(select(Device))
        assert {row.stream for row in devices if row.key_hash is None} == {"imu"}


def test_a_server_without_the_key_does_not_start(tmp_path, run_in_home):
    result = run_in_home(tmp_path, "run", "web")
    assert (result.status, "CARELENS_SECRET_KEY" in result.stderr) == (2, True)
