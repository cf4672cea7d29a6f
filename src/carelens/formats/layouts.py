"""The columns of each stream, and the validation shared by tables and JSON."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from carelens.core import streams
from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens.core.streams import Placement, RoomEventKind, Stream

MAX_TEXT_LENGTH = 100
MAX_CHANNELS = 200
# The column that marks readings as those of a watch paired with the sending phone.
WATCH_MARKER_COLUMN = "paired"


@dataclass(frozen=True)
class StreamLayout:
    numeric_channels: Mapping[str, str]  # Normalised name to channel name.
    text_columns: Collection[str] = ()
    required_columns: Collection[str] = ()
    numeric_prefixes: tuple[str, ...] = ()

    def resolve_numeric_channel(self, name: str) -> str | None:
        if name.startswith(self.numeric_prefixes) and name.isprintable():
            return name[:MAX_TEXT_LENGTH]
        return self.numeric_channels.get(name)

    def has_column(self, name: str) -> bool:
        return (
            name in self.text_columns or self.resolve_numeric_channel(name) is not None
        )


def _index_by_normalised_name(*channels: str) -> dict[str, str]:
    return {channel.casefold(): channel for channel in channels}


def _build_skeleton_aliases() -> dict[str, str]:
    """Map spellings such as `Spine Base X` to skeleton channel names.

    Recorders also write `SpineBase.X` and `SpineBaseX`.
    """
    return {
        f"{joint_spelling}{separator}{axis}".casefold(): f"{joint}_{axis}"
        for joint in streams.JOINTS
        for joint_spelling in (joint, re.sub(r"\B(?=[A-Z])", "_", joint))
        for separator in ("_", ".", "")
        for axis in streams.AXES
    }


LAYOUTS = {
    Stream.IMU: StreamLayout(
        _index_by_normalised_name(*streams.IMU_CHANNELS, *streams.IMU_DEVICE_CHANNELS),
        text_columns=("activity", WATCH_MARKER_COLUMN),
    ),
    Stream.MOTION: StreamLayout(
        _index_by_normalised_name(*streams.MOTION_CHANNELS),
        text_columns=("weather", "activity", "health"),
        required_columns=("motion",),
        numeric_prefixes=(streams.OBJECT_PREFIX,),
    ),
    Stream.SKELETON: StreamLayout(_build_skeleton_aliases(), text_columns=("body",)),
    Stream.ROOMS: StreamLayout(
        {}, text_columns=("room", "kind"), required_columns=("room",)
    ),
}


def infer_stream(columns: Collection[str]) -> Stream:
    """Return the stream whose layout matches the normalised names in `columns`."""
    for stream, layout in LAYOUTS.items():
        if any(
            name in columns
            for name in layout.required_columns or layout.numeric_channels
        ):
            return stream
    raise InputError(
        "no column of any stream, such as chest_acc_x, motion, Head_x or room"
    )


def check_column_names(stream: Stream, names: Collection[str]) -> None:
    layout = LAYOUTS[stream]
    for name in layout.required_columns:
        if name not in names:
            raise InputError(f"the {stream} stream needs this column", field=name)
    if layout.numeric_channels and not any(
        name.casefold() in layout.numeric_channels for name in names
    ):
        example = next(iter(layout.numeric_channels.values()))
        raise InputError(f"no {stream} column, such as {example}", field="channels")


def check_channels(stream: Stream, samples: Samples) -> None:
    """Raise InputError if `samples` has invalid columns or values for `stream`."""
    names = {*samples.numbers, *samples.texts}
    check_column_names(stream, names)
    if len(names) > MAX_CHANNELS:
        raise InputError(f"more than {MAX_CHANNELS} columns", field="channels")
    for name, values in samples.texts.items():
        _check_text_values(name, values)
    for name in {"motion", "people"} & names:
        if (samples.numbers[name] < 0).any():
            raise InputError("cannot be negative", field=name)


def check_placement(samples: Samples, placement: Placement | None) -> None:
    """Raise InputError if a channel such as `acc_x` has no `placement`.

    A channel without a placement prefix does not identify its position on the body.
    """
    for name in samples.numbers.keys() & streams.IMU_DEVICE_CHANNELS:
        if placement is None:
            raise InputError(
                f"does not say where it was worn; name it like right_wrist_{name}, "
                "or give the device a placement",
                field=name,
            )


def _check_text_values(name: str, values: NDArray[np.object_]) -> None:
    for value in set(values.tolist()):
        if len(value) > MAX_TEXT_LENGTH or "\0" in value:
            message = (
                f"{value[:40]!r} is not text of up to {MAX_TEXT_LENGTH} characters"
            )
            raise InputError(message, field=name)
        if name == "kind" and value and value not in list(RoomEventKind):
            message = f"{value!r} is not one of {', '.join(RoomEventKind)}"
            raise InputError(message, field=name)
