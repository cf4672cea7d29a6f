import re
from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID

from pydantic import AfterValidator, Field

from carelens_services.organisation.accounts.models import Role
from carelens_services.platform.schemas import Name, Schema, ZoneName

# Excludes the characters that would split a mail header into several addresses.
_ADDRESS_PART = r"[^\s\x00-\x1f@,;:<>()\[\]\\\"]+"


def _normalise_email(address: str) -> str:
    if not re.fullmatch(f"{_ADDRESS_PART}@{_ADDRESS_PART}", address):
        raise ValueError("must be an email address")
    return address.casefold()


Email = Annotated[Name, AfterValidator(_normalise_email)]
ChosenPassword = Annotated[str, Field(min_length=12, max_length=1000)]
OptionalCode = Annotated[
    str, Field(max_length=20, description="From the authenticator, if there is one.")
]
Roles = Annotated[list[Role], Field(min_length=1)]
CaregiverLink = Annotated[
    UUID | Literal["new"] | None,
    Field(description="For the caregiver role: the caregiver to link, or `new`."),
]


class NewOrganisation(Schema):
    name: Name
    timezone: ZoneName
    admin: Email


class NewUser(Schema):
    email: Email
    name: Name
    roles: Roles
    caregiver: CaregiverLink = None

    example = {
        "email": "ann@example.org",
        "name": "Ann Example",
        "roles": ["clinician"],
    }


class UserChange(Schema):
    name: Name | None = None
    email: Email | None = None
    roles: Roles | None = None
    caregiver: CaregiverLink = None
    disabled: bool | None = None

    example = {"roles": ["clinician", "coordinator"]}


class UserOut(Schema):
    id: UUID
    email: str
    name: str
    roles: list[Role]
    disabled: bool
    has_authenticator: bool


class Invitation(Schema):
    id: UUID
    password_link: str


class SignIn(Schema):
    email: Email
    code: OptionalCode = ""
    password: str = Field(max_length=1000)
    organisation: Name | None = Field(
        None, description="Its name, if the address and password fit several accounts."
    )

    example = {"email": "ann@example.org", "password": "four unrelated words here"}


class ForgottenPassword(Schema):
    email: Email

    example = {"email": "ann@example.org"}


class NewPassword(Schema):
    secret: str
    password: ChosenPassword
    code: OptionalCode = ""

    example = {"secret": "clu_…", "password": "four unrelated words here"}


class CurrentPassword(Schema):
    password: str = Field(max_length=1000)

    example = {"password": "four unrelated words here"}


class PasswordChange(CurrentPassword):
    new_password: ChosenPassword

    example = {**CurrentPassword.example, "new_password": "five quite other words now"}


class TotpCode(Schema):
    code: str = Field(max_length=20)

    example = {"code": "123456"}


class AuthenticatorSetup(Schema):
    secret: str
    qr_code: str = Field(description="An image, as a data URI.")


class SignInPolicy(Schema):
    requires_authenticator: bool

    example = {"requires_authenticator": True}


class NewToken(Schema):
    name: Name
    is_roster_only: bool = Field(
        False, description="If so, only the roster sync calls accept it."
    )

    example = {"name": "Payroll export"}


class TokenOut(Schema):
    id: UUID
    name: str
    is_roster_only: bool
    created_at: datetime


class IssuedToken(TokenOut):
    token: str


class AuditEntryOut(Schema):
    id: int
    at: datetime
    user_id: UUID
    action: str
    subject_ids: list[str]
