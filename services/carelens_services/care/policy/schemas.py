from enum import StrEnum, auto

from pydantic import Field

from carelens_services.care.tasks.schemas import ExportCode
from carelens_services.platform.schemas import Name, Schema


class Reason(StrEnum):
    """The built-in reasons. An organisation can add its own."""

    EVIDENCE_REVIEWED = auto()
    CAREGIVER_CONFIRMED = auto()
    RESIDENT_OR_FAMILY_CONFIRMED = auto()
    DEVICE_FAULT = auto()
    FORGOT_TO_TAP = auto()
    NO_PHONE = auto()
    TRAVEL_DELAY = auto()
    SCHEDULE_CHANGED = auto()
    RESIDENT_UNAVAILABLE = auto()
    EMERGENCY = auto()
    NO_EXPLANATION = auto()
    OTHER = auto()


class ReasonCode(Schema):
    key: str = Field(description="The `reason` of a decision.")
    name: str
    code: str = Field("", description="Exported in place of the key.")
    retired: bool = False


class VisitPolicy(Schema):
    min_stay_percent: int = Field(50, description="A shorter stay goes to review.")
    max_tap_delay_minutes: int = Field(120, description="A later tap goes to review.")
    expects_live_check_ins: bool = Field(
        True, description="If not, a visit with no check-in raises no alert."
    )
    service_code: str = Field("", description="For a visit whose tasks have no code.")
    reasons: list[ReasonCode] = [
        ReasonCode(key=reason, name=reason.replace("_", " ").capitalize(), code="")
        for reason in Reason
    ]


class ReasonChange(Schema):
    key: ExportCode = Field("", description="Leave it out to add a reason.")
    name: Name
    code: ExportCode = ""
    retired: bool = False


class VisitPolicyChange(Schema):
    min_stay_percent: int | None = Field(None, ge=0, le=100)
    max_tap_delay_minutes: int | None = Field(None, ge=5, le=366 * 24 * 60)
    expects_live_check_ins: bool | None = None
    service_code: ExportCode | None = None
    reasons: list[ReasonChange] = Field(
        [], max_length=200, description="Reasons that are not listed stay as they are."
    )

    example = {
        "min_stay_percent": 60,
        "reasons": [{"name": "Road closed", "code": "R14"}],
    }
