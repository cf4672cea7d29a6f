import json
from dataclasses import replace

import numpy as np
import pytest

from carelens.core.clock import HOUR_US, compute_day_bounds_us
from carelens.core.levels import DayLabel, Level, compute_day_labels
from carelens.core.samples import Samples, Span, concatenate_samples
from carelens.core.streams import Handedness
from carelens.engines.weakness.log import MotionLog
from carelens.engines.weakness.scoring import THRESHOLDS, ResidentProfile, score_days
from carelens.engines.weakness.simulation import PAPER_EFFECTS, make_weakness_effects
from carelens.engines.weakness.voting import ClassifierVote
from harness.motion import (
    LONDON,
    VERY_WEAK_EFFECTS,
    get_day,
    set_constant_channels,
    set_health_label,
    simulate_motion_log,
)


def score_samples(*parts, days, handedness=Handedness.RIGHT):
    return MotionLog(concatenate_samples(parts), LONDON, handedness).score_dates(
        list(map(get_day, days))
    )


def list_levels(results):
    return [result.level for result in results]


def test_fourteen_days_with_data_are_learned_and_gaps_do_not_count():
    results = score_samples(
        simulate_motion_log([*range(7), *range(10, 19)]), days=range(19)
    )

    learning_levels, gap_levels = [Level.LEARNING] * 7, [Level.NO_DATA] * 3
    assert list_levels(results) == [
        *learning_levels,
        *gap_levels,
        *learning_levels,
        Level.NORMAL,
        Level.NORMAL,
    ]


def test_a_weak_episode_alerts_with_reasons_and_ends_with_recovery():
    log = simulate_motion_log(range(27), dict.fromkeys([20, 21, 22], VERY_WEAK_EFFECTS))

    results = score_samples(log, days=range(14, 27))

    assert Level.ALERT not in list_levels(results[:6] + results[9:])
    assert list_levels(results[7:9]) == [Level.ALERT] * 2
    assert all("% below usual" in reason for reason in results[8].reasons[:2])
    assert results[-1].level is Level.NORMAL


def test_more_movement_than_baseline_scores_low():
    [active_result] = score_samples(
        simulate_motion_log(range(21), {20: {"pause": 0.4}}), days=[20]
    )

    assert active_result.score < 0


def test_a_changed_movement_pattern_is_detected_in_either_direction():
    effects = dict.fromkeys([24, 25, 26], PAPER_EFFECTS[3])

    results = score_samples(simulate_motion_log(range(27), effects), days=[25, 26])

    assert Level.NORMAL not in list_levels(results)
    assert "above usual" in results[-1].reasons[0]


def test_the_non_dominant_side_counts_for_more():
    log = simulate_motion_log(
        range(21), {20: {"left_speed": 0.8, "speed": 0.9, "pause": 1.5}}
    )
    log = replace(
        log,
        numbers={
            name: log.numbers[name] for name in ("motion", "people", "left_speed")
        },
    )

    [right], [left] = (
        score_samples(log, days=[20], handedness=handedness)
        for handedness in Handedness
    )

    assert right.score > left.score


def test_sick_days_in_the_baseline_do_not_hide_the_next_episode():
    log = simulate_motion_log(
        range(20), dict.fromkeys([3, 4, 5, 18, 19], VERY_WEAK_EFFECTS)
    )

    assert list_levels(score_samples(log, days=[19])) == [Level.ALERT]


def test_a_relapse_alerts_although_the_first_episode_is_unlabelled():
    log = simulate_motion_log(
        range(28), dict.fromkeys([16, 17, 18, 19, 26, 27], VERY_WEAK_EFFECTS)
    )

    assert list_levels(score_samples(log, days=[27])) == [Level.ALERT]


def test_a_collapse_alerts_on_its_first_day():
    log = simulate_motion_log(range(21), {20: make_weakness_effects(0.92)})

    assert list_levels(score_samples(log, days=[20])) == [Level.ALERT]


def test_quiet_weekends_become_part_of_the_baseline():
    weekend_effects = {
        n: make_weakness_effects(0.4) for n in range(42) if get_day(n).weekday() >= 5
    }
    effects_with_wednesday = {**weekend_effects, 37: make_weakness_effects(0.4)}

    [wednesday] = score_samples(
        simulate_motion_log(range(41), effects_with_wednesday), days=[37]
    )
    [ordinary_wednesday] = score_samples(
        simulate_motion_log(range(41), weekend_effects), days=[37]
    )
    saturday, *_ = score_samples(
        simulate_motion_log(range(41), weekend_effects), days=[40]
    )
    first_quiet_saturday, *_ = score_samples(
        simulate_motion_log(range(41), {40: effects_with_wednesday[40]}), days=[40]
    )

    assert wednesday.score > ordinary_wednesday.score + 1
    assert saturday.score < first_quiet_saturday.score - 0.5


def test_a_slow_decline_is_named_and_alerts_only_now_and_then():
    effects = {n: make_weakness_effects(0.4 * (n - 28) / 56) for n in range(28, 84)}

    results = score_samples(simulate_motion_log(range(84), effects), days=range(28, 84))

    declining_results = [result for result in results if "declining" in result.details]
    slow_alerts = [
        result
        for result in declining_results
        if result.level is Level.ALERT and result.score < 2
    ]
    assert len(declining_results) > 7
    assert 1 <= len(slow_alerts) <= 2
    assert "gradual decline since the first weeks" in slow_alerts[0].reasons[-1]


