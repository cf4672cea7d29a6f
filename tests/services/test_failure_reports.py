"""A failure names its cause in the log, without personal values."""

import asyncio
import io
import logging
from uuid import uuid4

import pytest
import typer
from rich.progress import Progress
from sqlalchemy import select

from carelens_cli.demo.runner import _wait_for_workers
from carelens_services.ingest.group_commit import GroupCommitter
from carelens_services.platform.jobs.context import claim_job
from carelens_services.platform.jobs.execution import execute_job
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.operations.logs import create_log_handler

RESIDENT_NAME = "Ada Resident"


@pytest.fixture
def log_output():
    output = io.StringIO()
    handler = create_log_handler()
    handler.setStream(output)
    logging.getLogger().addHandler(handler)
    yield output
    logging.getLogger().removeHandler(handler)


def look_up_name():
    return {}[RESIDENT_NAME]


def raise_chained_error(_):
    try:
        look_up_name()
    except KeyError as error:
        raise ValueError(f"no row for {error}") from error


def fail_job(agency):
    with agency.open_scope() as scope:
        job_id = scope.first(select(Job.id))
    execute_job(
        claim_job(agency.database, agency.settings, job_id), raise_chained_error
    )


@pytest.fixture
def job_failed_once(clock, agency, log_output):
    with agency.open_scope() as scope:
        request_job(scope, JobKind.AUDIT_VISIT, uuid4())
    fail_job(agency)


@pytest.mark.usefixtures("job_failed_once")
def test_a_failed_jobs_log_has_each_exception_type_and_location(log_output):
    text = log_output.getvalue()
    parts = ["in look_up_name", "\\nKeyError", "in execute", "\\nValueError"]
    offsets = [text.index(part) for part in parts]
    assert offsets == sorted(offsets)
    assert RESIDENT_NAME not in text


@pytest.mark.usefixtures("job_failed_once")
def test_the_demo_exits_with_the_cause_when_a_job_fails_again(agency, clock, capsys):
    clock.shift(3)
    fail_job(agency)
    with pytest.raises(typer.Exit) as exit_info:
        _wait_for_workers(agency.database, Progress(disable=True))
    assert exit_info.value.exit_code == 1
    assert "1 audit_visit job(s) failed: ValueError" in capsys.readouterr().err


def test_a_failed_group_commit_is_logged(log_output):
    assert asyncio.run(GroupCommitter(raise_chained_error)("batch")) is None
    assert "Group commit failed (batch_count=1)" in log_output.getvalue()
    assert "ValueError" in log_output.getvalue()
    assert RESIDENT_NAME not in log_output.getvalue()
