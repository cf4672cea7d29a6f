from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carelens.core.clock import SECOND_US
from carelens.core.samples import concatenate_samples
from carelens.engines.mobility.pocket import compute_pocket_measures, find_pocket_phases
from carelens.engines.mobility.pocket_simulation import (
    REST_S,
    simulate_pocket_recording,
)
from carelens.engines.mobility.skeleton import UnusableRecordingError


def measure_samples(samples):
    return compute_pocket_measures(find_pocket_phases(samples))


def scale_sensor(samples, sensor, factor):
    numbers = {
        name: values * (factor if sensor in name else 1)
        for name, values in samples.numbers.items()
    }
    return replace(samples, numbers=numbers)


@given(st.floats(7, 45), st.integers(0, 1000), st.sampled_from([1, -1]))
def test_any_pace_orientation_and_sign_is_timed(duration_s, seed, sign):
    samples = scale_sensor(
        simulate_pocket_recording(duration_s, seed=seed), "acc", sign
    )

    measures = measure_samples(samples)

    assert measures.duration_s == pytest.approx(duration_s, rel=0.05)
    assert (measures.turn_s - REST_S) / duration_s == pytest.approx(0.44, abs=0.04)


@given(st.floats(0.05, 0.8), st.integers(0, 1000))
def test_a_trial_that_ends_before_sitting_is_never_timed(fraction, seed):
    end_us = int((REST_S + 12 * fraction) * SECOND_US)

    with pytest.raises(UnusableRecordingError):
        measure_samples(
            simulate_pocket_recording(12, seed=seed).slice_by_time(0, end_us)
        )


def test_handling_the_phone_before_the_trial_is_not_timed():
    handling = simulate_pocket_recording(8, seed=1).slice_by_time(0, 4 * SECOND_US)
    trial = simulate_pocket_recording(12, seed=2)
    trial = replace(trial, time_us=trial.time_us + 4 * SECOND_US)

    measures = measure_samples(concatenate_samples([handling, trial]))

    assert measures.duration_s == pytest.approx(12, rel=0.05)


@pytest.mark.parametrize(
    ("sensor", "factor", "expected"),
    [("acc", 0.1, "m/s²"), ("gyro", 57, "rad/s"), ("gyro", float("nan"), "gyroscope")],
)
def test_wrong_units_or_a_missing_sensor_are_named(sensor, factor, expected):
    with pytest.raises(UnusableRecordingError, match=expected):
        measure_samples(scale_sensor(simulate_pocket_recording(12), sensor, factor))


def test_a_failed_attempt_is_part_of_the_rise():
    trial = simulate_pocket_recording(12)
    ascent = trial.slice_by_time(0, 3 * SECOND_US)
    descent = scale_sensor(ascent.select_rows(slice(None, 90, -1)), "gyro", -1)
    samples = concatenate_samples(
        [ascent, descent, trial.slice_by_time(SECOND_US, 2**62)]
    )
    samples = replace(samples, time_us=np.arange(len(samples)) * SECOND_US // 60)

    assert measure_samples(samples).start_s == pytest.approx(2.4, abs=0.4)
