"""Reader for PLANS files: the tasks planned for each recording, with durations."""

from dataclasses import dataclass
from pathlib import Path

from carelens.core.errors import InputError, add_error_source
from carelens.core.streams import Handedness
from carelens.formats.delimited_text import read_table
from carelens.formats.files import read_file


@dataclass(frozen=True)
class PlanRow:
    """One planned task.

    `file` is the cell's text, and `path` is `file` resolved against the directory of
    the PLANS file.
    """

    file: str
    path: Path
    task: str
    min_seconds: float
    handedness: Handedness


def read_plans(path: str | Path) -> list[PlanRow]:
    content = read_file(path)
    with add_error_source(path):
        return _parse_plans(content, Path(path).parent)


def _parse_plans(content: bytes, base_directory: Path) -> list[PlanRow]:
    table = read_table(
        content,
        required_columns=["file", "task", "min_seconds"],
        column_filter=lambda name: name == "handedness",
    )
    if not len(table):
        raise InputError("no planned tasks under the header")
    seconds = table.parse_numbers("min_seconds", required=True)
    if (is_invalid := ~seconds.is_finite() | (seconds < 0)).any():
        table.raise_cell_error("min_seconds", is_invalid, "is not a number of seconds")
    handedness_values = (
        table.get_text("handedness")
        .str.to_lowercase()
        .fill_null(Handedness.RIGHT.value)
    )
    if (
        is_unknown := ~handedness_values.is_in(
            [handedness.value for handedness in Handedness]
        )
    ).any():
        table.raise_cell_error("handedness", is_unknown, "is neither left nor right")
    files, tasks = (
        table.get_text("file", required=True),
        table.get_text("task", required=True),
    )
    return [
        PlanRow(file, base_directory / file, task, min_seconds, Handedness(handedness))
        for file, task, min_seconds, handedness in zip(
            files, tasks, seconds, handedness_values, strict=True
        )
    ]
