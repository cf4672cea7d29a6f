"""Output of daily results, shared by `carelens weakness` and `carelens home`."""

import sys
from collections.abc import Callable, Sequence

from carelens.core.levels import DayResult
from carelens.formats.csv_output import write_rows


def print_daily_results(
    files: Sequence[str],
    score_file: Callable[[str], list[DayResult]],
    *,
    extra_columns: Sequence[str] = (),
) -> None:
    """Print a row per date of each file; `extra_columns` are keys of `details`.

    Output starts after all files are read, so invalid input prints no partial table.
    """
    rows = []
    for file in files:
        for day in score_file(file):
            extra_values = [day.details.get(column) for column in extra_columns]
            reasons = "; ".join(day.reasons)
            rows.append([file, day.date, day.score, *extra_values, day.level, reasons])
    columns = ["file", "date", "score", *extra_columns, "level", "reasons"]
    write_rows(sys.stdout, columns, rows)
