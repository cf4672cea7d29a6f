"""Decodes JSON. The columns of a numeric batch become arrays instead of lists."""

from contextlib import suppress
from typing import Any

import numpy as np
import pydantic_core
import simdjson

from carelens.core.errors import InputError
from carelens.formats.files import MEGABYTE
from carelens.formats.layouts import MAX_CHANNELS

# simdjson reserves about 14 times a document's size.
_MAX_SIMDJSON_BYTES = 8 * MEGABYTE


def decode_json(content: bytes) -> Any:
    """Decode `content`, which may have a byte order mark, NaN and Infinity."""
    content = content.removeprefix(b"\xef\xbb\xbf")
    if (batch := _decode_numeric_batch(content)) is not None:
        return batch
    try:
        return pydantic_core.from_json(content, allow_inf_nan=True)
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}", field="body") from error


def _decode_numeric_batch(content: bytes) -> dict[str, Any] | None:
    """Return `time` and `channels` as float64 arrays, or None if any is not numeric.

    This creates no Python object for a value, which would take most of the time.
    """
    if len(content) > _MAX_SIMDJSON_BYTES or b'"channels"' not in content:
        return None
    with suppress(ValueError, TypeError, KeyError, AttributeError, RuntimeError):
        document: Any = simdjson.Parser().parse(content)
        channels = document["channels"]
        if len(document) == 2 and len(channels) <= MAX_CHANNELS:
            arrays = {name: _to_array(channels[name]) for name in channels.keys()}  # noqa: SIM118
            # Any further array is nested, and `as_buffer` has flattened it.
            is_bracket = np.frombuffer(content, np.uint8) == ord("[")
            is_flat = np.count_nonzero(is_bracket) == len(arrays) + 1
            if is_flat and len(arrays) == len(channels):
                return {"time": _to_array(document["time"]), "channels": arrays}
    return None


def _to_array(values: simdjson.Array) -> Any:
    return np.frombuffer(values.as_buffer(of_type="d"))
