"""A claimed job, through which a handler reads and writes under its lease."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID, uuid4

from sqlalchemy import bindparam, update
from sqlalchemy.orm import Session

from carelens.core.clock import get_utc_now
from carelens_services.platform.database.connection import Database
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.dispatch import NOW_PARAMETER, is_claimable
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import build_sql_greatest, build_sql_least
from carelens_services.platform.settings import Settings

LEASE_DURATION = timedelta(seconds=30)
_RELEASED_VALUES = {"lease_token": None, "leased_until": None, "progress": None}
_UPDATE_JOB = update(Job).where(Job.id == bindparam("job_id"))
_UPDATE_LEASED_JOB = _UPDATE_JOB.where(Job.lease_token == bindparam("token"))
_CLAIM = (
    _UPDATE_JOB.where(is_claimable(NOW_PARAMETER))
    .values(
        lease_token=bindparam("token"),
        leased_until=bindparam("until"),
        attempts=Job.attempts + 1,
        started_at=NOW_PARAMETER,
        due_at=None,
        sent_at=None,
        claimed_start_us=build_sql_least(Job.claimed_start_us, Job.start_us),
        claimed_end_us=build_sql_greatest(Job.claimed_end_us, Job.end_us),
        start_us=None,
        end_us=None,
    )
    .returning(Job)
)


class LeaseLostError(Exception):
    """Another worker has claimed the job, so this run must store nothing."""


@dataclass
class JobContext:
    """A handler reads, computes outside any transaction, then stores its result."""

    database: Database
    settings: Settings
    job_id: int
    kind: JobKind
    organisation_id: UUID
    subject_id: UUID
    start_us: int
    end_us: int
    generation: int
    attempt: int
    token: UUID
    progress: float | None = None
    finished: bool = False

    def open_read_scope(self) -> AbstractContextManager[TenantSession]:
        return self.database.open_tenant_session(self.organisation_id, write=False)

    @contextmanager
    def open_write_scope(self) -> Iterator[TenantSession]:
        """Open a transaction for an idempotent step.

        It commits only under the lease.
        """
        with self.database.open_tenant_session(
            self.organisation_id, write=True
        ) as scope:
            yield scope
            self._update_job(scope.session, leased_until=get_utc_now() + LEASE_DURATION)

    @contextmanager
    def open_final_scope(self) -> Iterator[TenantSession]:
        """Open the transaction that stores the result and finishes the job at once."""
        with self.database.open_tenant_session(
            self.organisation_id, write=True
        ) as scope:
            yield scope
            self._update_job(
                scope.session,
                finished_generation=self.generation,
                finished_at=get_utc_now(),
                claimed_start_us=None,
                claimed_end_us=None,
                attempts=0,
                error=None,
                **_RELEASED_VALUES,
            )
        self.finished = True

    def report_progress(self, fraction: float) -> None:
        """Set the progress, which the next lease renewal stores."""
        self.progress = fraction

    def renew_lease(self) -> None:
        with self.database.open_session(write=True) as session:
            self._update_job(
                session,
                leased_until=get_utc_now() + LEASE_DURATION,
                progress=self.progress,
            )

    def release_for_retry(
        self, *, error: str | None, delay_s: float, is_failure: bool
    ) -> None:
        """Release the lease for a retry. Only a failure counts as an attempt."""
        with self.database.open_session(write=True) as session:
            self._update_job(
                session,
                due_at=get_utc_now() + timedelta(seconds=delay_s),
                attempts=self.attempt if is_failure else self.attempt - 1,
                error=error,
                **_RELEASED_VALUES,
            )

    def _update_job(self, session: Session, **values: object) -> None:
        lease_keys = {"job_id": self.job_id, "token": self.token}
        session.flush()
        if (
            not session.connection()
            .execute(_UPDATE_LEASED_JOB, lease_keys | values)
            .rowcount
        ):
            raise LeaseLostError


def claim_job(database: Database, settings: Settings, job_id: int) -> JobContext | None:
    """Claim the job. Return None if it is not due or another worker has it."""
    current_time, token = get_utc_now(), uuid4()
    lease = {
        "job_id": job_id,
        "at": current_time,
        "token": token,
        "until": current_time + LEASE_DURATION,
    }
    with database.connect_single_statement(write=True) as connection:
        job = connection.execute(_CLAIM, lease).one_or_none()
    if job is None or job.claimed_start_us is None or job.claimed_end_us is None:
        return None
    return JobContext(
        database,
        settings,
        job_id=job.id,
        kind=job.kind,
        organisation_id=job.organisation_id,
        subject_id=job.subject_id,
        start_us=job.claimed_start_us,
        end_us=job.claimed_end_us,
        generation=job.generation,
        attempt=job.attempts,
        token=token,
    )
