import numpy as np
import pytest

from carelens.core.clock import DAY_US, HOUR_US, MINUTE_US
from carelens.engines.home.baseline import fit_home_baseline
from carelens.engines.home.limits import UrgentLimits
from carelens.engines.home.log import HomeLog
from carelens.engines.home.plan import HomePlan
from carelens.engines.home.summary import HomeData
from carelens.engines.home.urgent import find_urgent_events
from harness.motion import LONDON
from tests.support.home import (
    build_events,
    merge_samples,
    remove_events,
    simulate_room_log,
    to_time_us,
)

BASELINE_SAMPLES = simulate_room_log(range(16))


def fit_personal_limits(samples):
    return fit_home_baseline(
        HomeLog(HomeData(samples, LONDON)).summaries, HomePlan()
    ).limits


PERSONAL_LIMITS = fit_personal_limits(BASELINE_SAMPLES)


def find_due_times(
    stop_time, *last_events, limits=PERSONAL_LIMITS, visits=(), hours=12
):
    """Return each event kind's first due time if baseline data ends at `stop_time`."""
    stop_us = to_time_us(15, stop_time)
    samples = merge_samples(BASELINE_SAMPLES.slice_by_time(0, stop_us), *last_events)
    end_us = stop_us + hours * HOUR_US
    timeline = HomeData(samples, LONDON, visits=visits).build_timeline(
        stop_us - DAY_US, end_us
    )
    urgent_events = [
        event for event in find_urgent_events(timeline, limits) if event.due_us < end_us
    ]
    return {event.kind: event.due_us for event in reversed(urgent_events)}


def make_event(room, local_time, kind="motion"):
    return build_events(room, [to_time_us(15, local_time)], kind)


def test_stillness_is_due_sooner_with_personal_limits_than_by_default():
    personal_due_times = find_due_times("10:00", make_event("lounge", "10:00"))
    default_due_times = find_due_times(
        "10:00", make_event("lounge", "10:00"), limits=UrgentLimits()
    )

    assert (
        to_time_us(15, "12:00")
        < personal_due_times["stillness"]
        < to_time_us(15, "13:00")
    )
    assert default_due_times == {"stillness": to_time_us(15, "14:00")}


def test_someone_who_naps_is_given_longer():
    nap_samples = BASELINE_SAMPLES
    for day_index in range(15):
        nap_samples = remove_events(
            nap_samples, to_time_us(day_index, "14:00"), to_time_us(day_index, "17:30")
        )

    due_times = find_due_times(
        "14:00", make_event("lounge", "14:00"), limits=fit_personal_limits(nap_samples)
    )

    assert due_times["stillness"] > to_time_us(15, "18:00")


def test_a_silent_night_is_sleep_until_the_morning():
    [(kind, due_us)] = find_due_times(
        "23:00", make_event("bedroom", "23:00"), hours=16
    ).items()

    assert kind == "no_morning_movement"
    assert to_time_us(16, "08:00") < due_us < to_time_us(16, "11:00")


def test_moving_in_bed_is_not_getting_up():
    bedroom_events = build_events(
        "bedroom",
        range(to_time_us(15, "03:00"), to_time_us(15, "15:00"), 23 * MINUTE_US),
    )

    assert find_due_times("03:00", bedroom_events, limits=UrgentLimits()) == {
        "no_morning_movement": to_time_us(15, "11:00")
    }


def test_a_long_bathroom_stay_counts_from_going_in():
    bathroom_events = build_events(
        "Toilet", to_time_us(15, "10:00") + np.array([0, 9, 31]) * MINUTE_US
    )

    due_times = find_due_times(
        "09:55", make_event("hallway", "09:59"), bathroom_events, hours=2
    )

    assert list(due_times) == ["long_bathroom_stay"]
    assert (
        to_time_us(15, "10:59")
        <= due_times["long_bathroom_stay"]
        < to_time_us(15, "11:10")
    )


def test_going_out_suppresses_stillness_for_twelve_hours():
    due_times = find_due_times(
        "09:00", make_event("front door", "09:00", "exit"), hours=13
    )

    assert due_times == {"long_absence": to_time_us(15, "21:00")}


@pytest.mark.parametrize("room", ["hallway", "lounge"])
def test_a_fall_just_after_coming_home_is_not_another_outing(room):
    door_events = build_events(
        "front door", [to_time_us(15, "09:00"), to_time_us(15, "10:00")], "exit"
    )

    assert "stillness" in find_due_times(
        "09:00", door_events, make_event(room, "10:00:05")
    )


def test_a_carer_s_exit_does_not_mark_the_resident_as_out():
    visit = to_time_us(15, "09:00"), to_time_us(15, "10:00")

    due_times = find_due_times(
        "10:00", make_event("front door", "10:03", "exit"), visits=[visit]
    )

    assert to_time_us(15, "12:00") < due_times["stillness"] < to_time_us(15, "13:30")


def test_nothing_is_urgent_while_a_carer_is_in():
    visit = to_time_us(15, "10:20"), to_time_us(15, "16:00")

    assert (
        find_due_times(
            "10:00", make_event("bathroom", "10:00"), visits=[visit], hours=6
        )
        == {}
    )


def test_a_night_exit_needs_no_later_motion_and_no_night_exits_in_the_baseline():
    exit_event = make_event("front door", "02:00", "exit")
    nightly_exits = [
        build_events(
            "back door", [to_time_us(n, "02:00"), to_time_us(n, "02:20")], "exit"
        )
        for n in range(15)
    ]

    assert find_due_times("02:00", exit_event, hours=1) == {
        "night_exit": to_time_us(15, "02:50")
    }
    assert (
        find_due_times("02:00", exit_event, make_event("bedroom", "02:02"), hours=1)
        == {}
    )
    assert (
        find_due_times(
            "02:00",
            exit_event,
            limits=fit_personal_limits(merge_samples(BASELINE_SAMPLES, *nightly_exits)),
            hours=1,
        )
        == {}
    )


def test_a_stuck_sensor_hides_no_stillness():
    stuck_events = build_events(
        "kitchen", range(to_time_us(15, "10:01"), to_time_us(15, "16:00"), MINUTE_US)
    )

    assert find_due_times("10:00", make_event("lounge", "10:00"), stuck_events)[
        "stillness"
    ] < to_time_us(15, "13:00")
