import json

import pytest

from carelens.formats.samples_csv import encode_samples_csv
from tests.support.home import (
    build_events,
    merge_samples,
    remove_events,
    simulate_room_log,
    to_time_us,
)


@pytest.fixture
def save_file(tmp_path):
    def write_content(content, name="home.csv"):
        text = content if isinstance(content, str) else None
        data = text.encode() if text else encode_samples_csv(content, local_times=True)
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write_content


def test_score_prints_every_date(run_cli, save_file):
    path = save_file(simulate_room_log([*range(15), 16], {16: {"restless": 1}}))

    rows = run_cli("home", "score", path).rows

    assert list(rows[0]) == ["file", "date", "score", "restless", "level", "reasons"]
    assert [row["level"] for row in rows[13:]] == [
        "learning",
        "normal",
        "no_data",
        "alert",
    ]
    assert float(rows[-1]["restless"]) > float(rows[-3]["restless"])


def test_check_names_kind_and_room(run_cli, save_file):
    path = save_file(
        merge_samples(
            simulate_room_log(range(16)),
            build_events("kitchen", [to_time_us(15, "00:45")]),
        )
    )
    labels = save_file(
        "Start;End;Activity\n2026-01-20 23:00;2026-01-20 23:59;Bath\n", "a.csv"
    )
    rooms = {"activities": [{"name": "bath", "rooms": ["bathroom"]}]}
    plan = save_file(json.dumps(rooms), "plan.json")

    [jump_row] = run_cli("home", "check", path).rows
    rows = run_cli("home", "check", path, "--activities", labels, "--plan", plan).rows

    assert (jump_row["start"], jump_row["kind"]) == ("2026-01-20T00:45:00", "jump")
    assert jump_row["room"] == "kitchen"
    assert (rows[-1]["kind"], rows[-1]["room"]) == ("conflict", "bedroom")


@pytest.mark.parametrize("command", ["score", "urgent"])
def test_the_file_with_too_many_rooms_is_named(run_cli, save_file, command):
    rows = "".join(f"2026-01-05T10:00,room {n}\n" for n in range(101))
    many_rooms_path = save_file(f"time,room\n{rows}", "block.csv")

    result = run_cli(
        "home", command, save_file(simulate_room_log([0])), many_rooms_path
    )

    assert (result.status, result.stdout) == (2, "")
    assert f"{many_rooms_path}: room: more than 100 different rooms" in result.stderr


def test_urgent_replays_the_alerts(run_cli, save_file):
    still_log = remove_events(
        simulate_room_log(range(3)), to_time_us(1, "10:00"), to_time_us(1, "17:00")
    )
    path = save_file(
        merge_samples(still_log, build_events("lounge", [to_time_us(1, "10:00")]))
    )

    [row] = run_cli("home", "urgent", path).rows

    assert (row["kind"], row["raised"]) == ("stillness", "2026-01-06T14:00:00")
    assert row["ended"].startswith("2026-01-06T17:")


@pytest.mark.parametrize(
    ("option", "content", "expected_message"),
    [
        ("--plan", '{"doors": [{"between": ["a"]}]}', "doors.0.between"),
        ("--plan", "rooms", "Invalid JSON"),
        ("--activities", "activity\nsleep\n", "needs start and end"),
        (
            "--activities",
            "start,end,activity\n46027.1,46027.2,nap\n",
            "no activity falls",
        ),
        ("--activities", "start,end,activity\n9,5,nap\n", "line 2: end"),
    ],
)
def test_a_bad_side_file_is_named_with_its_cause(
    run_cli, save_file, option, content, expected_message
):
    path, option_path = save_file(simulate_room_log([0])), save_file(content, "side")

    result = run_cli("home", "check", path, option, option_path)

    assert (result.status, result.stdout) == (2, "")
    assert str(option_path) in result.stderr
    assert expected_message in result.stderr
