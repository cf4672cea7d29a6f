"""Support thresholds for verdicts, calibrated on held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from carelens.core.arrays import Doubles, Flags, Ints
from carelens.engines.activity.recogniser import DecodedSequence

# A task is short only if even its possible time is below this fraction of the plan.
SHORT_FRACTION = 0.8
# A task is confirmed if it is detected for the planned time, and with confidence for
# this fraction of that time.
CONFIDENT_FRACTION = 2 / 3
# Below this held-out F1 the model cannot distinguish a task from the other labels.
MIN_F1 = 0.5

# False detections often last seconds but rarely minutes, so thresholds vary by
# duration.
_DURATIONS_S = np.array([3, 10, 30, 80])
_TASK_SECONDS = 180
_VISIT_SECONDS = 1200
_ERROR_RATE = 0.02
_TASK_ERROR_RATE = 0.1
# Bounds the chance that any one of a new person's tasks falls below `possible`.
_PERSON_RISK = 0.15
# Thresholds are clipped, because a new person may be harder than the held-out people.
_POSSIBLE_THRESHOLD_RANGE = (0.005, 0.07)
_CONFIDENT_THRESHOLD_RANGE = (0.6, 0.995)
_OUTLIER_FRACTION = 0.03  # Of the held-out ticks that were classified correctly.
# Bouts from one recording session are more alike than bouts from different days.
_MIN_DISTANCE_LIMIT = 0.5
_NOVELTY_MARGIN = 1.4  # Multiplies the 99th percentile of held-out novelty.


@dataclass(frozen=True, eq=False)
class HeldOutResult:
    """The true label codes and decoded predictions of one held-out person or fold."""

    true_codes: Ints
    decoded: DecodedSequence


@dataclass(frozen=True, eq=False)
class Calibration:
    """Thresholds for one device set.

    Arrays are indexed by label; `confident_thresholds` has shape (duration, label). A
    tick is possibly a task if its support reaches `possible_thresholds`. It is
    confidently that task if its support reaches `confident_thresholds` and its
    prototype distance is within `distance_limits`. A tick whose novelty exceeds
    `novelty_limit` is `other`.
    """

    f1: Doubles
    possible_thresholds: Doubles
    confident_thresholds: Doubles
    distance_limits: Doubles
    novelty_limit: float

    def get_confident_threshold(self, code: int, seconds: float) -> float:
        log_durations = np.log(_DURATIONS_S)
        return float(
            np.interp(
                np.log(max(seconds, 1)),
                log_durations,
                self.confident_thresholds[:, code],
            )
        )


def compute_confusion_matrix(
    true_codes: Ints, predicted_codes: Ints, label_count: int
) -> Ints:
    """Return counts of shape (true label, predicted label)."""
    flat_counts = np.bincount(
        true_codes * label_count + predicted_codes, minlength=label_count * label_count
    )
    return flat_counts.reshape(label_count, label_count)


def compute_f1_scores(counts: Ints) -> Doubles:
    """Return the F1 of each label; NaN for a label with no true occurrence."""
    true_counts, predicted_counts = counts.sum(axis=1), counts.sum(axis=0)
    return np.where(
        true_counts > 0,
        2 * counts.diagonal() / (true_counts + predicted_counts).clip(1),
        np.nan,
    )


def compute_held_out_f1(held_out_results: Sequence[HeldOutResult]) -> Doubles:
    label_count = held_out_results[0].decoded.support.shape[1]
    counts = [
        compute_confusion_matrix(result.true_codes, result.decoded.codes, label_count)
        for result in held_out_results
    ]
    return compute_f1_scores(np.sum(counts, axis=0))


def compute_macro_f1(held_out_results: Sequence[HeldOutResult]) -> float:
    return float(np.nanmean(compute_held_out_f1(held_out_results)))


def fit_calibration(
    held_out_results: Sequence[HeldOutResult], task_codes: Sequence[int], hop_s: float
) -> Calibration:
    """Fit the thresholds of one device set to `held_out_results`.

    A few people yield few cases, so tasks share a threshold fitted to all cases. A task
    whose cases require a stricter threshold gets that one instead.
    """
    f1 = np.nan_to_num(compute_held_out_f1(held_out_results))
    possible_thresholds = np.full(len(f1), _POSSIBLE_THRESHOLD_RANGE[0])
    confident_thresholds = np.full(
        (len(_DURATIONS_S), len(f1)), _CONFIDENT_THRESHOLD_RANGE[1]
    )
    if distinguishable_codes := [code for code in task_codes if f1[code] >= MIN_F1]:
        possible_thresholds[distinguishable_codes] = _fit_possible_thresholds(
            held_out_results, distinguishable_codes, hop_s
        ).clip(*_POSSIBLE_THRESHOLD_RANGE)
        false_support = [
            _collect_false_support(held_out_results, code, hop_s)
            for code in distinguishable_codes
        ]
        for row in range(len(_DURATIONS_S)):
            limits = _compute_upper_limits([cases[:, row] for cases in false_support])
            confident_thresholds[row, distinguishable_codes] = limits.clip(
                *_CONFIDENT_THRESHOLD_RANGE
            )
    novelty = np.concatenate([result.decoded.novelty for result in held_out_results])
    novelty_limit = _NOVELTY_MARGIN * float(np.quantile(novelty, 0.99))
    return Calibration(
        f1,
        possible_thresholds,
        confident_thresholds,
        _compute_distance_limits(held_out_results, len(f1)),
        novelty_limit,
    )


def merge_calibrations(
    personal: Calibration, pool: Calibration, in_pool: Flags, is_enrolled: Flags
) -> Calibration:
    """Merge a caregiver's `personal` calibration with that of the `pool`.

    For a task that the pool distinguishes, the stricter threshold applies, because the
    caregiver's held-out bouts are few and often from one recording session.

    `in_pool` marks the pool's labels among the personal model's labels. A label for
    which `is_enrolled` is false is predicted by the pool, and takes the pool's
    calibration.
    """
    enrolled_in_pool, pool_distinguishes = is_enrolled[in_pool], pool.f1 >= MIN_F1

    def merge_values(
        personal_values: Doubles, pool_values: Doubles, select_stricter: np.ufunc | None
    ) -> Doubles:
        common_values = personal_values[..., in_pool]
        if select_stricter:
            common_values = np.where(
                pool_distinguishes,
                select_stricter(common_values, pool_values),
                common_values,
            )
        values = personal_values.copy()
        values[..., in_pool] = np.where(enrolled_in_pool, common_values, pool_values)
        return values

    return Calibration(
        f1=merge_values(personal.f1, pool.f1, None),
        possible_thresholds=merge_values(
            personal.possible_thresholds, pool.possible_thresholds, np.minimum
        ),
        confident_thresholds=merge_values(
            personal.confident_thresholds, pool.confident_thresholds, np.maximum
        ),
        distance_limits=merge_values(
            personal.distance_limits, pool.distance_limits, np.maximum
        ),
        novelty_limit=max(personal.novelty_limit, pool.novelty_limit),
    )


def estimate_review_fraction(
    held_out_results: Sequence[HeldOutResult],
    calibration: Calibration,
    task_codes: Sequence[int],
    hop_s: float,
) -> float:
    """Estimate the fraction of visits with at least one unconfirmed task.

    Assumes five tasks per visit, each performed for 1.5 times its planned duration.
    """
    confirmation_rates = []
    for code in task_codes:
        threshold = calibration.get_confident_threshold(code, _DURATIONS_S[-1])
        outcomes = []
        for result in held_out_results:
            is_detected = result.decoded.codes == code
            is_confident = is_detected & (result.decoded.support[:, code] >= threshold)
            is_confident &= (
                result.decoded.prototype_distance <= calibration.distance_limits[code]
            )
            outcomes += [
                1.5 * is_detected[chunk].mean() >= 1
                and 1.5 * is_confident[chunk].mean() >= CONFIDENT_FRACTION
                for chunk in _split_into_chunks(
                    result.true_codes == code, _TASK_SECONDS / hop_s
                )
            ]
        if outcomes:
            confirmation_rates.append(
                np.mean(outcomes) if calibration.f1[code] >= MIN_F1 else 0
            )
    return float(1 - np.mean(confirmation_rates or [0]) ** 5)


def _compute_distance_limits(
    held_out_results: Sequence[HeldOutResult], label_count: int
) -> Doubles:
    """Return each label's median prototype distance times a margin common to all."""
    correct_masks = [
        result.true_codes == result.decoded.codes for result in held_out_results
    ]
    pairs = list(zip(held_out_results, correct_masks, strict=True))
    codes = np.concatenate([result.true_codes[rows] for result, rows in pairs])
    distances = np.concatenate(
        [result.decoded.prototype_distance[rows] for result, rows in pairs]
    )
    median_distances = np.full(label_count, 1e-3)
    for code in np.unique(codes):
        median_distances[code] += np.median(distances[codes == code])
    margin = (
        np.quantile(distances / median_distances[codes], 1 - _OUTLIER_FRACTION)
        if len(codes)
        else 1
    )
    limits: Doubles = np.maximum(median_distances * margin, _MIN_DISTANCE_LIMIT)
    return limits


