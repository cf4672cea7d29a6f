"""Other programs' tables, column mappings, and the corrections that are noted."""

import contextlib
import json
import math
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carelens.core.clock import to_us
from carelens.core.errors import InputError
from carelens.core.streams import Placement
from carelens.formats.parse_types import ParseOptions
from carelens.formats.recordings import open_with_placement
from tests.formats.test_exports import NOON_US, parse_files
from tests.support import exports
from tests.support.exports import NOON_S, G

BERLIN = ZoneInfo("Europe/Berlin")
ACTIGRAPH = (
    "--- Data File Created By ActiGraph GT3X+ date format dd/MM/yyyy {} ---\n"
    "Start Time 12:00:00\nStart Date 14/01/2026\n"
    "Epoch Period (hh:mm:ss) 00:01:00\n---\n"
)
RAW_ACTIGRAPH = ACTIGRAPH.format("at 50 Hz")
MOVESENSE_PACKET = {
    "ArrayAcc": [{"x": 0, "y": 0, "z": G}] * 2,
    "ArrayGyro": [{"x": 180, "y": 0, "z": 0}] * 2,
}
# Each has readings 20 ms apart, with gravity on z and any rotation of pi rad/s about x.
WEARABLES = {
    "ActiGraph raw": RAW_ACTIGRAPH
    + "Accelerometer X,Accelerometer Y,Accelerometer Z\n0,0,1\n0,0,1",
    "ActiGraph raw, no header": RAW_ACTIGRAPH + "0.0,0.0,1.0\n0.0,0.0,1.0",
    "ActiGraph raw, times": RAW_ACTIGRAPH
    + "14/01/2026 12:00:00.000,0,0,1\n14/01/2026 12:00:00.020,0,0,1",
    "Axivity": "2026-01-14 12:00:00.000,0,0,1,180,0,0\n"
    "2026-01-14 12:00:00.020,0,0,1,180,0,0",
    "Axivity, header": "Time,Accel-X (g), Accel-Y (g), Accel-Z (g)\n"
    "2026-01-14 12:00:00.00,0,0,1\n2026-01-14 12:00:00.02,0,0,1",
    "GENEActiv": "Device Type,GENEActiv\nTime Zone,GMT -05:00\n"
    + "Units,g\n" * 98
    + "2026-01-14 06:00:00:000,0,0,1,9,0,21\n2026-01-14 06:00:00:020,0,0,1,9,0,21",
    "Shimmer": '"sep=\t"\nS_Timestamp_Unix_CAL\tS_Accel_WR_X_CAL\t'
    "S_Accel_WR_Y_CAL\tS_Accel_WR_Z_CAL\t\n"
    f"ms\tm/(s^2)\tm/(s^2)\tm/(s^2)\t\n{NOON_S}000.0\t0\t0\t{G}\t\n"
    f"{NOON_S}020.0\t0\t0\t{G}\t",
    "SensorLog": "loggingTime(txt);accelerometerAccelerationX(G);"
    "accelerometerAccelerationY(G);accelerometerAccelerationZ(G)\n"
    "2026-01-14 12:00:00.000 +0100;0;0;-1\n2026-01-14 12:00:00.020 +0100;0;0;-1",
    "Physics Toolbox": "time,gFx,gFy,gFz,wx,wy,wz\n"
    f"0,0,0,1,{math.pi},0,0\n0.02,0,0,1,0,0,0",
    "Movesense": json.dumps(
        {"data": [{"imu": MOVESENSE_PACKET | {"Timestamp": ms}} for ms in (500, 540)]}
    ),
}
APPLE_RECORD = (
    '<Record type="HKQuantityTypeIdentifierStepCount" sourceName="{}" value="{}" '
    'startDate="2026-01-14 12:0{}:00 +0100" endDate="2026-01-14 12:0{}:00 +0100"/>'
)
# Each has 4, 4, 0 and 9 in the minutes from noon.
MINUTES = list(enumerate([4, 4, 0, 9]))
STEP_FILES = {
    "ActiGraph epochs": ACTIGRAPH.format("") + "4,1,1\n4,1,1\n0,1,1\n9,1,1",
    "ActiGraph epochs, header": ACTIGRAPH.format("")
    + "Date,Time,Axis1,Steps\n"
    + "".join(f"14/01/2026,12:0{n}:00,{count},1\n" for n, count in MINUTES),
    "Step counts": "Id,ActivityMinute,Steps\n"
    + "".join(f"1,1/14/2026 12:0{n}:00 PM,{count}\n" for n, count in MINUTES),
    "Step counts, epoch": "timestamp,steps\n"
    + "".join(f"{NOON_S + 60 * n}000,{count}\n" for n, count in MINUTES),
    "Fitbit": json.dumps(
        [
            {"dateTime": f"01/14/26 11:0{n}:00", "value": str(count)}
            for n, count in MINUTES
        ]
    ),
    "Fitbit, API": json.dumps(
        {
            "activities-steps": [{"dateTime": "2026-01-14"}],
            "activities-steps-intraday": {
                "dataset": [
                    {"time": f"12:0{n}:00", "value": count} for n, count in MINUTES
                ]
            },
        }
    ),
    "Apple Health": '<?xml version="1.0"?><HealthData>'
    + "".join(
        APPLE_RECORD.format(*row)
        for row in [("Watch", 8, 0, 2), ("Phone", 7, 0, 1), ("Watch", 9, 3, 4)]
    )
    + "</HealthData>",
}
ZIGBEE_LINE = (
    "[2026-01-14 {}] info: \tz2m:mqtt: MQTT publish: "
    "topic 'zigbee2mqtt/{}', payload '{}'\n"
)
# Each has motion in the hall at noon, and the front door opening an hour later.
ROOM_FILES = {
    "Carelens CSV": "time,room,kind,State\n2026-01-14 12:00,hall,,ON\n"
    "2026-01-14 12:01,hall,,OFF\n2026-01-14 13:00,front_door,exit,open",
    "Carelens JSON": json.dumps(
        {
            "time": [NOON_S, NOON_S + 9, NOON_S + 3600],
            "channels": {
                "room": ["hall", "hall", "front_door"],
                "kind": ["motion", "motion", "exit"],
                "occupancy": [True, False, True],
            },
        }
    ),
    "Sensor states": "Date,Time,Sensor,Value\n2026-01-14,12:00,Hall PIR 2,1\n"
    "2026-01-14,12:30,Hall light,1\n2026-01-14,13:00,FrontDoor,OPEN",
    "CASAS": "1/14/2026,11:00:00 AM UTC,Hall,PIR,ON\n"
    "1/14/2026,11:30:00 AM UTC,Doorbell,ON\n"
    "1/14/2026,2:00:00 PM +02:00,FrontDoor,OPEN",
    "Zigbee2MQTT log": "".join(
        ZIGBEE_LINE.format(*row)
        for row in [
            ("12:00:00", "Hall", '{"occupancy":true}'),
            ("12:00:05", "Hall", '{"occupancy":true,"battery":9}'),
            ("12:30:00", "Front Door", '{"contact":true}'),
            ("12:40:00", "Lamp", '{"state":"ON"}'),
            ("13:00:00", "Front Door", '{"contact":false}'),
        ]
    ),
    "Home Assistant history": json.dumps(
        [
            [
                {
                    "entity_id": f"binary_sensor.{name}",
                    "attributes": {"device_class": device_class},
                    "state": "off",
                    "last_changed": "2026-01-14T00:00:00Z",
                },
                {"state": "on", "last_changed": f"2026-01-14T{hour}:00:00Z"},
            ]
            for name, device_class, hour in [
                ("hall", "occupancy", 11),
                ("front_door", "door", 12),
                ("front_door_ding", "occupancy", 13),
                ("back_door_person", None, 14),
            ]
        ]
    ),
}


