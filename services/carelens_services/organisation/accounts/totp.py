"""One-time codes from an authenticator app (RFC 6238), as a second sign-in step."""

import pyotp

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens_services.organisation.accounts.models import User
from carelens_services.organisation.accounts.schemas import AuthenticatorSetup
from carelens_services.platform.encryption import SecretKey
from carelens_services.platform.errors import ConflictError, ForbiddenError
from carelens_services.platform.qr import make_qr_code

_STEP_S = 30


def start_setup(user: User, key: SecretKey) -> AuthenticatorSetup:
    """Generate a secret, which takes effect once `confirm_setup` accepts a code."""
    if user.has_authenticator:
        raise ConflictError("An authenticator is set up already. Remove it first.")
    secret = pyotp.random_base32()
    user.totp_secret = key.encrypt(secret)
    uri = pyotp.TOTP(secret).provisioning_uri(user.email, issuer_name="Carelens")
    return AuthenticatorSetup(secret=secret, qr_code=make_qr_code(uri))


def confirm_setup(user: User, code: str, key: SecretKey) -> None:
    secret = key.decrypt(user.totp_secret or "")
    if secret is None or user.has_authenticator:
        raise ConflictError("Start setting up an authenticator first.")
    _consume_code(user, secret, code)


def check_code(user: User, code: str, key: SecretKey) -> None:
    """Check `code` if the user has an authenticator. The user row must be locked."""
    if not user.has_authenticator:
        return
    secret = key.decrypt(user.totp_secret or "")
    if secret is None:
        raise ForbiddenError(
            "Your authenticator can no longer be checked, because the server's secret "
            "key has changed. Ask an admin to remove it, then set it up again."
        )
    _consume_code(user, secret, code)


def remove_authenticator(user: User) -> None:
    user.totp_secret = user.totp_last_step = None


def _consume_code(user: User, secret: str, code: str) -> None:
    """Accept each code once, within one time step of now."""
    if not code:
        raise InputError("enter the code from your authenticator app", field="code")
    totp, current_step = pyotp.TOTP(secret), int(get_utc_now().timestamp()) // _STEP_S
    for step in range(
        max(current_step - 1, (user.totp_last_step or 0) + 1), current_step + 2
    ):
        if pyotp.utils.strings_equal(totp.generate_otp(step), code.replace(" ", "")):
            user.totp_last_step = step
            return
    raise InputError("is wrong or has been used; try the next one", field="code")
