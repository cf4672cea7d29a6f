"""A person's labels from all sources, as one timeline."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from dataclasses import replace
from operator import attrgetter
from uuid import UUID

from sqlalchemy import Select, select

from carelens.core.clock import EARLIEST_US, LATEST_US
from carelens.core.samples import Span
from carelens.core.streams import Stream
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.telemetry.devices.person_data import iter_assigned_intervals
from carelens_services.telemetry.labels.models import Label, LabelKind, LabelSource


def add_label(
    scope: UserSession,
    person_id: UUID,
    kind: LabelKind,
    span: Span,
    source: LabelSource,
) -> Label:
    return scope.add(
        Label(
            person_id=person_id,
            kind=kind,
            value=span.label,
            start_us=span.start_us,
            end_us=span.end_us,
            source=source,
            user_id=scope.user.id,
        )
    )


def list_labels(
    scope: TenantSession,
    person_id: UUID,
    stream: Stream,
    kind: LabelKind,
    start_us: int = EARLIEST_US,
    end_us: int = LATEST_US,
    *,
    get_ignored_intervals: Callable[[int, int], Iterable[tuple[int, int]]]
    | None = None,
) -> list[Span]:
    """Return disjoint spans in time order. User labels and later labels override."""
    timeline: list[Span] = []

    def overlay_labels(labels: Select[Label], start: int, end: int) -> None:
        query = labels.where(
            Label.kind == kind, Label.start_us < end, Label.end_us > start
        )
        for row in scope.all(query):
            span = Span(max(row.start_us, start), min(row.end_us, end), row.value)
            _overlay_span(timeline, span)

    for row, start, end in iter_assigned_intervals(
        scope, person_id, stream, start_us, end_us
    ):
        device_labels = select(Label).filter_by(device_id=row.device_id)
        overlay_labels(device_labels.order_by(Label.start_us), start, end)
    if timeline and get_ignored_intervals:
        for start, end in get_ignored_intervals(
            timeline[0].start_us, timeline[-1].end_us
        ):
            _overlay_span(timeline, Span(start, end, ""))
    timeline[:] = [span for span in timeline if span.label]
    user_labels = (
        select(Label).filter_by(person_id=person_id).order_by(Label.created_at)
    )
    overlay_labels(user_labels, start_us, end_us)
    return timeline


def _overlay_span(timeline: list[Span], span: Span) -> None:
    """Overwrite `timeline` with `span`, merging overlapping spans of the same label."""
    first = bisect_right(timeline, span.start_us, key=attrgetter("end_us"))
    end = bisect_left(timeline, span.end_us, key=attrgetter("start_us"))
    before, after = [], []
    for existing in timeline[first:end]:
        if existing.label == span.label:
            start_us = min(existing.start_us, span.start_us)
            span = Span(start_us, max(existing.end_us, span.end_us), span.label)
            continue
        if existing.start_us < span.start_us:
            before.append(replace(existing, end_us=span.start_us))
        if existing.end_us > span.end_us:
            after.append(replace(existing, start_us=span.end_us))
    timeline[first:end] = [*before, span, *after]
