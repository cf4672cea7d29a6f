"""The `demo` command. Heavy imports are deferred so that `--help` is fast."""

from contextlib import suppress
from typing import Annotated

import typer

from carelens_cli.server import PortOption
lazy from carelens_cli.demo.runner import run_demo


def start_demo(
    port: PortOption = 8100,
    fresh: Annotated[bool, typer.Option(help="Delete the demo's data first.")] = False,
) -> None:
    """Run Carelens with a simulated agency, kept apart from your own data."""

    with suppress(KeyboardInterrupt):
        run_demo(port, fresh=fresh)
