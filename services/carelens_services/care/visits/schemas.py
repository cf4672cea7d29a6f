from datetime import date, datetime
from typing import Annotated, Literal
from uuid import UUID

from pydantic import AliasChoices, Field

from carelens.core.samples import Span
from carelens.core.streams import Placement
from carelens.engines.activity.results import ActivitySpan, Verdict
from carelens_services.care.access.schemas import GeoPosition
from carelens_services.care.tasks.schemas import PlannedTasks
from carelens_services.care.visits.states import (
    Cancellation,
    EvidenceSource,
    Grade,
    ReviewFlag,
    ReviewQueue,
    Ruling,
    SourceResult,
    Stage,
    TapKind,
    TaskOutcome,
    TaskSelfReport,
)
from carelens_services.organisation.people.models import ResidentStatus
from carelens_services.platform.schemas import (
    EXAMPLE_ID,
    Explanation,
    NamedRef,
    Schema,
    Timestamp,
)

CaregiverIds = Annotated[list[UUID], Field(min_length=1, max_length=2)]
# An empty list leaves the visit unassigned.
OptionalCaregiverIds = Annotated[list[UUID], Field(max_length=2)]


class NewVisit(Schema):
    resident_id: UUID
    caregiver_ids: OptionalCaregiverIds
    starts_at: Timestamp
    ends_at: Timestamp
    tasks: PlannedTasks = []

    example = {
        "resident_id": EXAMPLE_ID,
        "caregiver_ids": [EXAMPLE_ID],
        "starts_at": "2027-03-01T09:00",
        "ends_at": "2027-03-01T09:30",
        "tasks": [{"task": "feeding", "min_minutes": 10}],
    }


class VisitChange(Schema):
    caregiver_ids: OptionalCaregiverIds | None = None
    starts_at: Timestamp | None = None
    ends_at: Timestamp | None = None

    example = {"caregiver_ids": [EXAMPLE_ID]}


class CancellationRequest(Schema):
    note: Explanation

    example = {"note": "Family is visiting"}


class ClientEvent(Schema):
    at: Timestamp | None = Field(None, description="When it was tapped. Default: now.")
    sent_at: Timestamp | None = Field(
        None, description="The phone's time now, from which its clock is corrected."
    )


class LocatedClientEvent(ClientEvent):
    place: GeoPosition | None = Field(None, description="Kept only with their consent.")
    door_code: str = Field("", max_length=200, description="From the home's door.")

    example = {"at": "2027-03-01T09:02Z", "sent_at": "2027-03-01T09:40Z"}


class SelfReportEvent(ClientEvent):
    mark: TaskSelfReport | None = Field(description="Null takes the mark away.")

    example = {"mark": "declined"}


class Tap(Schema):
    """A client event as received. A task's mark is listed only if it was delayed."""

    kind: TapKind
    task: str | None = None
    at: datetime
    received_at: datetime
    is_delayed: bool
    is_applied: bool = Field(description="False if a coordinator's times were kept.")
    is_undone: bool = Field(False, description="Taken away by a decision.")


class SourceFinding(Schema):
    result: SourceResult
    detail: str


class AttendanceOut(Schema):
    caregiver: NamedRef
    checked_in_at: datetime | None = None
    checked_out_at: datetime | None = None
    check_in_place: GeoPosition | None = None
    check_out_place: GeoPosition | None = None
    times_corrected: bool = False
    is_from_roster: bool = Field(False, description="The source of its times.")
    concerns: list[ReviewFlag] = []
    ruling: Ruling | None = None
    grade: Grade | None = None
    sources: dict[EvidenceSource, SourceFinding] = {}
    taps: list[Tap] = []
    is_short: bool = False


class VisitTaskOut(Schema):
    task: str
    name: str
    min_seconds: float
    essential: bool
    is_sampled: bool
    mark: TaskSelfReport | None
    is_from_roster: bool = Field(description="The source of `mark`.")
    verdict: Verdict | None = Field(description="The model's advice, if it has any.")
    seconds: float | None
    explanation: str
    outcome: TaskOutcome
    concern: ReviewFlag | None


class ReviewEntryOut(Schema):
    """A decision or, with no `ruling`, a dispute."""

    id: int
    audit_id: int | None
    task: str | None
    caregiver_id: UUID | None
    cited: str
    ruling: Ruling | None
    reason: str | None
    note: str
    effects: list[str]
    is_amendment: bool
    user_id: UUID
    created_at: datetime


class VisitOut(Schema):
    id: UUID
    external_id: str | None = Field(description="The rostering system's.")
    resident: NamedRef
    place: str
    day: date
    starts_at: datetime
    ends_at: datetime
    plan_id: UUID | None
    stage: Stage = Field(validation_alias=AliasChoices("current_stage", "stage"))
    grade: Grade | None = Field(description="Null until someone has checked in.")
    ruling: Ruling | None = Field(description="Only for a visit with nobody assigned.")
    vacancy_count: int
    needs_caregiver: bool
    resident_status: ResidentStatus
    was_reinstated: bool
    review: ReviewQueue
    cancellation: Cancellation | None
    cancellation_note: str
    period_id: UUID | None = Field(description="The approved period that locks it.")
    audit_id: int | None
    attendances: list[AttendanceOut]
    tasks: list[VisitTaskOut]
    statements: list[ReviewEntryOut]

    @property
    def current_stage(self) -> Stage:
        """Match `Visit`, because templates render both."""
        return self.stage


class TaskResult(Schema):
    task: str
    verdict: Verdict | None
    seconds: float | None
    explanation: str


class CaregiverEvidence(Schema):
    """The evidence from one caregiver's devices.

    Times are microseconds since the epoch.
    """

    caregiver_id: UUID
    windows: list[tuple[int, int]]
    model_id: UUID | None = None
    model_name: str = ""
    covered_share: float = 0
    faults: list[str] = []
    has_repeated_data: bool = False
    timeline: list[ActivitySpan] = []
    coverage: dict[Placement, list[Span]] = {}


class AuditResult(Schema):
    version: Literal[1] = 1
    findings: list[TaskResult]
    witnesses: list[CaregiverEvidence]


class AuditOut(Schema):
    id: int
    created_at: datetime
    result: AuditResult
