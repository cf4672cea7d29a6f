"""The entry point: registers the commands and maps InputError to exit status 2."""

import io
import sys

import typer

from carelens.core.errors import InputError
from carelens_cli import (
    activity,
    bridge,
    camera,
    files,
    home,
    maintenance,
    mobility,
    org,
    run,
    send,
    server,
    weakness,
)
from carelens_cli.console import print_warning
from carelens_cli.demo.command import start_demo

app = typer.Typer(
    help="Was the planned care given, and who is getting weaker?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("demo")(start_demo)
app.command("up")(server.start_platform)
app.command("send")(send.send_recordings)
app.command("bridge")(bridge.start_bridge)
app.command("inspect")(files.inspect_file)
app.command("convert")(files.convert_file)
app.command("backup")(maintenance.back_up_database)
app.command("restore")(maintenance.restore_database)
app.command("doctor")(maintenance.check_installation)
app.add_typer(org.app, name="org", no_args_is_help=True)
app.add_typer(run.app, name="run", no_args_is_help=True)
app.add_typer(activity.app, name="activity", no_args_is_help=True)
app.add_typer(weakness.app, name="weakness", no_args_is_help=True)
app.add_typer(home.app, name="home", no_args_is_help=True)
app.add_typer(mobility.app, name="mobility", no_args_is_help=True)
app.add_typer(camera.app, name="camera", no_args_is_help=True)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results are UTF-8 in any locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        app(prog_name="carelens")
    except InputError as error:
        print_warning(str(error))
        sys.exit(2)
