from dataclasses import replace

import numpy as np
import pytest

from carelens.core.levels import DayLabel
from carelens.engines.weakness import ranking
from carelens.engines.weakness.classifiers import ClassifierMethod, LabelledWindows
from carelens.engines.weakness.features import FeatureWindows
from carelens.engines.weakness.log import MotionLog
from carelens.engines.weakness.presence import find_presence
from carelens.engines.weakness.selection import select_model, select_stepwise
from carelens.engines.weakness.supervised import (
    LabelledDay,
    WeaknessClassifier,
    train_classifier,
)
from carelens.engines.weakness.voting import compute_period_fractions
from harness.motion import LONDON, get_day, simulate_motion_log

SLOW_LEFT = {"left_speed": 0.45}


@pytest.fixture(scope="module")
def log():
    effects = dict.fromkeys([*range(14, 20), 27], SLOW_LEFT)
    samples = simulate_motion_log(
        range(28), effects, awake_hours=(9, 17), regions=("left_",)
    )
    return MotionLog(samples, LONDON)


def build_labelled_days(log, unwell_days, fine_days):
    return [
        LabelledDay.from_presence(
            get_day(n), label, log.presences[get_day(n)], LONDON, log.network
        )
        for label, day_indices in (
            (DayLabel.UNWELL, unwell_days),
            (DayLabel.FINE, fine_days),
        )
        for n in day_indices
    ]


@pytest.fixture(scope="module")
def study_result(log):
    constant_scores = {get_day(n): 0 for n in range(26)}
    return train_classifier(
        build_labelled_days(log, range(14, 20), range(20, 26)),
        log.network,
        constant_scores,
    )


def build_examples(**effect_sizes):
    """Return noise features, plus each effect size on weak days in activity "a"."""
    rng, index = np.random.default_rng(0), np.arange(1200)
    is_weak, activity = index // 100 % 2 == 1, np.where(index % 10 < 5, "a", "b")
    features = {
        name: (
            9 + rng.normal(size=1200) + effect_size * is_weak * (activity == "a")
        ).astype("f4")
        for name, effect_size in effect_sizes.items()
    }
    features["time_of_day"] = np.zeros(1200, "f4")
    windows = FeatureWindows(index, index // 5, np.ones(1200, "f4"), activity, features)
    return LabelledWindows(windows, ("a", "b"), index // 100, is_weak)


def test_it_finds_the_feature_that_changed_and_beats_a_constant_score(study_result):
    feature, change = next(iter(study_result.feature_changes.items()))

    assert feature.startswith("left_speed")
    assert change == pytest.approx(-0.55, abs=0.15)
    assert study_result.accuracy["chosen"]["day"] > 0.9
    assert study_result.should_publish


def test_it_is_not_used_where_the_normal_only_score_is_as_good(study_result):
    assert not replace(
        study_result, normal_only_accuracy=study_result.classifier_accuracy
    ).should_publish


@pytest.mark.parametrize("method", ClassifierMethod)
def test_a_stored_classifier_tells_new_days_apart(study_result, log, method):
    classifier = WeaknessClassifier.from_bytes(
        replace(study_result.classifier, method=method).to_bytes()
    )

    fine_fraction, weak_fraction = (
        classifier.predict_weak_fraction(log.presences[get_day(n)], LONDON)
        for n in (26, 27)
    )

    assert fine_fraction < 0.5 < classifier.alert_fraction <= weak_fraction


def test_a_single_record_gives_no_vote(study_result, log):
    present_rows = log.presences[get_day(27)].select_alone_rows().rows
    single_record = find_presence(present_rows.select_rows(slice(0, 15)))

    assert study_result.classifier.predict_weak_fraction(single_record, LONDON) is None


def test_uninformative_labels_give_no_classifier_to_use(log):
    days = build_labelled_days(log, range(0, 14, 2), range(1, 14, 2))

    result = train_classifier(days, log.network, {get_day(n): 0 for n in range(14)})

    assert result.accuracy["chosen"]["day"] < 0.75
    assert not result.should_publish


def test_four_unwell_days_are_too_few(log):
    assert (
        train_classifier(
            build_labelled_days(log, range(14, 18), range(20, 26)), log.network, {}
        )
        is None
    )


def test_folds_hold_out_whole_days_of_both_states():
    examples = build_examples(speed=0)
    folds = examples.split_folds(5)

    assert (np.sum(folds, axis=0) == 1).all()
    for held_out in folds:
        assert examples.select_rows(held_out).has_both_classes
        assert not set(examples.day_index[held_out]) & set(
            examples.day_index[~held_out]
        )


def test_the_discriminative_window_feature_and_activity_are_chosen():
    examples_by_window = {
        60: build_examples(speed=0, scale=0.2, density=0),
        300: build_examples(speed=0, scale=3, density=0),
    }

    selection = select_model(examples_by_window)

    assert (selection.window_s, selection.activities) == (300, ["a"])
    assert next(iter(selection.feature_ranking)) == selection.features[0] == "scale"
    assert list(selection.activity_ranking) == ["a", "b"]


def test_the_information_measures_of_a_feature_that_separates_the_states():
    examples = build_examples(speed=0)
    values = np.where(examples.is_weak, 4, 0) + np.arange(1200) % 2 * 2 - 1
    examples.windows.features["speed"][:] = values

    fisher_score, mutual_information, merit = ranking.compute_filter_scores(
        examples, ["speed"]
    )[:, 0]

    assert fisher_score == pytest.approx(4**2 / (1 + 1))
    assert mutual_information == pytest.approx(np.log(2))
    assert merit == pytest.approx(2 / 5**0.5)


def test_three_aggregations_of_a_worked_table():
    scores = np.array([[10, 4, 0], [1, 2, 0], [5, 0, 1.0]])
    # Borda 8, 6, 4; normalised sums 2.5, 1.4, 0.2; first places 2, 1, 0.
    assert ranking.aggregate_rankings(scores) == pytest.approx(
        [3, 0.5 + 1.2 / 2.3 + 0.5, 0]
    )


def test_backward_selection_finds_a_pair_that_forward_selection_misses():
    def score_subset(features):
        return 0.9 if {"b", "c"} <= set(features) else 0.6 if "a" in features else 0.5

    assert select_stepwise(["a", "b", "c", "d"], score_subset) == ["b", "c"]


def test_records_vote_not_windows():
    is_weak = np.array([1, 1, 1, 1, 0, 0, 1, 0], bool)
    record_ids = np.array([1, 1, 1, 1, 1, 2, 3, 3])

    assert compute_period_fractions(is_weak, record_ids, np.zeros(8, int)) == [
        (1 + 0 + 0.5) / 3
    ]
