from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples, concatenate_samples
from carelens.core.streams import Handedness, Placement
from carelens.engines.activity.audit import collect_evidence, compute_verdicts
from carelens.engines.activity.calibration import compute_conformal_bound
from carelens.engines.activity.results import NOT_WORN, WORN
from carelens.engines.activity.training import train_pool
from tests.engines.activity.simulated_data import (
    SCRIPT,
    START_US,
    get_pool_model,
    loop_samples,
    mirror_samples,
    move_device,
    rotate_device,
    select_channels,
    shift_vest_clock,
    simulate_caregiver,
    simulate_enrolment,
    simulate_non_wear,
    to_person,
    transform_channels,
)

PLAN = {"sweeping": 80, "feeding": 80, "wiping_desk": 80}
EXPECTED_VERDICTS = ["confirmed", "short", "not_seen"]
VISIT_S = sum(seconds for _, seconds in SCRIPT)


def observe_visit(samples, seconds=VISIT_S, model=None, **options):
    end_us = START_US + seconds * SECOND_US
    return collect_evidence(
        model or get_pool_model(), samples, start_us=START_US, end_us=end_us, **options
    )


def list_verdicts(*evidence, plan=PLAN):
    return [result.verdict for result in compute_verdicts(evidence, plan)]


def test_a_held_out_person_s_tasks_are_confirmed_short_or_not_seen_with_times():
    results = compute_verdicts([observe_visit(simulate_caregiver())], PLAN)
    assert [result.verdict for result in results] == EXPECTED_VERDICTS
    assert [result.seconds for result in results] == pytest.approx([100, 25, 0], abs=6)
    assert "of the 1 min 20 s planned" in results[1].reason


def test_time_adds_up_across_interruptions():
    script = [("feeding", 25), ("other", 25)] * 4
    [result] = compute_verdicts(
        [observe_visit(simulate_caregiver(script), 200)], {"feeding": 80}
    )
    assert result.verdict == "confirmed"
    assert result.seconds == pytest.approx(100, abs=12)


def test_either_caregiver_s_time_counts_but_shared_time_only_once():
    first = observe_visit(simulate_caregiver([("sweeping", 60), ("other", 60)]), 120)
    consecutive = observe_visit(
        simulate_caregiver([("other", 60), ("sweeping", 60)], person=8), 120
    )
    concurrent = observe_visit(
        simulate_caregiver([("sweeping", 60), ("other", 60)], person=8), 120
    )
    assert list_verdicts(first, consecutive, plan={"sweeping": 100}) == ["confirmed"]
    assert list_verdicts(first, concurrent, plan={"sweeping": 100}) == ["short"]


def test_no_negative_verdict_while_a_colleague_s_devices_send_no_data():
    empty_evidence = observe_visit(Samples(np.empty(0, np.int64)))
    assert list_verdicts(observe_visit(simulate_caregiver()), empty_evidence) == [
        "confirmed",
        "no_data",
        "no_data",
    ]


def test_a_visit_with_no_recording_has_no_data():
    assert list_verdicts() == ["no_data"] * 3
    assert (
        list_verdicts(observe_visit(simulate_caregiver(), seconds=0)) == ["no_data"] * 3
    )


def test_a_flat_battery_keeps_confirmed_tasks_and_gives_no_negative_verdict():
    evidence = observe_visit(
        simulate_caregiver().slice_by_time(START_US, START_US + 150 * SECOND_US)
    )
    assert list_verdicts(evidence) == ["confirmed", "no_data", "no_data"]
    assert evidence.covered_fraction == pytest.approx(150 / VISIT_S, abs=0.01)


def test_a_task_done_while_offline_has_no_data():
    samples = simulate_caregiver()
    evidence = observe_visit(
        samples.select_rows(samples.texts["activity"] != "sweeping")
    )
    assert list_verdicts(evidence)[0] == "no_data"