def _compute_upper_limits(cases: Sequence[Doubles]) -> Doubles:
    """Return an upper limit for each task's `cases`.

    It is the larger of a quantile of all cases and a quantile of that task's cases.
    """
    pooled_limit = np.quantile(np.concatenate(cases), 1 - _ERROR_RATE)
    return np.array(
        [
            max(pooled_limit, np.quantile(task_cases, 1 - _TASK_ERROR_RATE))
            for task_cases in cases
        ]
    )


def compute_conformal_bound(person_minima: Sequence[float]) -> float:
    """Return a bound that a new person's minimum is below with at most _PERSON_RISK.

    The new person is equally likely to have any rank among n + 1. If there are too few
    people for that bound, return half of the lowest value.
    """
    rank = int(_PERSON_RISK * (len(person_minima) + 1))
    return sorted(person_minima)[rank - 1] if rank else min(person_minima) / 2


def _fit_possible_thresholds(
    held_out_results: Sequence[HeldOutResult], codes: Sequence[int], hop_s: float
) -> Doubles:
    """Return each task's threshold: the bound by person, or lower if its cases need it.

    Errors cluster in a few people, so a quantile of all cases understates the risk.
    """
    cases_by_person = [
        [_collect_true_support(result, code, hop_s) for code in codes]
        for result in held_out_results
    ]
    bound = compute_conformal_bound(
        [min(chain(*cases)) for cases in cases_by_person if any(cases)]
    )
    return np.array(
        [
            min(bound, np.quantile([*chain(*task_cases)], _TASK_ERROR_RATE))
            for task_cases in zip(*cases_by_person, strict=True)
        ]
    )


