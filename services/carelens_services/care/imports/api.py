import csv
import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from carelens.core.errors import InputError
from carelens_services.care.imports.actuals import report_attendance
from carelens_services.care.imports.people import import_people
from carelens_services.care.imports.schedule import import_schedule
from carelens_services.care.imports.schemas import (
    ImportEffect,
    ImportOptions,
    ImportReport,
    JsonRows,
    RosterAttendance,
    ScheduleImportOptions,
    UploadOptions,
)
from carelens_services.organisation.http.access import (
    ROSTER_TAG,
    CoordinatorSession,
    get_current_user,
    open_audited_scope,
)
from carelens_services.organisation.http.uploads import CSV_BODY, UploadedFile
from carelens_services.platform.errors import ServiceError

router = APIRouter(
    prefix="/imports", tags=[ROSTER_TAG], dependencies=[Depends(get_current_user)]
)


@router.post("/people/upload", openapi_extra=CSV_BODY)
def upload_people(
    file: UploadedFile,
    scope: CoordinatorSession,
    options: Annotated[ImportOptions, Query()],
) -> ImportReport:
    """CSV or .xlsx with name and role.

    Optionally external_id, handedness, address, timezone, status, date_of_birth,
    member_id.
    """
    return import_people(scope, file, options)


@router.post("/schedule/upload", response_model=ImportReport, openapi_extra=CSV_BODY)
def upload_schedule(
    request: Request,
    file: UploadedFile,
    scope: CoordinatorSession,
    options: Annotated[UploadOptions, Query()],
) -> ImportReport | Response:
    """CSV or .xlsx with resident, caregiver, date, start, and end or minutes.

    Optionally external_id, status, second_caregiver, tasks, repeat, until,
    actual_start, actual_end, tasks_done.
    """
    if options.progress:
        return StreamingResponse(
            _stream_import(request, file, options), media_type="application/jsonl"
        )
    return import_schedule(scope, file, options)


@router.post("/people")
def sync_people(
    body: JsonRows,
    scope: CoordinatorSession,
    options: Annotated[ImportOptions, Query()],
) -> ImportReport:
    """The people upload, as JSON. The first row is line 2."""
    return import_people(scope, _encode_csv(body), options)


@router.post("/schedule")
def sync_schedule(
    body: JsonRows,
    scope: CoordinatorSession,
    options: Annotated[ScheduleImportOptions, Query()],
) -> ImportReport:
    """The schedule upload, as JSON. The first row is line 2."""
    return import_schedule(scope, _encode_csv(body), options)


@router.put("/attendance")
def put_attendance(body: RosterAttendance, scope: CoordinatorSession) -> ImportEffect:
    """Records a visit's actual times and ticks. 409 if a person has recorded others."""
    return (
        ImportEffect.CHANGED if report_attendance(scope, body) else ImportEffect.EXISTS
    )


def _encode_csv(body: JsonRows) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(
        text,
        list(dict.fromkeys(key for row in body.rows for key in row)),
        quoting=csv.QUOTE_ALL,
    )
    writer.writeheader()
    writer.writerows(body.rows)
    return text.getvalue().encode(errors="replace")


def _stream_import(
    request: Request, file: bytes, options: UploadOptions
) -> Iterator[bytes]:
    """Import in a thread, which finishes even if the client disconnects."""
    fractions: SimpleQueue[float | None] = SimpleQueue()

    def run_import() -> dict[str, object]:
        try:
            with open_audited_scope(request) as scope:
                return {"report": import_schedule(scope, file, options, fractions.put)}
        except (InputError, ServiceError) as error:
            return {"detail": str(error)}
        finally:
            fractions.put(None)

    executor = ThreadPoolExecutor(1)
    future = executor.submit(run_import)
    executor.shutdown(wait=False)
    for fraction in iter(fractions.get, None):
        yield to_json({"progress": fraction}) + b"\n"
    yield to_json(future.result()) + b"\n"
