"""Deletes a device's samples, labels and contacts in its blocked intervals."""

from uuid import UUID

from sqlalchemy import ColumnElement, and_, delete, select

from carelens.core.clock import from_us
from carelens.core.streams import Stream
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.telemetry.devices.models import Assignment, Contact, Device
from carelens_services.telemetry.labels.models import Label
from carelens_services.telemetry.samples.deletion import delete_sample_batch
from carelens_services.telemetry.samples.objects import purge_device_objects


def delete_refused_samples(context: JobContext) -> None:
    purge_blocked_intervals(context, context.subject_id)


def purge_blocked_intervals(context: JobContext, device_id: UUID) -> None:
    """Delete the device's data in its blocked intervals.

    Each transaction reloads the device, because an interval may have been unblocked
    concurrently.
    """
    while True:
        with context.open_write_scope() as scope:
            device = scope.get(Device, device_id, lock=True)
            blocked_assignments = [
                row for row in device.assignments if row.refuses_samples
            ]
            # A Kinect recording belongs to its assessment, regardless of the device's
            # assignee.
            purged_assignments = (
                [] if device.stream is Stream.SKELETON else blocked_assignments
            )
            if any(
                delete_sample_batch(scope, device_id, row.start_us, row.end_us)
                for row in purged_assignments
            ):
                continue
            for row in blocked_assignments:
                _trim_labels(scope, row)
                scope.session.execute(delete(Contact).where(_build_contact_filter(row)))
            break
    purge_device_objects(context, device_id)


def _build_contact_filter(row: Assignment) -> ColumnElement[bool]:
    return and_(
        Contact.device_id == row.device_id,
        Contact.at >= from_us(row.start_us),
        Contact.at < from_us(row.end_us),
    )


def _build_label_filter(row: Assignment) -> ColumnElement[bool]:
    return and_(
        Label.device_id == row.device_id,
        Label.start_us < row.end_us,
        Label.end_us > row.start_us,
    )


def _trim_labels(scope: TenantSession, row: Assignment) -> None:
    """Delete the labels within assignment `row`.

    A label that spans a reassignment keeps the other assignee's part.
    """
    extends_outside = (Label.start_us < row.start_us) | (Label.end_us > row.end_us)
    straddling_labels = scope.all(
        select(Label).where(_build_label_filter(row), extends_outside)
    )
    scope.session.execute(delete(Label).where(_build_label_filter(row)))
    for label in straddling_labels:
        label_fields = {
            "kind": label.kind,
            "value": label.value,
            "source": label.source,
        }
        for start_us, end_us in (
            (label.start_us, row.start_us),
            (row.end_us, label.end_us),
        ):
            if start_us < end_us:
                scope.add(
                    Label(
                        device_id=row.device_id,
                        start_us=start_us,
                        end_us=end_us,
                        **label_fields,
                    )
                )
