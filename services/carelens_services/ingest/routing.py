"""After ingest: a device's new samples become labels and work for its people."""

from carelens_services.care.recognition.matching import request_wearable_jobs
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.telemetry.devices.assignments import (
    iter_affected_assignments,
    request_scoring,
)
from carelens_services.telemetry.devices.models import Device
from carelens_services.telemetry.devices.person_data import (
    WATCH_IN_USE_US,
    has_paired_watch,
)
from carelens_services.telemetry.labels.derivation import derive_labels, store_labels

COMPACTION_DELAY_S = 600


def route_samples(context: JobContext) -> None:
    with context.open_read_scope() as scope:
        device = scope.get(Device, context.subject_id)
        labels = derive_labels(scope, device, context.start_us, context.end_us)
    with context.open_final_scope() as scope:
        device = scope.get(Device, context.subject_id)
        for derived in labels:
            store_labels(scope, device, derived)
        # A watch's readings also displace its phone's own from the time around them.
        is_paired = has_paired_watch(scope, device.id, context.start_us, context.end_us)
        margin_us = WATCH_IN_USE_US if is_paired else 0
        interval = context.start_us - margin_us, context.end_us + margin_us
        for assignment, start_us, end_us in iter_affected_assignments(
            device, *interval
        ):
            if assignment.caregiver_id:
                request_wearable_jobs(scope, assignment.caregiver_id, start_us, end_us)
            else:
                request_scoring(scope, device, start_us, end_us)
        request_job(
            scope,
            JobKind.COMPACT_SAMPLES,
            device.id,
            start_us=context.start_us,
            end_us=context.end_us,
            delay_s=COMPACTION_DELAY_S,
        )
