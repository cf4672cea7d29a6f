from datetime import date, datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import Field

from carelens.core.levels import Level
from carelens.engines.mobility.findings import ClinicalFlag, Trend
from carelens.engines.mobility.grades import WORST_GRADE
from carelens.engines.mobility.measures import Measures
from carelens.engines.mobility.phases import PhaseName
from carelens.engines.mobility.tasks import MobilityTask
from carelens.engines.mobility.tracking import MAX_DURATION_S
from carelens_services.health.assessments.models import (
    Aid,
    AssessmentCompletion,
    AssessmentMethod,
    AssessmentState,
    Assistance,
    Rater,
)
from carelens_services.platform.schemas import (
    EXAMPLE_ID,
    Day,
    Name,
    Note,
    Schema,
    Timestamp,
)

MIN_TIMED_S = 1.5
MAX_MOTION_ROWS = 20_000
MAX_SUBMISSION_AGE_S = 90 * 86_400
_MotionValue = Annotated[float, Field(ge=-1e4, le=1e4)]
type MotionRow = Annotated[list[_MotionValue], Field(min_length=7, max_length=7)]
NO_RATED_VISITS = "Record a rating within three days of an assessment."


class OfflineSubmission(Schema):
    """Lets a phone send a request late, and again, whatever its clock says."""

    submission_id: str | None = Field(
        None, max_length=100, description="Sending the same one again changes nothing."
    )
    age_s: float = Field(
        0, ge=0, le=MAX_SUBMISSION_AGE_S, description="How long ago it happened."
    )


class AssessmentChange(Schema):
    resident_id: UUID | None = None
    task: MobilityTask | None = None
    aid: Aid | None = None
    help: Assistance | None = None
    completion: AssessmentCompletion | None = None
    is_reference: bool | None = Field(
        None, description="A healthy person's recording. It needs no resident."
    )
    discarded: bool | None = Field(None, description="Kept, but counts for nothing.")
    note: Note | None = None

    example = {"resident_id": EXAMPLE_ID, "task": "tug", "aid": "stick"}


class AssessmentCorrection(AssessmentChange):
    recorded_at: Timestamp | None = None

    example = {"task": "tug", "aid": "stick", "recorded_at": "2026-03-01T10:30"}


class AssessmentUpload(AssessmentChange):
    start: str | None = Field(
        None, description="When time 0 was, if the file's times count from the start."
    )


class NewTrial(Schema):
    """A completed trial needs `duration_s` or `motion`."""

    task: MobilityTask
    completion: AssessmentCompletion = AssessmentCompletion.COMPLETED
    duration_s: float | None = Field(None, ge=MIN_TIMED_S, le=MAX_DURATION_S)
    by_stopwatch: bool = Field(False, description="If not, `duration_s` was typed.")
    motion: list[MotionRow] | None = Field(
        None,
        min_length=1,
        max_length=MAX_MOTION_ROWS,
        description=(
            "For `tug`, from a phone in a pocket. A row is the time in seconds, "
            "acceleration with gravity x, y, z in m/s², and rotation x, y, z in rad/s."
        ),
    )
    aid: Aid | None = None
    help: Assistance | None = None
    note: Note = ""


class NewAssessment(NewTrial, OfflineSubmission):
    resident_id: UUID
    recorded_at: Timestamp | None = Field(None, description="Default: `age_s` ago.")

    example = {"resident_id": EXAMPLE_ID, "task": "tug", "duration_s": 11.4}


class TimedPhase(Schema):
    name: PhaseName
    start_s: float
    end_s: float


class MeasurementResult(Schema):
    version: Literal[1] = 1
    measures: Measures
    phases: list[TimedPhase]
    tilt_deg: float | None = Field(None, description="Of a Kinect.")
    tracked_share: float | None = None
    is_rise_cut_off: bool = Field(
        False, description="If so, the time is a little short."
    )


class MeasureTrend(Schema):
    """`usual` and `trend` are null if nothing earlier compares."""

    measure: str
    value: float
    usual: float | None
    trend: Trend | None


class EstimateOut(Schema):
    """The accuracies are cross-validated, on residents left out of training."""

    version: Literal[1, 2] = 2
    is_unfamiliar: bool = Field(False, description="Unlike the model's training data.")
    rater: Rater
    label: str
    probability: float
    probabilities: dict[str, float]
    tasks: list[MobilityTask]
    model_version: int
    accuracy: float
    majority_accuracy: float
    residents: int
    rated_visits: int


class AssessmentReview(Schema):
    """One assessment in the light of the resident's earlier ones."""

    version: Literal[1] = 1
    level: Level
    headline: str
    summary: str
    aid: Aid = Field(description="As recorded, or else the one last recorded.")
    earlier: int = Field(
        0, description="Earlier visits with this task, aid and method."
    )
    changes: list[MeasureTrend] = []
    flags: list[ClinicalFlag] = []
    estimates: list[EstimateOut] = Field([], description="Of that day's whole visit.")
    withheld: dict[Rater, str] = Field({}, description="Why a model gives no estimate.")
    trial_count: int = Field(
        1, description="`changes` are medians of a visit's trials."
    )


class AssessmentOut(Schema):
    id: UUID
    state: AssessmentState
    resident_id: UUID | None
    task: MobilityTask | None
    method: AssessmentMethod
    recorded_at: datetime
    aid: Aid | None
    help: Assistance | None
    completion: AssessmentCompletion
    is_reference: bool
    note: str
    review: AssessmentReview | None
    measured: MeasurementResult | None = None
    refusal: str | None = Field(None, description="What to redo.")


class NewRating(Schema):
    day: Day
    rater: Rater
    grade: int = Field(ge=0, le=WORST_GRADE)

    example = {"day": "2027-03-01", "rater": "physician", "grade": 1}


class NewWeight(Schema):
    day: Day
    weight_kg: float = Field(ge=15, le=400)

    example = {"day": "2027-03-01", "weight_kg": 64.5}


class NewHospitalVisit(Schema):
    day: Day
    planned: bool = False
    reason: Note = ""

    example = {"day": "2027-03-01", "reason": "Dehydration"}


class NewTherapyCycle(Schema):
    day: Day = Field(description="The first day.")
    last_day: Day | None = None
    therapy: Name

    example = {"day": "2027-03-01", "therapy": "Chemotherapy, cycle 1"}


class RatingOut(NewRating):
    id: UUID


class WeightOut(NewWeight):
    id: UUID


class HospitalVisitOut(NewHospitalVisit):
    id: UUID


class TherapyCycleOut(NewTherapyCycle):
    id: UUID


class RecordsOut(Schema):
    ratings: list[RatingOut]
    weights: list[WeightOut]
    hospital_visits: list[HospitalVisitOut]
    therapy_cycles: list[TherapyCycleOut]


class MobilityStatusOut(Schema):
    day: date
    level: Level
    headline: str
    summary: str = Field(description="One finding a line.")
    estimate: str


class EcogTrainingStatusOut(Schema):
    rater: Rater
    rated_visits: int = 0
    residents: int = 0
    model_id: UUID | None = Field(None, description="Null while no grade is shown.")
    explanation: str = NO_RATED_VISITS


class CourseOut(Schema):
    resident_id: UUID
    before: date
    after: date
    therapy: str | None
    weight_change_pct: float | None
    ecog_changes: dict[Rater, int]
    hospital_visits: int


class CohortOut(Schema):
    version: Literal[1] = 1
    courses: list[CourseOut] = []
    analysis: dict[str, Any] | None = Field(
        None, description="Groups, silhouettes, Rand indexes and the dendrogram."
    )
    missing: str | None = "No resident has done the same task on two days yet."
