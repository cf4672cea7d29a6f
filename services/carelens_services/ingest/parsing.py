"""Parses a POST's body into chunks that are ready to store."""

from dataclasses import replace
from uuid import UUID
from zoneinfo import ZoneInfo

from carelens.core.clock import get_utc_now, to_us
from carelens.core.errors import InputError, TooLargeError
from carelens.core.streams import Stream
from carelens.formats.archives import InputFile, unpack_files
from carelens.formats.files import MEGABYTE
from carelens.formats.parse_types import ParseOptions
from carelens.formats.readers import is_json
from carelens.formats.recordings import parse_recording_blocks
from carelens_services.ingest.authentication import AuthenticatedDevice
from carelens_services.ingest.chunking import ChunkBuilder
from carelens_services.ingest.schemas import IngestOptions, IngestResponse
from carelens_services.ingest.storage import ParsedBatch
from carelens_services.ingest.validation import validate_samples
from carelens_services.organisation.accounts.service import get_organisation
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.connection import Database
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ForbiddenError

# Per POST, packed or unpacked. `carelens send` splits a file of any size well below it.
MAX_BODY_BYTES = 256 * MEGABYTE
# Short values cost many times their bytes to parse, so they have a limit of their own.
MAX_VALUES = 30_000_000
# JSON cannot be parsed in blocks. An hour of three wearables at 50 Hz is 3.4 million.
MAX_JSON_VALUES = 10_000_000
# Parsing takes up to 20 times a body's unpacked size, so larger ones take turns.
MAX_CONCURRENT_BYTES = 4 * MEGABYTE


def parse_batch(
    database: Database, device: AuthenticatedDevice, body: bytes, options: IngestOptions
) -> ParsedBatch:
    files = unpack_files(options.filename, body, max_bytes=MAX_BODY_BYTES)
    _check_value_count(files)
    if not any(file.content for file in files):
        files = [InputFile("", b"{}")]
    zone = ZoneInfo("UTC")
    if needs_zone(files[0].content, options):
        with database.open_tenant_session(device.organisation_id, write=False) as scope:
            zone = _get_local_zone(scope, device, options)
    assignment = device.get_assignment_at(to_us(get_utc_now()))
    parse_options = ParseOptions(
        zone,
        assignment.placement if assignment else None,
        options.frame_rate,
        options.columns,
        keep_phone_signs=True,
    )
    builder, response, clock_error_s = ChunkBuilder(device.stream), None, None
    battery_percent = options.battery
    for recording in parse_recording_blocks(files, device.stream, parse_options):
        if recording.battery_percent is not None:
            battery_percent = recording.battery_percent
        block = validate_samples(recording, device, options.start, zone)
        builder.add_block(block.samples)
        response = _add_responses(response, block.response)
        if clock_error_s != 0 and block.clock_error_s is not None:
            clock_error_s = block.clock_error_s
    assert response is not None
    batch = ParsedBatch(device, response, builder.finish_chunks(), clock_error_s)
    if not batch.is_recording:
        return replace(batch, battery_percent=battery_percent)
    resident_id = _resolve_resident_id(device, options, batch.chunks[0].first_us)
    return replace(batch, resident_id=resident_id, task=options.task)


def _add_responses(
    first: IngestResponse | None, second: IngestResponse
) -> IngestResponse:
    if first is None:
        return second
    return IngestResponse(
        accepted=first.accepted + second.accepted,
        rejected=first.rejected + second.rejected,
        causes=list(dict.fromkeys(first.causes + second.causes)),
        notes=list(dict.fromkeys(first.notes + second.notes)),
    )


def needs_zone(content: bytes, options: IngestOptions) -> bool:
    """Return whether parsing needs a time zone. JSON batches have epoch times."""
    has_local_times = content and (
        not is_json(content) or b"-intraday" in content[:1000]
    )
    return bool(options.start or options.resident_id or has_local_times)


def unpacks_large(body: bytes) -> bool:
    """Return whether `body` exceeds MAX_CONCURRENT_BYTES when it is unpacked."""
    try:
        unpack_files("", body, max_bytes=MAX_CONCURRENT_BYTES)
    except InputError as error:
        return isinstance(error, TooLargeError)
    return False


def _check_value_count(files: list[InputFile]) -> None:
    contents = [file.content for file in files if len(file.content) > MEGABYTE]
    if not contents:
        return
    max_count = MAX_JSON_VALUES if any(map(is_json, contents)) else MAX_VALUES
    counts = (
        text.count(separator) for text in contents for separator in b",;\t|\n\r[{"
    )
    if sum(counts) > max_count:
        raise TooLargeError(f"more than {max_count:,} values; send it in parts")


def _get_local_zone(
    scope: TenantSession, device: AuthenticatedDevice, options: IngestOptions
) -> ZoneInfo:
    if resident_id := _resolve_resident_id(device, options, to_us(get_utc_now())):
        return scope.get(Resident, resident_id).zone
    return get_organisation(scope).zone


def _resolve_resident_id(
    device: AuthenticatedDevice, options: IngestOptions, time_us: int
) -> UUID | None:
    if options.resident_id and device.stream is not Stream.SKELETON:
        raise ForbiddenError("Only a Kinect may name the resident of its data.")
    assignment = device.get_assignment_at(time_us)
    return options.resident_id or (assignment.resident_id if assignment else None)
