from datetime import UTC

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carelens.core.clock import SECOND_US, to_us
from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens.engines.weakness.catalogue import FEATURES
from carelens.engines.weakness.features import extract_window_features
from carelens.engines.weakness.presence import find_presence
from harness.motion import get_morning, simulate_motion_log

START_US = to_us(get_morning(0))


def build_samples(step_s=1, texts=None, **numbers):
    row_count = len(numbers["motion"])
    return Samples(
        START_US + np.rint(np.arange(row_count) * step_s * SECOND_US).astype(np.int64),
        {
            name: np.full(row_count, values, np.float32)
            for name, values in numbers.items()
        },
        {
            name: np.full(row_count, values, object)
            for name, values in (texts or {}).items()
        },
    )


def extract_windows(samples, window_s=60, excluded_intervals=()):
    return extract_window_features(
        find_presence(samples, excluded_intervals), UTC, window_s=window_s
    )


def build_example_minute(rate_hz):
    """Return one minute of samples with known movements and pauses.

    The sequence is 4 s slow, a 1 s pause, 8 s slow, a 7 s pause, 12 s fast and a 28 s
    pause.
    """
    speed = np.repeat([2, 0, 2, 0, 6, 0], rate_hz * np.array([4, 1, 8, 7, 12, 28]))
    body_channels = {"speed": speed, "density": speed / 20, "scale": speed / 10}
    factor_by_prefix = {"": 1, "top_": 1.5, "left_": 0.5, "right_": 1.25}
    channels = {
        prefix + name: factor * values
        for prefix, factor in factor_by_prefix.items()
        for name, values in body_channels.items()
    }
    scene = {"luma": 90, "object_cup": 0.75, "texts": {"weather": "rain"}}
    return build_samples(1 / rate_hz, motion=100 * speed, **scene, **channels)


@pytest.mark.parametrize("rate_hz", [1, 10, 25])
def test_every_feature_of_a_worked_minute_at_any_frame_rate(rate_hz):
    # 24 s of movement, half at speed 2 and half at 6: a mean of 4, or 1.6 overall.
    expected = {
        **{"luma": 90, "time_of_day": 0, "good_weather": 0, "object_cup": 0.75},
        **{"record_s": 60, "inactive_share": 0.6, "pauses_per_min": 3},
        **{"movement_s": 24, "moving_share": 0.4, "motion": 160, "motion_moving": 400},
        **{"speed_sd_moving": 2, "speed_sd": (8 - 1.6**2) ** 0.5},
        "distance_per_5_min": 480,
        **{"speed_q1": 0, "speed_q2": 0, "speed_q3": 18 / 15, "speed_q4": 78 / 15},
        **{
            f"speed_q{n}_moving": value for n, value in enumerate([2, 2, 6, 6], start=1)
        },
    }
    for side, factor in {"": 1, "top_": 1.5, "left_": 0.5, "right_": 1.25}.items():
        for measure, mean in {"speed": 4, "density": 0.2, "scale": 0.4}.items():
            expected[f"{side}{measure}_moving"] = factor * mean
            expected[f"{side}{measure}"] = 0.4 * factor * mean
    ranges = "1_2 2_5 5_10 10_30 30_60 60_up 2_up 5_up 10_up 30_up".split()  # noqa: SIM905
    for kind, seconds in (
        ("pause", [1, 0, 7, 28, 0, 0, 35, 35, 28, 0]),
        ("move", [0, 4, 8, 12, 0, 0, 24, 20, 12, 0]),
    ):
        expected |= {
            f"{kind}_{duration_range}": total_s / 60
            for duration_range, total_s in zip(ranges, seconds, strict=True)
        }

    features = extract_windows(build_example_minute(rate_hz)).features

    assert len(expected) == len(FEATURES) == 66
    assert {name: value.item() for name, value in features.items()} == pytest.approx(
        expected, abs=1e-4
    )


def test_a_row_a_minute_gives_only_what_it_can_support():
    features = extract_windows(
        build_samples(60, motion=[0, 10, 0, 0, 30]), 300
    ).features

    assert features["motion"] == pytest.approx([8])
    assert features["motion_moving"] == pytest.approx([20])
    assert features["pause_60_up"] == pytest.approx([0.6])
    assert not {"pause_2_5", "speed", "luma"} & set(features)


def test_an_empty_chair_a_visitor_and_a_care_visit_are_left_out():
    people = np.repeat([1, 0, 1, 2, 1, 1], 60)
    motion = np.repeat([5, 0, 7, 900, 800, 9], 60)
    visit = (START_US + 240 * SECOND_US, START_US + 300 * SECOND_US)

    windows = extract_windows(
        build_samples(motion=motion, people=people), excluded_intervals=[visit]
    )

    assert windows.features["motion"].tolist() == [5, 7, 9]
    assert len(set(windows.record_start_us)) == 3


def test_a_brief_detector_dropout_does_not_end_the_record():
    people = np.repeat([1, 0, 1], [50, 3, 67])

    assert (
        len(
            set(
                extract_windows(
                    build_samples(motion=[1] * 120, people=people)
                ).record_start_us
            )
        )
        == 1
    )


def test_a_gap_in_the_log_is_not_stillness():
    samples = build_samples(motion=[0] * 3720).select_rows(np.r_[0:60, 3660:3720])

    assert extract_windows(samples).features["record_s"] == pytest.approx([60, 60])


@pytest.mark.parametrize("window_s", [29, 1201])
def test_a_window_outside_the_papers_range_is_rejected(window_s):
    with pytest.raises(InputError, match="30 to 1200"):
        extract_windows(build_example_minute(1), window_s)


@given(st.integers(30, 1200), st.integers(0, 99))
def test_fractions_add_up_for_any_window(window_s, seed):
    samples = simulate_motion_log([0], seed=seed, step_s=1, watched_hours=(9, 11))
    windows = extract_windows(samples, window_s)
    ranges = ("1_2", "2_5", "5_10", "10_30", "30_60", "60_up")
    bout_features = [
        f"{kind}_{duration_range}"
        for kind in ("pause", "move")
        for duration_range in ranges
    ]
    quarters = windows.to_matrix([f"speed_q{n}" for n in (1, 2, 3, 4)])

    assert windows.to_matrix(bout_features).sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert quarters.mean(axis=1) == pytest.approx(windows.features["speed"], rel=1e-4)
    assert (windows.duration_s <= window_s).all()
