"""One day's rooms against the routine, as the page draws them."""

from datetime import date, timedelta
from typing import Any

import numpy as np

from carelens.core.clock import compute_day_bounds_us, from_us
from carelens.engines.home.baseline import HomeBaseline, fit_home_baseline
from carelens.engines.home.consistency import find_inconsistencies
from carelens.engines.home.graphs import compute_signed_fractions
from carelens.engines.home.measures import THRESHOLDS, score_routine_deviation
from carelens.engines.home.summary import HomeData, HomeDaySummary, summarise_day
from carelens_services.health.home.schemas import (
    ActivityRooms,
    Door,
    InconsistencyOut,
    RoomOut,
)

_MAX_FINDINGS = 30
# The editor lists a room for an activity if it has this fraction of its events.
_MIN_ROOM_FRACTION = 0.05


def describe_day(
    home: HomeData, day: date, now_us: int, baseline: HomeBaseline | None
) -> dict[str, Any]:
    """Return fields of a `HomeStateOut`.

    With no baseline, two days suggest the doors.
    """
    days, findings = [], []
    for current_day in (day - timedelta(days=1), day):
        occupancy = home.build_day_timeline(
            current_day, min(now_us, compute_day_bounds_us(current_day, home.zone)[1])
        )
        days.append(summarise_day(home, current_day, occupancy))
        findings += find_inconsistencies(home, occupancy, days[-1], baseline)
    effective_baseline = baseline or fit_home_baseline(days, home.plan)
    doors = np.argwhere(np.triu(effective_baseline.routine_graph.rooms.adjacency))
    in_room = effective_baseline.activity_graph.mapping.T >= _MIN_ROOM_FRACTION
    routine_score = (
        baseline
        and len(baseline.rooms) > 1
        and score_routine_deviation(days[-1], baseline)
    )
    return {
        "day": day,
        "rooms": _describe_rooms(
            days[-1], effective_baseline, is_learned=baseline is not None
        ),
        "off_routine": bool(routine_score and routine_score.score >= THRESHOLDS.watch),
        "doors": [
            Door(between=[effective_baseline.rooms[a], effective_baseline.rooms[b]])
            for a, b in doors
        ],
        "activities": [
            ActivityRooms(
                name=name,
                rooms=np.compress(room_mask, effective_baseline.rooms).tolist(),
            )
            for name, room_mask in zip(
                effective_baseline.activities, in_room, strict=True
            )
            if room_mask.any()
        ],
        "findings": [
            InconsistencyOut(
                at=from_us(finding.start_us),
                kind=finding.kind,
                room=finding.room,
                words=finding.description,
            )
            for finding in findings[::-1][:_MAX_FINDINGS]
        ],
    }


def _describe_rooms(
    day: HomeDaySummary, baseline: HomeBaseline, *, is_learned: bool
) -> list[RoomOut]:
    rooms = sorted({*baseline.rooms, *day.rooms})
    minutes = day.get_room_minutes(rooms).sum(axis=0)
    baseline_minutes, fractions = {}, {}
    if is_learned:
        observed_minutes = day.get_room_minutes(baseline.rooms).sum(axis=1)
        expected = (
            baseline.routine_graph.predict_rooms(baseline.routine_graph.activities.T)
            @ observed_minutes
        ).round()
        baseline_minutes = dict(zip(baseline.rooms, expected.tolist(), strict=True))
        signed_fractions = compute_signed_fractions(
            baseline.compute_residual(day)[1]
        ).round(3)
        fractions = dict(zip(baseline.rooms, signed_fractions.tolist(), strict=True))
    return [
        RoomOut(
            name=room,
            minutes=room_minutes,
            usual_minutes=baseline_minutes.get(room),
            share=fractions.get(room),
        )
        for room, room_minutes in zip(rooms, minutes.tolist(), strict=True)
    ]
