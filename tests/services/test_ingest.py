import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import func, select

from carelens.core.clock import get_utc_now
from carelens.formats import blocks
from carelens_services.telemetry.samples import compaction
from carelens_services.telemetry.samples.export import WINDOW_ROWS
from carelens_services.telemetry.samples.models import Chunk

START_S = 1_767_225_600  # 2026-01-01, midnight UTC


@pytest.fixture
def camera(agency):
    return agency.add_device("motion", resident_id=agency.add_resident())


def build_batch(times, values):
    return {"time": times, "channels": {"motion": values}}


def fetch_stored_rows(agency, device, **time_range):
    text = agency.admin.get(f"/devices/{device.id}/samples", params=time_range)
    return [tuple(map(_parse_cell, line.split(","))) for line in text.splitlines()[1:]]


def _parse_cell(text):
    try:
        return float(text)
    except ValueError:
        return text


def test_repeated_overlapping_and_reordered_batches_are_stored_once(agency, camera):
    late_batch = build_batch([START_S + 1, START_S + 2, START_S + 3], [1, 2, 3])
    with ThreadPoolExecutor(4) as executor:
        responses = list(executor.map(camera.send_samples, [late_batch] * 4))
    camera.send_samples(build_batch([START_S, START_S + 1], [0, 1]))

    assert [response["accepted"] for response in responses] == [3] * 4
    assert fetch_stored_rows(agency, camera) == [(START_S + n, n) for n in range(4)]
    assert fetch_stored_rows(agency, camera, start=START_S + 1, end=START_S + 3) == [
        (START_S + 1, 1),
        (START_S + 2, 2),
    ]


def test_compaction_leaves_fewer_chunks_and_the_same_stream(agency, camera):
    for offset_s in range(0, 20, 2):
        camera.send_samples(
            build_batch(
                [START_S + offset_s + n for n in range(3)], [offset_s, 7, offset_s + 2]
            )
        )
    rows_before = fetch_stored_rows(agency, camera)
    agency.run_jobs()

    with agency.open_scope() as scope:
        assert scope.session.scalar(select(func.count(Chunk.id))) == 1
    assert len(rows_before) == 21
    assert fetch_stored_rows(agency, camera) == rows_before


def test_compaction_shrinks_days_in_steps_and_recognises_a_resent_one(
    agency, camera, monkeypatch
):
    monkeypatch.setattr(compaction, "TIME_BUDGET_S", 0)
    steps = np.random.default_rng(0).integers(-50, 50, 60_000)
    batch = build_batch(
        (START_S + 4 * np.arange(len(steps))).tolist(),
        (np.abs(steps.cumsum()) / 1000).tolist(),
    )

    def list_chunk_sizes():
        with agency.open_scope() as scope:
            return scope.all(select(func.length(Chunk.data)).order_by(Chunk.last_us))

    camera.send_samples(batch)
    rows, received_sizes = fetch_stored_rows(agency, camera), list_chunk_sizes()
    agency.run_jobs()
    compact_sizes = list_chunk_sizes()
    camera.send_samples(batch)
    agency.run_jobs()

    assert sum(compact_sizes) < sum(received_sizes) / 2
    assert list_chunk_sizes() == compact_sizes
    assert fetch_stored_rows(agency, camera) == rows