def test_dropped_seconds_are_no_gap():
    samples = simulate_caregiver()
    elapsed_s = (samples.time_us - START_US) / SECOND_US
    assert (
        list_verdicts(observe_visit(samples.select_rows(elapsed_s % 30 < 28.5)))
        == EXPECTED_VERDICTS
    )


def test_nothing_outside_the_visit_counts():
    evidence = observe_visit(
        simulate_caregiver([("other", 100), ("sweeping", 100)]), 100
    )
    assert list_verdicts(evidence)[0] == "not_seen"


@pytest.mark.parametrize("remaining_devices", [("left", "right"), ("chest", "right")])
def test_with_a_device_missing_work_is_confirmed_and_no_verdict_is_negative(
    remaining_devices,
):
    results = compute_verdicts(
        [observe_visit(select_channels(simulate_caregiver(), *remaining_devices))], PLAN
    )
    assert [result.verdict for result in results] == ["confirmed", "no_data", "no_data"]
    assert "sent nothing" in results[2].reason


@pytest.mark.parametrize("seconds", [2.4, -2.4, 20])
def test_a_vest_whose_clock_is_off_gives_the_same_verdicts(seconds):
    assert (
        list_verdicts(observe_visit(shift_vest_clock(simulate_caregiver(), seconds)))
        == EXPECTED_VERDICTS
    )


def test_two_clocks_minutes_apart_give_no_data():
    samples = select_channels(
        shift_vest_clock(simulate_caregiver(SCRIPT * 4), 150), "chest", "right"
    )
    evidence = observe_visit(samples, 4 * VISIT_S)
    assert list_verdicts(evidence) == ["no_data"] * 3
    assert "minutes apart" in evidence.faults[0]


def test_devices_may_each_have_their_own_rate():
    high_rate_samples = simulate_caregiver(rate_hz=50)
    parts = [
        select_channels(high_rate_samples, "chest").select_rows(slice(3, None, 9)),
        select_channels(high_rate_samples, "left").select_rows(slice(1, None, 2)),
        select_channels(high_rate_samples, "right"),
    ]
    assert list_verdicts(observe_visit(concatenate_samples(parts))) == EXPECTED_VERDICTS


@pytest.mark.parametrize("rate_hz", [1, 2.5])
def test_a_rate_below_the_model_s_gives_no_negative_verdict(rate_hz):
    assert not {"short", "not_seen"} & {
        *list_verdicts(observe_visit(simulate_caregiver(rate_hz=rate_hz)))
    }


def test_acceleration_in_g_is_named_and_never_scored():
    evidence = observe_visit(
        transform_channels(simulate_caregiver(), "", lambda _, values: values / 9.81)
    )
    results = compute_verdicts([evidence], PLAN)
    assert [result.verdict for result in results] == ["no_data"] * 3
    assert "is in g" in results[0].reason
    assert not evidence.timeline


def test_devices_on_a_table_give_no_data():
    evidence = observe_visit(simulate_non_wear(simulate_caregiver(), ""))
    assert list_verdicts(evidence) == ["no_data"] * 3
    assert evidence.covered_fraction == 0


def test_one_unworn_watch_shows_in_its_coverage_and_gives_no_negative_verdict():
    evidence = observe_visit(simulate_non_wear(simulate_caregiver(), "right"))
    results = compute_verdicts([evidence], PLAN)
    assert results[2].verdict == "no_data"
    assert "right watch was not being worn" in results[2].reason
    assert [span.label for span in evidence.coverage[Placement.RIGHT_WRIST]] == [
        NOT_WORN
    ]
    assert [span.label for span in evidence.coverage[Placement.CHEST]] == [WORN]


@pytest.mark.parametrize("device", ["right", "left", "chest"])
def test_a_device_upside_down_gives_the_same_verdicts(device):
    inverted_samples = transform_channels(
        simulate_caregiver(),
        device,
        lambda name, values: values if name[-1] == "z" else -values,
    )
    assert list_verdicts(observe_visit(inverted_samples)) == EXPECTED_VERDICTS


def test_a_left_handed_caregiver_gets_the_same_verdicts():
    assert (
        list_verdicts(
            observe_visit(
                mirror_samples(simulate_caregiver()), handedness=Handedness.LEFT
            )
        )
        == EXPECTED_VERDICTS
    )


