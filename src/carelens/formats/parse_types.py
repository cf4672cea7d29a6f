"""The options and the result type shared by all format readers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from carelens.core.samples import Samples
from carelens.core.streams import Placement, Stream
from carelens.formats.dates import DateOrder
from carelens.formats.times import TimeFormat

NULL_VALUE_REASON = "channels: a null or NaN value was left out"
_MAX_LISTED_NAMES = 30


@dataclass(frozen=True)
class ParseOptions:
    """Settings that a file may not contain, supplied by the caller."""

    zone: ZoneInfo | None = None
    placement: Placement | None = None
    frame_rate_hz: float | None = None
    columns: str | None = None  # A column mapping, as `column_mapping` describes.
    date_order: DateOrder | None = None
    # Keep an iPhone's signs, so that a Sensor Logger export equals the same pushes.
    keep_phone_signs: bool = False


@dataclass(frozen=True, eq=False)
class ParseResult:
    """The output of a format reader.

    `incomplete_mask` marks rows from which a null or NaN value was dropped.
    `dropped_counts` maps each rejection reason to the number of rows dropped for it.
    `notes` lists the reader's assumptions.
    """

    stream: Stream
    samples: Samples
    time_format: TimeFormat
    incomplete_mask: NDArray[np.bool_] | None = None
    dropped_counts: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()
    battery_percent: int | None = None


def to_float32(values: NDArray[np.float64]) -> NDArray[np.float32]:
    """Convert `values` to float32; infinite and overflowing values become NaN."""
    with np.errstate(over="ignore"):
        converted = values.astype(np.float32)
    converted[np.isinf(converted)] = np.nan
    return converted


def format_names(names: Iterable[str]) -> str:
    """Quote the distinct `names` for a message, shortening a long list."""
    quoted_names = [repr(name[:60]) for name in dict.fromkeys(names)]
    omitted_count = len(quoted_names) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(quoted_names[:_MAX_LISTED_NAMES]) + suffix


def describe_ignored(noun: str, names: Iterable[str]) -> list[str]:
    """Return a note that lists the ignored `names`, or no note if there are none."""
    listing = format_names(names)
    return [f"These {noun} were ignored: {listing}."] if listing else []
