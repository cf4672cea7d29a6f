"""Small files in third-party formats, and the values expected from each."""

import contextlib
import gzip
import json
import math
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carelens.core.clock import to_us
from carelens.core.errors import InputError, TooLargeError
from carelens.core.streams import Placement, Stream
from carelens.formats.archives import InputFile, unpack_files
from carelens.formats.inspection import describe_recording
from carelens.formats.parse_types import ParseOptions
from carelens.formats.recordings import parse_recording
from carelens.formats.times import TimeNotation
from tests.support import exports
from tests.support.exports import NOON_S, G, build_zip

NOON_US = NOON_S * 10**6


def parse_files(files, stream=None, **options):
    files = {"": files} if isinstance(files, str) else files
    input_files = [InputFile(name, text.encode()) for name, text in files.items()]
    return parse_recording(input_files, stream, ParseOptions(**options))


def get_first_reading(recording, channel):
    """Return the ms since noon and the value of the first reading of `channel`."""
    samples = recording.samples
    row = np.flatnonzero(~np.isnan(samples.numbers[channel]))[0]
    since_noon_us = int(samples.time_us[row]) - NOON_US
    return since_noon_us / 1000, pytest.approx(samples.numbers[channel][row], abs=1e-4)


@pytest.mark.parametrize(
    ("metadata", "sign"),
    [
        ("platform\nandroid", 1),
        ("platform\nios", -1),
        ("platform,standardisation\nios,false", -1),
        ("platform,standardisation\nios,true", 1),
    ],
)
def test_sensor_logger_adds_gravity_and_turns_ios_signs_to_androids(metadata, sign):
    recording = parse_files(exports.SENSOR_LOGGER | {"Metadata.csv": metadata})

    assert get_first_reading(recording, "acc_z") == (0, sign * 10.25)
    assert get_first_reading(recording, "gyro_x") == (4.001, 3)
    assert not recording.notes


def test_a_sensor_logger_file_alone_needs_its_name_and_states_its_signs():
    text = exports.SENSOR_LOGGER["Gravity.csv"]
    recording = parse_files({"Gravity (2).csv": text})

    assert get_first_reading(recording, "gravity_z") == (0, 9.75)
    assert "its signs were kept" in recording.notes[0]
    with pytest.raises(InputError, match="filename"):
        parse_files(text)


def test_sensor_loggers_json_export_reads_like_its_directory():
    row = {"time": f"{NOON_S}000000000", "x": "0", "y": "0"}
    body = [
        {"sensor": "Accelerometer", "z": "0.5", **row},
        {"sensor": "Gravity", "z": "9.75", **row},
        {"sensor": "Metadata", "platform": "ios"},
    ]

    assert get_first_reading(parse_files(json.dumps(body)), "acc_z") == (0, -10.25)


def test_of_a_phone_and_a_watch_the_placement_chooses():
    phone_and_watch = exports.SENSOR_LOGGER | exports.APPLE_WATCH

    assert get_first_reading(
        parse_files(phone_and_watch, placement=Placement.LEFT_WRIST), "acc_z"
    ) == (0, 1.5 * G)
    assert get_first_reading(
        parse_files(phone_and_watch, placement=Placement.CHEST), "acc_z"
    ) == (0, 10.25)
    with pytest.raises(InputError, match="placement: holds both"):
        parse_files(phone_and_watch)


@pytest.mark.parametrize(("separator", "decimal_separator"), [",.", ";.", ";,", "\t,"])
def test_phyphox_in_each_of_its_dialects(separator, decimal_separator):
    dialect = str.maketrans({",": separator, ".": decimal_separator})
    files = {name: text.translate(dialect) for name, text in exports.PHYPHOX.items()}
    recording = parse_files(files)

    assert recording.time_format.notation is TimeNotation.SINCE_START
    assert recording.samples.time_us.tolist() == [0, 25_000, 2_000_000]
    assert recording.samples.numbers["acc_z"][0] == 9.75
    assert recording.samples.numbers["gyro_x"][1] == -0.125


def test_phyphox_is_dated_across_a_pause_by_its_event_log():
    events_csv = (
        '"event","experiment time","system time"\n'
        f'"START",0E0,{NOON_S}\n"PAUSE",1E0,{NOON_S + 1}\n"START",1E0,{NOON_S + 60}\n'
    )
    recording = parse_files(exports.PHYPHOX | {"time.csv": events_csv})

    assert (recording.samples.time_us - NOON_US).tolist() == [0, 25_000, 61_000_000]
    assert recording.time_format.notation is TimeNotation.EPOCH
    with pytest.raises(InputError, match="does not fit the readings"):
        parse_files(exports.PHYPHOX | {"time.csv": events_csv.replace("0E0", "1E10")})


