from typing import Literal

from pydantic import Field

from carelens_services.platform.schemas import Name, Schema


class NewActivityName(Schema):
    name: Name

    example = {"name": "Watching television"}


class ActivityOut(Schema):
    position: int
    name: str
    share: float = Field(description="Of the time alone in view on the learning days.")
    movement: float = Field(description="Relative to the resident's mean.")
    mostly: str = Field(description="The time of day.")


class ClassifierReport(Schema):
    """Accuracies are balanced, on days that training and selection did not see."""

    version: Literal[1] = 1
    method: str
    window_s: int
    features: list[str]
    activities: list[int]
    accuracy: dict[str, dict[str, float]]
    normal_only: float
    # The most telling first; with each feature, its change on unwell days.
    telling_features: list[tuple[str, float]]
    telling_activities: list[int]


class MeasureChange(Schema):
    name: str
    change: float = Field(description="Relative: -0.2 is 20% lower on weaker days.")


class ActivityTime(Schema):
    """Mean minutes a day. Null where there is no such day."""

    activity: ActivityOut
    usual_minutes: float | None
    weaker_minutes: float | None


class ClassifierOut(Schema):
    version: int
    summary: str
    report: ClassifierReport | None


class WeaknessRanking(Schema):
    weaker_day_count: int
    from_marks: bool = Field(description="Whether marked days gave the `measures`.")
    measures: list[MeasureChange] = Field(description="The most informative first.")
    activities: list[ActivityTime]
    classifier: ClassifierOut | None
