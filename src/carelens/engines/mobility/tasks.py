"""The tasks of an assessment. This module has no heavy imports."""

from enum import StrEnum


class MobilityTask(StrEnum):
    CHAIR_TO_TABLE = "chair_to_table"
    WALK = "walk"
    TUG = "tug"
    WALK_4M = "walk_4m"
    CHAIR_RISES = "chair_rises"

    @property
    def label(self) -> str:
        """The task's display name for clinicians."""
        return _LABELS[self]


_LABELS = {
    MobilityTask.CHAIR_TO_TABLE: "chair to table",
    MobilityTask.WALK: "8 ft walk",
    MobilityTask.TUG: "timed up and go",
    MobilityTask.WALK_4M: "4 m walk",
    MobilityTask.CHAIR_RISES: "five chair rises",
}
WALKING_TASKS = (MobilityTask.WALK, MobilityTask.WALK_4M)
# The tasks that a person can time with a stopwatch.
TIMED_TASKS = (MobilityTask.TUG, MobilityTask.WALK_4M, MobilityTask.CHAIR_RISES)
