"""Sensor names, sensors that fail silently, and decline, on simulated homes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carelens.core.clock import HOUR_US, LATEST_US, MINUTE_US
from carelens.engines.decline import ALERT_DROP, find_drop
from carelens.engines.home.log import HomeLog
from carelens.engines.home.plain_measures import compute_plain_measures
from carelens.engines.home.sensor_names import propose_sensor
from carelens.engines.home.summary import HomeData
from carelens.formats.room_sensors import classify_sensor
from harness.motion import LONDON, get_day
from tests.support.home import (
    build_events,
    merge_samples,
    remove_events,
    simulate_room_log,
    to_time_us,
)

SAMPLES = simulate_room_log(range(30))


def score_days(samples, day_indices):
    return HomeLog(HomeData(samples, LONDON)).score_dates(
        list(map(get_day, day_indices))
    )


def remove_motion_blocks(samples, loss_by_time):
    block = (samples.time_us - samples.time_us[0]) // (10 * MINUTE_US)
    is_removed = np.random.default_rng(0).random(block[-1] + 1)[block] < loss_by_time
    return samples.select_rows(~(is_removed & (samples.texts["kind"] == "motion")))


@pytest.mark.parametrize(
    ("entity", "expected"),
    [
        ("front_door", ("exit", "other", True)),
        ("back_door_contact", ("exit", "other", True)),
        ("haustur_kontakt", ("exit", "other", True)),
        ("main_bedroom_door", ("contact", "bedroom", True)),
        ("wardrobe_front_door", ("contact", "other", True)),
        ("side_cupboard_door", ("contact", "other", True)),
        ("garden_motion", ("motion", "other", False)),
        ("garden_room_motion", ("motion", "other", True)),
        ("front_door_motion", ("motion", "other", False)),
        ("bewegungsmelder_bad_belegung", ("motion", "bathroom", True)),
        ("Küche Bewegung", ("motion", "kitchen", True)),
        ("front_door_lock", ("unknown", "other", False)),
        ("客厅传感器", ("unknown", "other", False)),
    ],
)
def test_a_name_proposes_a_kind_and_a_room_type(entity, expected):
    sensor = propose_sensor(*classify_sensor(entity))

    assert (sensor.kind, sensor.use, sensor.is_counted) == expected


@given(st.text(min_size=1, max_size=30), st.sampled_from(["", "motion", "contact"]))
def test_a_name_alone_makes_no_exit_of_a_bedroom_door(name, sent_as):
    assert propose_sensor(name, sent_as).room
    assert not propose_sensor(f"{name} bedroom door", sent_as).is_exit


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("main_bedroom_door", "contact"),
        ("garden_motion", "motion"),
        ("doorbell", "exit"),
        ("x1", "unknown"),
    ],
)
def test_only_an_outside_door_explains_a_silence(name, kind):
    start_us, end_us = to_time_us(15, "07:29"), to_time_us(15, "14:29")
    interval_us = 7 * HOUR_US if kind == "contact" else 37 * MINUTE_US
    samples = merge_samples(
        remove_events(
            SAMPLES.slice_by_time(0, to_time_us(16, "00:00")), start_us, end_us
        ),
        build_events("lounge", [start_us]),
        build_events(name, range(start_us + 1, end_us, interval_us), kind),
    )

    [event] = HomeLog(HomeData(samples, LONDON)).list_urgent_events()

    assert event.kind == "stillness"
    assert event.due_us < start_us + 4 * HOUR_US


@pytest.mark.parametrize(
    ("name", "kind"),
    [("hallway", "motion"), ("lounge", "motion"), ("front door", "exit")],
)
@pytest.mark.parametrize("gap_range", [(15, 16), (15, 80), (79, 80)])
def test_one_sensor_that_keeps_firing_hides_no_stillness(name, kind, gap_range):
    start_us, end_us = to_time_us(15, "09:00"), to_time_us(15, "20:00")
    gaps_us = np.random.default_rng(0).integers(*gap_range, 44) * MINUTE_US
    stray_events = build_events(name, start_us + gaps_us.cumsum(), kind)
    samples = merge_samples(
        remove_events(
            SAMPLES.slice_by_time(0, to_time_us(16, "00:00")), start_us, end_us
        ),
        stray_events.slice_by_time(0, end_us),
    )

    [event] = HomeLog(HomeData(samples, LONDON)).list_urgent_events()

    assert (event.kind, event.room) == ("single_sensor", name)
    assert event.due_us < start_us + 8 * HOUR_US


@pytest.mark.parametrize(
    ("names", "day_count"),
    [(["fridge"], 2), (["bathroom", "lounge"], 1), (["front door"], 12)],
)
def test_silent_sensors_are_reported_as_dead_and_not_as_decline(names, day_count):
    samples = remove_events(
        SAMPLES, to_time_us(30 - day_count, "00:00"), LATEST_US, *names
    )

    [result] = score_days(samples, [29])

    assert [fault["sensor"] for fault in result.details["faults"]] == names
    assert result.level == "normal"


def test_a_door_that_is_seldom_used_is_not_dead_after_two_days():
    samples = remove_events(SAMPLES, to_time_us(28, "00:00"), LATEST_US, "front door")

    assert score_days(samples, [29])[0].details["faults"] == []


def test_silent_sensors_that_no_fault_explains_are_not_normal():
    names = "bathroom", "lounge", "hallway"
    samples = remove_events(SAMPLES, to_time_us(29, "00:00"), LATEST_US, *names)

    [result] = score_days(samples, [29])

    assert result.level == "watch"
    assert any(
        reason.endswith("bathroom, hallway, lounge") for reason in result.reasons
    )


def test_a_sudden_decline_alerts_on_its_second_day():
    loss = 0.6 * (SAMPLES.time_us >= to_time_us(27, "00:00"))

    results = score_days(remove_motion_blocks(SAMPLES, loss), range(14, 30))

    assert [r.date for r in results if r.level == "alert"] == [get_day(28), get_day(29)]
    assert "less time than usual, two days running" in results[-1].reasons[0]


def test_a_decline_too_slow_for_the_lagged_baseline_is_a_trend():
    samples = simulate_room_log(range(110))
    loss = np.interp(
        samples.time_us, [to_time_us(28, "00:00"), samples.time_us[-1]], [0, 0.35]
    )

    [result] = score_days(remove_motion_blocks(samples, loss), [109])

    assert result.level != "normal"
    assert any(reason.startswith("gradual decline") for reason in result.reasons)


@given(st.integers(0, 2**32 - 1), st.floats(-5, 5))
def test_a_drop_needs_two_low_days_and_ignores_the_unit(seed, offset):
    log_amounts = np.random.default_rng(seed).uniform(-0.1, 0.1, 30) + offset

    def score_drop(low_day_count):
        lowered = log_amounts - (np.arange(30) >= 30 - low_day_count)
        return find_drop(
            lowered, np.ones(30, bool), np.arange(30)[::-1], prior_sd=0.15
        ).score

    assert score_drop(1) < ALERT_DROP < score_drop(2)


def test_plain_measures_count_a_known_day():
    def build_stay(room, first_time, minutes):
        start_us = to_time_us(0, first_time)
        return build_events(room, start_us + np.array(minutes) * MINUTE_US)

    samples = merge_samples(
        build_stay("bathroom", "02:00", [0, 160]),
        build_stay("bedroom", "02:05", [0, 160]),
        build_stay("kitchen", "07:30", [0, 1, 12, 25]),
        build_events(
            "front door", [to_time_us(0, "10:00"), to_time_us(0, "11:00")], "exit"
        ),
        build_stay("lounge", "11:01", [0]),
    )

    measures = compute_plain_measures(HomeLog(HomeData(samples, LONDON)).summaries[0])

    assert vars(measures) == {
        "rise_minute": 7 * 60 + 30,
        "outings": 1,
        "night_bathroom_visits": 2,
        "kitchen_minutes": 4,
        "active_minutes": 60,
    }
