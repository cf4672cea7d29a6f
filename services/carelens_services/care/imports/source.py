"""Reads an uploaded CSV file or workbook as a table of an import's fields."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl
from sqlalchemy import select

from carelens.core.errors import InputError, TooLargeError
from carelens.formats.archives import ZIP_MAGIC
from carelens.formats.dates import (
    DateOrder,
    get_customary_order,
    infer_date_order,
    read_dates,
)
from carelens.formats.delimited_text import (
    DEFAULT_CODE_PAGE,
    MAX_LINES_ABOVE_HEADER,
    DelimitedText,
)
from carelens.formats.files import MEGABYTE, decompress_gzip
from carelens.formats.parse_types import describe_ignored, format_names
from carelens.formats.table import LINE_NUMBER_COLUMN, Table, normalise_name
from carelens_services.care.imports.headers import ImportKind, to_header_key
from carelens_services.care.imports.models import ImportSettings
from carelens_services.care.imports.schemas import (
    CODE_PAGE_LABELS,
    ImportedColumn,
    ImportOptions,
)
from carelens_services.organisation.accounts.models import Organisation
from carelens_services.platform.database.tenancy import TenantSession
lazy from carelens.formats.workbook import read_workbook

MAX_BYTES = 32 * MEGABYTE
MAX_ROWS = 150_000


@dataclass(frozen=True)
class ImportSource:
    """`code_page` is None for Unicode. `missing_error` names a field with no column."""

    table: Table
    columns: list[ImportedColumn]
    notes: list[str]
    date_order: DateOrder | None
    code_page: str | None
    missing_error: InputError | None


def read_source(
    scope: TenantSession, content: bytes, kind: ImportKind, options: ImportOptions
) -> ImportSource:
    """Parse `content`, and remember `options` if the import is being applied."""
    settings = _resolve_settings(scope, kind, options)
    mapping = settings.column_mappings[kind.name]
    content = decompress_gzip(content, max_bytes=MAX_BYTES)
    code_page, notes = settings.code_page or DEFAULT_CODE_PAGE, []
    if content.startswith(ZIP_MAGIC):
        text, other_sheets = read_workbook(
            content, max_bytes=MAX_BYTES, max_rows=MAX_ROWS + MAX_LINES_ABOVE_HEADER
        )
        notes += describe_ignored("sheets", other_sheets)
    else:
        text = DelimitedText.from_bytes(content, code_page=code_page)
    if is_legacy_text := text.encoding == code_page:
        notes.append(
            f"Its encoding was read as {CODE_PAGE_LABELS[code_page]}. Check the names."
        )
    headers = text.guess_header(lambda header: kind.find_field(header, mapping))
    header_by_field: dict[str, str] = {}
    # Of two columns for one field, a mapped one or one with the field's name is read.
    for header in sorted(
        headers,
        key=lambda name: (
            to_header_key(name) not in mapping,
            to_header_key(name) not in kind.patterns,
        ),
    ):
        if field := kind.find_field(header, mapping):
            header_by_field.setdefault(field, header)
    field_by_header = {header: field for field, header in header_by_field.items()}
    table = text.to_table(
        required_columns=[*map(normalise_name, field_by_header or headers)]
        or [kind.required[0][0]],
        column_filter=lambda _: False,
    )
    if len(table) > MAX_ROWS:
        raise TooLargeError(f"more than {MAX_ROWS:,} rows; split the file")
    if not len(table):
        raise InputError("the file has a header but no rows")
    cells = table.cells.select(
        LINE_NUMBER_COLUMN,
        **{
            field: pl.col(normalise_name(header))
            for field, header in header_by_field.items()
        },
    )
    missing_error = None
    for fields in reversed(kind.required):
        if header_by_field.keys().isdisjoint(fields):
            missing_error = InputError(
                f"no column has this field among {format_names(headers)}; map one in "
                f"the preview, or with ?columns={fields[0]}=HEADER",
                field=fields[0],
            )
    zone_name = scope.session.get_one(Organisation, scope.organisation_id).timezone
    return ImportSource(
        Table(cells, table.separator),
        [
            ImportedColumn(header=header, field=field_by_header.get(header))
            for header in headers
        ],
        notes
        + describe_ignored(
            "columns", (name for name in headers if name not in field_by_header)
        ),
        settings.date_order or get_customary_order(zone_name),
        code_page if is_legacy_text else None,
        missing_error,
    )


def normalise_dates(source: ImportSource, fields: Sequence[str]) -> ImportSource:
    """Rewrite the valid dates of `fields` as ISO 8601."""
    table, notes = source.table, source.notes
    order = source.date_order or next(
        filter(None, (infer_date_order(table, field) for field in fields)), None
    )
    cells = pl.concat(table.get_text(field) for field in fields)
    if order and cells.str.contains(r"\b\d\d?[-/]\d\d?[-/]\d").any():
        example = "3 April" if order is DateOrder.DAY_FIRST else "4 March"
        notes = [f"Dates were read {order.label}: 03/04 is {example}.", *notes]
    for field in fields:
        days = read_dates(table, field, order).dt.date().cast(pl.String)
        table = table.with_text(field, days.fill_null(table.get_text(field)))
    return replace(source, table=table, notes=notes)


def _resolve_settings(
    scope: TenantSession, kind: ImportKind, options: ImportOptions
) -> ImportSettings:
    if options.apply:
        # Concurrent imports would both add a row that neither finds.
        scope.session.get(
            Organisation, scope.organisation_id, with_for_update={"key_share": True}
        )
    stored = scope.first(select(ImportSettings)) or ImportSettings(column_mappings={})
    mapping = stored.column_mappings.get(kind.name, {}) | kind.parse_mapping(
        options.columns
    )
    settings = stored if options.apply else ImportSettings()
    settings.date_order = options.date_order or stored.date_order
    settings.code_page = options.code_page or stored.code_page
    settings.column_mappings = stored.column_mappings | {kind.name: mapping}
    return scope.add(settings) if options.apply else settings
