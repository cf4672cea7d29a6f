"""Search, filter and sort definitions for jobs and models."""

from uuid import UUID

from sqlalchemy import case, func, select

from carelens.core.clock import get_utc_now
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.models import MAX_ATTEMPTS, Job, JobState
from carelens_services.platform.jobs.service import IS_PENDING
from carelens_services.platform.listing import (
    Column,
    Listing,
    ListQuery,
    NameLookup,
    Sorts,
)
from carelens_services.platform.model_store.models import StoredModel
from carelens_services.platform.schemas import Name
from carelens_services.telemetry.devices.models import Device


class JobFilter(ListQuery):
    state: JobState | None = None


class ModelFilter(ListQuery):
    kind: Name | None = None
    subject_id: UUID | None = None
    published: bool | None = None


def build_job_listing(list_query: JobFilter) -> Listing[Job]:
    query, subject_name = select(Job), _build_subject_name(Job.subject_id)
    if list_query.state:
        query = query.where(
            build_job_state_rank() == list(JobState).index(list_query.state)
        )
    sorts: Sorts = {
        "state": build_job_state_rank(),
        "kind": Job.kind,
        "subject": subject_name.join_for_sort,
    }
    return Listing(
        query,
        sorts,
        "state",
        search_columns=[Job.kind, subject_name.match_word, Job.error],
    )


def build_job_state_rank() -> Column:
    """Return an SQL expression for the index of `Job.state` in `JobState`."""
    rank_by_state = {state: index for index, state in enumerate(JobState)}
    return case(
        (Job.leased_until > get_utc_now(), rank_by_state[JobState.RUNNING]),
        (~IS_PENDING, rank_by_state[JobState.DONE]),
        (Job.attempts >= MAX_ATTEMPTS, rank_by_state[JobState.FAILED]),
        else_=rank_by_state[JobState.WAITING],
    )


def build_model_listing(list_query: ModelFilter) -> Listing[StoredModel]:
    equality_filters = list_query.model_dump(
        include={"kind", "subject_id", "published"}, exclude_none=True
    )
    subject_name = _build_subject_name(StoredModel.subject_id)
    sorts: Sorts = {
        "time": StoredModel.created_at,
        "kind": StoredModel.kind,
        "subject": subject_name.join_for_sort,
    }
    query = select(StoredModel).filter_by(**equality_filters)
    return Listing(
        query,
        sorts,
        "-time",
        search_columns=[StoredModel.kind, subject_name.match_word],
    )


def _build_subject_name(id_column: Column) -> NameLookup:
    return NameLookup(id_column, Caregiver, Resident, Device)


def count_jobs_by_state(scope: TenantSession) -> dict[JobState, int]:
    ranks = select(Job.id, build_job_state_rank().label("rank")).subquery()
    count_query = select(ranks.c.rank, func.count()).group_by(ranks.c.rank)
    counts = dict(scope.session.execute(count_query).all())
    return {state: counts.get(rank, 0) for rank, state in enumerate(JobState)}
