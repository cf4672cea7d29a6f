"""`Samples`, the recording type that all readers produce and all engines accept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from carelens.core.clock import SECOND_US

# A span ends at a longer gap between samples, because the activity during the gap is
# unknown.
LABEL_GAP_US = 10 * SECOND_US


@dataclass(frozen=True)
class Span:
    """A labelled half-open time interval."""

    start_us: int
    end_us: int
    label: str


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows of one stream, stored by column. Engines receive them sorted by time.

    Every array has shape (n,). Times may repeat and need not be evenly spaced. A
    missing number is NaN and a missing text is "", so one recording can hold rows from
    devices with independent clocks.
    """

    time_us: NDArray[np.int64]
    numbers: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    texts: Mapping[str, NDArray[np.object_]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.time_us)

    def select_rows(self, rows: slice | NDArray[Any]) -> Samples:
        return Samples(
            self.time_us[rows],
            {name: values[rows] for name, values in self.numbers.items()},
            {name: values[rows] for name, values in self.texts.items()},
        )

    def sort_by_time(self) -> Samples:
        if (self.time_us[1:] >= self.time_us[:-1]).all():
            return self
        return self.select_rows(np.argsort(self.time_us, kind="stable"))

    def slice_by_time(self, start_us: int, end_us: int) -> Samples:
        """Return the rows in [start_us, end_us) as views.

        Requires rows sorted by time.
        """
        start_index, end_index = np.searchsorted(self.time_us, [start_us, end_us])
        return self.select_rows(slice(start_index, end_index))

    def find_spans(self, channel: str, *, max_gap_us: int = LABEL_GAP_US) -> list[Span]:
        """Return the runs of equal values in the text `channel`.

        Requires rows sorted by time.
        """
        if channel not in self.texts or not len(self):
            return []
        labels, steps_us = self.texts[channel], np.diff(self.time_us)
        has_gap_after = np.append(steps_us > max_gap_us, True)
        last_indices = np.flatnonzero(
            has_gap_after | np.append(labels[1:] != labels[:-1], True)
        )
        start_indices = np.append(0, last_indices[:-1] + 1)
        next_time_us = np.append(self.time_us[1:], 0)
        ends_us = np.where(has_gap_after, self.time_us + 1, next_time_us)[last_indices]
        return [
            Span(int(self.time_us[start_index]), int(end_us), labels[start_index])
            for start_index, end_us in zip(start_indices, ends_us, strict=True)
            if labels[start_index] and end_us > self.time_us[start_index]
        ]


def concatenate_samples(parts: Sequence[Samples]) -> Samples:
    """Concatenate `parts` in order, filling missing channels with NaN or ""."""
    if len(parts) == 1:
        return parts[0]
    row_count = sum(map(len, parts))
    number_names = dict.fromkeys(name for part in parts for name in part.numbers)
    text_names = dict.fromkeys(name for part in parts for name in part.texts)
    time_us = np.empty(row_count, np.int64)
    numbers = {name: np.full(row_count, np.nan, np.float32) for name in number_names}
    texts = {name: np.full(row_count, "", object) for name in text_names}
    offset = 0
    for part in parts:
        rows = slice(offset, offset + len(part))
        time_us[rows] = part.time_us
        for name, values in part.numbers.items():
            numbers[name][rows] = values
        for name, text_values in part.texts.items():
            texts[name][rows] = text_values
        offset = rows.stop
    return Samples(time_us, numbers, texts)