def test_acceleration_without_gravity_is_never_taken_for_acceleration_with_it():
    csv_text = exports.PHYPHOX["Accelerometer.csv"]
    linear_in_header = {
        "Raw.csv": csv_text.replace("Acceleration", "Linear Acceleration")
    }
    linear_in_file_name = {
        "W_LinearAcceleration_1.csv": exports.METAWEAR["W_Accelerometer_1.csv"]
    }

    for files in (linear_in_header, linear_in_file_name):
        assert set(parse_files(files).samples.numbers) == {
            "linear_x",
            "linear_y",
            "linear_z",
        }


def test_polars_files_are_aligned_by_the_sensors_clock_and_gauss_is_not_g():
    recording = parse_files(exports.POLAR, zone=ZoneInfo("Europe/Berlin"))

    assert get_first_reading(recording, "acc_z") == (0, G)
    assert get_first_reading(recording, "gyro_x") == (0, math.pi)


def test_a_polar_whose_clock_is_set_midway_keeps_the_phones_times():
    text = exports.POLAR["ACC.txt"].replace("5020000000", "99005020000000")

    assert np.diff(parse_files(text).samples.time_us).tolist() == [21_000]


def test_metawear_is_converted_from_g_and_degrees():
    recording = parse_files(exports.METAWEAR)

    assert get_first_reading(recording, "acc_y") == (0, G)
    assert get_first_reading(recording, "gyro_z") == (40, -math.pi / 2)


def test_the_papers_names_tags_and_rate_are_translated_and_stated():
    recording = parse_files(exports.STUDY)

    assert {name: values[0] for name, values in recording.samples.numbers.items()} == {
        "chest_acc_x": 1,
        "left_wrist_gyro_y": 2,
        "right_wrist_linear_z": 3,
    }
    assert recording.samples.texts["activity"].tolist() == [
        "sweeping",
        "washing_clothes",
    ]
    assert recording.samples.time_us.tolist() == [0, 200_000]
    assert ["left wrist" in recording.notes[0], "5 a" in recording.notes[1]] == [1, 1]


@pytest.mark.parametrize("step", [None, 1, 1 / 30, 33.3333, 33_333, 333_333])
@pytest.mark.parametrize("has_states", [True, False])
def test_a_wide_kinect_dump_in_any_unit_of_time_or_none(step, has_states):
    recording = parse_files(exports.build_kinect_wide_csv(step, has_states))
    numbers = recording.samples.numbers

    assert np.allclose(recording.samples.time_us, [0, 33_333, 66_667], atol=2)
    assert numbers["Head_y"].tolist() == [0.375] * 3
    assert np.isnan(numbers["ThumbRight_z"]).all() == has_states
    assert (len(recording.notes), recording.rejected_count) == (1, 0)


def test_a_headerless_dump_keeps_its_first_frame_under_a_title_and_with_a_bad_cell():
    rows = exports.build_kinect_wide_csv(None, True).replace("0.25", "n/a", 1)
    recording = parse_files("Walk of 14 January" + "," * 100 + rows)

    assert (len(recording.samples), recording.rejected_count) == (3, 1)


def test_joints_may_be_spelt_as_recorders_do():
    recording = parse_files("time,Spine Base X,SpineBase.Y,SpineBaseZ\n0,1,2,3")

    assert list(recording.samples.numbers) == [f"SpineBase_{axis}" for axis in "xyz"]


def test_a_frame_rate_can_be_given():
    recording = parse_files(exports.build_kinect_wide_csv(None, True), frame_rate_hz=10)

    assert recording.samples.time_us.tolist() == [0, 100_000, 200_000]


def test_a_long_kinect_dump_reads_like_the_wide_one():
    long_recording, wide_recording = (
        parse_files(exports.KINECT_LONG),
        parse_files(exports.build_kinect_wide_csv(33, True)),
    )

    assert long_recording.samples.time_us.tolist() == [0, 33_000, 66_000]
    np.testing.assert_equal(
        long_recording.samples.numbers, wide_recording.samples.numbers
    )