def test_far_less_time_in_view_alerts_but_a_dead_camera_does_not():
    past_samples, today_samples = (
        simulate_motion_log(range(20)),
        simulate_motion_log([20]),
    )
    partial_samples = today_samples.select_rows(slice(600, 672))

    [unseen_result] = score_samples(
        past_samples,
        set_constant_channels(today_samples, people=0, motion=0),
        days=[20],
    )
    [dead_camera_result] = score_samples(past_samples, partial_samples, days=[20])

    assert unseen_result.level is Level.ALERT
    assert unseen_result.reasons[0].startswith(
        "time in view 100% below usual (0 min, usually"
    )
    assert (dead_camera_result.level, dead_camera_result.score) == (Level.NO_DATA, None)


def test_a_resident_in_view_who_never_moves_alerts():
    still_samples = set_constant_channels(simulate_motion_log([20]), motion=0)

    [result] = score_samples(simulate_motion_log(range(20)), still_samples, days=[20])

    assert result.level is Level.ALERT
    assert "no movement at all" in result.reasons[0]


def test_half_a_day_of_data_is_not_half_the_movement():
    morning_samples = simulate_motion_log([20]).select_rows(slice(0, 16 * 60))

    [result] = score_samples(simulate_motion_log(range(20)), morning_samples, days=[20])

    assert result.level is Level.NORMAL
    assert 0.4 < result.coverage < 0.75


@pytest.mark.parametrize("motion", [0, 7])
def test_a_constant_signal_is_never_called_normal(motion):
    log = set_constant_channels(simulate_motion_log(range(17)), motion=motion, people=1)

    results = score_samples(log, days=range(17))

    assert list_levels(results[14:]) == [Level.NO_DATA] * 3
    json.dumps(
        [[result.score, result.coverage, result.details] for result in results],
        allow_nan=False,
    )


@pytest.mark.parametrize(("day_index", "hours"), [(83, 23), (293, 25)])
def test_the_days_when_clocks_change_are_ordinary(day_index, hours):
    log = MotionLog(simulate_motion_log(range(day_index - 20, day_index + 2)), LONDON)

    assert log.summaries[20].hourly_totals.monitored_s.sum() == hours * 3600
    assert (
        list_levels(log.score_dates([get_day(day_index), get_day(day_index + 1)]))
        == [Level.NORMAL] * 2
    )


def test_later_days_never_change_a_result():
    log = simulate_motion_log(
        range(34), dict.fromkeys(range(30, 34), VERY_WEAK_EFFECTS)
    )
    truncated_log = log.slice_by_time(0, compute_day_bounds_us(get_day(31), LONDON)[0])

    assert score_samples(log, days=range(31)) == score_samples(
        truncated_log, days=range(31)
    )


def test_the_unit_of_motion_does_not_matter():
    log = simulate_motion_log(range(18))
    scaled_log = Samples(
        log.time_us, {**log.numbers, "motion": log.numbers["motion"] / 64}
    )

    [original_result], [scaled_result] = (
        score_samples(log, days=[17]),
        score_samples(scaled_log, days=[17]),
    )

    assert scaled_result.score == pytest.approx(original_result.score)


def test_days_labelled_unwell_are_excluded_from_the_baseline():
    well_samples = simulate_motion_log(range(14))
    unwell_samples = simulate_motion_log(
        range(14, 50), dict.fromkeys(range(50), VERY_WEAK_EFFECTS)
    )

    [unlabelled_result] = score_samples(well_samples, unwell_samples, days=[49])
    [labelled_result] = score_samples(
        well_samples, set_health_label(unwell_samples, "Weak"), days=[49]
    )

    assert unlabelled_result.score < THRESHOLDS.alert < labelled_result.score


@pytest.mark.parametrize(
    ("weak_fraction", "level"),
    [(0.5, Level.NORMAL), (0.6, Level.WATCH), (0.7, Level.ALERT)],
)
def test_a_classifiers_vote_raises_the_level(weak_fraction, level):
    log = MotionLog(simulate_motion_log(range(18)), LONDON)
    summary_with_vote = replace(
        log.summaries[-1], vote=ClassifierVote(weak_fraction, 0.7, model_version=1)
    )

    [result] = score_days(
        [*log.summaries[:-1], summary_with_vote], [get_day(17)], ResidentProfile()
    )

    assert result.level is level
    assert result.details["normal_only"] < THRESHOLDS.watch


def test_a_label_stays_on_its_day_when_the_time_zone_changes():
    day_1_bounds, day_3_bounds = (
        compute_day_bounds_us(get_day(n), LONDON) for n in (1, 3)
    )
    shifted_span = Span(*np.add(day_1_bounds, 2 * HOUR_US).tolist(), "sick")
    two_day_span = Span(day_3_bounds[0], day_3_bounds[1] + 24 * HOUR_US, "normal")

    assert compute_day_labels([shifted_span, two_day_span], LONDON) == {
        get_day(1): DayLabel.UNWELL,
        get_day(3): DayLabel.FINE,
        get_day(4): DayLabel.FINE,
    }
