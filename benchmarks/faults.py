"""Breaks a running platform again and again, and checks that nothing is lost.

    python -m benchmarks.faults embedded
    python -m benchmarks.faults services    # needs PostgreSQL and Redis installed

Twenty simulated devices send through the real client, once without faults and
once with. It exits with 1 unless both runs end with the same samples and results.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.installations import (
    EmbeddedInstallation,
    Installation,
    ReplicatedInstallation,
)
from carelens.core.clock import get_utc_now, to_us
from carelens.core.samples import Samples, concatenate_samples
from carelens.core.streams import Stream
from carelens.edge.client import DeviceClient, UnreachableError
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.engines.weakness.simulation import (
    SimulatedResident,
    make_weakness_effects,
)
from carelens.formats.samples_csv import encode_samples_csv
from harness.agency import ApiClient
from harness.programs import wait_until
from harness.traffic import build_room_events, plan_attended_visit
from harness.visits import (
    BOTH_TASKS_SCRIPT,
    ENROLMENT_SCRIPT,
    NO_SWEEPING_SCRIPT,
    simulate_imu_samples,
)

WEARABLE_COUNT, CAMERA_COUNT, HUB_COUNT, KINECT_COUNT = 6, 6, 6, 2
DAY_COUNT, BATCH_COUNT = 18, 60


@dataclass
class SimulatedDevice:
    name: str
    stream: Stream
    assignment: dict[str, str]
    batches: list[Samples]


def create_senders(admin: ApiClient, base_time: datetime) -> Iterator[SimulatedDevice]:
    days = [
        (base_time - timedelta(days=days_ago)).date()
        for days_ago in range(DAY_COUNT, 0, -1)
    ]
    residents = [
        admin.post("/residents", {"name": f"R{n}"})["id"] for n in range(CAMERA_COUNT)
    ]
    for n in range(WEARABLE_COUNT):
        caregiver = admin.post("/caregivers", {"name": f"C{n}"})["id"]
        plan_attended_visit(admin, residents[n], caregiver, base_time)
        enrolment = simulate_imu_samples(
            ENROLMENT_SCRIPT, base_time - timedelta(hours=2), n, labelled=True
        )
        visit = simulate_imu_samples(
            NO_SWEEPING_SCRIPT if n % 2 else BOTH_TASKS_SCRIPT, base_time, n
        )
        # Enrolments are staggered, so that training runs throughout.
        batches = _split_samples(visit, BATCH_COUNT)
        batches.insert(n * BATCH_COUNT // WEARABLE_COUNT, enrolment)
        yield SimulatedDevice(
            f"imu {n}", Stream.IMU, {"caregiver_id": caregiver}, batches
        )
    for n, resident in enumerate(residents):
        assignment, simulator = {"resident_id": resident}, SimulatedResident(n, UTC)
        effects_by_day = {days[-1]: make_weakness_effects(0.6)} if n % 2 else {}
        log = concatenate_samples(
            [simulator.simulate_day(day, effects_by_day.get(day, {})) for day in days]
        )
        yield SimulatedDevice(
            f"motion {n}", Stream.MOTION, assignment, _split_samples(log, BATCH_COUNT)
        )
        yield SimulatedDevice(
            f"rooms {n}",
            Stream.ROOMS,
            assignment,
            _split_samples(build_room_events(days), BATCH_COUNT),
        )
    for n in range(KINECT_COUNT):
        starts_us = (to_us(base_time - timedelta(hours=hour + 1)) for hour in range(10))
        walks = [
            simulate_recording(
                MobilityTask.TUG, frailty=0.2, seed=seed, start_us=start_us
            ).samples
            for seed, start_us in enumerate(starts_us)
        ]
        yield SimulatedDevice(
            f"skeleton {n}", Stream.SKELETON, {"resident_id": residents[n]}, walks
        )


def _split_samples(samples: Samples, count: int) -> list[Samples]:
    return [
        samples.select_rows(rows)
        for rows in np.array_split(np.arange(len(samples)), count)
    ]


def send_batches(
    sender: SimulatedDevice, client: DeviceClient, get_progress: Callable[[], float]
) -> None:
    """Send batches in step with `get_progress`, so every fault occurs under load."""
    query = {"task": "tug"} if sender.stream is Stream.SKELETON else {}
    pending_batches = list(sender.batches)
    while pending_batches or client.spool.list_pending():
        while (
            pending_batches
            and 1 - len(pending_batches) / len(sender.batches) <= get_progress()
        ):
            client.add(sender.stream, pending_batches.pop(0), query)
        with suppress(UnreachableError):
            for delivery in client.deliver(retry_timeout_s=1):
                assert not delivery.refusal, delivery.refusal
        time.sleep(0.5)


def run_with_faults(
    installation: Installation, fault_count: int, base_time: datetime, seed: int
) -> dict[str, object]:
    admin = installation.create_first_admin()
    senders = list(create_senders(admin, base_time))
    devices = [
        admin.post(
            "/devices",
            {"name": sender.name, "stream": sender.stream, **sender.assignment},
        )
        for sender in senders
    ]
    installation.device_key = devices[0]["key"]
    fault_schedule = list(
        islice(cycle(installation.build_faults(admin).items()), fault_count)
    )
    random.Random(seed).shuffle(fault_schedule)
    injected_counts = Counter(dict.fromkeys(dict(fault_schedule), 0))

    def get_progress() -> float:
        return injected_counts.total() / len(fault_schedule) if fault_schedule else 1

    with ThreadPoolExecutor(len(senders)) as executor:
        futures = []
        for sender, device in zip(senders, devices, strict=True):
            spool = installation.directory / "spool" / sender.name
            client = DeviceClient(installation.ingest_url, device["key"], spool)
            futures.append(executor.submit(send_batches, sender, client, get_progress))
        try:
            for name, inject_fault in fault_schedule:
                wait_until(installation.is_healthy)
                time.sleep(1.5)
                inject_fault()
                injected_counts[name] += 1
        finally:
            # Makes get_progress return 1, so that the senders finish.
            fault_schedule = []
            wait_until(installation.is_healthy)
        for future in futures:
            future.result()
    print(*(f"{count} × {name}" for name, count in injected_counts.items()), sep="\n")
    print(installation.killed_training_count, "kills came in the middle of training")
    wait_until(lambda: _is_idle(admin), timeout_s=900)
    for sender, device in zip(senders, devices, strict=True):
        stored_csv = admin.get(f"/devices/{device['id']}/samples")
        sent_samples = concatenate_samples(sender.batches).sort_by_time()
        assert stored_csv.encode() == encode_samples_csv(sent_samples), (
            f"{sender.name} lost or repeated samples"
        )
    print(
        sum(len(batch) for sender in senders for batch in sender.batches),
        "samples, each stored once",
    )
    return _collect_results(admin)


def _is_idle(admin: ApiClient) -> bool:
    jobs = [job for job in admin.get("/jobs?limit=500") if job["state"] != "done"]
    return all(job["kind"] == "compact_samples" and not job["error"] for job in jobs)


def _collect_results(admin: ApiClient) -> dict[str, object]:
    """Return the results that must not depend on timing, unlike the model that audits a
    visit.
    """
    results: dict[str, object] = {}
    for visit in admin.get("/visits"):
        results[f"visit to {visit['resident']['name']}"] = [
            task["verdict"] for task in visit["tasks"]
        ]
    for resident in admin.get("/residents"):
        for daily in ("weakness", "home"):
            days = admin.get(
                f"/residents/{resident['id']}/days/{daily}?count={DAY_COUNT + 2}"
            )
            results[f"{daily} of {resident['name']}"] = [
                (d["day"], d["level"], d["score"]) for d in days
            ]
        assessments = admin.get(f"/assessments?resident_id={resident['id']}")
        results[f"mobility of {resident['name']}"] = [
            (assessment["measured"], assessment["review"]) for assessment in assessments
        ]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=["embedded", "services"])
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    base_time = (get_utc_now() - timedelta(days=1)).replace(
        hour=12, minute=0, second=0, microsecond=0
    )
    results = []
    for fault_count in (0, args.faults):
        installation_class = (
            EmbeddedInstallation if args.way == "embedded" else ReplicatedInstallation
        )
        with (
            tempfile.TemporaryDirectory() as directory,
            installation_class(Path(directory)) as installation,
        ):
            results.append(
                run_with_faults(installation, fault_count, base_time, args.seed)
            )
    mismatches = [name for name in results[0] if results[0][name] != results[1][name]]
    for name in mismatches:
        print(f"{name} differs:", results[0][name], results[1][name], sep="\n  ")
    print(len(mismatches), "of", len(results[0]), "sets of results differ")
    sys.exit(bool(mismatches))


if __name__ == "__main__":
    main()
