"""Tests of the spool with low disk space and with a damaged batch file."""

import logging
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from carelens.core.samples import Samples
from carelens.core.streams import Stream
from carelens.edge import uploads
from carelens.edge.camera.agent import LiveSpool
from carelens.edge.client import DeviceClient
from carelens.edge.spool import Spool, SpoolFullError

START_S = 1_767_225_600  # 2026-01-01, midnight UTC
SAMPLES = Samples(np.arange(3) + START_S * 10**6, {"motion": np.ones(3, np.float32)})


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """A fake disk with `size` bytes of capacity for the directory `spool`."""
    disk = SimpleNamespace(size=10_000, spool=tmp_path / "spool")

    def get_disk_usage(directory):
        used_bytes = sum(path.stat().st_size for path in directory.iterdir())
        return SimpleNamespace(free=disk.size - used_bytes)

    monkeypatch.setattr(shutil, "disk_usage", get_disk_usage)
    return disk


def test_on_a_low_disk_the_spool_leaves_half_free_and_retains_its_batches(disk):
    spool = Spool(disk.spool)
    batch_paths = [spool.add(Stream.MOTION, os.urandom(1000), {}) for _ in range(4)]

    with pytest.raises(SpoolFullError, match="nearly full"):
        spool.add(Stream.MOTION, os.urandom(1000), {})

    assert sorted(disk.spool.iterdir()) == batch_paths
    batch_paths[0].unlink()
    assert spool.add(Stream.MOTION, os.urandom(1000), {}).exists()


def test_a_file_that_does_not_fit_is_rejected_entirely(
    disk, run_cli, site, tmp_path, monkeypatch
):
    monkeypatch.setattr(uploads, "BATCH_ROWS", 1)
    rows = "".join(f"{START_S + second},1\n" for second in range(100))
    (file := tmp_path / "log.csv").write_text(f"time,motion\n{rows}")
    server_args = ["--url", site.url, "--key", site.add_device("motion").token]

    result = run_cli("send", file, *server_args, "--spool", disk.spool)

    assert (result.status, "nearly full" in result.stderr) == (2, True)
    assert list(disk.spool.iterdir()) == []


def test_a_live_camera_says_how_many_rows_did_not_fit(disk, site, caplog):
    client = DeviceClient(site.url, site.add_device("motion").token, disk.spool)
    live_spool, disk.size = LiveSpool(client), 0

    live_spool.add(SAMPLES)
    live_spool.add(SAMPLES)
    disk.size = 10_000
    live_spool.add(SAMPLES)

    log_records = [
        record for record in caplog.records if record.name.startswith("carelens.edge")
    ]
    assert [record.levelno for record in log_records] == [
        logging.ERROR,
        logging.WARNING,
    ]
    assert "6 rows were lost" in log_records[1].getMessage()
    assert [delivery.accepted for delivery in client.deliver(retry_timeout_s=0)] == [3]


def test_a_damaged_batch_is_quarantined_and_blocks_no_other(site, tmp_path):
    client = DeviceClient(site.url, site.add_device("motion").token, tmp_path / "spool")
    client.add(Stream.MOTION, SAMPLES).write_bytes(b"\0" * 64)
    client.add(Stream.MOTION, SAMPLES)

    damaged_delivery, valid_delivery = client.deliver(retry_timeout_s=0)

    assert (damaged_delivery.path.exists(), "damaged" in damaged_delivery.refusal) == (
        True,
        True,
    )
    assert (valid_delivery.accepted, client.spool.list_pending()) == (3, [])
