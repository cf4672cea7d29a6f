import asyncio
import io
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from fastapi.routing import APIRoute

from carelens.core.errors import InputError
from carelens.core.streams import Stream
from carelens.formats.archives import ZIP_MAGIC
from carelens.formats.files import GZIP_MAGIC
from carelens.formats.readers import is_sensor_logger_push
from carelens_services.ingest.authentication import authenticate_devices, check_device
from carelens_services.ingest.group_commit import GroupCommitter
from carelens_services.ingest.parsing import MAX_CONCURRENT_BYTES, unpacks_large
from carelens_services.ingest.schemas import IngestOptions, IngestResponse
from carelens_services.ingest.sensor_reports import ingest_report
from carelens_services.ingest.service import SMALL_BYTES, IngestRequest, ingest_batches
from carelens_services.organisation.http.uploads import (
    read_uploaded_file,
    spool_uploaded_file,
)
from carelens_services.platform.errors import NotFoundError
from carelens_services.platform.operations.metrics import SAMPLES
from carelens_services.platform.schemas import convert_validation_error


@asynccontextmanager
async def run_group_committer(app: FastAPI) -> AsyncIterator[dict[str, object]]:
    """Provide `group_committer` and `large_body_lock` in `request.state`."""

    def commit_group(
        requests: Sequence[IngestRequest],
    ) -> list[IngestResponse | Exception]:
        return ingest_batches(app.state.database, requests, use_lock_timeout=True)

    async with aclosing(GroupCommitter(commit_group)) as committer:
        yield {"group_committer": committer, "large_body_lock": asyncio.Lock()}


router = APIRouter(prefix="/ingest", tags=["ingest"], lifespan=run_group_committer)

_BODY = {
    "description": "A JSON batch, a Sensor Logger push, or a file: plain, gzip or zip. "
    "Empty is a heartbeat.",
    "content": {
        "application/json": {
            "schema": {"type": "object"},
            "example": {
                "time": [1767225600.0, 1767225660.0],
                "channels": {"motion": [0, 412]},
            },
        },
        "text/csv": {"schema": {"type": "string"}},
    },
}
_NO_OPTIONS = IngestOptions.model_validate({})
_OPTIONS = IngestOptions.model_json_schema(ref_template="#/components/schemas/{model}")
_OPERATION = {
    "requestBody": _BODY,
    "security": [{"HTTPBearer": []}],
    "parameters": [
        {
            "in": "path",
            "name": "stream",
            "required": True,
            "schema": {"enum": [*Stream]},
        },
        *(
            {
                "in": "query",
                "name": name,
                "description": schema["description"],
                "schema": schema,
            }
            for name, schema in _OPTIONS["properties"].items()
        ),
    ],
}


class _PlainRoute(APIRoute):
    """Calls its endpoint with the request alone, and sends the response as it is.

    FastAPI's dependencies and validation cost more than parsing a small batch. The
    cross-site check is not needed either, since no cookie authenticates a device.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


async def post_samples(request: Request) -> Response:
    """A 200 means stored. Batches may repeat, overlap and come in any order."""
    database, stream = request.app.state.database, _parse_stream(request)
    # Apps send the header as it was typed, so the key may stand there alone.
    key = request.headers.get("authorization", "").rpartition(" ")[2]
    options = _NO_OPTIONS
    if request.scope["query_string"]:
        with convert_validation_error():
            options = IngestOptions.model_validate(dict(request.query_params))
    result = None
    async with AsyncExitStack() as exit_stack:
        is_small = (
            int(request.headers.get("content-length", SMALL_BYTES + 1)) <= SMALL_BYTES
        )
        body = await read_uploaded_file(request) if is_small else b""
        if not is_small or body.startswith((GZIP_MAGIC, *ZIP_MAGIC)):
            # Authenticate before buffering or unpacking more than SMALL_BYTES.
            [device] = await run_in_threadpool(authenticate_devices, database, [key])
            check_device(device, stream)
            file = (
                io.BytesIO(body)
                if is_small
                else await exit_stack.enter_async_context(spool_uploaded_file(request))
            )
            body = await run_in_threadpool(file.read, MAX_CONCURRENT_BYTES + 1)
            if len(body) > MAX_CONCURRENT_BYTES or await run_in_threadpool(
                unpacks_large, body
            ):
                await exit_stack.enter_async_context(request.state.large_body_lock)
                file.seek(0)
                body = await run_in_threadpool(file.read)
        ingest_request = IngestRequest(key, stream, body, options)
        committer: GroupCommitter[IngestRequest, IngestResponse | Exception] = (
            request.state.group_committer
        )
        if ingest_request.can_be_grouped:
            result = await committer(ingest_request)
        if result is None:
            [result] = await run_in_threadpool(
                ingest_batches, database, [ingest_request]
            )
    if isinstance(result, InputError) and await _is_push(body):
        return _build_push_refusal([str(result)])
    if isinstance(result, Exception):
        raise result
    SAMPLES.labels(stream, "accepted").inc(result.accepted)
    SAMPLES.labels(stream, "rejected").inc(result.rejected)
    if result.rejected and not result.accepted and await _is_push(body):
        return _build_push_refusal(result.causes)
    return Response(result.model_dump_json(), media_type="application/json")


router.add_api_route(
    "/{stream}",
    post_samples,
    methods=["POST"],
    response_model=IngestResponse,
    openapi_extra=_OPERATION,
    route_class_override=_PlainRoute,
)


@router.post("/rooms/sensors", openapi_extra={"security": [{"HTTPBearer": []}]})
async def post_sensor_report(request: Request) -> IngestResponse:
    """A hub's list of its sensors, with their rooms, batteries and availability."""
    database = request.app.state.database
    key = request.headers.get("authorization", "").rpartition(" ")[2]
    [device] = await run_in_threadpool(authenticate_devices, database, [key])
    hub = check_device(device, Stream.ROOMS)
    body = await read_uploaded_file(request)
    return await run_in_threadpool(ingest_report, database, hub, body)


async def _is_push(body: bytes) -> bool:
    return len(body) <= MAX_CONCURRENT_BYTES and await run_in_threadpool(
        is_sensor_logger_push, body
    )


def _build_push_refusal(causes: Sequence[str]) -> PlainTextResponse:
    """Sensor Logger shows its user a response's text only if the status is 499."""
    text = "; ".join(cause.removeprefix("payload: ") for cause in causes)
    return PlainTextResponse(f"Carelens could not use this data: {text}.", 499)


def _parse_stream(request: Request) -> Stream:
    try:
        return Stream(request.path_params["stream"])
    except ValueError:
        raise NotFoundError(f"The streams are {', '.join(Stream)}.") from None
