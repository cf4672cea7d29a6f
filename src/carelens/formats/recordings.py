"""The entry points that all interfaces use to parse files and payloads."""

import io
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from carelens.core.errors import InputError, NoRowsError, add_error_source
from carelens.core.samples import Samples, concatenate_samples
from carelens.core.streams import IMU_DEVICE_CHANNELS, Placement, Stream
from carelens.formats import blocks
from carelens.formats.archives import InputFile, read_files
from carelens.formats.blocks import BlockReader
from carelens.formats.corrections import correct_result
from carelens.formats.files import open_file
from carelens.formats.layouts import WATCH_MARKER_COLUMN, check_channels
from carelens.formats.parse_types import NULL_VALUE_REASON, ParseOptions, ParseResult
from carelens.formats.readers import NATIVE_CSV, detect_and_read
from carelens.formats.times import TimeFormat

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Recording:
    """Parsed samples and the diagnostics of parsing them.

    `rejected_count` is the number of rows that were dropped or lost a value, and
    `incomplete_mask` marks those of them that remain in `samples`. `rejection_reasons`
    gives the reasons, and `notes` lists the reader's assumptions.
    """

    format_name: str
    stream: Stream
    samples: Samples
    time_format: TimeFormat
    incomplete_mask: NDArray[np.bool_]
    rejected_count: int
    rejection_reasons: Sequence[str]
    notes: Sequence[str]
    battery_percent: int | None

    def sort_by_time(self) -> Recording:
        order = np.argsort(self.samples.time_us, kind="stable")
        samples = self.samples.sort_by_time()
        return replace(
            self, samples=samples, incomplete_mask=self.incomplete_mask[order]
        )

    @property
    def warnings(self) -> list[str]:
        """The notes and rejection reasons to report to the user."""
        return [*self.notes, *self.rejection_reasons]

    @property
    def needs_placement(self) -> bool:
        return not self.samples.numbers.keys().isdisjoint(IMU_DEVICE_CHANNELS)

    def with_placement(self, placement: Placement) -> Recording:
        """Prefix device channels with `placement`: `acc_x` becomes `chest_acc_x`.

        Channels that already have a placement prefix are unchanged.
        """
        numbers = {
            f"{placement}_{name}" if name in IMU_DEVICE_CHANNELS else name: values
            for name, values in self.samples.numbers.items()
        }
        if len(numbers) < len(self.samples.numbers):
            message = f"other columns already have the placement {placement}"
            raise InputError(message, field="placement")
        return replace(self, samples=replace(self.samples, numbers=numbers))


def read_recording(
    path: str | Path,
    stream: Stream,
    zone: ZoneInfo | None = None,
    placement: Placement | None = None,
) -> Recording:
    """Read `path` as engine input: non-empty, sorted by time, with a placement."""
    recording = open_with_placement(path, stream, ParseOptions(zone, placement))
    if not len(recording.samples):
        raise NoRowsError("no rows with data under the header").with_source(path)
    for warning in recording.warnings:
        log.warning("carelens: %s: %s", path, warning)
    return recording.sort_by_time()


def open_with_placement(
    path: str | Path,
    stream: Stream | None,
    options: ParseOptions,
    default_placement: Placement | None = None,
) -> Recording:
    """Open a recording and assign a placement to channels that have none.

    The placement is `options.placement`, else the one in the name of `path`, else
    `default_placement`.
    """
    placement = options.placement or infer_placement_from_path(path)
    recording = open_recording(path, stream, replace(options, placement=placement))
    if not recording.needs_placement:
        return recording
    if WATCH_MARKER_COLUMN in recording.samples.texts:
        default_placement = None  # A watch is on a wrist, and which one is unknown.
    if (placement := placement or default_placement) is None:
        raise InputError(
            "does not say where it was worn; give --placement, or put one of "
            f"{', '.join(Placement)} in its name"
        ).with_source(path)
    recording = recording.with_placement(placement)
    if options.placement:
        return recording
    note = f"It was read as worn on the {placement}; see --placement."
    return replace(recording, notes=[*recording.notes, note])