def test_a_file_that_is_parsed_in_blocks_is_stored_as_if_whole(
    agency, camera, monkeypatch
):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200)
    rows = [(START_S + index // 7, index * 37 % 101) for index in range(100)]
    lines = [f"{time_s},{value}" for time_s, value in rows]
    lines[5:5] = lines[90:90] = ["4102444800,1"]

    response = camera.send_samples("\n".join(["time,motion", *lines]))

    assert (response["accepted"], response["rejected"]) == (100, 2)
    assert len(response["causes"]) == 1
    assert fetch_stored_rows(agency, camera) == rows


def test_different_samples_that_share_a_time_all_stay(agency, camera):
    tied_batch = build_batch([START_S] * 3 + [START_S + 0.03] * 3, [5, 3, 4, 9, 8, 7])
    camera.send_samples(tied_batch)
    camera.send_samples(tied_batch)

    assert [value for _, value in fetch_stored_rows(agency, camera)] == [
        5,
        3,
        4,
        9,
        8,
        7,
    ]


@pytest.mark.parametrize(("scale", "unit"), [(1e3, "milli"), (1e9, "nano")])
def test_times_in_another_unit_are_refused_by_name(agency, camera, scale, unit):
    problem = camera.send_samples(build_batch([START_S * scale], [1]), status=422)

    assert problem["errors"][0]["field"] == "time"
    assert f"{unit}seconds" in problem["detail"]
    assert fetch_stored_rows(agency, camera) == []


def test_a_time_in_1970_or_2070_is_refused_and_last_seen_stays(agency, camera):
    response = camera.send_samples(
        build_batch([12, START_S, START_S + 1, 3_155_760_000], [1, 2, 3, 4])
    )
    device_before = agency.admin.get(f"/devices/{camera.id}")
    invalid_only_response = camera.send_samples(build_batch([3_155_760_000], [4]))

    assert (response["accepted"], response["rejected"]) == (2, 2)
    assert (invalid_only_response["accepted"], invalid_only_response["rejected"]) == (
        0,
        1,
    )
    assert device_before["last_sample_at"] == "2026-01-01T00:00:01Z"
    device_after = agency.admin.get(f"/devices/{camera.id}")
    assert device_after["last_sample_at"] == device_before["last_sample_at"]


def test_the_latest_sample_is_the_one_measured_last(agency, camera):
    camera.send_samples(build_batch([START_S + 60], [1]))
    camera.send_samples(build_batch([START_S], [1]))

    device = agency.admin.get(f"/devices/{camera.id}")
    assert device["last_sample_at"] == "2026-01-01T00:01:00Z"


@pytest.mark.parametrize("null_literal", ["null", "NaN"])
def test_a_null_drops_only_that_value(agency, camera, null_literal):
    channels = f'{{"motion": [1, 2], "luma": [{null_literal}, 9]}}'
    response = camera.send_samples(
        f'{{"time": [{START_S}, {START_S + 1}], "channels": {channels}}}'
    )

    assert response["rejected"] == 1
    assert fetch_stored_rows(agency, camera) == [(START_S, 1, ""), (START_S + 1, 2, 9)]


def test_json_files_and_gzip_give_one_stream(agency, camera):
    file = f"time,motion\n{START_S},1\n{START_S + 1},2\n".encode()
    camera.send_samples(file)
    camera.send_samples(gzip.compress(file))
    camera.send_samples(
        gzip.compress(json.dumps(build_batch([START_S, START_S + 1], [1, 2])).encode())
    )
    camera.post("/ingest/motion", files={"file": ("log.csv", file)})

    assert fetch_stored_rows(agency, camera) == [(START_S, 1), (START_S + 1, 2)]


def test_an_empty_batch_is_a_heartbeat(agency, camera):
    response = camera.send_samples({"time": [], "channels": {}})

    device = agency.admin.get(f"/devices/{camera.id}")
    assert (response["accepted"], response["rejected"]) == (0, 0)
    assert device["last_contact_at"] > f"{get_utc_now():%Y-%m-%d}"
    assert device["last_sample_at"] is None


def test_relative_times_need_a_start(agency, camera):
    file = "time,motion\n0,1\n1.5,2\n"
    assert "start" in camera.send_samples(file, status=422)["detail"]
    camera.send_samples(file, start="2026-01-01T00:00:00Z")

    assert fetch_stored_rows(agency, camera) == [(START_S, 1), (START_S + 1.5, 2)]


def test_times_with_no_offset_are_in_the_residents_zone(agency):
    resident = agency.add_resident(timezone="Asia/Tokyo")
    hub = agency.add_device("rooms", resident_id=resident)
    hub.send_samples("time,room\n2026-01-01 09:00:00,hall\n")

    assert fetch_stored_rows(agency, hub)[0][:2] == (START_S, "hall")


def test_the_repeated_hour_when_clocks_go_back_holds_two_events(agency):
    hub = agency.add_device("rooms", resident_id=agency.add_resident())
    hub.send_samples(
        "time,room\n2025-10-26T02:30+02:00,hall\n2025-10-26T02:30+01:00,hall\n"
    )

    first_row, second_row = fetch_stored_rows(agency, hub)
    assert second_row[0] - first_row[0] == 3600


@pytest.mark.parametrize(
    ("body", "field", "expected_message"),
    [
        (build_batch([START_S, START_S + 1], [1]), "motion", "2 times"),
        (build_batch([START_S], ["much"]), "motion", "number"),
        (build_batch([START_S], [-4]), "motion", "negative"),
        ({"channels": {"motion": [1]}}, "time", ""),
        (f"time,motion\n{START_S},1\nnoon,2\n", "time", "line 3"),
        (f"time,pulse\n{START_S},1\n", "motion", ""),
        (b"\x1f\x8b\x08 cut short", "body", "gzip"),
    ],
)
def test_a_validation_error_names_the_field_and_stores_nothing(
    agency, camera, body, field, expected_message
):
    problem = camera.send_samples(body, status=422)

    assert field in problem["errors"][0]["field"]
    assert expected_message in problem["detail"]
    assert fetch_stored_rows(agency, camera) == []
    assert agency.admin.get(f"/devices/{camera.id}")["last_contact_at"] is None


def test_a_key_writes_its_own_stream_until_it_is_revoked(agency, camera):
    camera.post("/ingest/rooms", {}, status=403)
    camera.get("/residents", status=401)
    agency.admin.post("/ingest/motion", {}, status=401)
    agency.admin.delete(f"/devices/{camera.id}/key")
    camera.send_samples(build_batch([START_S], [1]), status=401)

    camera.token = agency.admin.post(f"/devices/{camera.id}/key")["key"]
    assert camera.send_samples(build_batch([START_S], [1]))["accepted"] == 1


def test_an_oversized_body_is_refused_before_it_is_read(camera):
    headers = {"Content-Length": str(2**30)}
    problem = camera.post("/ingest/motion", content=b"", headers=headers, status=413)

    assert "256 MB" in problem["detail"]


def test_a_long_stream_downloads_whole_where_its_chunks_overlap(agency, camera):
    for offset_s in (0, 0.5):
        times = [START_S + offset_s + second for second in range(WINDOW_ROWS * 2 // 3)]
        camera.send_samples(build_batch(times, [1] * len(times)))

    lines = agency.admin.get(f"/devices/{camera.id}/samples").split()[1:]

    assert len(lines) == len(set(lines)) == 2 * len(times)
    assert lines == sorted(lines)
