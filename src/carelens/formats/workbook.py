"""Reads the first visible sheet of an .xlsx workbook as delimited text."""

import csv
import io
import zipfile
from datetime import datetime, time, timedelta

import openpyxl

from carelens.core.errors import InputError, TooLargeError
from carelens.formats.delimited_text import DelimitedText
from carelens.formats.files import check_size

_MAX_COLUMNS = 200
# Some programs declare a wrong sheet size, so all rows that a sheet can have are read.
_LAST_ROW = 1_048_576
# XML takes about this many times the bytes of the same cells as CSV.
_XML_EXPANSION = 10


def read_workbook(
    content: bytes, *, max_bytes: int, max_rows: int
) -> tuple[DelimitedText, list[str]]:
    """Return the sheet's text, and the names of the other visible sheets."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size_bytes = sum(member.file_size for member in archive.infolist())
        check_size(size_bytes, _XML_EXPANSION * max_bytes)
        book = openpyxl.load_workbook(
            io.BytesIO(content), read_only=True, data_only=True
        )
        sheet, *other_sheets = (
            sheet for sheet in book.worksheets if sheet.sheet_state == "visible"
        )
        rows = sheet.iter_rows(
            max_row=_LAST_ROW, max_col=_MAX_COLUMNS, values_only=True
        )
        for number, row in enumerate(rows, 1):
            if row.count(None) == len(row):
                text.write("\n")
                continue
            if number > max_rows:
                raise TooLargeError(f"more than {max_rows:,} rows; split the file")
            writer.writerow(map(_format_cell, row))
            check_size(text.tell(), 2 * max_bytes)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on the errors of many parsers.
        raise InputError("not an .xlsx workbook; save it as .xlsx or CSV") from error
    source = DelimitedText.from_bytes(text.getvalue().encode())
    return source, [sheet.title for sheet in other_sheets]


def _format_cell(value: object) -> object:
    match value:
        case datetime() if value.time() == time():
            return value.date()
        case datetime() | time():
            return value.isoformat(timespec="minutes")
        case timedelta():
            hours, minutes = divmod(round(value / timedelta(minutes=1)), 60)
            return f"{hours:02}:{minutes:02}"
    return value
