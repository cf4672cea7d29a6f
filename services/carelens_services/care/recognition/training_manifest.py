"""A caregiver's labelled training data, and a model's training manifest."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from carelens.core import intervals
from carelens.core.clock import MINUTE_US, SECOND_US
from carelens.core.samples import Samples, Span, concatenate_samples
from carelens.core.streams import Handedness, Stream
from carelens.engines.activity.catalogue import OTHER, has_enough_data
from carelens_services.care.tasks.service import to_task_key
from carelens_services.care.visits.presence import list_working_intervals
from carelens_services.organisation.people.models import Caregiver
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.schemas import Schema
from carelens_services.telemetry.devices.person_data import (
    list_person_extents,
    read_person_samples,
)
from carelens_services.telemetry.labels.models import LabelKind
from carelens_services.telemetry.labels.service import list_labels

# Limits training time and memory to the newest data of each label, however many years
# exist.
_MAX_DURATION_PER_LABEL_US = 60 * MINUTE_US


class LabelledIntervals(Schema):
    """One caregiver's labelled intervals that have samples."""

    handedness: Handedness
    bouts: list[Span]

    def to_intervals(self) -> NDArray[np.int64]:
        return as_intervals((bout.start_us, bout.end_us) for bout in self.bouts)

    def is_inconsistent_with(self, previous: LabelledIntervals) -> bool:
        """Return whether handedness has changed, or any interval in `previous` was
        removed or relabelled.
        """
        if self.handedness is not previous.handedness:
            return True
        return any(
            intervals.sum_seconds(
                intervals.compute_intersection(
                    self._select_label_intervals(label), previous_intervals
                )
            )
            < intervals.sum_seconds(previous_intervals) - 1
            for label in {bout.label for bout in previous.bouts}
            for previous_intervals in [previous._select_label_intervals(label)]
        )

    def _select_label_intervals(self, label: str) -> NDArray[np.int64]:
        return as_intervals(
            (bout.start_us, bout.end_us) for bout in self.bouts if bout.label == label
        )


class TrainingManifest(Schema):
    """A model's `trained_on`.

    A personal model lists only its own caregiver's intervals.
    """

    version: Literal[1] = 1
    lessons: dict[UUID, LabelledIntervals]
    pool_id: UUID | None = None

    def list_bouts(self) -> list[Span]:
        return [bout for labelled in self.lessons.values() for bout in labelled.bouts]


def as_intervals(pairs: Iterable[tuple[int, int]]) -> NDArray[np.int64]:
    return intervals.compute_union(np.array(list(pairs), np.int64).reshape(-1, 2))


def load_labelled_intervals(
    scope: TenantSession, caregiver: Caregiver
) -> LabelledIntervals:
    """Return the caregiver's labelled intervals that have samples.

    Device labels during a visit are excluded, because the visit must be audited.
    """
    labels = list_labels(
        scope,
        caregiver.id,
        Stream.IMU,
        LabelKind.ACTIVITY,
        get_ignored_intervals=partial(list_working_intervals, scope, caregiver.id),
    )
    bouts = []
    if labels:
        first_us, last_us = labels[0].start_us, labels[-1].end_us
        extents = list_person_extents(
            scope, caregiver.id, Stream.IMU, first_us, last_us
        )
        sampled_intervals = intervals.compute_union(
            as_intervals(extents), max_gap_us=5 * SECOND_US
        )
        for span in labels:
            label_bounds = as_intervals([(span.start_us, span.end_us)])
            bouts += [
                Span(start_us, end_us, to_task_key(span.label) or OTHER)
                for start_us, end_us in intervals.compute_intersection(
                    label_bounds, sampled_intervals
                ).tolist()
            ]
    return LabelledIntervals(handedness=caregiver.handedness, bouts=bouts)


def read_training_data(
    scope: TenantSession, caregiver_id: UUID, labelled_intervals: LabelledIntervals
) -> tuple[Samples, list[Span]]:
    remaining_us_by_label: dict[str, int] = {}
    newest_bouts: list[Span] = []
    for bout in reversed(labelled_intervals.bouts):
        if (
            remaining_us := remaining_us_by_label.get(
                bout.label, _MAX_DURATION_PER_LABEL_US
            )
        ) > 0:
            newest_bouts.append(
                replace(bout, start_us=max(bout.start_us, bout.end_us - remaining_us))
            )
            remaining_us_by_label[bout.label] = remaining_us - (
                bout.end_us - bout.start_us
            )
    spans = as_intervals((bout.start_us, bout.end_us) for bout in newest_bouts)
    parts = [
        read_person_samples(scope, caregiver_id, Stream.IMU, start_us, end_us)
        for start_us, end_us in intervals.compute_union(
            spans, max_gap_us=5 * MINUTE_US
        ).tolist()
    ]
    return concatenate_samples(parts), newest_bouts[::-1]


def sum_seconds_by_label(bouts: Sequence[Span]) -> Counter[str]:
    durations_us: Counter[str] = Counter()
    for bout in bouts:
        durations_us[bout.label] += bout.end_us - bout.start_us
    return Counter(
        {label: round(total_us / SECOND_US) for label, total_us in durations_us.items()}
    )


def find_sufficient_labels(bouts: Sequence[Span]) -> set[str]:
    """Return the labels with enough bouts and seconds for training."""
    counts = Counter(bout.label for bout in bouts)
    return {
        label
        for label, seconds in sum_seconds_by_label(bouts).items()
        if has_enough_data(counts[label], seconds)
    }
