"""Inputs that are read in blocks, or refused at a limit."""

import gzip
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Event, Semaphore
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from carelens.core.clock import to_us
from carelens.core.errors import InputError, TooLargeError
from carelens.core.streams import Stream
from carelens.formats import blocks
from carelens.formats.day_partitions import open_day_partitions
from carelens.formats.files import MEGABYTE, decompress_gzip
from carelens.formats.parse_types import ParseOptions
from carelens.formats.recordings import iter_recording_blocks, open_recording
from carelens_services.ingest import service
from tests.formats.test_recordings import parse_motion_samples

BERLIN = ZoneInfo("Europe/Berlin")


def build_log(times, time_format):
    rows = (
        f'{time.astimezone(BERLIN):{time_format}},{index % 7},"a\nb"\n'
        for index, time in enumerate(times)
    )
    return "Log\ntime,motion,activity\n" + "".join(rows)


@pytest.mark.parametrize("block_bytes", [150, 290, 410, 700])
def test_blocks_keep_the_repeated_autumn_hour(monkeypatch, block_bytes):
    start = datetime(2025, 10, 25, 23, 30, tzinfo=UTC)
    times = [start + timedelta(minutes=5 * index) for index in range(36)]
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)

    samples = parse_motion_samples(build_log(times, "%F %R"))

    assert samples.time_us.tolist() == list(map(to_us, times))
    assert set(samples.texts["activity"]) == {"a\nb"}


def test_days_are_whole_and_sorted_whatever_the_row_order(monkeypatch, tmp_path):
    start = datetime(2026, 3, 1, tzinfo=BERLIN)
    times = [start + timedelta(hours=index) for index in range(24 * 20)]
    path = tmp_path / "log.csv.gz"
    log = build_log(times[1::2] + times[::2], "%m/%d/%Y %R").replace('"a\nb"', "a")
    path.write_bytes(gzip.compress(log.encode()))
    expected = open_recording(path, None, ParseOptions(BERLIN)).samples.sort_by_time()
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1600)

    with open_day_partitions(path, Stream.MOTION, BERLIN) as partitions:
        days = list(partitions)

    assert len(list(iter_recording_blocks(path, None, ParseOptions(BERLIN)))) > 5
    assert [len(day) for day in days] == [24] * 20
    motion = np.concatenate([day.numbers["motion"] for day in days])
    assert motion.tolist() == expected.numbers["motion"].tolist()


def test_an_error_in_a_later_block_has_the_files_line_number(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 100)

    with pytest.raises(InputError, match="line 302: motion: 'x'"):
        parse_motion_samples("time,motion\n" + "5,1\n" * 300 + "6,x\n")


@pytest.mark.parametrize("size_mb", [3, 20])
def test_a_huge_cell_is_refused(size_mb):
    with pytest.raises(TooLargeError, match="1 MB"):
        parse_motion_samples(b"time,motion\n1," + b"7" * size_mb * MEGABYTE)


def test_an_oversized_gzip_is_refused_without_being_held():
    content = gzip.compress(bytes(10 * MEGABYTE)) * 21
    tracemalloc.start()
    with pytest.raises(TooLargeError, match="200 MB"):
        decompress_gzip(content, max_bytes=200 * MEGABYTE)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak_bytes < 50 * MEGABYTE


def test_large_bodies_take_turns_while_a_small_one_is_stored(site, monkeypatch):
    device = site.add_device("motion", resident_id=site.add_resident("Ada"))
    row = "1767225600,1\n"
    rows = "".join(f"{1_767_225_601 + second},1\n" for second in range(400_000))
    large_body = gzip.compress(f"time,motion\n{rows}".encode())
    parse_batch, entered, release = service.parse_batch, Semaphore(0), Event()

    def parse_after_release(database, device, body, options):
        if body == large_body:
            entered.release()
            release.wait(30)
        return parse_batch(database, device, body, options)

    monkeypatch.setattr(service, "parse_batch", parse_after_release)
    with ThreadPoolExecutor() as pool:
        posts = [
            pool.submit(device.post, "/ingest/motion", content=large_body)
            for _ in range(2)
        ]
        assert entered.acquire(timeout=30)
        small_body = gzip.compress(f"time,motion\n{row}".encode())
        assert device.post("/ingest/motion", content=small_body)["accepted"] == 1
        has_second_entered = entered.acquire(timeout=0.3)
        release.set()

    assert not has_second_entered
    assert [post.result()["accepted"] for post in posts] == [400_000] * 2
