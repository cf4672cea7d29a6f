"""The streams that are scored day by day."""

from enum import StrEnum

from carelens.core.streams import Stream
from carelens_services.organisation.alerts.kinds import (
    AlertKind,
)
from carelens_services.platform.jobs.kinds import JobKind


class DailyStream(StrEnum):
    """Each names its tab on the resident's page and its kind of alert."""

    WEAKNESS = "weakness"
    HOME = "home"

    @property
    def stream(self) -> Stream:
        return Stream.MOTION if self is DailyStream.WEAKNESS else Stream.ROOMS

    @property
    def job(self) -> JobKind:
        return (
            JobKind.SCORE_WEAKNESS
            if self is DailyStream.WEAKNESS
            else JobKind.SCORE_HOME
        )

    @property
    def alert_kind(self) -> AlertKind:
        return AlertKind.WEAKNESS if self is DailyStream.WEAKNESS else AlertKind.HOME
