"""Runs the platform's services as child processes, and restarts any that exits."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import FrameType

from carelens.core.errors import InputError

SUPERVISED_VARIABLE = "CARELENS_SUPERVISED"
# A job killed after this timeout runs again at the next start.
SHUTDOWN_TIMEOUT_S = 4
STARTUP_TIMEOUT_S = 90


class Supervisor:
    def __init__(
        self, commands: Sequence[Sequence[str]], environment: Mapping[str, str]
    ) -> None:
        self._environment = {**os.environ, **environment, SUPERVISED_VARIABLE: "1"}
        self._children = {tuple(args): self._start_child(args) for args in commands}
        self._stop_event = threading.Event()
        self._monitor_thread = threading.Thread(
            target=self._restart_exited_children, daemon=True
        )
        self._monitor_thread.start()

    def wait_until_listening(self, host: str, port: int) -> None:
        deadline = time.monotonic() + STARTUP_TIMEOUT_S
        while time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((host, port), timeout=1):
                return
            time.sleep(0.1)
        raise InputError(
            f"the web server did not start on {host}:{port} within "
            f"{STARTUP_TIMEOUT_S} s; its error is above"
        )

    def stop(self) -> None:
        self._stop_event.set()
        self._monitor_thread.join()
        for child in self._children.values():
            child.terminate()
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT_S
        for child in self._children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(max(deadline - time.monotonic(), 0))
            child.kill()
            child.wait()

    def _start_child(self, args: Sequence[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            # -P keeps the working directory's files from shadowing libraries.
            [sys.executable, "-P", "-m", "carelens_cli", *args],
            env=self._environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            # Ctrl-C reaches only the supervisor, which stops the children in order.
            start_new_session=True,
        )

    def _restart_exited_children(self) -> None:
        while not self._stop_event.wait(1):
            for args, child in self._children.items():
                if (exit_status := child.poll()) is not None:
                    name = " ".join(args[:2])
                    message = (
                        f"carelens: {name} ended with {exit_status}; restarting it"
                    )
                    print(message, file=sys.stderr)
                    self._children[args] = self._start_child(args)


@contextmanager
def supervise_commands(
    commands: Sequence[Sequence[str]], environment: Mapping[str, str]
) -> Iterator[Supervisor]:
    """Run `commands` as child processes until the `with` block exits.

    SIGINT and SIGTERM both raise KeyboardInterrupt in the block.
    """

    def handle_signal(_: int, __: FrameType | None) -> None:
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, handle_signal)
    supervisor = Supervisor(commands, environment)
    try:
        yield supervisor
    finally:
        supervisor.stop()


def exit_with_supervisor() -> None:
    """Make a supervised child exit when stdin closes, as it does if the supervisor is
    killed.
    """

    def wait_for_stdin_close() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    if os.environ.get(SUPERVISED_VARIABLE):
        threading.Thread(target=wait_for_stdin_close, daemon=True).start()
