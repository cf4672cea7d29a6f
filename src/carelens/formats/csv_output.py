"""CSV output for results. Uses only the standard library, so it imports quickly."""

import csv
import math
from collections.abc import Iterable, Sequence
from typing import TextIO

# A spreadsheet runs a cell that starts with one of these as a formula.
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def write_rows(
    output: TextIO,
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    for_spreadsheet: bool = False,
) -> None:
    """Write `columns` and `rows` to `output` as CSV.

    None and NaN become empty cells, and floats are rounded to six decimals.
    """
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        writer.writerow(to_cell(value, for_spreadsheet) for value in row)


def to_cell(value: object, for_spreadsheet: bool) -> object:
    if isinstance(value, float):
        return round(float(value), 6) if math.isfinite(value) else None
    if (
        for_spreadsheet
        and isinstance(value, str)
        and value.startswith(FORMULA_PREFIXES)
    ):
        return f"'{value}"
    return value
