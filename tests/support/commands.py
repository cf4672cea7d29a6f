"""Runs the `carelens` command in-process, to avoid its import time in each test."""

import csv
import io
import sys
from dataclasses import dataclass

import pytest

from carelens_cli.main import main


@dataclass(frozen=True)
class CommandResult:
    status: int
    stdout: str
    stderr: str

    @property
    def rows(self):
        assert self.status == 0, self.stderr
        return list(csv.DictReader(io.StringIO(self.stdout)))


@pytest.fixture
def run_cli(monkeypatch, capsys):
    def run_command(*args):
        monkeypatch.setattr(sys, "argv", ["carelens", *map(str, args)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CommandResult(exit_info.value.code or 0, *capsys.readouterr())

    return run_command
