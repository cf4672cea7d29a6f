from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carelens.core.samples import Samples, concatenate_samples
from carelens.engines.mobility import findings
from carelens.engines.mobility.findings import Trend
from carelens.engines.mobility.measures import (
    WalkPass,
    _measure_steps,
    compute_measures,
    find_heel_strikes,
)
from carelens.engines.mobility.performance import TaskPerformance
from carelens.engines.mobility.preparation import (
    IncompleteRecordingError,
    prepare_recording,
)
from carelens.engines.mobility.series import SERIES_NAMES
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.skeleton import ANKLES, UnusableRecordingError
from carelens.engines.mobility.tasks import MobilityTask

KINECT_TASKS = CHAIR, WALK, TUG = list(MobilityTask)[:3]


def simulate_samples(task=TUG, frailty=0.3, **options):
    return simulate_recording(task, frailty=frailty, seed=1, **options).samples


def measure_samples(samples, task=TUG):
    return TaskPerformance.from_recording(prepare_recording(samples, task)).measures


def transform_channels(samples, transform):
    numbers = {
        name: transform(name, values) for name, values in samples.numbers.items()
    }
    return replace(samples, numbers=numbers)


def shift_x(samples, metres):
    return transform_channels(
        samples, lambda name, values: values + metres * name.endswith("_x")
    )


def drop_interval(samples, start_s, end_s):
    seconds = samples.time_us / 1e6
    return samples.select_rows((seconds < start_s) | (seconds > end_s))


@pytest.mark.parametrize("frailty", [0, 0.5, 1])
@pytest.mark.parametrize("task", KINECT_TASKS)
def test_the_measures_are_those_that_were_simulated(task, frailty):
    ground_truth = simulate_recording(task, frailty=frailty, seed=1)
    measures = measure_samples(ground_truth.samples, task)
    assert measures.start_s == pytest.approx(ground_truth.start_s, abs=0.25)
    assert measures.end_s == pytest.approx(ground_truth.end_s, abs=0.4)
    if task is not WALK:
        assert measures.rise_height_m == pytest.approx(0.37, abs=0.03)
    if task is not CHAIR:
        cadence = 60 * ground_truth.speed_m_s / ground_truth.step_length_m
        assert measures.gait_speed_m_s == pytest.approx(
            ground_truth.speed_m_s, rel=0.03
        )
        assert measures.step_length_m == pytest.approx(
            ground_truth.step_length_m, rel=0.05
        )
        assert measures.cadence_steps_min == pytest.approx(cadence, rel=0.05)
        assert measures.trunk_lean_deg == pytest.approx(11.5 * frailty, abs=1)


def test_the_phases_follow_each_other_and_the_turn_is_at_the_far_end():
    prepared = prepare_recording(simulate_samples(), TUG)
    phases = list(prepared.phases.values())
    assert list(prepared.phases) == ["rise", "walk", "turn", "return", "sit"]
    assert [phase.end for phase in phases[:-1]] == [phase.start for phase in phases[1:]]
    assert phases[2].start < prepared.body.centre[:, 2].argmin() < phases[2].end


@given(st.floats(-25, 25))
def test_the_cameras_tilt_changes_no_measure(tilt_deg):
    level_measures, tilted_measures = (
        measure_samples(simulate_samples(tilt_deg=tilt)) for tilt in (0, tilt_deg)
    )
    assert tilted_measures.rise_height_m == pytest.approx(
        level_measures.rise_height_m, abs=0.01
    )
    assert tilted_measures.duration_s == pytest.approx(
        level_measures.duration_s, abs=0.1
    )
    assert tilted_measures.trunk_lean_deg == pytest.approx(
        level_measures.trunk_lean_deg, abs=0.5
    )


def add_bystander(samples):
    standing_samples = simulate_samples(WALK).select_rows(np.zeros(len(samples), int))
    bystander = replace(shift_x(standing_samples, 1.2), time_us=samples.time_us)
    return concatenate_samples([bystander, samples]).sort_by_time()


def drop_knee_tracking(samples):
    is_untracked = np.arange(len(samples)) % 50 < 4
    return transform_channels(
        samples,
        lambda name, values: np.where(is_untracked & ("Knee" in name), 0, values),
    )


@pytest.mark.parametrize(
    "inject_fault",
    [
        add_bystander,
        drop_knee_tracking,
        lambda samples: drop_interval(samples, 3, 3.5),
        lambda samples: samples.select_rows(slice(None, None, 2)),
        lambda samples: samples.select_rows(np.arange(len(samples)).repeat(2)),
    ],
    ids=["bystander", "knee lost", "short loss", "15 Hz", "rows twice"],
)
def test_everyday_tracking_faults_change_little(inject_fault):
    clean_measures, faulty_measures = (
        measure_samples(simulate_samples()),
        measure_samples(inject_fault(simulate_samples())),
    )
    assert faulty_measures.duration_s == pytest.approx(
        clean_measures.duration_s, abs=0.15
    )
    assert faulty_measures.gait_speed_m_s == pytest.approx(
        clean_measures.gait_speed_m_s, abs=0.02
    )