@pytest.mark.parametrize("name", WEARABLES)
def test_wearables_give_si_units_and_their_times(name):
    recording = parse_files(WEARABLES[name], zone=BERLIN)
    samples = recording.samples

    assert recording.format_name == name.partition(",")[0]
    start_us = 0 if name in ("Physics Toolbox", "Movesense") else NOON_US
    assert samples.time_us[:2].tolist() == [start_us, start_us + 20_000]
    assert samples.numbers["acc_z"][0] == pytest.approx(G)
    if "180" in WEARABLES[name] or "wx" in WEARABLES[name]:
        assert samples.numbers["gyro_x"][0] == pytest.approx(math.pi)


@pytest.mark.parametrize("name", STEP_FILES)
def test_steps_give_motion_by_the_minute(name):
    recording = parse_files(STEP_FILES[name], zone=BERLIN)
    minutes = (recording.samples.time_us - NOON_US) / 60e6

    assert recording.format_name == name.partition(",")[0]
    assert (
        list(zip(minutes, recording.samples.numbers["motion"], strict=True)) == MINUTES
    )


@pytest.mark.parametrize("name", ROOM_FILES)
def test_only_triggers_of_room_sensors_are_events_and_the_rest_is_noted(name):
    recording = parse_files(ROOM_FILES[name], zone=BERLIN)
    samples = recording.samples

    assert recording.format_name == name
    assert (samples.time_us - NOON_US).tolist() == [0, 3600e6]
    assert samples.texts["room"].tolist() == ["hall", "front_door"]
    assert [kind or "motion" for kind in samples.texts["kind"]] == ["motion", "exit"]
    assert any("ignored" in note or "skipped" in note for note in recording.notes)


