"""`carelens org`: operator commands that run on the server."""

import json
from typing import Annotated

import typer

lazy from carelens_cli.launch import open_migrated_database, read_settings
lazy from carelens_services.organisation.accounts import credentials, totp
lazy from carelens_services.organisation.accounts.schemas import NewOrganisation
lazy from carelens_services.organisation.accounts.service import (
    create_organisation,
    open_user_scope,
)
lazy from carelens_services.platform.schemas import convert_validation_error

app = typer.Typer(help="Create organisations and let their admins in.")


@app.command("create")
def create_org(
    name: str,
    timezone: Annotated[str, typer.Option(metavar="TZ", help="Such as Europe/London.")],
    admin: Annotated[str, typer.Option(metavar="EMAIL", help="The first admin.")],
) -> None:
    """Print the admin's API token and a one-time link to set a password, as JSON."""

    with convert_validation_error():
        new_organisation = NewOrganisation(name=name, timezone=timezone, admin=admin)
    settings = read_settings()
    admin_credentials = create_organisation(
        open_migrated_database(settings), new_organisation, settings.public_url
    )
    typer.echo(json.dumps(admin_credentials, indent=2))


@app.command("password-link")
def print_password_link(
    email: str,
    lost_phone: Annotated[
        bool, typer.Option(help="Remove their authenticator too.")
    ] = False,
    organisation: Annotated[
        str | None, typer.Option(help="Its name or id, if the address is in several.")
    ] = None,
) -> None:
    """Print a one-time link with which this user sets a new password."""

    settings = read_settings()
    database = open_migrated_database(settings)
    with open_user_scope(database, email, organisation) as (scope, user):
        if lost_phone:
            totp.remove_authenticator(user)
        link = credentials.replace_password_link(scope, user, settings.public_url)
    typer.echo(link)
