"""Input past each stated limit, against a real server whose memory is capped."""

import gzip
import resource

import httpx
import psutil
import pytest

from harness.programs import find_free_port, run_process, wait_until
from harness.traffic import (
    CLI_COMMAND,
    create_device,
    create_first_admin,
    get_clean_environment,
)

MEGABYTE = 2**20
HEADROOM_BYTES = 1200 * MEGABYTE
START_S = 1_767_225_600  # 2026-01-01, midnight UTC


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    port, home = find_free_port(), tmp_path_factory.mktemp("limits")
    settings = {"CARELENS_HOME": str(home), "CARELENS_REQUESTS_PER_MINUTE": "40"}
    environment = get_clean_environment() | settings
    http = httpx.Client(
        base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False
    )
    admin = create_first_admin(http, environment)
    with run_process(
        [*CLI_COMMAND, "run", "web", "--port", str(port)], env=environment
    ) as web_process:
        wait_until(lambda: admin.get("/residents") == [])
        create_device(admin, "motion").send_samples(f"time,motion\n{START_S},1\n")
        if hasattr(resource, "prlimit"):
            limit_bytes = (
                psutil.Process(web_process.pid).memory_info().data + HEADROOM_BYTES
            )
            resource.prlimit(
                web_process.pid, resource.RLIMIT_DATA, (limit_bytes, limit_bytes)
            )
        yield admin


def compress_repeated(block, megabytes):
    return gzip.compress(block * (MEGABYTE // len(block))) * megabytes


@pytest.mark.parametrize(
    ("build_body", "status", "expected_message"),
    [
        (lambda: compress_repeated(b"0", 2000), 413, "256 MB"),
        (
            lambda: gzip.compress(b'{"time": [') + compress_repeated(b"0,", 250),
            413,
            "values",
        ),
        (
            lambda: gzip.compress(b"time,motion\n") + compress_repeated(b"\n", 250),
            413,
            "values",
        ),
        (lambda: b'{"time": ' + b"[" * 100_000, 422, "recursion limit"),
        (
            lambda: f"time,motion\n{START_S},1\n{START_S - 10**9 // 2},1\n",
            422,
            "3,660 days",
        ),
        (
            lambda: (
                gzip.compress(b"time,motion\n")
                + compress_repeated(b"1767225600,0\n", 150)
            ),
            413,
            "the same time",
        ),
    ],
    ids=["unpacked size", "JSON values", "empty rows", "nesting", "time span", "ties"],
)
def test_a_batch_past_a_limit_is_refused_and_the_server_keeps_running(
    admin, build_body, status, expected_message
):
    camera = create_device(admin, "motion")

    assert (
        expected_message in camera.send_samples(build_body(), status=status)["detail"]
    )
    assert camera.send_samples(f"time,motion\n{START_S},1\n")["accepted"] == 1


def test_the_apis_own_bodies_have_limits_too(admin):
    json_options = {"headers": {"Content-Type": "application/json"}}
    admin.post("/residents", content=b" " * 2 * MEGABYTE, status=413, **json_options)
    admin.post("/residents", content=b"[" * 500_000, status=400, **json_options)


def test_too_many_requests_slow_only_their_sender(admin):
    camera, other_camera = (
        create_device(admin, "motion"),
        create_device(admin, "motion"),
    )
    for _ in range(40):
        camera.send_samples({})

    assert "40 requests a minute" in camera.send_samples({}, status=429)["detail"]
    other_camera.send_samples({})
