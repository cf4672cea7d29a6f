"""Parses delimited text with any common separator, title lines and empty rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import charset_normalizer
import polars as pl

from carelens.core.errors import InputError, TooLargeError, add_error_source
from carelens.formats.files import MEGABYTE
from carelens.formats.table import LINE_NUMBER_COLUMN, Table, normalise_name

SEPARATORS = ",;\t|"
# Allows for a title and a block of notes above the header.
MAX_LINES_ABOVE_HEADER = 50
MAX_COLUMNS = 2000
MAX_LINE_BYTES = MEGABYTE
DEFAULT_CODE_PAGE = "cp1252"
# Each cell in the text takes at least one byte. Cells far beyond that count are padding
# of short rows, which only consumes memory.
_MAX_PADDING_CELLS = 10_000_000
_HEAD_CHARACTERS = 32_768
_NUMBER_PATTERN = re.compile(r"(?i)[-+−\d.,e\s]*|nan")
_VALUE_PATTERN = re.compile(r"\s*([-+−]?[\d.][-+\d.,:/eETZ\s]*)?")


@dataclass(frozen=True, eq=False)
class DelimitedText:
    """The decoded text of a file whose format has not been detected yet."""

    text: str
    name: str
    is_multi_file: bool
    encoding: str

    @staticmethod
    def from_bytes(
        content: bytes,
        name: str = "",
        *,
        is_multi_file: bool = False,
        code_page: str = DEFAULT_CODE_PAGE,
    ) -> DelimitedText:
        """Decode `content` as UTF-8, UTF-16 or `code_page`."""
        _check_line_lengths(content)
        text, encoding = _decode_text(content, code_page)
        return DelimitedText(text, name, is_multi_file, encoding)

    @property
    def head(self) -> str:
        return self.text[:_HEAD_CHARACTERS]

    def find_column(self, pattern: str) -> str:
        """Return the first normalised name in `head` that matches `pattern`, or ""."""
        return next(filter(re.compile(pattern).fullmatch, self._candidate_names), "")

    def guess_header(
        self, is_known: Callable[[str], object] = lambda _: False
    ) -> list[str]:
        """Return the names of the first row with the most known names, then names."""
        rows = (
            [cell.strip() for cell in row if not _VALUE_PATTERN.fullmatch(cell)]
            for _, _, row in _iter_head_rows(self.head)
        )
        return max(
            rows,
            key=lambda row: (sum(bool(is_known(name)) for name in row), len(row)),
            default=[],
        )

    def find_header_line(self, required_columns: Collection[str]) -> int:
        """Return the index of the first line that has all `required_columns`."""
        return _find_header(self.text, required_columns)[0]

    def to_table(
        self,
        *,
        required_columns: Collection[str],
        column_filter: Callable[[str], bool] = lambda _: True,
    ) -> Table:
        """Parse the table under the first line that has all `required_columns`.

        Other columns are included if `column_filter` accepts their name.
        """
        line_index, separator, first_row = _find_header(self.text, required_columns)
        header = list(map(normalise_name, first_row))
        header_cells = dict(
            zip(header, (cell.strip().lower() for cell in first_row), strict=True)
        )
        selected_columns = {
            f"column_{index}": name
            for index, name in enumerate(header)
            if name in required_columns
            or (_is_literal_name(name) and column_filter(name))
        }
        cells = _read_cells(
            self.text, line_index + 1, separator, len(header), selected_columns
        )
        # Concatenated files repeat their header.
        is_header = pl.all_horizontal(
            pl.col(name).str.to_lowercase().eq_missing(header_cells[name])
            for name in required_columns
        )
        ignored_columns = [
            name for name in header if name and name not in selected_columns.values()
        ]
        return Table(cells.filter(~is_header), separator, ignored_columns)

    def find_first_numeric_row(self, min_columns: int) -> tuple[int, str, int] | None:
        """Return the line index, separator and width of the first numeric row.

        Return None if there is none, or if a header precedes it.
        """
        for line_index, separator, cells in _iter_head_rows(self.head):
            nonempty_cells = [
                (position, cell)
                for position, cell in enumerate(cells, 1)
                if cell.strip()
            ]
            if len(nonempty_cells) > min_columns / 2:
                numeric_count = sum(
                    bool(_NUMBER_PATTERN.fullmatch(cell)) for _, cell in nonempty_cells
                )
                # With the wrong separator and decimal commas, only half of the cells
                # are numeric.
                if numeric_count > 0.9 * len(nonempty_cells):
                    return line_index, separator, nonempty_cells[-1][0]
                if numeric_count < 0.1 * len(nonempty_cells):
                    return None
        return None

    def to_headerless_table(self, min_columns: int) -> Table:
        first_row = self.find_first_numeric_row(min_columns)
        if first_row is None or first_row[2] > MAX_COLUMNS:
            raise InputError(f"needs rows of {min_columns} to {MAX_COLUMNS} numbers")
        return self._read_numbered_columns(*first_row)

    def to_table_from_row(self, first_row_pattern: str) -> Table:
        """Parse a headerless table from the first line that matches the pattern."""
        if not (match := re.search(f"(?m)^(?:{first_row_pattern}).*", self.head)):
            raise InputError("has no row of data in its first lines")
        separator = next(filter(match[0].__contains__, "\t;|"), ",")
        width = match[0].rstrip(f"{separator} ").count(separator) + 1
        if width > MAX_COLUMNS:
            raise InputError(f"more than {MAX_COLUMNS} columns")
        line_index = self.head.count("\n", 0, match.start())
        return self._read_numbered_columns(line_index, separator, width)

    def _read_numbered_columns(
        self, line_index: int, separator: str, width: int
    ) -> Table:
        names = {f"column_{index}": f"column {index + 1}" for index in range(width)}
        return Table(
            _read_cells(self.text, line_index, separator, width, names), separator
        )

    def match_lines(self, pattern: str) -> Table:
        """Return a table with one column per named group of `pattern`.

        Non-matching lines with text are allowed only before the first match, as a
        title.
        """
        lines = pl.Series("line", [self.text]).str.split("\n").explode()
        groups = lines.str.extract_groups(pattern).struct.unnest()
        table = Table(
            groups.with_columns(lines).with_row_index(LINE_NUMBER_COLUMN, offset=1), " "
        )
        is_match = groups.to_series().is_not_null()
        is_invalid = ~is_match & (is_match.cum_sum() > 0) & lines.str.contains(r"\w")
        if is_invalid.any():
            table.raise_cell_error("line", is_invalid, "is not like the lines above it")
        return replace(table, cells=table.cells.filter(is_match))

    def add_name_to_errors(self) -> AbstractContextManager[None]:
        return add_error_source(self.name) if self.is_multi_file else nullcontext()

    @cached_property
    def _candidate_names(self) -> list[str]:
        rows = _iter_head_rows(self.head)
        cells = (
            cell
            for _, _, row in rows
            for cell in row
            if not _NUMBER_PATTERN.fullmatch(cell)
        )
        return list(map(normalise_name, dict.fromkeys(cells)))


def read_table(
    content: bytes,
    *,
    required_columns: Collection[str],
    column_filter: Callable[[str], bool] = lambda _: True,
) -> Table:
    return DelimitedText.from_bytes(content).to_table(
        required_columns=required_columns, column_filter=column_filter
    )


def _is_literal_name(name: str) -> bool:
    """Return whether Polars treats `name` as a literal rather than a pattern."""
    return bool(name) and name != "*" and not name.startswith("^")


def _check_line_lengths(content: bytes) -> None:
    """Raise TooLargeError if an aligned window of MAX_LINE_BYTES has no line end."""
    for end in range(MAX_LINE_BYTES, len(content), MAX_LINE_BYTES):
        start = end - MAX_LINE_BYTES
        if content.find(b"\n", start, end) < 0 and content.find(b"\r", start, end) < 0:
            line_number = content.count(b"\n", 0, start) + 1
            raise TooLargeError(
                f"is longer than {MAX_LINE_BYTES // MEGABYTE} MB; give a table",
                location=f"line {line_number}",
            )


def _decode_text(content: bytes, code_page: str) -> tuple[str, str]:
    """Return the text of `content` with LF line ends, and its encoding."""
    encodings = ["utf_8", "utf_16", code_page]
    # Use the first encoding that decodes the content, ignoring the language score.
    candidates = charset_normalizer.from_bytes(
        content, cp_isolation=encodings, threshold=float("inf")
    )
    text = min(
        candidates,
        key=lambda candidate: encodings.index(candidate.encoding),
        default=None,
    )
    if text is None:
        raise InputError(
            f"not text in the UTF-8, UTF-16 or {code_page} encoding; "
            "save it as CSV UTF-8"
        )
    normalised_text = unicodedata.normalize("NFC", str(text))
    return normalised_text.replace("\r\n", "\n").replace("\r", "\n"), text.encoding


def _iter_head_rows(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield (line index, separator, cells) for the first non-empty lines.

    Each line is split once with each of SEPARATORS.
    """
    lines = enumerate(match.group() for match in re.finditer(r"(?m)^.*$", text))
    head_lines = islice(lines, MAX_LINES_ABOVE_HEADER * 100)
    nonempty_lines = (
        numbered_line
        for numbered_line in head_lines
        if re.search(r"\w", numbered_line[1])
    )
    for line_index, line in islice(nonempty_lines, MAX_LINES_ABOVE_HEADER):
        if len(line) > csv.field_size_limit():
            continue
        for separator in SEPARATORS:
            rows = csv.reader([line], delimiter=separator, skipinitialspace=True)
            yield line_index, separator, next(rows)


