"""Readers for Kinect v2 dumps: wide (a row per frame) or long (a row per joint)."""

import numpy as np
import polars as pl

from carelens.core.errors import InputError
from carelens.core.streams import AXES, JOINTS, SKELETON_CHANNELS
from carelens.formats.delimited_text import DelimitedText
from carelens.formats.parse_types import ParseOptions, ParseResult
from carelens.formats.skeletons import (
    BODY_COLUMN_PATTERN,
    build_skeleton_result,
    check_frame_count,
    read_frame_times,
    read_matrix,
)

_JOINT_COLUMN_PATTERN = r"joint(_?(name|type))?"
_STATE_COLUMN_PATTERN = r"(tracking_?)?(state|status)"
_TIME_COLUMN_PATTERN = r"timestamp3|(relative_?)?time(_?stamp)?"
_UNTRACKED_STATES = ["0", "nottracked", "not_tracked", "not tracked"]


def is_wide_format(source: DelimitedText) -> bool:
    return source.find_first_numeric_row(len(SKELETON_CHANNELS)) is not None


def read_wide_format(source: DelimitedText, options: ParseOptions) -> ParseResult:
    """Parse a headerless table with one row per frame.

    Each row has an optional time, then x, y, z and an optional tracking state for each
    joint.
    """
    table = source.to_headerless_table(len(SKELETON_CHANNELS))
    columns = table.columns
    columns_per_joint, time_column_count = divmod(len(columns), len(JOINTS))
    if columns_per_joint not in (3, 4) or time_column_count > 1:
        raise InputError(
            f"has {len(columns)} columns and no header; a Kinect v2 dump has perhaps a "
            f"time, then x, y, z and perhaps a state for each of {len(JOINTS)} joints"
        )
    values = read_matrix(table, columns[time_column_count:]).reshape(
        -1, len(JOINTS), columns_per_joint
    )
    if columns_per_joint == 4:
        for name in columns[time_column_count + 3 :: 4]:
            if (is_invalid := ~table.parse_numbers(name).is_in([0.0, 1.0, 2.0])).any():
                table.raise_cell_error(
                    name, is_invalid, "is not a tracking state: 0, 1 or 2"
                )
        values[values[..., 3] == 0] = np.nan
    time_us, time_format, notes = read_frame_times(
        table, columns[0] if time_column_count else None, options
    )
    return build_skeleton_result(time_us, values[..., :3], None, time_format, notes)


def is_long_format(source: DelimitedText) -> bool:
    return all(map(source.find_column, (_JOINT_COLUMN_PATTERN, *AXES)))


def read_long_format(source: DelimitedText, options: ParseOptions) -> ParseResult:
    """Parse a table with one row for each joint of each frame."""
    joint_column, state_column, body_column = map(
        source.find_column,
        (_JOINT_COLUMN_PATTERN, _STATE_COLUMN_PATTERN, BODY_COLUMN_PATTERN),
    )
    time_column = (
        source.find_column(_TIME_COLUMN_PATTERN)
        or source.find_column(r"frame(_?(id|number))?")
        or "time"
    )
    required_columns = [
        time_column,
        *AXES,
        *filter(None, (joint_column, state_column, body_column)),
    ]
    table = source.to_table(
        required_columns=required_columns, column_filter=lambda _: False
    )
    joint_index_by_name = {name.lower(): index for index, name in enumerate(JOINTS)}
    joint_index_by_name |= {str(index): index for index in range(len(JOINTS))}
    joint_names = table.get_text(joint_column, required=True).str.to_lowercase()
    joint_indices = joint_names.str.replace_all(r"[\W_]", "").replace_strict(
        joint_index_by_name, default=None
    )
    if joint_indices.has_nulls():
        table.raise_cell_error(
            joint_column, joint_indices.is_null(), "is not a Kinect v2 joint"
        )
    time_us, time_format, notes = read_frame_times(table, time_column, options)
    values = read_matrix(table, AXES)
    is_untracked = (
        table.get_text(state_column).str.to_lowercase().is_in(_UNTRACKED_STATES)
    )
    values[is_untracked.fill_null(False).to_numpy()] = np.nan

    rows = pl.DataFrame(
        {"time": time_us, "body": table.get_text(body_column).fill_null("")}
    )
    rows = rows.with_columns(*map(table.get_text, AXES), joint=joint_indices)
    is_new_joint = pl.struct("time", "body", "joint").is_first_distinct()
    conflicts = rows.select(pl.struct(pl.all()).is_first_distinct() & ~is_new_joint)
    if conflicts.to_series().any():
        table.raise_cell_error(
            joint_column, conflicts.to_series(), "is in two places at one time"
        )
    frames = rows.select("time", "body").unique().sort("time", "body")
    frame_indices = rows.select(pl.struct("time", "body").rank("dense") - 1).to_series()
    if len(frames) > len(rows) / 5 + 1:
        raise InputError(
            f"too few joints share a time to form frames ({len(rows)} rows, "
            f"{len(frames)} frames)",
            field=time_column,
        )
    check_frame_count(len(frames))
    positions = np.full((len(frames), len(JOINTS), 3), np.nan)
    positions[
        np.asarray(frame_indices, np.intp), np.asarray(joint_indices, np.intp)
    ] = values
    body_ids = frames["body"] if body_column else None
    return build_skeleton_result(
        frames["time"].to_numpy(), positions, body_ids, time_format, notes
    )
