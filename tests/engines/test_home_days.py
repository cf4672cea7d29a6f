import json
from datetime import date
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carelens.core.clock import MINUTE_US, SECOND_US, list_dates
from carelens.core.samples import Span, concatenate_samples
from carelens.engines.home.baseline import HomeBaseline, fit_home_baseline
from carelens.engines.home.log import HomeLog
from carelens.engines.home.plan import HomePlan
from carelens.engines.home.simulation import SimulatedHome
from carelens.engines.home.summary import HomeData, HomeDaySummary
from harness.motion import LONDON, get_day
from tests.support.home import (
    build_events,
    merge_samples,
    remove_events,
    simulate_room_log,
    to_time_us,
)

BASELINE_SAMPLES = simulate_room_log(range(18))
LAST_DAY = to_time_us(17, "00:00"), to_time_us(18, "00:00")


def build_home_log(samples, **home_fields):
    return HomeLog(HomeData(samples, LONDON, **home_fields))


def score_last_day(samples, **home_fields):
    [result] = build_home_log(samples, **home_fields).score_dates([get_day(17)])
    return result


def simulate_pacing(start_us, minutes):
    rng = np.random.default_rng(0)
    event_times_us = start_us + np.cumsum(rng.integers(15, 50, 2 * minutes)) * SECOND_US
    event_times_us = event_times_us[
        (event_times_us - start_us) // (10 * MINUTE_US) % 3 < 2
    ]
    rooms = "lounge", "hallway", "kitchen", "hallway"
    return merge_samples(
        *(build_events(room, event_times_us[n::4]) for n, room in enumerate(rooms))
    )


def test_baseline_days_are_normal_and_have_no_findings():
    log = build_home_log(BASELINE_SAMPLES)
    levels = [result.level for result in log.score_dates(list(map(get_day, range(19))))]

    assert levels == ["learning"] * 14 + ["normal"] * 4 + ["no_data"]
    assert log.list_inconsistencies() == log.list_urgent_events() == []


def test_a_day_depends_on_no_later_one():
    dates = list(map(get_day, range(16)))
    extended_samples = simulate_room_log(
        range(30), {n: {"restless": 1} for n in range(16, 30)}
    )

    assert build_home_log(extended_samples).score_dates(dates) == build_home_log(
        simulate_room_log(range(16))
    ).score_dates(dates)


def test_pacing_alerts_unless_a_carer_was_in():
    pacing_samples = merge_samples(
        BASELINE_SAMPLES, simulate_pacing(to_time_us(17, "15:00"), 150)
    )

    result = score_last_day(pacing_samples)
    assert result.level == "alert"
    assert result.reasons[0].startswith("restless: ")
    assert (
        result.details["restless"]
        > score_last_day(BASELINE_SAMPLES).details["restless"]
    )
    assert result.details["faults"] == []
    visit = to_time_us(17, "15:00"), to_time_us(17, "17:45")
    assert score_last_day(pacing_samples, visits=[visit]).level == "normal"


def test_a_high_count_needs_a_smaller_rise_unless_the_home_is_shared():
    samples = merge_samples(
        BASELINE_SAMPLES,
        *(simulate_pacing(to_time_us(n, "15:00"), 80) for n in range(17)),
        simulate_pacing(to_time_us(17, "15:00"), 140),
    )

    levels = [
        score_last_day(samples, plan=HomePlan(is_shared=is_shared)).level
        for is_shared in (False, True)
    ]

    assert levels == ["alert", "normal"]


def test_a_home_whose_sensors_always_count_high_is_not_always_restless():
    samples = merge_samples(
        BASELINE_SAMPLES,
        *(simulate_pacing(to_time_us(n, "15:00"), 150) for n in range(18)),
    )

    assert score_last_day(samples).level == "normal"


def test_more_bathroom_visits_at_night():
    bathroom_times_us = [
        to_time_us(17, f"0{hour}:{minute}")
        for hour in range(1, 5)
        for minute in (10, 40)
    ]
    return_events = build_events("bedroom", np.add(bathroom_times_us, 3 * MINUTE_US))

    result = score_last_day(
        merge_samples(
            BASELINE_SAMPLES, build_events("bathroom", bathroom_times_us), return_events
        )
    )

    assert result.level == "alert"
    assert "bathroom visits in the night, usually 1" in result.reasons[0]


