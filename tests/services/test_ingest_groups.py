"""Concurrent batches share a commit but are otherwise independent."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from carelens.core.streams import SKELETON_CHANNELS
from carelens_services.ingest.api import run_group_committer
from harness.agency import open_agency
from harness.programs import wait_until
from harness.traffic import create_device

pytestmark = pytest.mark.both_databases

START_S = 1_767_225_600


def post_concurrently(agency, posts):
    async def post_all():
        async def call_app(scope, receive, send):
            await agency.app(scope | {"state": dict(state)}, receive, send)

        transport = httpx.ASGITransport(call_app)
        async with (
            run_group_committer(agency.app) as state,
            httpx.AsyncClient(transport=transport, base_url="http://x") as http,
        ):
            return await asyncio.gather(
                *(
                    http.post(
                        "/api/v1/ingest/motion",
                        json={
                            "time": [START_S + offset_s],
                            "channels": {"motion": [value]},
                        },
                        headers={"Authorization": f"Bearer {key}"},
                    )
                    for key, offset_s, value in posts
                )
            )

    return [response.status_code for response in asyncio.run(post_all())]


def create_camera(admin):
    resident = admin.post("/residents", {"name": "Ada"})
    return create_device(admin, "motion", resident_id=resident["id"])


def test_each_batch_of_a_group_gets_its_own_response_and_owner(agency):
    camera, outsider_camera = (
        create_camera(agency.admin),
        create_camera(agency.outsider),
    )
    posts = [
        (camera.token, 9, 1),
        (outsider_camera.token, 0, 2),
        ("wrong", 1, 3),
        (camera.token, 2, -4),
        (camera.token, 3, 5),
        (camera.token, 3, 5),
    ]

    with agency.capture_queries() as queries:
        assert post_concurrently(agency, posts) == [200, 200, 401, 422, 200, 200]

    assert sum("INSERT INTO chunks" in query for query in queries) == 1
    assert agency.admin.get(f"/devices/{camera.id}/samples").split()[1:] == [
        f"{START_S + 3}.000000,5.0",
        f"{START_S + 9}.000000,1.0",
    ]
    assert agency.outsider.get(f"/devices/{outsider_camera.id}/samples").split()[
        1:
    ] == [f"{START_S}.000000,2.0"]
    assert len(agency.outsider.get("/jobs?q=route")) == 1


def test_a_locked_row_blocks_only_its_own_device(tmp_path, postgres):
    url = postgres.create_database(template="migrated")
    with open_agency(tmp_path, url) as agency, psycopg.connect(url) as connection:
        locked_camera, unlocked_camera = (
            create_camera(agency.admin),
            create_camera(agency.outsider),
        )
        assert post_concurrently(agency, [(locked_camera.token, 0, 1)]) == [200]
        connection.execute("SELECT FROM jobs FOR UPDATE")
        with ThreadPoolExecutor() as executor:
            posts = [(locked_camera.token, 1, 1), (unlocked_camera.token, 1, 1)]
            future = executor.submit(post_concurrently, agency, posts)
            path = f"/devices/{unlocked_camera.id}"
            try:
                wait_until(lambda: agency.outsider.get(path)["last_sample_at"], 20)
                assert not future.done()
            finally:
                connection.rollback()

        assert future.result() == [200, 200]


@pytest.mark.parametrize("body", [b"{}", b"time,motion\n"], ids=["grouped", "alone"])
def test_terminated_idle_connections_lose_no_batch(tmp_path, postgres, body):
    url = postgres.create_database(template="migrated")
    with open_agency(tmp_path, url) as agency, psycopg.connect(url) as connection:
        camera = create_camera(agency.admin)
        connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        time.sleep(0.1)

        assert camera.send_samples(body)["rejected"] == 0


def test_a_recording_that_waits_for_a_resident_lock_blocks_no_other_device(
    tmp_path, postgres
):
    url = postgres.create_database(template="migrated")
    frames = {
        "time": [START_S, START_S + 1],
        "channels": {name: [1, 2] for name in SKELETON_CHANNELS},
    }
    with (
        open_agency(tmp_path, url) as agency,
        ThreadPoolExecutor() as executor,
        psycopg.connect(url) as erasure_connection,
    ):
        kinect = agency.add_device("skeleton", resident_id=agency.add_resident())
        camera = create_camera(agency.outsider)
        erasure_connection.execute("SELECT FROM residents FOR UPDATE")
        recording_future = executor.submit(kinect.send_samples, frames)
        blocked_locks_sql = "SELECT 1 FROM pg_locks WHERE NOT granted"
        wait_until(lambda: erasure_connection.execute(blocked_locks_sql).fetchone())

        assert executor.submit(camera.send_samples, {}).result(20)["rejected"] == 0
        erasure_connection.rollback()
        assert recording_future.result()["accepted"] == 2


def test_the_reference_explains_each_option(agency):
    paths = agency.http.get("/openapi.json").json()["paths"]
    _, *options = paths["/api/v1/ingest/{stream}"]["post"]["parameters"]

    assert len(options) == 7
    assert all(option["description"] for option in options)