@pytest.mark.parametrize("task", KINECT_TASKS)
def test_a_recorder_left_running_for_minutes_changes_little(task):
    samples = simulate_samples(task)
    rows = np.arange(-6000, len(samples) + 6000).clip(0, len(samples) - 1)
    padded_samples = replace(
        samples.select_rows(rows), time_us=np.arange(len(rows)) * 10**6 // 30
    )
    unpadded_measures, measures = (
        measure_samples(samples, task),
        measure_samples(padded_samples, task),
    )
    assert measures.start_s == pytest.approx(unpadded_measures.start_s + 200, abs=0.2)
    assert measures.duration_s == pytest.approx(unpadded_measures.duration_s, abs=0.3)
    assert measures.gait_speed_m_s == pytest.approx(
        unpadded_measures.gait_speed_m_s, abs=0.02
    )


def test_of_two_walkers_the_one_in_line_with_the_camera_is_the_patient():
    patient, helper = (
        simulate_samples(WALK, 0.8),
        shift_x(simulate_samples(WALK, 0.6), 0.8),
    )
    combined_samples = concatenate_samples([helper, patient]).sort_by_time()
    assert measure_samples(combined_samples, WALK) == measure_samples(patient, WALK)


def test_a_one_way_pass_is_a_walk():
    ground_truth = simulate_recording(WALK, frailty=0.3, seed=1)
    measures = measure_samples(
        ground_truth.samples.select_rows(slice(len(ground_truth.samples) * 45 // 100)),
        WALK,
    )
    assert measures.turn_s is None
    assert measures.gait_speed_m_s == pytest.approx(ground_truth.speed_m_s, rel=0.05)


@pytest.mark.parametrize(
    ("performed_task", "declared_task"),
    [(a, b) for a in KINECT_TASKS for b in KINECT_TASKS if a is not b],
)
def test_another_task_is_rejected(performed_task, declared_task):
    with pytest.raises(UnusableRecordingError, match=r"[Rr]ecord"):
        prepare_recording(simulate_samples(performed_task), declared_task)


@pytest.mark.parametrize(
    ("inject_fault", "reason"),
    [
        (lambda samples: drop_interval(samples, 3, 5), "lost from 3.0 s to 5.0 s"),
        (
            lambda samples: samples.select_rows(slice(len(samples) // 2)),
            "missing: .*sit",
        ),
        (lambda samples: samples.select_rows(slice(10)), "whole second"),
        (
            lambda samples: samples.select_rows(slice(None, None, 6)),
            "5.0 frames a second",
        ),
        (
            lambda samples: transform_channels(
                samples, lambda _, values: values * 1000
            ),
            "not in metres",
        ),
        (
            lambda samples: transform_channels(samples, lambda _, values: values * 0),
            "never tracked",
        ),
        (
            lambda samples: transform_channels(
                samples, lambda _, values: values * 0 + values[0]
            ),
            "neither a rise",
        ),
        (
            lambda samples: transform_channels(
                samples, lambda name, values: -values if name[-1] == "y" else values
            ),
            "y points up",
        ),
        (
            lambda samples: replace(samples, time_us=samples.time_us * 1000),
            "longer than 10 minutes",
        ),
        (lambda samples: Samples(samples.time_us[:0]), "empty"),
        (
            lambda samples: concatenate_samples(
                [shift_x(samples, 0.3), shift_x(samples, -0.4)]
            ).sort_by_time(),
            "Two people",
        ),
    ],
)
def test_a_broken_recording_is_rejected_with_a_reason(inject_fault, reason):
    with pytest.raises(UnusableRecordingError, match=reason):
        prepare_recording(inject_fault(simulate_samples()), TUG)


@given(st.sampled_from(KINECT_TASKS), st.integers(0, 200), st.integers(1, 300))
def test_any_part_of_a_recording_gives_finite_measures_or_is_rejected(
    task, start, rows
):
    try:
        measures = measure_samples(
            simulate_samples(task).select_rows(slice(start, start + rows)), task
        )
    except UnusableRecordingError:
        return
    assert np.isfinite(
        [value for value in vars(measures).values() if value is not None]
    ).all()
    assert measures.start_s < measures.end_s


def test_a_performance_has_the_papers_53_series_and_round_trips_through_bytes():
    original = TaskPerformance.from_recording(
        prepare_recording(simulate_samples(), TUG)
    )
    restored = TaskPerformance.from_bytes(original.to_bytes())
    assert restored.measures == original.measures
    assert restored.series.shape == (round(30 * original.measures.duration_s) + 1, 53)
    series_by_name = dict(zip(SERIES_NAMES, restored.series.T, strict=True))
    assert series_by_name["Head kinetic energy"] == pytest.approx(
        series_by_name["Head speed"] ** 2 / 2
    )
    assert series_by_name["SpineBase potential energy"].max() == pytest.approx(
        3.6, abs=0.1
    )


@pytest.mark.parametrize(
    ("previous_durations", "current_duration", "trend"),
    [
        ([], 10, None),
        ([10], 11.9, Trend.SAME),
        ([10], 12.1, Trend.WORSE),
        ([10], 7.9, Trend.BETTER),
        ([10, 30, 10], 11, Trend.SAME),
        ([10, 10, 10, 11, 11.5, 12, 12.5], 13, Trend.WORSE),
    ],
)
def test_only_change_beyond_noise_is_marked_however_slowly_it_came(
    previous_durations, current_duration, trend
):
    history = [{"duration_s": seconds} for seconds in previous_durations]
    (comparison,) = findings.compare_measures(
        TUG, {"duration_s": current_duration}, history
    )
    assert comparison.trend is trend


@pytest.mark.parametrize(
    ("task", "values", "expected_count"),
    [
        (TUG, {"duration_s": 12.0, "distance_m": 3}, 1),
        (TUG, {"duration_s": 11.9, "gait_speed_m_s": 0.6}, 0),
        (TUG, {"duration_s": 14.0, "distance_m": 5}, 0),
        (WALK, {"gait_speed_m_s": 0.8}, 1),
        (WALK, {"gait_speed_m_s": 0.81, "duration_s": 20}, 0),
        (CHAIR, {"gait_speed_m_s": 0.3, "duration_s": 20}, 0),
    ],
)
def test_a_threshold_applies_only_to_the_task_it_was_published_for(
    task, values, expected_count
):
    assert len(findings.find_clinical_flags(task, values)) == expected_count


def test_standing_at_the_far_end_does_not_count_as_slow_walking():
    samples = simulate_samples(WALK)
    rows = np.arange(len(samples))
    turn_index = samples.numbers["SpineMid_z"].argmin()
    rows = np.insert(rows, turn_index, np.full(300, turn_index))
    paused_samples = replace(
        samples.select_rows(rows), time_us=np.arange(len(rows)) * 10**6 // 30
    )
    speed = measure_samples(samples, WALK).gait_speed_m_s
    assert measure_samples(paused_samples, WALK).gait_speed_m_s == pytest.approx(
        speed, abs=0.03
    )


def test_a_recording_that_starts_during_the_rise_is_timed_without_rise_measures():
    samples = simulate_samples()
    whole = measure_samples(samples)
    cut_s = whole.start_s + 0.5 * whole.rise_time_s

    measures = measure_samples(drop_interval(samples, -1, cut_s))

    assert measures.duration_s == pytest.approx(whole.end_s - cut_s, abs=0.2)
    assert (measures.rise_time_s, measures.rise_height_m) == (None, None)


@pytest.mark.parametrize(
    ("start_fraction", "end_fraction", "expected"),
    [(0, 0.35, "turn, return, sit"), (0, 0.7, "sit"), (0.25, 2, "rise")],
)
def test_an_incomplete_trial_has_its_parts_measured_and_no_time(
    start_fraction, end_fraction, expected
):
    samples = simulate_samples()
    whole = measure_samples(samples)
    start_us, end_us = (
        int(1e6 * (whole.start_s + fraction * whole.duration_s))
        for fraction in (start_fraction or -1, end_fraction)
    )

    with pytest.raises(IncompleteRecordingError, match=f"missing: {expected}") as error:
        prepare_recording(samples.slice_by_time(start_us, end_us), TUG)

    part = error.value.recording
    measures = compute_measures(part.body, part.phases, is_complete=False)
    assert (measures.end_s, measures.duration_s) == (None, None)
    assert measures.gait_speed_m_s == pytest.approx(whole.gait_speed_m_s, rel=0.25)
    assert "unable" not in str(error.value)


def test_a_body_that_jumps_over_dropped_frames_stays_one_track():
    samples = simulate_samples(frailty=0)
    whole = measure_samples(samples)
    jump_s = whole.start_s + whole.rise_time_s + 0.5
    kept = drop_interval(samples, jump_s, jump_s + 0.6)
    renumbered = replace(kept, time_us=samples.time_us[: len(kept)])

    assert measure_samples(renumbered).duration_s == pytest.approx(
        whole.duration_s - 0.6, abs=0.2
    )


def test_a_short_closing_step_is_not_asymmetry():
    time_s = np.arange(70) / 30
    stride_m = 0.5 * np.sin(np.pi * time_s / 0.6) * np.where(time_s < 1.8, 1, 0.3)
    positions = np.zeros((70, 25, 3))
    positions[:, ANKLES[0], 2] = stride_m
    walk_pass = WalkPass(positions, np.ones(70, bool), towards_camera=True)

    assert len(find_heel_strikes(walk_pass)) == 4
    assert _measure_steps([walk_pass])["step_asymmetry_pct"] < 2
