"""Reads Azure Kinect and Kinect v2 dumps that name their joints, a row per frame."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from carelens.core.errors import InputError
from carelens.core.streams import AXES, JOINTS
from carelens.formats.delimited_text import DelimitedText
from carelens.formats.parse_types import ParseOptions, ParseResult
from carelens.formats.skeletons import (
    BODY_COLUMN_PATTERN,
    build_skeleton_result,
    check_frame_count,
    read_frame_times,
    read_matrix,
)
from carelens.formats.table import Table

_TIME_COLUMN_PATTERN = (
    r"(device_?|relative_?)?time(_?(stamp|span))?(_?\(?(s|ms|us|usec)\)?)?"
)
_FRAME_COLUMN_PATTERN = r"frame(_?(id|number|index))?"
_CONFIDENCE_SUFFIXES = ("c", "conf", "confidence", "state", "trackingstate")
# Each joint's name is above its three columns, and the axes are on the next line.
_TWO_LINE_HEADER = r'(?im)^("?SpineBase"?([,;\t|])[,;\t|"]+\w.*)\n("?X"?\2"?Y"?\2"?Z.*)'
# A camera sees people within ten metres, and none within ten millimetres.
_MAX_DISTANCE_M = 10


@dataclass(frozen=True)
class JointLayout:
    """`source_joints` lists the joints whose mean is each Kinect v2 joint."""

    root_x_pattern: str
    source_joints: Mapping[str, list[str]]
    axis_signs: tuple[int, int, int]

    def matches(self, source: DelimitedText) -> bool:
        return bool(_merge_header_lines(source).find_column(self.root_x_pattern))

    def read(self, source: DelimitedText, options: ParseOptions) -> ParseResult:
        source = _merge_header_lines(source)
        table = source.to_table(
            required_columns=[source.find_column(self.root_x_pattern)]
        )
        return self.read_table(table, options)

    def read_table(self, table: Table, options: ParseOptions) -> ParseResult:
        check_frame_count(len(table))
        time_column, frame_column, body_column = (
            next(filter(re.compile(pattern).fullmatch, table.columns), None)
            for pattern in (
                _TIME_COLUMN_PATTERN,
                _FRAME_COLUMN_PATTERN,
                BODY_COLUMN_PATTERN,
            )
        )
        column_by_key = {_to_key(name): name for name in table.columns}
        joint_positions = [
            np.mean([_read_joint(table, column_by_key, name) for name in names], axis=0)
            for names in self.source_joints.values()
        ]
        positions = np.stack(joint_positions, axis=1) * self.axis_signs
        body_ids = table.get_text(body_column) if body_column else None
        if (
            not (time_column or frame_column)
            and body_ids is not None
            and body_ids.n_unique() > 1
        ):
            raise InputError("several bodies need a time or frame column", field="time")
        time_us, time_format, notes = read_frame_times(
            table, time_column or frame_column, options
        )
        distances = np.abs(positions).max(axis=2, initial=0)
        distances = distances[np.isfinite(distances) & (distances > 0)]
        if len(distances) and np.median(distances) > _MAX_DISTANCE_M:
            positions /= 1000
            notes.append("Its positions were read as millimetres.")
        return build_skeleton_result(time_us, positions, body_ids, time_format, notes)


KINECT_V2 = JointLayout(
    r"spine_?base[_.(]*x\)?", {joint: [joint.lower()] for joint in JOINTS}, (1, 1, 1)
)
AZURE_KINECT = JointLayout(
    r"pelvis[_.(]*x\)?",
    {
        **KINECT_V2.source_joints,
        "SpineBase": ["pelvis"],
        "SpineMid": ["spinechest"],
        "SpineShoulder": ["clavicleleft", "clavicleright"],
    },
    # Rotate 180 degrees about the z axis; negating only y would mirror the person.
    (-1, -1, 1),
)


def is_azure_json(body: Any) -> bool:
    return isinstance(body, dict) and {"frames", "joint_names"} <= body.keys()


def read_azure_json(body: Any, options: ParseOptions) -> ParseResult:
    """Parse the output of the Body Tracking SDK's offline processor."""
    rows = [
        (frame, person)
        for frame in body["frames"]
        for person in frame.get("bodies", ())
    ]
    check_frame_count(len(rows))
    names = [
        f"{_to_key(joint).lower()}{axis}"
        for joint in body["joint_names"]
        for axis in AXES
    ]
    positions = np.array([person["joint_positions"] for _, person in rows], float)
    columns = dict(
        zip(names, positions.reshape(len(rows), len(names)).T.tolist(), strict=True)
    )
    columns["timestamp"] = [frame["timestamp_usec"] for frame, _ in rows]
    columns["body"] = [person["body_id"] for _, person in rows]
    return AZURE_KINECT.read_table(Table.from_columns(columns), options)


def _merge_header_lines(source: DelimitedText) -> DelimitedText:
    if not (match := re.search(_TWO_LINE_HEADER, source.head)):
        return source
    joints = re.findall(r"\w+", match[1])
    header = match[2].join(f"{joint}_{axis}" for joint in joints for axis in AXES)
    text = f"{source.text[: match.start()]}\n{header}{source.text[match.end() :]}"
    return replace(source, text=text)


def _to_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name)


def _read_joint(
    table: Table, column_by_key: Mapping[str, str], joint: str
) -> NDArray[np.float64]:
    position = read_matrix(
        table, [column_by_key.get(f"{joint}{axis}", "") for axis in AXES]
    )
    for suffix in _CONFIDENCE_SUFFIXES:
        if column := column_by_key.get(joint + suffix):
            is_untracked = table.get_text(column).str.contains(
                r"(?i)^(0([.,]0*)?|not.?tracked|none)$"
            )
            position[is_untracked.fill_null(False).to_numpy()] = np.nan
    return position