def test_an_event_with_no_room_counts_as_rejected():
    recording = parse_files("time,room,Zone\n1,hall,a\n2,,b")

    assert (len(recording.samples), recording.rejected_count) == (1, 1)
    assert recording.notes == ["These columns were ignored: 'zone'."]


@pytest.mark.parametrize(
    ("files", "expected_message"),
    [
        ("When,Ax\n1,2", "columns are 'When', 'Ax'. Map them with --columns"),
        (
            "timestamp,device,reading\n2026-01-14 12:00:00,kettle,ON",
            "not a known layout",
        ),
        ("time,room,state\n1,hall,21.5", "line 2: state: '21.5' is not a state"),
        ("2026-01-14 12:00:00,x,0,1\n2026-01-14 12:00:01,0,0,1", "line 1: acc_x"),
        ("2026-01-14 12:00:00 EST Hall ON", "ambiguous time zone"),
        ("2026-01-14 12:00:00,0,0,256\n" * 30, "gravity alone is 9.8"),
        ({"calories-2026-01-14.json": STEP_FILES["Fitbit"]}, "does not hold steps"),
        ('{"frames": [{"bodies": [{}]}], "joint_names": []}', "field is missing"),
    ],
)
def test_what_cannot_be_read_safely_is_refused(files, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_files(files)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (
            "Log\nStamp;A z;Turn\n0;1000;180\n20;1000;180",
            "time=Stamp:ms, acc_z=A z:mg, gyro_x=turn:deg/s",
        ),
        ("180,1,0\n180,1,20000", "time=3:us,acc_z=2:g,gyro_x=1:deg/s"),
    ],
)
def test_a_mapping_reads_any_table(text, columns):
    samples = parse_files(text, columns=columns).samples

    assert samples.time_us.tolist() == [0, 20_000]
    assert [samples.numbers[name][0] for name in ("acc_z", "gyro_x")] == pytest.approx(
        [G, math.pi]
    )