def test_an_unused_kitchen_is_told_from_a_dead_sensor_by_the_fridge():
    unused_result = score_last_day(
        remove_events(BASELINE_SAMPLES, *LAST_DAY, "kitchen", "fridge")
    )
    dead_sensor_result = score_last_day(
        remove_events(BASELINE_SAMPLES, *LAST_DAY, "kitchen")
    )

    assert (unused_result.level, dead_sensor_result.level) == ("alert", "normal")
    assert "kitchen was not used" in unused_result.reasons[0]
    assert dead_sensor_result.reasons[0].startswith(
        "the kitchen sensor is probably dead"
    )


def test_a_dead_sensor_stays_reported_when_a_second_one_dies():
    one_failure_samples = remove_events(
        BASELINE_SAMPLES, to_time_us(15, "00:00"), LAST_DAY[1], "bathroom"
    )

    faults = score_last_day(
        remove_events(one_failure_samples, *LAST_DAY, "kitchen")
    ).details["faults"]

    assert [fault["sensor"] for fault in faults] == ["bathroom", "kitchen"]


def test_a_day_in_bed_is_an_alert_and_not_a_sensor_fault():
    bedroom_events = build_events("bedroom", range(*LAST_DAY, 17 * MINUTE_US))

    result = score_last_day(
        merge_samples(remove_events(BASELINE_SAMPLES, *LAST_DAY), bedroom_events)
    )

    assert result.level == "alert"
    assert result.details["faults"] == []
    assert any(
        "more in the bedroom and less in the lounge" in reason
        for reason in result.reasons
    )


def test_few_events_are_no_data_unless_the_hub_sent_heartbeats():
    is_retained = (BASELINE_SAMPLES.time_us < LAST_DAY[0]) | (
        np.arange(len(BASELINE_SAMPLES)) % 12 == 0
    )
    heartbeats = np.arange(*LAST_DAY, 5 * MINUTE_US)

    assert score_last_day(BASELINE_SAMPLES.select_rows(is_retained)).level == "no_data"
    assert score_last_day(
        BASELINE_SAMPLES.select_rows(is_retained), contacts_us=heartbeats
    ).level in (
        "watch",
        "alert",
    )


def test_a_day_out_is_not_an_unused_kitchen():
    absence = to_time_us(17, "07:30"), to_time_us(17, "20:30")

    result = score_last_day(
        merge_samples(
            remove_events(BASELINE_SAMPLES, *absence),
            build_events("front door", absence, "exit"),
        )
    )

    assert (result.level, result.reasons[0][:3]) == ("no_data", "out")


@pytest.mark.parametrize(
    ("kind", "interval_s", "minutes"), [("stuck", 60, 90), ("flapping", 1, 8)]
)
def test_a_faulty_sensor_is_named_and_is_not_restlessness(kind, interval_s, minutes):
    start_us = to_time_us(17, "02:00")
    event_times_us = range(
        start_us, start_us + minutes * MINUTE_US, interval_s * SECOND_US
    )
    log = build_home_log(
        merge_samples(BASELINE_SAMPLES, build_events("Living_Room", event_times_us))
    )

    [finding] = log.list_inconsistencies()
    assert (finding.kind, log.get_original_name(finding.room)) == (kind, "Living_Room")
    assert finding.start_us == start_us
    assert log.score_dates([get_day(17)])[0].level == "normal"


def test_a_jump_needs_a_missing_door_and_the_plan_overrides_learned_doors():
    stray_event_samples = merge_samples(
        BASELINE_SAMPLES, build_events("kitchen", [to_time_us(17, "00:50")])
    )
    rooms = "bedroom", "bathroom", "kitchen", "lounge"
    doors = {frozenset({"hallway", room}) for room in rooms}

    [finding] = build_home_log(stray_event_samples).list_inconsistencies()
    assert (finding.kind, finding.room) == ("jump", "kitchen")
    assert "straight from the bedroom" in finding.description
    plan_with_door = HomePlan(
        doors=frozenset({*doors, frozenset({"bedroom", "kitchen"})})
    )
    assert (
        build_home_log(stray_event_samples, plan=plan_with_door).list_inconsistencies()
        == []
    )
    assert (
        build_home_log(
            stray_event_samples, plan=HomePlan(has_pet=True)
        ).list_inconsistencies()
        == []
    )


