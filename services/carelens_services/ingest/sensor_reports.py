"""Validates and stores a hub's report of its sensors."""

from pydantic import ValidationError

from carelens.core.clock import MAX_CLOCK_LEAD, get_utc_now, to_us
from carelens.core.errors import InputError
from carelens.formats.archives import unpack_files
from carelens.formats.files import MEGABYTE
from carelens_services.ingest.authentication import AuthenticatedDevice
from carelens_services.ingest.schemas import IngestResponse
from carelens_services.platform.database.connection import Database
from carelens_services.telemetry.sensors.reports import apply_report
from carelens_services.telemetry.sensors.schemas import SensorReport


def ingest_report(
    database: Database, device: AuthenticatedDevice, body: bytes
) -> IngestResponse:
    """Store the report. It is no heartbeat, because it may say that nothing works."""
    files = unpack_files("", body, max_bytes=MEGABYTE)
    try:
        report = SensorReport.model_validate_json(files[0].content if files else b"")
    except ValidationError as error:
        first_error = error.errors()[0]
        field = ".".join(map(str, first_error["loc"])) or "body"
        raise InputError(first_error["msg"], field=field) from error
    if report.time > get_utc_now() + MAX_CLOCK_LEAD:
        raise InputError(
            "is over five minutes ahead; check the hub's clock", field="time"
        )
    assignment = device.get_assignment_at(to_us(report.time))
    if not (assignment and assignment.resident_id):
        cause = "time: the hub belongs to no resident at this time"
        return IngestResponse(accepted=0, rejected=len(report.sensors), causes=[cause])
    with database.open_tenant_session(device.organisation_id, write=True) as scope:
        apply_report(scope, assignment.resident_id, device.id, report)
    return IngestResponse(accepted=len(report.sensors), rejected=0, causes=[])