@pytest.mark.parametrize(
    ("columns", "expected_message"),
    [
        ("time=a,speeed=b", "speeed"),
        ("time=a,motion=c", "not among 'a', 'b'"),
        ("time=a,motion=b:g", "takes total"),
        ("motion=b", "frame rate"),
    ],
)
def test_an_invalid_mapping_is_explained(columns, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_files("a,b\n1,2", columns=columns)


def test_ingest_takes_a_mapping_and_returns_its_notes(site):
    device = site.add_device("motion", resident_id=site.add_resident("Ada"))
    query = {"columns": "time=Day:mdy,motion=Count:total"}
    content = "Day,Count,Battery\n01/02/2026 10:00,50,9\n01/02/2026 10:01,57,9"

    response = device.post("/ingest/motion", content=content, params=query)

    assert response["accepted"] == 1
    assert "'battery'" in response["notes"][0]


def test_elapsed_milliseconds_are_recognised_by_the_rate():
    recording = parse_files(
        "time,acc_z\n" + "".join(f"{20 * n},9\n" for n in range(30))
    )

    assert recording.samples.time_us[-1] == 580_000
    assert "milliseconds" in recording.notes[0]


@pytest.mark.parametrize("is_total", [True, False])
def test_a_running_total_with_a_reset_gives_the_same_steps(is_total):
    steps = np.random.default_rng(0).integers(0, 90, 120)
    values = np.append(steps[:60].cumsum(), steps[60:].cumsum()) if is_total else steps
    rows = (f"{NOON_S + 60 * n},{value}\n" for n, value in enumerate(values))

    recording = parse_files("time,motion\n" + "".join(rows))

    assert recording.samples.numbers["motion"].tolist() == steps[is_total:].tolist()
    assert len(recording.notes) == is_total


@pytest.mark.parametrize("time_header", ["time", "Timestamp"])
def test_a_skeleton_with_z_up_and_a_wrapping_clock_is_corrected(time_header):
    header = ",".join(
        f"{joint}_{axis}" for joint in ("SpineBase", "SpineShoulder") for axis in "xyz"
    )
    rows = (f"{(59.5 + n / 30) % 60:.4f},0.1,-3,1,0.1,-3,1.5\n" for n in range(31))

    recording = parse_files(f"{time_header},{header}\n{''.join(rows)}")

    assert recording.samples.time_us[[0, -1]].tolist() == [0, 1_000_000]
    shoulder = [recording.samples.numbers[f"SpineShoulder_{axis}"][0] for axis in "xyz"]
    assert shoulder == pytest.approx([0.1, 1.5, 3])


@pytest.mark.parametrize(
    "text",
    [
        "PELVIS_x,PELVIS_y,PELVIS_z\n-0.1,-0.2,3\n-0.1,-0.2,3",
        "SpineBase;;;Head;;;\nX;Y;Z;X;Y;Z;\n0,1;0,2;3;0;1;3;\n0,1;0,2;3;0;1;3;",
        "TimeSpan,SpineBase_X,SpineBase_Y,SpineBase_Z,SpineBase_Conf\n7,0.1,0.2,3,1\n40.333,0.1,0.2,3,0.5\n73.666,9,9,9,0",
        json.dumps(
            {
                "joint_names": ["PELVIS"],
                "frames": [
                    {
                        "timestamp_usec": us,
                        "bodies": [
                            {"body_id": 1, "joint_positions": [[-100, -200, 3000]]}
                        ],
                    }
                    for us in (5, 33_338)
                ],
            }
        ),
    ],
    ids=["Azure in metres", "two header lines", "confidence", "Azure JSON"],
)
def test_kinect_recorders_give_metres_with_y_up(text):
    samples = parse_files(text).samples

    assert samples.time_us.tolist() == [0, 33_333]
    assert [samples.numbers[f"SpineBase_{axis}"][1] for axis in "xyz"] == pytest.approx(
        [0.1, 0.2, 3]
    )


def test_a_lone_watch_is_not_taken_for_a_vest(tmp_path):
    [(name, text)] = exports.APPLE_WATCH.items()
    (tmp_path / name).write_text(text)

    with pytest.raises(InputError, match="where it was worn"):
        open_with_placement(tmp_path / name, None, ParseOptions(), Placement.CHEST)


@pytest.mark.parametrize(
    ("local_times", "now", "expected_hour"),
    [
        (["02:20"], "00:21", 0),
        (["02:20"], "01:21", 1),
        (["02:50", "03:10"], "09:00", 1),
        (["02:20"], "09:00", 0),
    ],
)
def test_the_repeated_autumn_hour_is_resolved_and_noted(
    time_machine, local_times, now, expected_hour
):
    time_machine.move_to(datetime.fromisoformat(f"2025-10-26T{now}Z"))
    rows = "".join(f"2025-10-26 {local_time},hall\n" for local_time in local_times)

    recording = parse_files(f"time,room\n{rows}", zone=BERLIN)

    expected = datetime(
        2025, 10, 26, expected_hour, int(local_times[0][3:]), tzinfo=UTC
    )
    assert recording.samples.time_us[0] == to_us(expected)
    assert "occurs twice" in recording.notes[0]


@settings(max_examples=400)
@given(
    st.sampled_from([*WEARABLES.values(), *STEP_FILES.values(), *ROOM_FILES.values()]),
    st.floats(0, 1),
    st.integers(0, 30),
    st.sampled_from(["", "\n", ",", ";", '"', "nan", "-", "1e308", "9" * 20, "é", " "]),
)
def test_corrupted_files_raise_only_input_errors(text, fraction, length, insertion):
    index = int(fraction * len(text))
    with contextlib.suppress(InputError):
        recording = parse_files(
            text[:index] + insertion + text[index + length :], zone=BERLIN
        )
        assert len(recording.incomplete_mask) == len(recording.samples)
