from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

import pytest
from kombu.exceptions import OperationalError as BrokerError
from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from carelens.core.clock import EARLIEST_US
from carelens_services.platform.jobs.context import LEASE_DURATION, claim_job
from carelens_services.platform.jobs.dispatch import RESEND_AFTER
from carelens_services.platform.jobs.execution import execute_job
from carelens_services.platform.jobs.kinds import JobKind, Queue
from carelens_services.platform.jobs.models import MAX_ATTEMPTS, Job
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.model_store.service import save_model
from carelens_workers import scheduler
from carelens_workers.broker import count_messages, create_celery
from carelens_workers.job_table import JOB_TABLE, run_job_in_order
from carelens_workers.scheduler import dispatch_due_jobs
from harness.agency import open_agency
from harness.programs import find_free_port

pytestmark = pytest.mark.both_databases

SUBJECT_ID = uuid4()
START_US = EARLIEST_US


@pytest.fixture
def jobs(clock, agency):
    class JobDriver:
        def request_training(self, start=0, end=1, **options):
            with agency.open_scope() as scope:
                span = {"start_us": START_US + start, "end_us": START_US + end}
                request_job(
                    scope, JobKind.TRAIN_POOL_MODEL, SUBJECT_ID, **span, **options
                )
                self.id = scope.first(select(Job.id))

        def claim_job(self):
            return claim_job(agency.database, agency.settings, self.id)

        def get_job(self):
            [job] = agency.admin.get("/jobs")
            return job

        def dispatch_jobs(self):
            return dispatch_due_jobs(
                agency.database, create_celery(agency.settings.broker_url)
            )

    return JobDriver()


def publish_model(job_context):
    with job_context.open_final_scope() as scope:
        save_model(
            scope,
            "activity",
            SUBJECT_ID,
            data=b"",
            summary="",
            report={},
            trained_on={},
        )


def test_every_kind_of_job_has_a_handler():
    assert set(JOB_TABLE) == set(JobKind)


def test_requests_merge_into_one_run_over_both_ranges(jobs):
    jobs.request_training(5, 6)
    jobs.request_training(1, 2, delay_s=600)

    job_context = jobs.claim_job()
    assert (job_context.start_us - START_US, job_context.end_us - START_US) == (1, 6)


def test_of_many_workers_one_claims_the_job(jobs):
    jobs.request_training()
    with ThreadPoolExecutor(8) as executor:
        job_contexts = list(executor.map(lambda _: jobs.claim_job(), range(8)))

    assert sum(job_context is not None for job_context in job_contexts) == 1


def test_work_that_arrives_during_a_run_is_done_in_another(jobs):
    jobs.request_training(1, 2)
    first_context = jobs.claim_job()
    jobs.request_training(8, 9)
    execute_job(first_context, publish_model)

    second_context = jobs.claim_job()
    execute_job(second_context, publish_model)
    assert (second_context.start_us - START_US, second_context.end_us - START_US) == (
        8,
        9,
    )
    assert jobs.claim_job() is None


def test_a_job_whose_lease_expires_is_reclaimed_and_publishes_once(jobs, agency, clock):
    jobs.request_training(3, 4)
    expired_context = jobs.claim_job()
    clock.shift(LEASE_DURATION)
    second_context = jobs.claim_job()

    execute_job(second_context, publish_model)
    execute_job(expired_context, publish_model)

    assert second_context.start_us == expired_context.start_us
    assert [model["version"] for model in agency.admin.get("/models")] == [1]
    assert jobs.get_job()["state"] == "done"


def test_a_lost_message_is_sent_again(jobs, clock):
    jobs.request_training()
    assert [jobs.dispatch_jobs(), jobs.dispatch_jobs()] == [1, 0]

    clock.shift(RESEND_AFTER)
    assert jobs.dispatch_jobs() == 1


@pytest.mark.parametrize(
    ("error", "state"),
    [(ValueError("bad"), "failed"), (OperationalError("", {}, OSError()), "waiting")],
)
def test_a_job_that_keeps_failing_stops_but_an_outage_is_no_failure(
    jobs, clock, error, state
):
    def raise_error(_):
        raise error

    jobs.request_training()
    for _ in range(MAX_ATTEMPTS):
        execute_job(jobs.claim_job(), raise_error)
        clock.shift(timedelta(minutes=2))

    assert jobs.get_job()["state"] == state
    assert jobs.get_job()["error"] == ("ValueError: bad" if state == "failed" else None)


def test_a_job_that_kills_its_worker_stops_too_and_can_be_tried_again(
    jobs, agency, clock
):
    jobs.request_training()
    for _ in range(MAX_ATTEMPTS):
        jobs.claim_job()
        clock.shift(LEASE_DURATION)
    assert (jobs.claim_job(), jobs.get_job()["state"]) == (None, "failed")

    agency.admin.post(f"/jobs/{jobs.id}/retry")
    assert jobs.claim_job()


@pytest.mark.parametrize("broker", ["sqlite", "redis"])
def test_a_backlog_waits_in_the_database_and_the_broker_stays_bounded(
    clock, tmp_path, sqlite_url, broker, request, monkeypatch
):
    monkeypatch.setattr(scheduler, "MAX_QUEUED_MESSAGES", 5)
    options = (
        {"broker_url": request.getfixturevalue("redis_url")}
        if broker == "redis"
        else {}
    )
    with open_agency(tmp_path, sqlite_url, **options) as agency:
        app = create_celery(agency.settings.broker_url)
        with agency.open_scope() as scope:
            for kind in [JobKind.SCORE_WEAKNESS] * 20 + [JobKind.AUDIT_VISIT]:
                request_job(scope, kind, uuid4())
            audit_id = scope.first(select(Job.id).filter_by(kind=JobKind.AUDIT_VISIT))
        assert dispatch_due_jobs(agency.database, app) == 5
        clock.shift(3 * RESEND_AFTER)
        assert dispatch_due_jobs(agency.database, app) == 0
        assert count_messages(app, Queue.SCORING) == 5

        with app.connection_for_read() as connection:
            message = connection.default_channel.basic_get("scoring", no_ack=True)
        assert message.decode()[0] == [audit_id]
        assert dispatch_due_jobs(agency.database, app) == 1


def test_the_scheduler_reports_an_unreachable_broker_as_an_outage(jobs, agency):
    app = create_celery(f"redis://127.0.0.1:{find_free_port()}")
    jobs.request_training()
    with pytest.raises(BrokerError):
        dispatch_due_jobs(agency.database, app)


def test_a_worker_runs_more_urgent_jobs_before_the_one_in_its_message(
    clock, agency, monkeypatch
):
    kinds = [
        JobKind.ROUTE_WEARABLE_SAMPLES,
        JobKind.SCORE_WEAKNESS,
        JobKind.SCORE_HOME,
        JobKind.AUDIT_VISIT,
        JobKind.TRAIN_POOL_MODEL,
    ]
    started_kinds = []
    for kind in kinds:
        spec = replace(
            JOB_TABLE[kind], handler=lambda job: started_kinds.append(job.kind)
        )
        monkeypatch.setitem(JOB_TABLE, kind, spec)
        with agency.open_scope() as scope:
            request_job(scope, kind, SUBJECT_ID)
            first_id = scope.first(select(Job.id).order_by(Job.id))

    run_job_in_order(agency.database, agency.settings, Queue.SCORING, first_id)

    assert started_kinds == [kinds[3], kinds[2], kinds[0]]
