"""Replaces an erased person with an anonymous row, because a visit is also another
person's record.
"""

from typing import Any
from uuid import UUID, uuid5

from sqlalchemy import delete, select, update
from sqlalchemy.orm import aliased

from carelens.core.clock import get_utc_now
from carelens.core.streams import Handedness
from carelens_services.care.plans.models import CarePlan
from carelens_services.care.visits.home_checks import erase_distances
from carelens_services.care.visits.models import Attendance, Audit, ReviewEntry, Visit
from carelens_services.organisation.accounts.models import User
from carelens_services.organisation.alerts.models import StoredPolicy
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.platform.database.batches import BATCH_SIZE, update_column
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.outbox.service import clear_failure
from carelens_services.reporting.privacy.personal_data import (
    contains_id,
    list_tenant_tables,
)

_CLEARED_POSITIONS = {"check_in_place": None, "check_out_place": None}


def replace_caregiver(scope: TenantSession, caregiver: Caregiver) -> None:
    """Replace `caregiver` with a placeholder.

    Residents keep their care plans and their visits' times and verdicts.
    """
    execute, id = scope.session.execute, caregiver.id
    placeholder = scope.add(
        Caregiver(
            name="Erased caregiver",
            handedness=Handedness.RIGHT,
            is_anonymized=True,
            left_at=get_utc_now(),
        )
    )
    visit_ids = select(Attendance.visit_id).filter_by(caregiver_id=id)
    audits = select(Audit.id, Audit.result).where(Audit.visit_id.in_(visit_ids))
    for rows in execute(audits.execution_options(yield_per=BATCH_SIZE)).partitions():
        results = {audit_id: _remove_evidence(result, id) for audit_id, result in rows}
        update_column(scope, Audit.result, results)
    # A note on a task is also a colleague's record, if the visit had a colleague.
    colleague = aliased(Attendance)
    colleague_attendances = select(colleague.id).where(
        colleague.visit_id == ReviewEntry.visit_id, colleague.caregiver_id != id
    )
    is_sole_caregiver = (
        ReviewEntry.visit_id.in_(visit_ids) & ~colleague_attendances.exists()
    )
    is_own_dispute = ReviewEntry.ruling.is_(None) & (
        ReviewEntry.user_id == caregiver.user_id
    )
    execute(
        update(ReviewEntry).where(is_sole_caregiver | is_own_dispute).values(note="")
    )
    execute(
        update(ReviewEntry)
        .filter_by(caregiver_id=id)
        .values(caregiver_id=placeholder.id, note="")
    )
    erase_distances(scope, Attendance.caregiver_id == id)
    attendance_update = update(Attendance).filter_by(caregiver_id=id)
    execute(attendance_update.values(caregiver_id=placeholder.id, **_CLEARED_POSITIONS))
    for plan in scope.all(
        select(CarePlan).where(contains_id(CarePlan.caregiver_ids, id))
    ):
        plan.caregiver_ids = [
            str(placeholder.id) if caregiver_id == str(id) else caregiver_id
            for caregiver_id in plan.caregiver_ids
        ]


def _remove_evidence(result: dict[str, Any], caregiver_id: UUID) -> dict[str, Any]:
    retained_evidence = [
        evidence
        for evidence in result["witnesses"]
        if evidence["caregiver_id"] != str(caregiver_id)
    ]
    return result | {"witnesses": retained_evidence}


def replace_resident(scope: TenantSession, resident: Resident) -> None:
    """Replace `resident` with a placeholder.

    Visits that were attended, decided or approved are kept for their caregivers.
    """
    execute = scope.session.execute
    visit_ids = select(Visit.id).filter_by(resident_id=resident.id)
    deletable_visit_ids = visit_ids.where(
        ~Visit.attendances.any(Attendance.checked_in_at.is_not(None)),
        ~Visit.statements.any(),
        Visit.period_id.is_(None),
    )
    execute(delete(Job).where(Job.subject_id.in_(deletable_visit_ids)))
    execute(delete(Visit).where(Visit.id.in_(deletable_visit_ids)))
    if scope.first(visit_ids) is None:
        return
    placeholder = scope.add(
        Resident(
            name="Erased resident",
            timezone=resident.timezone,
            handedness=Handedness.RIGHT,
            is_anonymized=True,
        )
    )
    execute(
        update(Attendance)
        .where(Attendance.visit_id.in_(visit_ids))
        .values(**_CLEARED_POSITIONS)
    )
    # Notes on attendance are the caregiver's data. Notes on a task describe the
    # resident.
    is_task_entry = ReviewEntry.visit_id.in_(visit_ids) & ReviewEntry.task.is_not(None)
    execute(update(ReviewEntry).where(is_task_entry).values(note=""))
    execute(
        update(Visit)
        .filter_by(resident_id=resident.id)
        .values(
            resident_id=placeholder.id,
            external_id=None,
            place="",
            cancellation_note="",
            plan_id=None,
        )
    )


def replace_user(scope: TenantSession, user: User) -> None:
    """Replace `user` with a placeholder, so that what they wrote or approved as staff
    is kept anonymously.
    """
    execute, id = scope.session.execute, uuid5(scope.organisation_id, "erased user")
    placeholder_insert = scope.build_upsert(
        User,
        id=id,
        email=f"{id.hex[:12]}@erased.invalid",
        name="Erased user",
        roles=[],
        disabled=True,
    )
    for table in list_tenant_tables():
        for foreign_key in table.__table__.foreign_keys:
            if (
                foreign_key.column.table.name == User.__tablename__
                and not foreign_key.ondelete
            ):
                references_user = getattr(table, foreign_key.parent.name) == user.id
                if scope.first(select(table).where(references_user)):
                    execute(placeholder_insert.on_conflict_do_nothing())
                    execute(
                        update(table)
                        .where(references_user)
                        .values({foreign_key.parent.name: id})
                    )
    policy_update = update(StoredPolicy).filter_by(contact_email=user.email)
    execute(policy_update.values(contact_name="", contact_email=None, contact_phone=""))
    clear_failure(scope, user.email)
    execute(delete(User).filter_by(id=user.id))
