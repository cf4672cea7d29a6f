import contextlib
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens.core.streams import Stream
from carelens.formats import rota
from carelens.formats.archives import InputFile
from carelens.formats.parse_types import ParseOptions
from carelens.formats.recordings import parse_recording
from carelens.formats.samples_csv import encode_samples_csv

BERLIN = ZoneInfo("Europe/Berlin")
NOON_US = 1_768_388_400_000_000  # 14 January 2026 in Berlin


def parse_motion_samples(content, zone=BERLIN):
    content = content.encode() if isinstance(content, str) else content
    return parse_recording(
        [InputFile("", content)], Stream.MOTION, ParseOptions(zone)
    ).samples


@pytest.mark.parametrize(
    "content",
    [
        "time,motion,activity\n2026-01-14T12:00:00,1.5,café\n",
        "Export of 14 January\n\nTime;MOTION;Activity\n;;\n14.01.2026 12:00;1,5;café\n",
        "time\tmotion\tactivity\r\n1/14/2026 12:00 PM\t1.5\tcafé\r\n".encode("utf-16"),
        "\ufeffactivity, extra, motion, time\rcafé, x, 1.5, 2026-01-14 11:00Z\r",
        "time,motion,activity\n14 Jan 2026 12:00,1.5,café\n".encode("cp1252"),
        'time,motion,activity\ntime,motion,activity\n"1768388400","1,5",café',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content):
    samples = parse_motion_samples(content)

    assert samples.time_us.tolist() == [NOON_US]
    assert samples.numbers["motion"].tolist() == [1.5]
    assert samples.texts["activity"].tolist() == ["café"]


@pytest.mark.parametrize(
    ("rows", "expected_message"),
    [
        ("01/02/2026 12:00,1", "day or month first"),
        ('1768388400,"1,234"', "decimal or thousands"),
        ("1768388400,1,5", "more cells than the header"),
        ("2026-02-30 12:00,1", "is not a date"),
        ("2026-01-14 12:00Z,1\n2026-01-14 12:01,1", "line 3: time"),
        ("1768388400000,1", "milliseconds"),
        ("46036.5,1\n46036.5006944444,1", "spreadsheet's day number"),
    ],
)
def test_ambiguous_or_invalid_cells_are_rejected_with_a_reason(rows, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_motion_samples(f"time,motion\n{rows}\n")


@pytest.mark.parametrize(
    "cells", [("1,250.5", "41,200"), ("1.250,5", "41.200"), ("1\xa0250,5", "41 200")]
)
def test_thousands_separators_are_read_when_a_cell_identifies_them(cells):
    samples = parse_motion_samples(
        "time;motion\n" + "".join(f"1768388400;{cell}\n" for cell in cells)
    )

    assert samples.numbers["motion"].tolist() == [1250.5, 41200]


@pytest.mark.parametrize(
    "row", ['1768388400,"1,250","1,234.5"', "1768388400;1.250;1.234,5"]
)
def test_another_column_may_identify_the_thousands_separator(row):
    header = "time,motion,speed".replace(",", row[10])

    assert parse_motion_samples(f"{header}\n{row}\n").numbers["motion"].tolist() == [
        1250
    ]


@pytest.mark.parametrize("step", [1, 0.02, 1 / 30, 1 / 32, 0.0193])
def test_seconds_since_midnight_are_not_taken_for_day_numbers(step):
    rows = "".join(f"{46036 + row * step},1\n" for row in range(9))

    assert parse_motion_samples(f"time,motion\n{rows}").time_us[0] == 46036 * 10**6


def test_a_dot_among_decimal_commas_may_be_thousands():
    with pytest.raises(InputError, match="decimal or thousands"):
        parse_motion_samples("time;motion;luma\n1768388400;1.200;0,5\n")
    assert (
        parse_motion_samples("time;motion;luma\n1768388400;1.250;0.5\n").numbers[
            "motion"
        ]
        == 1.25
    )


@pytest.mark.parametrize("activity", ["陈", "Zoë 陈宇", "×÷±§", "Ωß–ő"])
def test_text_that_is_valid_utf_8_is_read_as_that(activity):
    samples = parse_motion_samples(f"time,motion,activity\n1768388400,1,{activity}\n")

    assert samples.texts["activity"].tolist() == [activity]


def test_the_hour_that_repeats_in_autumn_is_told_apart_by_row_order():
    local_times = ["01:50", "02:20", "02:50", "02:20", "02:50", "03:20"]
    samples = parse_motion_samples(
        "time,motion\n"
        + "".join(f"2025-10-26 {local_time},1\n" for local_time in local_times)
    )

    assert set(np.diff(samples.time_us)) == {30 * 60 * 1_000_000}


@given(
    st.lists(
        st.tuples(st.integers(0, 10**14), st.floats(0, 2**30, width=32)),
        min_size=1,
        unique_by=lambda row: row[0],
    )
)
def test_written_samples_read_back_exactly(rows):
    times, values = zip(*sorted(rows), strict=True)
    original = Samples(
        np.array(times) + NOON_US, {"motion": np.array(values, np.float32)}
    )
    restored = parse_motion_samples(encode_samples_csv(original))

    assert restored.time_us.tolist() == original.time_us.tolist()
    assert restored.numbers["motion"].tolist() == original.numbers["motion"].tolist()


@given(st.text('0123456789-:., ;/"\nTZ+eaN[]{}٣', max_size=40))
def test_arbitrary_text_raises_only_input_errors(text):
    for reader in (
        lambda: parse_motion_samples(f"time,motion\n{text}"),
        lambda: parse_motion_samples(f'{{"time": [{text}], "channels": {{}}}}'),
        lambda: rota.parse_time(text, "start"),
        lambda: rota.parse_tasks(text),
    ):
        with contextlib.suppress(InputError):
            assert reader() is not None
