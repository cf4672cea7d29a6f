"""Device assignments, and the scoring that an interval of samples affects."""

from collections.abc import Iterator, Sequence
from uuid import UUID

from sqlalchemy import or_, select

from carelens.core.clock import EARLIEST_US, LATEST_US, MINUTE_US, get_utc_now, to_us
from carelens.core.errors import InputError
from carelens.core.streams import Stream
from carelens_services.organisation.people.consent import list_withdrawals
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.telemetry.devices.models import Assignment, Device
from carelens_services.telemetry.devices.schemas import Assignee
from carelens_services.telemetry.samples.reading import list_extents

_GRACE_US = MINUTE_US
# A Kinect recording is absent here: it names its own resident when it arrives.
_SCORING_JOBS = {
    Stream.IMU: JobKind.MATCH_WEARABLE_DATA,
    Stream.MOTION: JobKind.SCORE_WEAKNESS,
    Stream.ROOMS: JobKind.SCORE_HOME,
}


def list_assignments(
    scope: TenantSession,
    person_id: UUID,
    stream: Stream,
    start_us: int = EARLIEST_US,
    end_us: int = LATEST_US,
) -> Sequence[Assignment]:
    return scope.all(
        select(Assignment)
        .join(Device, Device.id == Assignment.device_id)
        .where(
            or_(
                Assignment.caregiver_id == person_id,
                Assignment.resident_id == person_id,
            ),
            Device.stream == stream,
            Assignment.start_us < end_us,
            Assignment.end_us > start_us,
        )
        .order_by(Assignment.start_us, Assignment.device_id)
    )


def iter_affected_assignments(
    device: Device, start_us: int, end_us: int
) -> Iterator[tuple[Assignment, int, int]]:
    """Yield each assignment with its unexpired part of the interval, if it has one."""
    for assignment in device.assignments:
        start = max(start_us, assignment.start_us, device.expired_before_us)
        end = min(end_us, assignment.end_us)
        if start < end:
            yield assignment, start, end


def request_scoring(
    scope: TenantSession, device: Device, start_us: int, end_us: int
) -> None:
    """Request scoring for everyone who had the device in the interval."""
    for assignment, start, end in iter_affected_assignments(device, start_us, end_us):
        if assignment.person_id and device.stream in _SCORING_JOBS:
            kind = _SCORING_JOBS[device.stream]
            request_job(scope, kind, assignment.person_id, start_us=start, end_us=end)
        if assignment.person_id and device.stream is Stream.ROOMS:
            request_job(
                scope,
                JobKind.CHECK_HOME_SENSORS,
                assignment.person_id,
                start_us=start,
                end_us=end,
                delay_s=60,
            )
        # A batch may have been in transit while the interval was being closed.
        if assignment.refuses_samples:
            request_job(scope, JobKind.DELETE_REFUSED_SAMPLES, device.id)


def assign_interval(
    scope: TenantSession, device: Device, assignee: Assignee, start_us: int, end_us: int
) -> None:
    """Assign the interval to `assignee`, trimming the assignments that overlap it.

    The interval refuses samples wherever the assignee's consent is withdrawn.
    """
    if start_us >= end_us:
        raise InputError("must be after the start", field="ends_at")
    _check_assignee(scope, device.stream, assignee)
    request_scoring(scope, device, start_us, end_us)
    for existing in list(device.assignments):
        if existing.start_us >= end_us or existing.end_us <= start_us:
            continue
        if existing.refuses_samples:
            _check_may_open(device, assignee, max(start_us, existing.start_us))
        device.assignments.remove(existing)
        for start, end in ((existing.start_us, start_us), (end_us, existing.end_us)):
            if remainder := _add_assignment(
                device, Assignee.model_validate(existing), start, end
            ):
                remainder.refuses_samples = existing.refuses_samples
                remainder.closed_for = existing.closed_for
    open_from_us = start_us
    for withdrawn_from_us, withdrawn_until_us in list_withdrawals(
        scope, assignee.person_id
    ):
        withdrawn_from_us, withdrawn_until_us = (
            max(withdrawn_from_us, start_us),
            min(withdrawn_until_us, end_us),
        )
        if closed_assignment := _add_assignment(
            device, assignee, withdrawn_from_us, withdrawn_until_us
        ):
            _check_nothing_is_lost(scope, device, withdrawn_from_us, withdrawn_until_us)
            closed_assignment.close()
            _add_assignment(device, assignee, open_from_us, withdrawn_from_us)
            open_from_us = withdrawn_until_us
    _add_assignment(device, assignee, open_from_us, end_us)
    device.assignments.sort(key=lambda assignment: assignment.start_us)
    request_scoring(scope, device, start_us, end_us)


def _add_assignment(
    device: Device, assignee: Assignee, start_us: int, end_us: int
) -> Assignment | None:
    if start_us >= end_us:
        return None
    assignment = Assignment(
        organisation_id=device.organisation_id,
        caregiver_id=assignee.caregiver_id,
        resident_id=assignee.resident_id,
        placement=assignee.placement,
        start_us=start_us,
        end_us=end_us,
    )
    device.assignments.append(assignment)
    return assignment


def _check_may_open(device: Device, assignee: Assignee, from_us: int) -> None:
    """Refuse to reopen past time, in which the device would upload withheld samples."""
    has_assignee = assignee.person_id or device.stream is Stream.SKELETON
    if not has_assignee or from_us < to_us(get_utc_now()) - _GRACE_US:
        raise ConflictError(
            "Part of this time is closed to data collection. The device can be handed "
            "to a named person from now on."
        )


def _check_nothing_is_lost(
    scope: TenantSession, device: Device, start_us: int, end_us: int
) -> None:
    """Refuse to close an interval with samples, because closing deletes them."""
    end_us = min(end_us, to_us(get_utc_now()) - _GRACE_US)
    if start_us < end_us and list_extents(scope, device.id, start_us, end_us):
        raise ConflictError(
            "Their consent was withdrawn for part of this time, and the device has "
            "samples from it. Choose a time before or after."
        )


def _check_assignee(scope: TenantSession, stream: Stream, assignee: Assignee) -> None:
    if stream is Stream.IMU and assignee.resident_id:
        raise InputError("an imu device is worn by a caregiver", field="resident_id")
    if stream is not Stream.IMU and assignee.caregiver_id:
        message = f"a {stream} device belongs to a resident"
        raise InputError(message, field="caregiver_id")
    if stream is not Stream.IMU and assignee.placement:
        raise InputError("only an imu device has a placement", field="placement")
    if assignee.caregiver_id:
        scope.get(Caregiver, assignee.caregiver_id, lock=True)
    if assignee.resident_id:
        scope.get(Resident, assignee.resident_id, lock=True)
