"""Reader for INDEX files: the subject, visit and task of each Kinect recording."""

import math
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from carelens.core.errors import InputError, add_error_source
from carelens.engines.mobility.tasks import MobilityTask
from carelens.formats.delimited_text import read_table
from carelens.formats.files import read_file
from carelens.formats.table import Table, normalise_name
from carelens.formats.times import read_times

_TRUE_VALUES, _FALSE_VALUES = (
    ["1", "1.0", "true", "yes", "y", "x"],
    ["0", "0.0", "false", "no", "n"],
)
# The column name of each rater's ECOG grade, for the cohort analysis.
ECOG_COLUMNS = {
    "physician": "ecog",
    "coordinator": "ecog_coordinator",
    "patient": "ecog_patient",
}
_CLINICAL_RANGES = {
    "weight_kg": (1, 700),
    "hospital_visits": (0, 1000),
    **dict.fromkeys(ECOG_COLUMNS.values(), (0, 5)),
}


@dataclass(frozen=True)
class IndexEntry:
    """One INDEX row.

    `clinical_values` holds its non-empty weight, hospital visit and ECOG cells.
    """

    line_number: int
    path: Path
    subject: str
    visit: str
    task: MobilityTask
    label: str | None
    is_reference: bool
    clinical_values: dict[str, float]


def read_index(
    path: str | Path,
    *,
    required_columns: tuple[str, ...] = (),
    include_clinical: bool = False,
) -> list[IndexEntry]:
    """Return the entries of the INDEX file at `path`, in file order.

    With `include_clinical`, also read the clinical columns, and sort by `date` if that
    column exists.
    """
    content = read_file(path)
    with add_error_source(path):
        table = read_table(
            content, required_columns=["file", "task", *required_columns]
        )
        if not len(table):
            raise InputError("no rows with data under the header")
        entries = _parse_entries(
            table, Path(path).parent, "subject" in required_columns, include_clinical
        )
        if include_clinical and "date" in table.columns:
            order = read_times(table, None, "date")[0].argsort(kind="stable")
            entries = [entries[row] for row in order]
    return entries


def _parse_entries(
    table: Table, base_directory: Path, needs_subject: bool, include_clinical: bool
) -> list[IndexEntry]:
    files = table.get_text("file", required=True)
    visits = _merge_case_variants(table.get_text("visit")).fill_null(files)
    subjects = _merge_case_variants(table.get_text("subject", required=needs_subject))
    subjects = subjects.fill_null(visits)
    tasks, labels, reference_flags = (
        _parse_tasks(table),
        _parse_labels(table),
        _parse_reference_flags(table),
    )
    clinical_columns = {
        name: _parse_clinical_column(table, name)
        for name in _CLINICAL_RANGES
        if include_clinical
    }
    return [
        IndexEntry(
            line_number=table.get_line_number(row),
            path=base_directory / files[row],
            subject=subjects[row],
            visit=visits[row],
            task=MobilityTask(tasks[row]),
            label=labels[row],
            is_reference=reference_flags[row],
            clinical_values={
                name: value
                for name, values in clinical_columns.items()
                if (value := values[row]) is not None and not math.isnan(value)
            },
        )
        for row in range(len(table))
    ]


def _parse_tasks(table: Table) -> pl.Series:
    task_by_name = {normalise_name(task.label): task.value for task in MobilityTask}
    names = pl.Series(map(normalise_name, table.get_text("task", required=True)))
    tasks = names.replace(task_by_name)
    if not (is_valid := tasks.is_in(list(task_by_name.values()))).all():
        table.raise_cell_error(
            "task", ~is_valid, f"is not one of {', '.join(MobilityTask)}"
        )
    return tasks


def _parse_labels(table: Table) -> pl.Series:
    """Parse the `label` column; `1.0` becomes `1` and NA markers become null."""
    cells = table.get_text("label").str.replace(r"^(\d+)[.,]0+$", "${1}")
    is_absent = cells.str.to_lowercase().is_in(["na", "n/a", "#n/a", "nan"])
    return _merge_case_variants(cells.set(is_absent.fill_null(False), None))


def _merge_case_variants(cells: pl.Series) -> pl.Series:
    """Replace cells that differ only in case with their first spelling."""
    cell = pl.col("word")
    first_spelling = cell.first().over(cell.str.to_lowercase())
    return cells.to_frame("word").select(first_spelling).to_series()


def _parse_reference_flags(table: Table) -> pl.Series:
    cells = table.get_text("reference").str.to_lowercase().str.replace(",", ".")
    if not (is_valid := cells.fill_null("0").is_in(_TRUE_VALUES + _FALSE_VALUES)).all():
        table.raise_cell_error("reference", ~is_valid, "is not 1 or 0")
    return cells.is_in(_TRUE_VALUES).fill_null(False)


def _parse_clinical_column(table: Table, column: str) -> pl.Series:
    values, (minimum, maximum) = table.parse_numbers(column), _CLINICAL_RANGES[column]
    is_invalid = ~values.is_between(minimum, maximum) & values.is_not_nan()
    if column != "weight_kg":
        is_invalid |= values != values.round()
    if is_invalid.any():
        expected_type = "number" if column == "weight_kg" else "whole number"
        table.raise_cell_error(
            column, is_invalid, f"is not a {expected_type} from {minimum} to {maximum}"
        )
    return values
