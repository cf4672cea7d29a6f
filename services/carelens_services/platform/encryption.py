"""Encrypts the secrets that must be readable to be used, and so cannot be hashed.

The secret key is a setting or a file. It is never in the database or in a backup.
"""

import base64
import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from carelens.core.errors import InputError
from carelens_services.platform.settings import MIN_SECRET_KEY_LENGTH, Settings

# Identifies the format. Releases up to 0.2.0 stored secrets as plain text, without it.
CIPHERTEXT_PREFIX = "fernet1:"


class SecretKey:
    def __init__(self, text: str) -> None:
        self._key_material = text.encode()
        self._fernet = Fernet(base64.urlsafe_b64encode(self.derive_key("fernet1")))

    def derive_key(self, purpose: str) -> bytes:
        """Return 32 bytes that are independent of those for any other `purpose`."""
        return HKDF(SHA256(), 32, None, purpose.encode()).derive(self._key_material)

    def encrypt(self, plaintext: str) -> str:
        return CIPHERTEXT_PREFIX + self._fernet.encrypt(plaintext.encode()).decode()

    def decrypt(self, ciphertext: str) -> str | None:
        """Return the plain text, or None if another key encrypted `ciphertext`."""
        token = ciphertext.removeprefix(CIPHERTEXT_PREFIX)
        try:
            return self._fernet.decrypt(token).decode()
        except InvalidToken:
            return None


def load_secret_key(settings: Settings) -> SecretKey:
    if settings.secret_key:
        return SecretKey(settings.secret_key)
    path = settings.secret_key_path
    if not path.exists():
        raise InputError(
            f"there is no secret key: CARELENS_SECRET_KEY is not set and {path} does "
            "not exist. Every service needs the key that `carelens run migrate` used"
        )
    text = path.read_text().strip()
    if len(text) < MIN_SECRET_KEY_LENGTH:
        raise InputError(
            f"the secret key has {len(text)} characters, fewer than "
            f"{MIN_SECRET_KEY_LENGTH}; restore the file from your copy",
            location=str(path),
        )
    return SecretKey(text)


def load_or_create_secret_key(settings: Settings) -> SecretKey:
    if not settings.secret_key and not settings.secret_key_path.exists():
        _create_key_file(settings.secret_key_path)
    return load_secret_key(settings)


def _create_key_file(path: Path) -> None:
    """Create `path` atomically with mode 0600. If processes race, the first wins."""
    with NamedTemporaryFile("w", dir=path.parent) as file, suppress(FileExistsError):
        file.write(secrets.token_hex(32) + "\n")
        file.flush()
        os.fsync(file.fileno())
        path.hardlink_to(file.name)
