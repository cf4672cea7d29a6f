import csv
import gzip
import os
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from carelens.core.streams import MOTION_CHANNELS
from carelens.edge.spool import Spool
from carelens.engines.camera.motion_extractor import COLUMNS
from carelens.engines.camera.simulation import MovingPatch, simulate_frames
from carelens_cli import camera_runner
from harness.camera import (
    HAND_PATCH,
    RtspCamera,
    detect_fixed_person,
    serve_in_thread,
    write_simulated_video,
    write_video,
)
from harness.programs import find_free_port

START_S = 1_767_225_600  # 2026-01-01, midnight UTC


@pytest.fixture(autouse=True)
def _perfect_detector(monkeypatch):
    monkeypatch.setattr(camera_runner, "load_detector", lambda _: detect_fixed_person)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_simulated_video(
        tmp_path_factory.mktemp("video") / "room 12:30.avi", HAND_PATCH
    )


@pytest.fixture
def run_offline(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(camera_runner, "RETRY_TIMEOUT_S", 0)
    server_args = ["--url", f"http://127.0.0.1:{find_free_port()}", "--key", "cld_x"]
    return lambda *args: run_cli(
        "camera", "run", *args, *server_args, "--spool", tmp_path
    )


def get_column(rows, name):
    return np.array([float(row[name]) for row in rows])


@pytest.mark.parametrize(("rate", "step_s"), [(5, 0.2), (25, 0.08), (30, 0.1)])
def test_any_frame_rate_gives_even_rows_and_one_speed(run_cli, tmp_path, rate, step_s):
    video = write_simulated_video(
        tmp_path / "room.mp4", HAND_PATCH, seconds=1, rate=rate
    )

    rows = run_cli("camera", "extract", video).rows

    assert {"time", *MOTION_CHANNELS, "object_cup"} <= set(rows[0])
    assert np.diff(get_column(rows, "time")) == pytest.approx(step_s)
    assert get_column(rows, "right_speed").mean() == pytest.approx(20, rel=0.1)


def test_sides_can_be_swapped(run_cli, video):
    rows = run_cli("camera", "extract", video, "--swap-sides").rows

    assert get_column(rows, "left_speed").all()
    assert not get_column(rows, "right_speed").any()


def test_depth_leaves_out_what_moves_behind_the_person(run_cli, tmp_path):
    curtain_patch = MovingPatch(355, 300, velocity_y_px_s=60)
    video = write_simulated_video(
        tmp_path / "room.avi", HAND_PATCH, curtain_patch, seconds=0.6
    )
    depth_mm = np.full((240, 320), 3000, np.uint16)
    depth_mm[50:200, 100:170] = 2000
    depth = write_video(tmp_path / "depth.mkv", [depth_mm] * 6)

    rows_without_depth = run_cli("camera", "extract", video).rows
    rows = run_cli("camera", "extract", video, "--depth", depth).rows

    assert get_column(rows_without_depth, "left_speed") == pytest.approx(60, rel=0.1)
    assert not get_column(rows, "left_speed").any()
    assert get_column(rows, "speed") == pytest.approx(20, rel=0.1)
    assert get_column(rows, "density") == pytest.approx(
        get_column(rows, "motion") / (140 * 300), abs=1e-4
    )


@pytest.mark.parametrize(
    ("image", "count", "rate", "expected_message"),
    [
        (np.ones((48, 64, 3), np.uint8), 20, 10, "must be 16-bit grey"),
        (np.ones((48, 64), np.uint16), 20, 5, "has 5 frames a second"),
        (np.ones((48, 64), np.uint16), 3, 10, "ends before the video does"),
    ],
)
def test_an_invalid_depth_video_is_reported(
    run_cli, video, tmp_path, image, count, rate, expected_message
):
    depth = write_video(tmp_path / "depth.mkv", [image] * count, rate)

    result = run_cli("camera", "extract", video, "--depth", depth)

    assert (result.status, f"depth: {expected_message}" in result.stderr) == (2, True)


def test_an_invalid_video_is_reported_in_one_line(run_cli, tmp_path):
    (tmp_path / "notes.mp4").write_text("time,motion\n")
    write_simulated_video(tmp_path / "photo.avi", seconds=0.1)

    for name, expected_message in {
        "absent.mp4": "no such file",
        "notes.mp4": "is not a video that can be read",
        "photo.avi": "has no two frames within a second of each other",
    }.items():
        result = run_cli("camera", "extract", tmp_path / name)
        assert (result.status, result.stdout) == (2, "")
        assert result.stderr == f"carelens: {tmp_path / name}: {expected_message}\n"


def test_a_truncated_video_gives_its_readable_rows_and_a_warning(run_cli, tmp_path):
    video = write_simulated_video(tmp_path / "room.avi", HAND_PATCH, seconds=4)
    os.truncate(video, video.stat().st_size // 3)

    result = run_cli("camera", "extract", video)

    assert 0 < len(result.rows) < 20
    assert "cannot be read past" in result.stderr


def test_a_file_is_stored_once_however_often_it_is_run(run_cli, site, tmp_path):
    images = [frame.bgr for frame in simulate_frames(HAND_PATCH, seconds=2)]
    images[10:] = [image // 2 for image in images[10:]]  # A light goes out.
    video = write_video(tmp_path / "room.avi", images, codec="mp4v")
    device = site.add_device("motion", resident_id=site.add_resident())
    server_args = [
        "--url",
        site.url,
        "--key",
        device.token,
        "--spool",
        tmp_path / "spool",
    ]
    os.utime(video, (START_S + 2, START_S + 2))

    assert run_cli("camera", "run", video, *server_args).status == 0
    start_args = ["--start", "2026-01-01T09:00", "--timezone", "Asia/Tokyo"]
    assert run_cli("camera", "run", video, *server_args, *start_args).status == 0

    text = site.admin.get(f"/devices/{device.id}/samples")
    stored_rows = list(csv.DictReader(text.splitlines()))
    extracted_rows = run_cli("camera", "extract", video).rows
    assert get_column(stored_rows, "time") - START_S == pytest.approx(
        get_column(extracted_rows, "time"), abs=1e-5
    )
    for name in COLUMNS:
        assert [row[name] for row in stored_rows] == [
            row[name] for row in extracted_rows
        ]
    assert stored_rows[9]["motion"] == ""


@pytest.mark.skipif(sys.platform != "linux", reason="counts bytes in /proc")
def test_no_frame_is_written_or_sent(run_offline, video, tmp_path):
    def count_bytes_written():
        """Return the kernel's count of bytes that this process wrote to any file."""
        return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])

    # Warm up, because the first import writes bytecode files.
    run_offline(video)
    bytes_before = count_bytes_written()
    result = run_offline(video)
    bytes_written = count_bytes_written() - bytes_before

    frame = next(simulate_frames(HAND_PATCH, seconds=1)).bgr
    thumbnail = cv2.imencode(".jpg", cv2.resize(frame, (80, 60)))[1]
    assert 0 < bytes_written < len(thumbnail)
    assert (result.status, "rows wait in" in result.stderr) == (1, True)
    # A batch is, byte for byte, what the client posts.
    spool = Spool(tmp_path)
    assert len(spool.list_pending()) == len(list(tmp_path.iterdir())) == 2
    header, *lines = gzip.decompress(
        spool.read(spool.list_pending()[0]).gzipped_body
    ).split()
    assert header.decode().split(",") == ["time", *COLUMNS]
    assert np.loadtxt(lines, delimiter=",").shape == (19, 1 + len(COLUMNS))


def test_a_stopped_service_keeps_its_last_rows(video, tmp_path):
    program = (
        "from carelens_cli import camera_runner, main; from harness import camera;"
        "camera_runner.load_detector = lambda _: lambda picture: print(flush=True) or "
        "camera.detect_fixed_person(picture); main.main()"
    )
    with serve_in_thread(RtspCamera(video)) as camera:
        settings = {
            "CARELENS_CAMERA": camera.url,
            "CARELENS_URL": f"http://127.0.0.1:{find_free_port()}",
            "CARELENS_KEY": "cld_x",
        }
        with subprocess.Popen(
            [sys.executable, "-c", program, "camera", "run", "--spool", tmp_path],
            env=os.environ | settings,
            cwd=Path(__file__).parents[2],
            stdout=subprocess.PIPE,
        ) as service:
            for _ in range(2):
                service.stdout.readline()
            service.send_signal(signal.SIGTERM)
            assert service.wait(60) == 0

    assert len(Spool(tmp_path).list_pending()) == 1


def test_options_that_do_not_suit_the_source_are_refused(run_offline, video):
    camera = f"rtsp://127.0.0.1:{find_free_port()}/room"
    unreachable_url = f"http://127.0.0.1:{find_free_port()}/v1/forecast"

    assert "for a file" in run_offline(camera, "--start", "2026-01-01").stderr
    assert (
        "for a live camera"
        in run_offline(video, "--weather-url", unreachable_url).stderr
    )
    assert "a latitude" in run_offline(camera, "--weather-url", unreachable_url).stderr


def test_without_the_extra_the_rest_loads_and_one_line_says_what_to_install():
    program = (
        "import sys; sys.modules['cv2'] = sys.modules['safetensors'] = None;"
        "import carelens_web.app, carelens_workers.job_table;"
        "from carelens_cli.main import main; main()"
    )
    command = [sys.executable, "-c", program, "camera", "extract", "room.mp4"]

    result = subprocess.run(command, capture_output=True, text=True)

    [line] = result.stderr.splitlines()
    assert (result.returncode, 'pip install ".[camera]"' in line) == (2, True)


def test_frames_above_the_pixel_limit_are_refused(run_cli, video, monkeypatch):
    monkeypatch.setattr("carelens.edge.camera.video.MAX_FRAME_PIXELS", 1000)

    result = run_cli("camera", "extract", video)

    assert result.status == 2
    assert "exceed the limit of 1,000 pixels" in result.stderr
