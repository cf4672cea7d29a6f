"""List responses: JSON, or CSV that is safe to open in a spreadsheet."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import pydantic_core
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from carelens.formats.csv_output import write_rows
from carelens_services.platform.database.tables import TenantModel
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.listing import FormatQuery, Listing, ListQuery

_IN_MEMORY_BYTES = 2**20


def build_page_response[Row: TenantModel](
    listing: Listing[Row],
    request: Request,
    scope: TenantSession,
    list_query: ListQuery,
    serialize_rows: Callable[[Sequence[Row]], Iterable[BaseModel]],
) -> Response:
    """Return a JSON array with the next page in the `Link` header, or all as CSV."""
    if list_query.format == "csv":
        batches = map(serialize_rows, listing.iter_batches(scope, list_query))
        return build_list_response(request, list_query, chain.from_iterable(batches))
    page = listing.fetch_page(scope, list_query)
    response = build_list_response(request, list_query, serialize_rows(page.rows))
    if page.next:
        url = request.url.include_query_params(cursor=page.next)
        response.headers["Link"] = f'<{url.path}?{url.query}>; rel="next"'
    return response


def build_list_response(
    request: Request, list_query: FormatQuery, items: Iterable[BaseModel]
) -> Response:
    if list_query.format == "json":
        return Response(
            pydantic_core.to_json(list(items)), media_type="application/json"
        )
    name = request.scope["route"].name.removeprefix("list_")
    columns: dict[str, None] = {}
    # The columns are known only after the last row.
    with SpooledTemporaryFile(_IN_MEMORY_BYTES) as rows:
        for item in items:
            cells = dict(_flatten_cells("", item.model_dump(mode="json")))
            columns |= dict.fromkeys(cells)
            rows.write(
                pydantic_core.to_json([cells.get(column) for column in columns]) + b"\n"
            )
        rows.seek(0)
        decoded_rows = map(pydantic_core.from_json, rows)
        padded_rows = (row + [None] * (len(columns) - len(row)) for row in decoded_rows)
        return build_csv_response(name, list(columns), padded_rows)


def build_csv_response(
    name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> Response:
    def write(file: IO[bytes]) -> None:
        # The byte order mark makes spreadsheets read the file as UTF-8.
        text = io.TextIOWrapper(file, "utf-8-sig", newline="")
        write_rows(text, columns, rows, for_spreadsheet=True)
        text.detach()

    return build_download_response(f"{name}.csv", "text/csv", write)


def build_download_response(
    name: str, media_type: str, write: Callable[[IO[bytes]], object]
) -> Response:
    """Write the whole file before sending, so a slow client holds no transaction."""
    file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
    try:
        write(file)
    except BaseException:
        file.close()
        raise
    headers = {
        "Content-Disposition": f'attachment; filename="{name}"',
        "Content-Length": str(file.tell()),
    }

    def iter_blocks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(lambda: file.read(_IN_MEMORY_BYTES), b"")

    return StreamingResponse(iter_blocks(), media_type=media_type, headers=headers)


def _flatten_cells(path: str, value: Any) -> Iterable[tuple[str, object]]:
    """Give each field of an object a column, and join a list into one cell."""
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _flatten_cells(f"{path}.{name}" if path else name, part)
    elif isinstance(value, list) and any(isinstance(part, dict) for part in value):
        flattened_parts = [dict(_flatten_cells(path, part)) for part in value]
        for name in dict.fromkeys(name for part in flattened_parts for name in part):
            yield name, _join_values(part.get(name) for part in flattened_parts)
    else:
        yield path, _join_values(value) if isinstance(value, list) else value


def _join_values(values: Iterable[object]) -> str:
    return "; ".join("" if value is None else str(value) for value in values)