def _collect_true_support(
    result: HeldOutResult, code: int, hop_s: float
) -> list[float]:
    """Return the support that SHORT_FRACTION of each true chunk of `code` reaches."""
    return [
        float(np.quantile(result.decoded.support[chunk, code], 1 - SHORT_FRACTION))
        for chunk in _split_into_chunks(
            result.true_codes == code, _TASK_SECONDS / hop_s
        )
    ]


def _collect_false_support(
    held_out_results: Sequence[HeldOutResult], code: int, hop_s: float
) -> Doubles:
    """Return the support for `code` that is sustained for each of _DURATIONS_S.

    The shape is (visit without the task, duration).
    """
    ranks = np.ceil(_DURATIONS_S / hop_s).astype(int)
    cases = [
        np.sort(result.decoded.support[chunk, code])[
            -np.minimum(ranks, len(chunk) // 2 + 1)
        ]
        for result in held_out_results
        for chunk in _split_into_chunks(
            result.true_codes != code, _VISIT_SECONDS / hop_s
        )
    ]
    return np.array(cases or [np.ones(len(ranks))])


def _split_into_chunks(mask: Flags, chunk_size: float) -> list[Ints]:
    """Split the indices where `mask` is true into chunks of about `chunk_size`."""
    rows = np.flatnonzero(mask)
    return (
        np.array_split(rows, max(1, round(len(rows) / chunk_size))) if len(rows) else []
    )
