"""Converts label columns to spans. It reads the merged stream, not single batches."""

from dataclasses import dataclass, replace
from uuid import UUID

import numpy as np
from sqlalchemy import ColumnElement, and_, delete, func, insert, select

from carelens.core.clock import DAY_US, SECOND_US
from carelens.core.samples import LABEL_GAP_US, Samples, Span
from carelens.core.streams import Stream
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.telemetry.devices.models import Device
from carelens_services.telemetry.labels.models import Label, LabelKind, LabelSource
from carelens_services.telemetry.samples.reading import (
    iter_data_windows,
    list_channels,
    read_samples,
)

# A motion log may have just one row a minute.
_MAX_GAP_US = {Stream.IMU: LABEL_GAP_US, Stream.MOTION: 150 * SECOND_US}


@dataclass(frozen=True)
class DerivedLabels:
    """All of a device's labels of one kind in an interval."""

    kind: LabelKind
    start_us: int
    end_us: int
    spans: list[Span]


def derive_labels(
    scope: TenantSession, device: Device, start_us: int, end_us: int
) -> list[DerivedLabels]:
    if device.stream not in _MAX_GAP_US:
        return []
    gap_us = _MAX_GAP_US[device.stream]
    start_us, end_us = start_us - gap_us, end_us + gap_us
    channels = list_channels(scope, device.id, start_us, end_us)
    return [
        _derive_spans(scope, device.id, kind, start_us, end_us, gap_us)
        for kind in LabelKind
        if kind in channels
    ]


def store_labels(scope: TenantSession, device: Device, derived: DerivedLabels) -> None:
    is_stale = _match_overlapping_labels(
        device.id, derived.kind, derived.start_us, derived.end_us
    )
    scope.session.execute(delete(Label).where(is_stale))
    common_values = {
        "organisation_id": scope.organisation_id,
        "device_id": device.id,
        "kind": derived.kind,
        "source": LabelSource.DEVICE,
    }
    rows = [
        common_values
        | {"value": span.label, "start_us": span.start_us, "end_us": span.end_us}
        for span in derived.spans
    ]
    if rows:
        scope.session.execute(insert(Label), rows)


def _derive_spans(
    scope: TenantSession,
    device_id: UUID,
    kind: LabelKind,
    start_us: int,
    end_us: int,
    gap_us: int,
) -> DerivedLabels:
    # Labels that reach into the interval are derived again whole.
    bounds_query = select(func.min(Label.start_us), func.max(Label.end_us))
    first, last = scope.session.execute(
        bounds_query.where(_match_overlapping_labels(device_id, kind, start_us, end_us))
    ).one()
    start_us, end_us = min(start_us, first or start_us), max(end_us, last or end_us)
    spans: list[Span] = []
    for start, end in iter_data_windows(
        scope, device_id, start_us, end_us, length_us=DAY_US
    ):
        # Read past the window to find the end of its last label.
        samples = read_samples(scope, device_id, start, end + gap_us)
        for span in _drop_unlabelled_ties(samples, kind).find_spans(
            kind, max_gap_us=gap_us
        ):
            if span.start_us >= end:
                break
            if spans and spans[-1].end_us > span.start_us:
                span = replace(span, start_us=spans.pop().start_us)
            spans.append(replace(span, end_us=min(span.end_us, end_us)))
    return DerivedLabels(kind, start_us, end_us, spans)


def _drop_unlabelled_ties(samples: Samples, kind: LabelKind) -> Samples:
    """Drop unlabelled rows that share their time with a labelled row."""
    if kind not in samples.texts:
        return samples
    is_labelled = samples.texts[kind] != ""
    has_labelled_tie = np.isin(samples.time_us, samples.time_us[is_labelled])
    labels_only = Samples(samples.time_us, texts={kind: samples.texts[kind]})
    return labels_only.select_rows(is_labelled | ~has_labelled_tie)


def _match_overlapping_labels(
    device_id: UUID, kind: LabelKind, start_us: int, end_us: int
) -> ColumnElement[bool]:
    return and_(
        Label.device_id == device_id,
        Label.kind == kind,
        Label.start_us < end_us,
        Label.end_us > start_us,
    )
