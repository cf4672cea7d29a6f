import pytest

from carelens.edge import uploads
from carelens.edge.directory_watcher import DirectoryWatcher
from harness.programs import find_free_port

START_S = 1_767_225_600  # 2026-01-01, midnight UTC


@pytest.fixture
def camera(site):
    return site.add_device(
        "motion", resident_id=site.add_resident(timezone="Asia/Tokyo")
    )


@pytest.fixture
def send_files(run_cli, site, camera, tmp_path):
    def run_send(*contents, url=site.url, key=camera.token, options=()):
        files = [tmp_path / f"{index}.csv" for index in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_text(content)
        spool_args = ["--spool", tmp_path / "spool", "--patience", 0]
        return run_cli(
            "send", *files, "--url", url, "--key", key, *spool_args, *options
        )

    return run_send


def fetch_stored_times(site, camera):
    lines = site.admin.get(f"/devices/{camera.id}/samples").splitlines()[1:]
    return [float(line.split(",")[0]) - START_S for line in lines]


def test_a_file_is_sent_and_counted(send_files, site, camera):
    [row] = send_files(
        f"time,motion\n{START_S},1\n{START_S + 1},NaN\n3155760000,2\n"
    ).rows

    assert (row["accepted"], row["rejected"]) == ("1", "2")
    assert fetch_stored_times(site, camera) == [0]


def test_local_times_are_read_where_the_resident_lives(send_files, site, camera):
    send_files("time,motion\n2026-01-01 09:00:05,1\n")

    assert fetch_stored_times(site, camera) == [5]


def test_relative_files_need_a_start_and_follow_one_another(send_files, site, camera):
    file = "time,motion\n0,1\n10,1\n"
    failed_result = send_files(file)
    assert (failed_result.status, "--start" in failed_result.stderr) == (2, True)

    send_files(file, file, options=["--start", "2026-01-01T00:00Z"])
    assert fetch_stored_times(site, camera) == [0, 10, 70, 80]


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (
            [
                f"2025-10-26 {local_time}"
                for local_time in ("00:50", "01:20", "01:50", "01:20", "01:50", "02:20")
            ],
            [],
        ),
        (range(0, 6 * 1800, 1800), ["--start", "2025-10-26T00:50"]),
    ],
    ids=["local times", "a local start"],
)
def test_the_night_that_clocks_go_back_survives_being_cut_into_batches(
    times, options, send_files, site, monkeypatch
):
    monkeypatch.setattr(uploads, "BATCH_ROWS", 1)
    london_camera = site.add_device("motion", resident_id=site.add_resident())
    rows = "".join(f"{time},1\n" for time in times)

    send_files(f"time,motion\n{rows}", key=london_camera.token, options=options)

    first_time, *later_times = fetch_stored_times(site, london_camera)
    assert [(time - first_time) / 1800 for time in later_times] == [1, 2, 3, 4, 5]


def test_undelivered_batches_stay_in_the_spool_for_the_next_send(
    send_files, site, camera
):
    unreachable_url = f"http://127.0.0.1:{find_free_port()}"
    assert send_files(f"time,motion\n{START_S},1\n", url=unreachable_url).status == 1
    assert fetch_stored_times(site, camera) == []

    assert send_files().status == 0
    assert fetch_stored_times(site, camera) == [0]


def test_one_bad_file_sends_none(send_files, site, camera):
    result = send_files(f"time,motion\n{START_S},1\n", f"time,motion\n{START_S},many\n")

    assert result.status == 2
    assert result.stderr.endswith("1.csv, line 2: motion: 'many' is not a number\n")
    assert (send_files().status, fetch_stored_times(site, camera)) == (0, [])


def test_a_wrong_key_or_stream_is_named(send_files):
    assert (
        "key: is wrong"
        in send_files(f"time,motion\n{START_S},1\n", key="cld_wrong").stderr
    )
    assert (
        "writes motion, not rooms" in send_files(f"time,room\n{START_S},hall\n").stderr
    )


def test_a_watched_file_is_offered_once_when_it_has_stopped_growing(tmp_path):
    directory = tmp_path / "recorder"
    directory.mkdir()
    watcher, file = (
        DirectoryWatcher(directory, tmp_path / "sent"),
        directory / "walk.csv",
    )

    poll_results = []
    for content in ("time", "time,more", None, None):
        if content:
            file.write_text(content)
        poll_results.append(list(watcher.iter_finished_files()))

    assert poll_results == [[], [], [file], []]
