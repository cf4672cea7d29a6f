import pytest

from carelens.core.errors import InputError
from carelens.core.streams import Stream
from carelens.formats.archives import InputFile
from carelens.formats.parse_types import ParseOptions
from carelens.formats.recordings import parse_recording
from harness.motion import LONDON

HISTORY_CSV = """entity_id,state,last_changed
binary_sensor.living_room_motion_sensor_occupancy,on,2026-07-01T00:00:00.000Z
binary_sensor.living_room_motion_sensor_occupancy,off,2026-07-01T00:01:00.000Z
binary_sensor.living_room_motion_sensor_occupancy,on,2026-07-01T08:00:00.250Z
binary_sensor.living_room_motion_battery,on,2026-07-01T08:30:00.000Z
binary_sensor.front_door_contact,off,2026-07-01T00:00:00.000Z
binary_sensor.front_door_contact,on,2026-07-01T09:00:00.000Z
binary_sensor.front_door_contact,unavailable,2026-07-01T09:10:00.000Z
binary_sensor.front_door_contact,on,2026-07-01T09:11:00.000Z
binary_sensor.fridge_door,on,2026-07-01T07:00:00.000Z
light.kitchen_motion,on,2026-07-01T07:00:00.000Z
"""


@pytest.mark.parametrize(
    "content",
    [
        HISTORY_CSV.encode(),
        HISTORY_CSV.replace(",", ";").upper().encode("utf-16"),
        HISTORY_CSV.replace("Z", "").encode(),
    ],
)
def test_each_turning_on_of_a_sensor_is_one_event(content):
    recording = parse_recording([InputFile("", content)], None, ParseOptions(LONDON))
    samples = recording.samples

    assert recording.stream is Stream.ROOMS
    assert list(
        zip(
            map(recording.time_format.format_time, samples.time_us),
            *samples.texts.values(),
            strict=True,
        )
    ) == [
        ("2026-07-01T08:00:00+01:00", "fridge_door", "contact"),
        ("2026-07-01T09:00:00.250000+01:00", "living_room", "motion"),
        ("2026-07-01T10:00:00+01:00", "front_door", "exit"),
    ]


def test_a_state_called_time_is_not_taken_for_the_header_of_an_empty_file():
    content = f"{HISTORY_CSV}sensor.display,time,2026-07-01T10:00:00.000Z\n".encode()

    assert (
        len(
            parse_recording(
                [InputFile("", content)], Stream.ROOMS, ParseOptions()
            ).samples
        )
        == 3
    )


def test_a_history_of_other_entities_is_rejected():
    content = b"entity_id,state,last_changed\nsensor.power,80,2026-07-01T00:00:00Z\n"

    with pytest.raises(InputError, match="no motion or door sensor"):
        parse_recording([InputFile("", content)], Stream.ROOMS, ParseOptions())


def test_on_after_unavailable_is_an_event_and_an_unknown_sensor_is_kept():
    states = ["unknown", "on", "off", "unavailable", "on"]
    rows = (
        f"binary_sensor.x1,{state},2026-07-01T09:0{n}:00Z"
        for n, state in enumerate(states)
    )
    content = "\n".join(["entity_id,state,last_changed", *rows]).encode()

    recording = parse_recording([InputFile("", content)], Stream.ROOMS, ParseOptions())

    assert recording.samples.texts["kind"].tolist() == ["unknown"] * 2
    assert "no known type" in recording.notes[0]
