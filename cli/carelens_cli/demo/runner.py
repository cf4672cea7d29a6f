"""Starts the platform, backfills simulated history, then keeps sending."""

import shutil
import time
from datetime import timedelta
from pathlib import Path
from typing import Protocol

import httpx
import typer
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from sqlalchemy import func, select

from carelens.core.clock import get_utc_now, to_us
from carelens_cli.console import print_warning
from carelens_cli.demo import checks, motion, rooms, skeleton, visits
from carelens_cli.demo.agency import DemoAgency, DemoState
from carelens_cli.demo.seed import create_demo_agency, create_sign_in_links
from carelens_cli.launch import check_port_is_free, read_settings, run_platform
from carelens_services.platform.database.connection import Database
from carelens_services.platform.jobs.dispatch import is_claimable
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import IS_PENDING
from carelens_services.platform.settings import Settings

HOST = "127.0.0.1"
SEND_INTERVAL_S = 300
SEARCH_SECONDS = 3
FAILED_ATTEMPT_COUNT = 2
# Jobs due later than this are maintenance, which the demo does not wait for.
DUE_JOB_HORIZON = timedelta(seconds=15)


class ScenarioModule(Protocol):
    """A module of this package that simulates one stream."""

    def initialize_scenario(self, agency: DemoAgency) -> None:
        """Create the devices, plans and other initial data. Called once."""

    def simulate_interval(self, agency: DemoAgency, start_us: int, end_us: int) -> None:
        """Send all data from `start_us` to `end_us`. Must be idempotent."""


# `visits` is initialized early (enrolment) and simulated late, so that model training
# runs concurrently with the other modules.
SCENARIO_MODULES: dict[str, ScenarioModule] = {
    "Recording Kinect assessments": skeleton,
    "Sending camera logs": motion,
    "Sending room events": rooms,
    "Attending visits": visits,
    "Answering a requested test": checks,
}


def run_demo(port: int, *, fresh: bool) -> None:
    url, console = f"http://{HOST}:{port}", Console(soft_wrap=True)
    check_port_is_free(HOST, port)
    settings = _build_demo_settings(url)
    state_path = settings.home / "demo.json"
    if settings.home.exists() and (fresh or not state_path.exists()):
        # A missing state file means that the first run was interrupted.
        shutil.rmtree(settings.home)
    with run_platform(settings, HOST, port) as database:
        columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
        with Progress(*columns, console=console) as progress:
            if is_new := not state_path.exists():
                agency = create_demo_agency(database, url)
            else:
                state = DemoState.model_validate_json(state_path.read_text())
                agency = DemoAgency(url, state)
            _simulate_until_now(agency, state_path, progress, initialize=is_new)
            if is_new:
                _wait_for_workers(database, progress)
        _exit_on_failed_jobs(database)
        console.print("\nThe simulated agency is ready. Open a link to sign in as:\n")
        for role, link in create_sign_in_links(database, url).items():
            console.print(f"  {role:<12} {link}")
        console.print("\nCtrl-C stops it; its data is kept for next time.")
        while True:
            time.sleep(SEND_INTERVAL_S)
            try:
                _simulate_until_now(
                    agency, state_path, Progress(disable=True), initialize=False
                )
            except httpx.HTTPError as error:
                console.print(f"The simulation could not send: {error}", markup=False)


def _build_demo_settings(url: str) -> Settings:
    """Build settings that ignore the database and broker set in the environment."""
    home = read_settings().home / "demo"
    return Settings(
        home=home,
        database_url=f"sqlite:///{home}/carelens.sqlite",
        broker_url=f"sqla+sqlite:///{home}/broker.sqlite",
        public_url=url,
        search_seconds=SEARCH_SECONDS,
        simulated=True,
    )


def _simulate_until_now(
    agency: DemoAgency, state_path: Path, progress: Progress, *, initialize: bool
) -> None:
    start_us, end_us = agency.state.fed_until_us, to_us(get_utc_now())
    if initialize:
        task_id = progress.add_task(
            "Adding devices and enrolling caregivers", total=None
        )
        for module in reversed(SCENARIO_MODULES.values()):
            module.initialize_scenario(agency)
        progress.update(task_id, total=1, completed=1)
    for description, module in SCENARIO_MODULES.items():
        task_id = progress.add_task(description, total=None)
        module.simulate_interval(agency, start_us, end_us)
        progress.update(task_id, total=1, completed=1)
    agency.state.fed_until_us = end_us
    agency.save_state(state_path)


def _wait_for_workers(database: Database, progress: Progress) -> None:
    task_id, max_job_count = (
        progress.add_task("Workers are training and scoring", total=None),
        1,
    )
    while job_count := _count_active_jobs(database):
        _exit_on_failed_jobs(database)
        max_job_count = max(max_job_count, job_count)
        progress.update(
            task_id, total=max_job_count, completed=max_job_count - job_count
        )
        time.sleep(0.5)
    progress.update(task_id, total=max_job_count, completed=max_job_count)


def _count_active_jobs(database: Database) -> int:
    is_active = is_claimable(get_utc_now() + DUE_JOB_HORIZON) | (
        Job.leased_until > get_utc_now()
    )
    with database.open_session(write=False) as session:
        return session.scalars(select(func.count(Job.id)).where(is_active)).one()


def _exit_on_failed_jobs(database: Database) -> None:
    """Exit with status 1 and print each distinct error once any job has failed twice.

    A single failure can be transient. Waiting for all retries takes minutes.
    """
    query = (
        select(Job.kind, Job.error, func.count())
        .where(IS_PENDING, Job.error.is_not(None), Job.lease_token.is_(None))
        .where(Job.attempts >= FAILED_ATTEMPT_COUNT)
        .group_by(Job.kind, Job.error)
    )
    with database.open_session(write=False) as session:
        failures = session.execute(query).all()
    for kind, error, job_count in failures:
        print_warning(f"{job_count} {kind} job(s) failed: {error}")
    if failures:
        print_warning(
            "the demo stopped; `carelens demo --fresh` starts it with new data"
        )
        raise typer.Exit(1)
