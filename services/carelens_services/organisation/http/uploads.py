"""A file in a request: the body itself, or the one file of a form."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from carelens.core.errors import InputError
from carelens.formats.files import MEGABYTE

_MAX_BUFFERED_BYTES = 4 * MEGABYTE
CSV_BODY = {"requestBody": {"content": {"text/csv": {"schema": {"type": "string"}}}}}


async def read_uploaded_file(request: Request) -> bytes:
    if not _is_form(request):
        return await request.body()
    async with spool_uploaded_file(request) as file:
        return await run_in_threadpool(file.read)


@asynccontextmanager
async def spool_uploaded_file(request: Request) -> AsyncIterator[IO[bytes]]:
    """Receive the file into memory, or into a temporary file if it is large."""
    if not _is_form(request):
        with SpooledTemporaryFile(_MAX_BUFFERED_BYTES) as file:
            async for chunk in request.stream():
                file.write(chunk)
            file.seek(0)
            yield file
        return
    async with request.form(max_files=1) as form:
        parts = [part for part in form.values() if isinstance(part, UploadFile)]
        if not parts:
            raise InputError("the form holds no file", field="body")
        yield parts[0].file


def _is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").startswith("multipart/form-data")


# Declare it before the session, so no transaction is open during a slow upload.
UploadedFile = Annotated[bytes, Depends(read_uploaded_file)]