@pytest.mark.parametrize("movement", ["juggling", "rowing", "drumming", "kneading"])
def test_an_unknown_movement_confirms_no_task(movement):
    evidence = observe_visit(
        simulate_caregiver([("other", 60), (movement, 120), ("other", 60)]), 240
    )
    assert "confirmed" not in list_verdicts(
        evidence, plan=dict.fromkeys(get_pool_model().tasks, 60)
    )


def test_a_task_absent_from_training_is_uncertain():
    [result] = compute_verdicts([observe_visit(simulate_caregiver())], {"ironing": 60})
    assert result.verdict == "uncertain"
    assert "not learned" in result.reason


def test_a_constant_signal_gives_no_data():
    samples = simulate_caregiver()
    zero_channels = {
        name: np.zeros_like(values) for name, values in samples.numbers.items()
    }
    assert (
        list_verdicts(observe_visit(replace(samples, numbers=zero_channels)))
        == ["no_data"] * 3
    )


@pytest.mark.parametrize(
    "frame",
    [-np.eye(3), np.eye(3)[[1, 2, 0]], *Rotation.random(3, rng=0).as_matrix()],
    ids=["ios signs", "axis order", "oblique 1", "oblique 2", "oblique 3"],
)
def test_devices_with_other_axes_give_the_same_verdicts(frame):
    samples = simulate_caregiver()
    for placement in ("right_wrist", "left_wrist"):
        samples = rotate_device(samples, placement, frame)
    assert list_verdicts(observe_visit(samples)) == EXPECTED_VERDICTS


def test_watches_without_a_gyroscope_confirm_work():
    samples = select_channels(
        simulate_caregiver(), "chest", "left_wrist_acc", "right_wrist_acc"
    )
    assert list_verdicts(observe_visit(samples))[0] == "confirmed"


def test_a_pool_of_mixed_placements_and_axes_audits_each_placement():
    def move_watch(samples, placement):
        return move_device(samples, "right_wrist", placement)

    enrolments = [
        move_watch(simulate_enrolment(n, PLAN), "upper_arm") for n in range(3)
    ]
    enrolments[0] = rotate_device(enrolments[0], "upper_arm", -np.eye(3)[[2, 0, 1]])
    enrolments += [move_watch(simulate_enrolment(n, PLAN), "pocket") for n in (3, 4)]
    model = train_pool(list(map(to_person, enrolments)), search_seconds=0)

    assert min(model.report["macro_f1_by_devices"].values()) > 0.8
    for placement in ("upper_arm", "pocket"):
        evidence = observe_visit(
            move_watch(simulate_caregiver(), placement), model=model
        )
        assert list_verdicts(evidence)[0] == "confirmed"


def test_unfamiliar_movement_is_uncertain_and_never_not_seen():
    samples = transform_channels(
        simulate_caregiver([("juggling", VISIT_S)]),
        "",
        lambda name, values: values * (8 if "gyro" in name else 2),
    )
    results = compute_verdicts([observe_visit(samples)], PLAN)
    assert [result.verdict for result in results] == ["uncertain"] * 3
    assert "unlike anything" in results[2].reason


def test_a_looped_clip_confirms_nothing():
    samples = loop_samples(simulate_caregiver([("sweeping", 5)]), VISIT_S // 5)
    results = compute_verdicts([observe_visit(samples)], PLAN)
    assert [result.verdict for result in results] == ["no_data"] * 3
    assert "repeats" in results[0].reason


def test_the_bound_by_person_holds_for_new_people_at_any_pool_size():
    rng = np.random.default_rng(0)
    for person_count in (6, 13, 40):
        minima = rng.beta(0.5, 2, (2000, person_count + 1))
        risk = np.mean([row[0] < compute_conformal_bound(row[1:]) for row in minima])
        assert 0.12 < risk < 0.17
    assert compute_conformal_bound([0.4, 0.1]) == 0.05