def test_azure_is_turned_upright_without_mirroring_and_keeps_bodies_apart():
    samples = parse_files(exports.AZURE).samples

    assert samples.time_us.tolist() == [0, 0, 200_000]
    assert samples.texts["body"].tolist() == ["1", "2", "1"]
    shoulder = [samples.numbers[f"SpineShoulder_{axis}"][0] for axis in "xyz"]
    assert shoulder == pytest.approx([-0.1, 0.4, 2])
    assert np.isnan(samples.numbers["HandTipLeft_x"]).all()


@pytest.mark.parametrize("space", [" ", "\xa0 "])
def test_casas_gives_an_event_for_each_trigger_by_a_person(space):
    samples = parse_files(exports.CASAS.replace(" ", space)).samples

    assert samples.time_us[0] == to_us(datetime(2026, 1, 14, 1, 3, 39, 140000, UTC))
    assert list(zip(samples.texts["room"], samples.texts["kind"], strict=True)) == [
        ("living_room", "motion"),
        ("front_door", "exit"),
        ("m007", "motion"),
        ("d002", "contact"),
    ]


@pytest.mark.parametrize(
    ("files", "expected_message"),
    [
        (
            {"Gravity.csv": "time,seconds_elapsed,z,y,x\n1.76839E+18,0,9,0,0"},
            "line 2: time: .* spreadsheet",
        ),
        (exports.METAWEAR | {"b.csv": exports.METAWEAR["W_Gyroscope_1.csv"]}, "same"),
        (exports.METAWEAR | exports.POLAR, "not one recording"),
        (
            exports.POLAR | {"ACC.txt": exports.POLAR["ACC.txt"] + "?"},
            "ACC.txt, line 4",
        ),
        (exports.build_kinect_wide_csv(5, True), "in no unit of time"),
        (
            exports.build_kinect_wide_csv(None, True).replace(",2,", ",0.7,"),
            "tracking state",
        ),
        (",".join(["0.5"] * 90), "90 columns and no header"),
        (exports.KINECT_LONG + "1,5000,Head,Tracked,9,9,9", "two places at one time"),
        (exports.KINECT_LONG + "1,5000,Nose,Tracked,9,9,9", "not a Kinect v2 joint"),
        (exports.CASAS + "2026-01-14 Kitchen ON", "line 9"),
        (exports.CASAS.replace("01:04", "٣:04"), "line 3: time: .* not a date"),
        (exports.STUDY + "time,5,6,S9", "time: no header has"),
        (exports.build_kinect_wide_csv(33, True) + "1\n" * 200_000, "far fewer cells"),
    ],
    ids=lambda value: "" if len(str(value)) > 30 else None,
)
def test_ambiguous_or_invalid_files_are_rejected_with_a_reason(files, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_files(files)


def test_a_file_of_another_stream_is_named():
    with pytest.raises(InputError, match=r"imu data \(MetaWear\), not motion"):
        parse_files(exports.METAWEAR, Stream.MOTION)


def test_the_zip_limit_applies_to_the_total_size_of_data_files_only():
    half_limit_text = "0" * 600
    files_with_media = {
        "a/b.csv": half_limit_text,
        "video.mp4": half_limit_text * 9,
        "__MACOSX/._b.csv": half_limit_text,
    }
    assert unpack_files("", build_zip(files_with_media), max_bytes=1000) == [
        InputFile("b.csv", half_limit_text.encode())
    ]

    nested_gzip = gzip.compress(half_limit_text.encode())
    for files in (
        {"a.csv": half_limit_text, "b.csv": half_limit_text},
        {"a.csv": half_limit_text, "b.csv.gz": nested_gzip},
    ):
        with pytest.raises(TooLargeError):
            unpack_files("", build_zip(files), max_bytes=1000)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (build_zip({"a.csv": "time"})[:-9], "damaged"),
        (build_zip({"a.xml": ""}), "as CSV"),
    ],
    ids=["cut short", "a workbook"],
)
def test_a_zip_with_nothing_to_read_says_so(content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        unpack_files("", content, max_bytes=1000)


@settings(max_examples=150)
@given(
    st.sampled_from(exports.ALL_FILES),
    st.floats(0, 1),
    st.integers(0, 30),
    st.sampled_from(["", "\n", ",", ";", '"', "nan", "-", "1e308", "9" * 20, "é", " "]),
)
def test_corrupted_files_raise_only_input_errors(file, at, length, put):
    name, text = file
    start_index = int(at * len(text))
    with contextlib.suppress(InputError):
        recording = parse_files(
            {name: text[:start_index] + put + text[start_index + length :]}
        )
        assert len(recording.incomplete_mask) == len(recording.samples)
        assert dict(describe_recording(recording))["stream"] == recording.stream