def _find_header(
    text: str, required_columns: Collection[str]
) -> tuple[int, str, list[str]]:
    fewest_missing: Sequence[str] = list(required_columns)
    for line_index, separator, cells in _iter_head_rows(text):
        header = set(map(normalise_name, cells))
        missing_columns = [name for name in required_columns if name not in header]
        if not missing_columns and len(cells) > MAX_COLUMNS:
            raise InputError(f"more than {MAX_COLUMNS} columns")
        if not missing_columns:
            return line_index, separator, cells
        fewest_missing = min(fewest_missing, missing_columns, key=len)
    if not text.strip():
        raise InputError("the file is empty")
    raise InputError("no header has this column", field=fewest_missing[0])


def _read_cells(
    text: str,
    skip_line_count: int,
    separator: str,
    width: int,
    selected_columns: Mapping[str, str],
) -> pl.DataFrame:
    """Parse the rows after `skip_line_count` lines.

    One column beyond `width` is read, to detect rows that would otherwise be truncated.
    """
    names = list(selected_columns.values())
    if duplicate_name := next((name for name in names if names.count(name) > 1), None):
        raise InputError("two columns have this name", field=duplicate_name)
    start = 0
    for _ in range(skip_line_count):
        start = text.find("\n", start) + 1 or len(text)
    if text.count("\n", start) * width > 2 * (len(text) - start) + _MAX_PADDING_CELLS:
        raise InputError(f"most rows have far fewer cells than the first's {width}")
    header = separator.join(f"column_{index}" for index in range(width + 1))
    # Encode in chunks, because slicing or joining the whole text would copy it.
    content = io.BytesIO()
    content.write(f"{header}\n".encode())
    for chunk_start in range(start, len(text), MEGABYTE):
        content.write(text[chunk_start : chunk_start + MEGABYTE].encode())
    overflow_column = f"column_{width}"
    rows = pl.scan_csv(
        content.getvalue(),
        separator=separator,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    try:
        cells = (
            rows.with_row_index(LINE_NUMBER_COLUMN, offset=skip_line_count + 1)
            .select(
                LINE_NUMBER_COLUMN,
                pl.col(*selected_columns, overflow_column)
                .str.strip_chars()
                .replace("", None),
            )
            .filter(pl.any_horizontal(pl.col(*selected_columns).is_not_null()))
            .collect(engine="streaming")
        )
    except pl.exceptions.PolarsError as error:
        raise InputError("not valid CSV: a quotation mark is unmatched") from error
    if (overlong_rows := cells.filter(pl.col(overflow_column).is_not_null())).height:
        raise InputError(
            f"more cells than the header has; quote any that hold {separator!r}",
            location=f"line {overlong_rows[LINE_NUMBER_COLUMN][0]}",
        )
    return cells.drop(overflow_column).rename(dict(selected_columns))
