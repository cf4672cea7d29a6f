"""Configuration, from CARELENS_* environment variables."""

from email.utils import parseaddr
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import AfterValidator, Field, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from carelens_services.platform.object_store import ObjectStore

_PUBLIC_URL_FILE = "public-url.txt"
MIN_SECRET_KEY_LENGTH = 32
# STARTTLS, TLS from the start, and neither.
SMTP_PORTS = {"smtp": 587, "smtps": 465, "smtp+plain": 25}


def _read_last_public_url(values: dict[str, Any]) -> str:
    path: Path = values["home"] / _PUBLIC_URL_FILE
    return path.read_text() if path.exists() else "http://127.0.0.1:8000"


def _parse_networks(text: str) -> list[IPv4Network | IPv6Network]:
    return [ip_network(network) for network in text.replace(",", " ").split()]


class Settings(BaseSettings):
    """Each value round-trips through `str`, which is how `up` passes it to children."""

    model_config = SettingsConfigDict(
        env_prefix="CARELENS_",
        env_ignore_empty=True,
        hide_input_in_errors=True,
        validate_assignment=True,
    )

    home: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = (
        Field(default_factory=lambda: user_data_path("carelens"))
    )
    database_url: str = Field(
        default_factory=lambda values: f"sqlite:///{values['home']}/carelens.sqlite"
    )
    broker_url: str = Field(
        default_factory=lambda values: f"sqla+sqlite:///{values['home']}/broker.sqlite"
    )
    public_url: Annotated[str, AfterValidator(lambda url: url.rstrip("/"))] = Field(
        default_factory=_read_last_public_url
    )
    search_seconds: float = Field(default=30, ge=0)
    log_level: Literal["INFO", "WARNING", "ERROR"] = "WARNING"
    simulated: bool = False  # Set by the demo, so that even its sign-in page says so.
    requests_per_minute: int = Field(default=60_000, ge=1)
    metrics_token: str = Field(default="", repr=False)
    secret_key: str = Field(default="", repr=False)  # Default: `secret_key_path`.
    erasure_log: Path = Field(default_factory=lambda values: values["home"] / "erased")
    sample_store_url: str = Field(default="", repr=False)
    smtp_url: str = Field(default="", repr=False)
    mail_from: str = ""
    webhook_networks: str = ""

    @field_validator("secret_key")
    @classmethod
    def _check_secret_key(cls, key: str) -> str:
        if key and len(key.strip()) < MIN_SECRET_KEY_LENGTH:
            raise ValueError(
                f"must have at least {MIN_SECRET_KEY_LENGTH} random characters"
            )
        return key.strip()

    @field_validator("sample_store_url")
    @classmethod
    def _check_sample_store_url(cls, url: str) -> str:
        if url:
            ObjectStore(url)
        return url

    @field_validator("smtp_url")
    @classmethod
    def _check_smtp_url(cls, url: str) -> str:
        parts = urlsplit(url)
        try:
            is_valid = parts.hostname and parts.port != 0 and len(parts.path) < 2
        except ValueError:  # The error message would quote part of a password.
            is_valid = False
        if url and not (is_valid and parts.scheme in SMTP_PORTS):
            raise ValueError(
                "must be like smtp://user:password@host:587, or start with smtps:// "
                "or smtp+plain://; percent-encode signs in the password"
            )
        return url

    @field_validator("mail_from")
    @classmethod
    def _check_sender(cls, sender: str, info: ValidationInfo) -> str:
        if info.data.get("smtp_url") and "@" not in parseaddr(sender)[1]:
            raise ValueError("must be the address that email is sent from")
        return sender

    @field_validator("webhook_networks")
    @classmethod
    def _check_networks(cls, text: str) -> str:
        _parse_networks(text)
        return text

    @property
    def allowed_networks(self) -> list[IPv4Network | IPv6Network]:
        return _parse_networks(self.webhook_networks)

    @property
    def secret_key_path(self) -> Path:
        return self.home / "secret.key"

    @property
    def sends_email(self) -> bool:
        return bool(self.smtp_url) and not self.simulated

    def build_url(self, path: str) -> str:
        return self.public_url + path

    def save_public_url(self) -> None:
        """Save `public_url`, so that other commands print links to this server."""
        (self.home / _PUBLIC_URL_FILE).write_text(self.public_url)