def test_a_long_stay_at_an_odd_hour_conflicts_with_the_routine():
    night = to_time_us(17, "02:00"), to_time_us(17, "03:00")
    kitchen_events = build_events(
        "kitchen", night[0] + np.array([1, 5, 17, 22, 41, 58]) * MINUTE_US
    )

    finding = build_home_log(
        merge_samples(remove_events(BASELINE_SAMPLES, *night), kitchen_events)
    ).list_inconsistencies()[0]

    assert (finding.kind, finding.room, finding.start_us) == (
        "conflict",
        "kitchen",
        night[0],
    )
    assert finding.residual_fraction > 0.4


def test_activities_are_mapped_by_learning_or_by_hand():
    stays = BASELINE_SAMPLES.find_spans("room", max_gap_us=10 * MINUTE_US)
    activity_by_room = {"kitchen": "Cooking", "bathroom": "Washing"}
    labels = [
        Span(stay.start_us, stay.end_us, activity_by_room[stay.label])
        for stay in stays
        if stay.label in activity_by_room
    ]
    mislabelled = [
        *labels[:-1],
        Span(labels[-1].start_us, labels[-1].end_us, "Cooking"),
    ]

    [finding] = build_home_log(
        BASELINE_SAMPLES, activities=mislabelled
    ).list_inconsistencies()
    assert finding.description == 'in the bathroom during "cooking"'
    manual_plan = HomePlan(rooms_by_activity={"cooking": ("kitchen", "bathroom")})
    assert (
        build_home_log(
            BASELINE_SAMPLES, activities=mislabelled, plan=manual_plan
        ).list_inconsistencies()
        == []
    )


@pytest.mark.parametrize("dst_change_date", [date(2026, 3, 29), date(2026, 10, 25)])
def test_days_of_23_and_25_hours_are_normal(dst_change_date):
    dates = list_dates(
        dst_change_date - (get_day(16) - get_day(0)),
        dst_change_date + (get_day(1) - get_day(0)),
    )
    log = build_home_log(
        merge_samples(*map(SimulatedHome(1, LONDON).simulate_day, dates))
    )

    assert {result.level for result in log.score_dates(dates[14:])} == {"normal"}
    assert log.list_urgent_events() == []


def test_summaries_and_the_baseline_round_trip_through_bytes():
    log = build_home_log(
        merge_samples(
            BASELINE_SAMPLES, build_events("hallway", range(*LAST_DAY, MINUTE_US))
        )
    )
    restored = [
        HomeDaySummary.from_bytes(summary.to_bytes()) for summary in log.summaries
    ]
    baseline = fit_home_baseline(restored, HomePlan())

    assert restored[-1].faults == log.summaries[-1].faults != ()
    assert (
        baseline.to_bytes() == fit_home_baseline(log.summaries, HomePlan()).to_bytes()
    )
    assert (
        HomeBaseline.from_bytes(baseline.to_bytes()).to_bytes() == baseline.to_bytes()
    )


@given(
    st.integers(0, 2**32 - 1),
    st.lists(
        st.tuples(
            st.sampled_from(["bedroom", "wc", "kitchen", "hall"]),
            st.sampled_from(["motion", "exit", "contact", ""]),
        ),
        min_size=1,
        max_size=3,
    ),
)
def test_any_events_give_valid_results(seed, sensors):
    rng = np.random.default_rng(seed)
    parts = [
        build_events(room, rng.integers(to_time_us(0, "00:00"), LAST_DAY[1], 300), kind)
        for room, kind in sensors
    ]
    log = HomeLog(
        HomeData(concatenate_samples(parts).sort_by_time(), ZoneInfo("Asia/Kathmandu"))
    )

    results = log.score_dates([summary.date for summary in log.summaries])

    json.dumps(
        [(result.score, result.coverage, result.details) for result in results],
        allow_nan=False,
    )
    assert all(
        finding.end_us > finding.start_us for finding in log.list_inconsistencies()
    )
    assert all(event.due_us > event.since_us for event in log.list_urgent_events())
