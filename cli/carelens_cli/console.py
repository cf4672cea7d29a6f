"""Warnings and progress bars on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import Progress


def print_warning(message: str) -> None:
    print(f"carelens: {message}", file=sys.stderr)


@contextmanager
def show_progress(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a callback that takes the completed fraction.

    Only a terminal shows the bar.
    """

    console = Console(stderr=True)
    with Progress(
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=1)
        yield lambda fraction: bar.update(task, completed=fraction)
