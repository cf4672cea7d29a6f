"""A table of text cells, with parsing of locale-dependent number formats."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import polars as pl

from carelens.core.errors import InputError

LINE_NUMBER_COLUMN = (
    "line number"  # Has a space, so no normalised column name can equal it.
)
_NAN_SPELLINGS = ["nan", "null", "none", "na", "n/a", "#n/a"]


@dataclass(frozen=True, eq=False)
class Table:
    """Trimmed text cells under normalised column names; an empty cell is null.

    `ignored_columns` are the names in the header that were not read.
    """

    cells: pl.DataFrame
    separator: str
    ignored_columns: Sequence[str] = ()

    @staticmethod
    def from_columns(columns: Mapping[str, Sequence[object]]) -> Table:
        """Build a table of the values of JSON records, numbered from 1."""
        texts = {
            name: [None if value is None else str(value) for value in values]
            for name, values in columns.items()
        }
        cells = pl.DataFrame(texts, dict.fromkeys(texts, pl.String))
        return Table(cells.with_row_index(LINE_NUMBER_COLUMN, offset=1), ",")

    def __len__(self) -> int:
        return self.cells.height

    @property
    def columns(self) -> list[str]:
        return [name for name in self.cells.columns if name != LINE_NUMBER_COLUMN]

    def get_line_number(self, row: int) -> int:
        return int(self.cells[LINE_NUMBER_COLUMN][row])

    def get_text(self, column: str, *, required: bool = False) -> pl.Series:
        """Return the cells of `column`, or nulls if the column does not exist.

        If `required`, a missing column or an empty cell raises InputError.
        """
        if column not in self.cells.columns:
            if required:
                raise InputError("no header has this column", field=column)
            return pl.repeat(None, len(self), dtype=pl.String, eager=True)
        cells = self.cells[column]
        if required and cells.has_nulls():
            self.raise_cell_error(column, cells.is_null(), "is empty")
        return cells

    def with_text(self, column: str, cells: pl.Series) -> Table:
        return replace(self, cells=self.cells.with_columns(cells.alias(column)))

    def parse_numbers(self, column: str, *, required: bool = False) -> pl.Series:
        """Parse `column` as floats.

        Empty cells become null, and the texts NaN, NA and null become NaN.
        """
        cells = self.get_text(column, required=required)
        values = cells.cast(pl.Float64, strict=False)
        # In a semicolon-separated file, 1.200 may mean 1200.
        is_dot_ambiguous = self.separator == ";"
        if values.null_count() == cells.null_count() and not (
            is_dot_ambiguous and cells.str.contains(_build_thousands_pattern(".")).any()
        ):
            return values
        table = self._strip_thousands_separators(column)
        if is_dot_ambiguous:
            table._reject_ambiguous_numbers(column, ".")
        table._reject_ambiguous_numbers(column, ",")
        normalised_cells = (
            table.get_text(column).str.replace("−", "-").str.replace(",", ".")
        )
        values = normalised_cells.cast(pl.Float64, strict=False)
        values = values.set(
            cells.str.to_lowercase().is_in(_NAN_SPELLINGS), float("nan")
        )
        is_invalid = values.is_null() & cells.is_not_null()
        if is_invalid.any():
            self.raise_cell_error(column, is_invalid, "is not a number")
        return values

    def raise_cell_error(
        self, column: str, invalid_mask: pl.Series, message: str
    ) -> NoReturn:
        """Raise InputError for the first row in `invalid_mask`, quoting its cell."""
        row = int(invalid_mask.arg_true()[0])
        cell = self.cells[column][row]
        cell_description = "the cell" if cell is None else repr(cell[:60])
        raise InputError(
            f"{cell_description} {message}",
            field=column,
            location=f"line {self.get_line_number(row)}",
        )

    def _strip_thousands_separators(self, column: str) -> Table:
        """Return the table without thousands separators in `column`.

        They are removed only if a cell such as 1,250.5 identifies the separator.
        """
        cells = self.get_text(column)
        for separator, decimal_separator in (
            (",", r"\."),
            (r"\.", ","),
            (r"[\s'’]", "[.,]"),
        ):
            integer_pattern = rf"^[+−-]?[1-9]\d{{0,2}}({separator}\d{{3}})+"
            is_grouped = cells.str.contains(
                rf"{integer_pattern}({decimal_separator}\d+)?$"
            ).fill_null(False)
            is_unambiguous = cells.filter(is_grouped).str.contains(r"[.,].*[.,]|[\s'’]")
            has_both_separators = pl.all().str.contains(
                rf"{integer_pattern}{decimal_separator}\d+$"
            )
            if is_unambiguous.any() or (
                is_grouped.any() and self._has_matching_cell(has_both_separators)
            ):
                normalised_cells = cells.str.replace_all(separator, "").zip_with(
                    is_grouped, cells
                )
                return self.with_text(column, normalised_cells)
        return self

    def _reject_ambiguous_numbers(self, column: str, separator: str) -> None:
        """Raise InputError if `separator` could be a decimal or thousands separator.

        For example, 1,234 is accepted as a decimal only if another cell has an
        unambiguous decimal comma.
        """
        is_ambiguous = self.get_text(column).str.contains(
            _build_thousands_pattern(separator)
        )
        is_decimal = pl.all().str.contains(rf"^[+-]?\d+[{separator}]\d+$")
        is_unambiguous_decimal = is_decimal & ~pl.all().str.contains(
            _build_thousands_pattern(separator)
        )
        if is_ambiguous.any() and not self._has_matching_cell(is_unambiguous_decimal):
            message = "could be a decimal or thousands; save it without separators"
            self.raise_cell_error(column, is_ambiguous, message)

    def _has_matching_cell(self, predicate: pl.Expr) -> bool:
        return any(self.cells.drop(LINE_NUMBER_COLUMN).select(predicate.any()).row(0))


def normalise_name(name: str) -> str:
    """Normalise `Min Seconds`, `min-seconds` and `MIN_SECONDS` to `min_seconds`."""
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


def _build_thousands_pattern(separator: str) -> str:
    return rf"^[+-]?[1-9]\d{{0,2}}[{separator}]\d{{3}}$"
