"""A day's visits, and one visit's plan against its evidence."""

from datetime import timedelta
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens_services.care.policy.service import get_visit_policy
from carelens_services.care.recognition.enrolment import get_recordable_tasks
from carelens_services.care.review.completion import compute_completion
from carelens_services.care.review.grouping import ReportQuery
from carelens_services.care.review.queue import (
    count_for_review,
    find_next_for_review,
)
from carelens_services.care.review.schemas import CompletionGrouping, DayRange
from carelens_services.care.tasks.service import get_task_catalogue
from carelens_services.care.visits import lists, visibility
from carelens_services.care.visits.states import Grade, ReviewQueue, Stage
from carelens_services.care.visits.visibility import find_adjacent_days
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.accounts.service import get_organisation_today
from carelens_services.organisation.http.access import (
    CoordinatorSession,
    VisitStaffSession,
)
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.organisation.people.service import (
    list_assignable_caregivers,
    list_names,
)
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import find_pending_job
from carelens_web.charts.visits import build_completion_chart, build_visit_timeline
from carelens_web.rendering import render_page

router = APIRouter()
_ONE_DAY = timedelta(days=1)


@router.get("/visits", name="visits_page")
def show_visits_page(
    request: Request,
    list_query: Annotated[lists.VisitFilter, Query()],
    scope: CoordinatorSession,
) -> Response:
    today = get_organisation_today(scope)
    list_query.first_day = list_query.first_day or list_query.last_day or today
    day = list_query.last_day = list_query.last_day or list_query.first_day
    week = DayRange.model_construct(first_day=day - 6 * _ONE_DAY, last_day=day)
    completion_by_task = compute_completion(
        scope, ReportQuery(week, CompletionGrouping.TASK)
    )
    previous_day, next_day = find_adjacent_days(scope, list_query.first_day, day)
    return render_page(
        request,
        "visits/list.html",
        asked=list_query,
        today=today,
        earlier=previous_day,
        later=next_day,
        page=lists.build_visit_listing(list_query).fetch_counted_page(
            scope, list_query
        ),
        stages=Stage,
        grades=Grade,
        to_review=count_for_review(scope, ReviewQueue.QUEUE),
        chart=build_completion_chart(completion_by_task)
        if completion_by_task
        else None,
        caregivers=list_names(scope, Caregiver),
        residents=list_names(scope, Resident),
        tasks=get_task_catalogue(scope),
    )


@router.get("/visits/{visit_id}", name="visit_page")
def show_visit_page(
    request: Request, visit_id: UUID, scope: VisitStaffSession
) -> Response:
    row = visibility.get_visible_visit(scope, visit_id)
    audits, zone = visibility.list_visible_audits(scope, row), row.resident.zone
    task_names = {key: task.name for key, task in get_task_catalogue(scope).items()}
    planned_tasks = [task.task for task in row.tasks if task.sensed]
    is_coordinator = scope.user.may_act_as(Role.COORDINATOR)
    user_attendances = [
        attendance
        for attendance in row.attendances
        if attendance.caregiver.user_id == scope.user.id
    ]
    return render_page(
        request,
        "visits/visit.html",
        visit=visibility.to_visit_schema(scope, row),
        zone=zone,
        audits=audits,
        charts={
            evidence.caregiver_id: build_visit_timeline(
                evidence, planned_tasks, task_names, zone
            )
            for evidence in (audits[0].result.witnesses if row.audit_id else [])
            if evidence.model_id and evidence.windows
        },
        people={
            attendance.caregiver_id: attendance.caregiver.name
            for attendance in row.attendances
        }
        | {entry.user_id: entry.user.name for entry in row.statements},
        job=find_pending_job(scope, JobKind.AUDIT_VISIT, row.id),
        is_office=is_coordinator,
        own_id=user_attendances[0].caregiver_id if user_attendances else None,
        next_visit=find_next_for_review(scope, row) if is_coordinator else None,
        caregivers=list_assignable_caregivers(scope) if is_coordinator else [],
        recordable=get_recordable_tasks(scope),
        reasons=get_visit_policy(scope).reasons,
    )