def infer_placement_from_path(path: str | Path) -> Placement | None:
    """Return the placement in the file or directory name, if there is exactly one."""
    normalised_name = f"_{re.sub(r'[^a-z]+', '_', Path(path).name.lower())}_"
    matches = [
        placement for placement in Placement if f"_{placement}_" in normalised_name
    ]
    return matches[0] if len(matches) == 1 else None


def open_recording(
    path: str | Path, stream: Stream | None, options: ParseOptions
) -> Recording:
    return _merge_recordings(list(iter_recording_blocks(path, stream, options)))


def iter_recording_blocks(
    path: str | Path, stream: Stream | None, options: ParseOptions
) -> Iterator[Recording]:
    """Yield the rows of `path` in file order: a long native table in several parts."""
    if Path(path).is_file():
        with open_file(path) as file:
            if reader := BlockReader.open(file, stream, options):
                yield from (_validate_result(NATIVE_CSV, result) for result in reader)
                return
    files = read_files(path)
    with add_error_source(path):
        yield parse_recording(files, stream, options)


def parse_recording(
    files: Sequence[InputFile], stream: Stream | None, options: ParseOptions
) -> Recording:
    """Parse and validate `files`, dropping rows that have no values.

    If `stream` is None, infer it from the content.
    """
    return _merge_recordings(list(parse_recording_blocks(files, stream, options)))


def parse_recording_blocks(
    files: Sequence[InputFile], stream: Stream | None, options: ParseOptions
) -> Iterator[Recording]:
    """Yield the rows of `files` in file order: a long native table in several parts."""
    if (
        len(files) == 1
        and len(files[0].content) > blocks.BLOCK_BYTES
        and (reader := BlockReader.open(io.BytesIO(files[0].content), stream, options))
    ):
        yield from (_validate_result(NATIVE_CSV, result) for result in reader)
        return
    format_name, result = detect_and_read(files, stream, options)
    if stream not in (None, result.stream):
        raise InputError(f"this is {result.stream} data ({format_name}), not {stream}")
    yield _validate_result(format_name, result)


def _merge_recordings(parts: Sequence[Recording]) -> Recording:
    if len(parts) == 1:
        return parts[0]
    return replace(
        parts[0],
        samples=concatenate_samples([part.samples for part in parts]),
        incomplete_mask=np.concatenate([part.incomplete_mask for part in parts]),
        rejected_count=sum(part.rejected_count for part in parts),
        rejection_reasons=[
            *{text: 0 for part in parts for text in part.rejection_reasons}
        ],
        notes=[*{text: 0 for part in parts for text in part.notes}],
    )


def _validate_result(format_name: str, result: ParseResult) -> Recording:
    if len(result.samples):
        check_channels(result.stream, result.samples)
    result = correct_result(result)
    samples, incomplete_mask = result.samples, result.incomplete_mask
    if incomplete_mask is None:
        incomplete_mask = np.zeros(len(samples), bool)
    rejected_count = int(incomplete_mask.sum()) + sum(result.dropped_counts.values())
    rejection_reasons = list(
        dict.fromkeys(
            [NULL_VALUE_REASON] * bool(incomplete_mask.any()) + [*result.dropped_counts]
        )
    )
    if not (has_value := _find_nonempty_rows(samples)).all():
        if result.stream is Stream.ROOMS and (
            count := (~has_value & ~incomplete_mask).sum()
        ):
            rejected_count += int(count)
            rejection_reasons.append("room: an event with an empty room was left out")
        samples, incomplete_mask = (
            samples.select_rows(has_value),
            incomplete_mask[has_value],
        )
    return Recording(
        format_name,
        result.stream,
        samples,
        result.time_format,
        incomplete_mask,
        rejected_count,
        rejection_reasons,
        [*result.notes, *result.time_format.notes],
        result.battery_percent,
    )


def _find_nonempty_rows(samples: Samples) -> NDArray[np.bool_]:
    has_value = np.zeros(len(samples), bool)
    for values in samples.numbers.values():
        has_value |= ~np.isnan(values)
        if has_value.all():
            break
    for name, texts in samples.texts.items():
        if name not in ("kind", WATCH_MARKER_COLUMN):
            has_value |= texts != ""
    return has_value
