"""Passes a file's rows to the same services as the API, and rolls back a preview."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from carelens.core.errors import InputError
from carelens.formats.table import LINE_NUMBER_COLUMN
from carelens_services.care.imports.schemas import (
    ImportedRow,
    ImportEffect,
    ImportReport,
)
from carelens_services.care.imports.source import ImportSource
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ServiceError
from carelens_services.platform.schemas import convert_validation_error

MAX_EXTERNAL_ID_LENGTH = 100
type Row = Mapping[str, str]
type Outcome = tuple[ImportEffect, str]
type ImportRows = Callable[[dict[int, Row]], Mapping[int, Outcome]]


def run_import(
    scope: TenantSession, source: ImportSource, import_rows: ImportRows, *, apply: bool
) -> ImportReport:
    """Call `import_rows` with the rows by line number. One refusal applies nothing.

    An outcome numbered after the last row belongs to no line.
    """
    rows: dict[int, Row] = {
        cells.pop(LINE_NUMBER_COLUMN): {
            name: cell for name, cell in cells.items() if cell
        }
        for cells in source.table.cells.iter_rows(named=True)
    }
    max_line = max(rows)
    with scope.session.begin_nested() as savepoint:
        if source.missing_error:
            # A preview succeeds, so that its columns can be mapped.
            outcomes: Mapping[int, Outcome] = {
                min(rows): (ImportEffect.REFUSED, str(source.missing_error))
            }
        else:
            outcomes = import_rows(rows)
        reported_rows = [
            ImportedRow(
                line=line if line <= max_line else None, effect=effect, text=text
            )
            for line, (effect, text) in sorted(outcomes.items())
        ]
        rejected_rows = [
            row for row in reported_rows if row.effect is ImportEffect.REFUSED
        ]
        if apply and rejected_rows:
            message = f"{rejected_rows[0].text}. Nothing was imported"
            raise source.missing_error or InputError(
                message, location=f"line {rejected_rows[0].line}"
            )
        if not apply:
            savepoint.rollback()
            scope.changed_ids.clear()
    return ImportReport(
        applied=apply, rows=reported_rows, columns=source.columns, notes=source.notes
    )


@contextmanager
def record_refusal(outcomes: dict[int, Outcome], line: int) -> Iterator[None]:
    """Record an error in the block as the outcome of `line`."""
    try:
        with convert_validation_error():
            yield
    except (InputError, ServiceError) as error:
        outcomes[line] = ImportEffect.REFUSED, str(error)


def parse_choice[Value](row: Row, column: str, choices: Mapping[str, Value]) -> Value:
    """Return the value of the pattern in `choices` that matches the cell."""
    text = normalise_name(row.get(column, "")).removesuffix(".")
    for pattern, value in choices.items():
        if re.fullmatch(pattern, text):
            return value
    examples = " or ".join(pattern.partition("|")[0] for pattern in choices)
    raise InputError(f"{row.get(column, '')[:40]!r} is not {examples}", field=column)


def get_external_id(row: Row) -> str | None:
    if len(row.get("external_id", "")) > MAX_EXTERNAL_ID_LENGTH:
        raise InputError(
            f"has more than {MAX_EXTERNAL_ID_LENGTH} characters", field="external_id"
        )
    return row.get("external_id")


def require_cell(row: Row, column: str) -> str:
    if column not in row:
        raise InputError("is empty", field=column)
    return row[column]


def normalise_name(name: str) -> str:
    """Normalise `name` for comparison.

    Word processors substitute curly apostrophes and en dashes.
    """
    normalised_name = (
        unicodedata.normalize("NFKC", name).replace("’", "'").replace("–", "-")
    )
    return " ".join(normalised_name.casefold().split())
