import json

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from carelens.formats.json_documents import decode_json

NUMBERS = st.floats() | st.integers(-(2**53), 2**53)
ITEMS = NUMBERS | st.none() | st.booleans() | st.text("[1") | st.lists(NUMBERS)
COLUMNS = st.lists(NUMBERS) | st.lists(ITEMS) | ITEMS


def convert_arrays(value):
    """Return `value` with lists for arrays and a comparable form of each number."""
    if isinstance(value, dict):
        return {key: convert_arrays(item) for key, item in value.items()}
    if isinstance(value, list | np.ndarray):
        return [convert_arrays(item) for item in value]
    return repr(value if isinstance(value, bool | str | None) else float(value))


@given(COLUMNS, st.dictionaries(st.text("a[é", max_size=2), COLUMNS, max_size=3))
@example([1, 2], {"a": [[1], [2]]})
@example([1, 2], {"a": [True, 2]})
def test_a_batch_decodes_as_the_standard_library_decodes_it(times, channels):
    text = json.dumps({"time": times, "channels": channels})
    assert convert_arrays(decode_json(text.encode())) == convert_arrays(
        json.loads(text)
    )


def test_a_numeric_batch_gives_arrays_and_a_repeated_key_its_last_value():
    batch = decode_json(b'{"time": [1, 2.5], "channels": {"a": [3, 4]}}')
    assert batch["channels"]["a"].tolist() == [3, 4]
    repeated = decode_json(b'{"time": [1], "channels": {"a": [3], "a": [4]}}')
    assert repeated["channels"] == {"a": [4]}
