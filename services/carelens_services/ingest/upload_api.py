"""A clinician's upload of a recording. It joins ingest's rules to an assessment."""

from typing import Annotated
from uuid import uuid5

from fastapi import APIRouter, Depends, Query

from carelens.core.clock import from_us
from carelens.core.errors import InputError
from carelens.core.streams import Stream
from carelens.engines.mobility.tracking import MAX_DURATION_S
from carelens.formats.archives import unpack_files
from carelens.formats.files import MEGABYTE
from carelens.formats.parse_types import ParseOptions
from carelens.formats.recordings import parse_recording
from carelens_services.health.assessments import schemas, service
from carelens_services.health.assessments.intake import add_recording
from carelens_services.ingest.authentication import AuthenticatedDevice
from carelens_services.ingest.schemas import FrameRate
from carelens_services.ingest.validation import validate_samples
from carelens_services.organisation.accounts.service import get_organisation
from carelens_services.organisation.http.access import (
    ClinicianSession,
    get_current_user,
)
from carelens_services.organisation.http.uploads import CSV_BODY, UploadedFile
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError
from carelens_services.telemetry.devices.models import Device
from carelens_services.telemetry.samples.writing import get_or_append_chunk, pack_chunk

router = APIRouter(tags=["assessments"], dependencies=[Depends(get_current_user)])

# Ten minutes at 30 frames a second make about 12 MB.
MAX_UPLOAD_BYTES = 32 * MEGABYTE


class UploadDetails(schemas.AssessmentUpload):
    frame_rate: FrameRate = None


@router.post("/assessments/upload", status_code=201, openapi_extra=CSV_BODY)
def upload_recording(
    file: UploadedFile,
    details: Annotated[UploadDetails, Query()],
    scope: ClinicianSession,
) -> schemas.AssessmentOut:
    """A file with no times is read at 30 frames a second, or at `frame_rate`."""
    resident = details.resident_id and scope.get(Resident, details.resident_id)
    zone, device = (
        (resident or get_organisation(scope)).zone,
        _ensure_upload_device(scope),
    )
    files = unpack_files("", file, max_bytes=MAX_UPLOAD_BYTES)
    recording = parse_recording(
        files, Stream.SKELETON, ParseOptions(zone, None, details.frame_rate)
    )
    validated = validate_samples(recording, device, details.start, zone)
    if not len(validated.samples):
        raise InputError(next(iter(validated.response.causes), "the file has no rows"))
    chunk = pack_chunk(validated.samples)
    recorded_at = from_us(chunk.first_us)
    if (from_us(chunk.last_us) - recorded_at).total_seconds() > MAX_DURATION_S:
        message = (
            f"spans more than {MAX_DURATION_S // 60} minutes; save one task a file"
        )
        raise InputError(message, field="time")
    assessment = add_recording(
        scope,
        chunk_id=get_or_append_chunk(scope, device.id, chunk),
        recorded_at=recorded_at,
        resident_id=details.resident_id,
        task=details.task,
    )
    if resident and assessment.resident_id != resident.id:
        raise ConflictError(
            "This recording is stored for another resident already. Check the file, "
            "or correct the resident on its assessment page."
        )
    service.change_assessment(scope, assessment, details)
    return service.serialize_assessment(assessment)


def _ensure_upload_device(scope: TenantSession) -> AuthenticatedDevice:
    """Return the keyless device that owns uploaded samples, creating it if needed."""
    id = uuid5(scope.organisation_id, "uploaded assessments")
    insert = scope.build_upsert(
        Device, id=id, name="Uploaded Kinect files", stream=Stream.SKELETON
    )
    scope.session.execute(insert.on_conflict_do_nothing())
    return AuthenticatedDevice(id, scope.organisation_id, Stream.SKELETON)
