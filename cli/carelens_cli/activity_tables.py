"""The tables that `carelens activity evaluate` writes."""

from collections.abc import Iterator, Sequence
from typing import TextIO

import numpy as np

from carelens.core.arrays import Ints
from carelens.engines.activity.calibration import compute_f1_scores
from carelens.engines.activity.comparison import ClassifierComparison, ClassifierResult
from carelens.formats.csv_output import write_rows


def write_scores(
    output: TextIO, comparison: ClassifierComparison, files: Sequence[str]
) -> None:
    """Write the totals, with `file` set to `all`, then the scores of each file."""
    total_rows = [
        (*key, "all", *_compute_scores(counts))
        for key, counts in _sum_confusion_matrices(comparison)
    ]
    person_rows = [
        (
            *_get_group_key(outcome),
            files[outcome.person],
            *_compute_scores(outcome.confusion_matrix),
        )
        for outcome in sorted(comparison.results, key=lambda outcome: outcome.person)
    ]
    columns = ["accuracy", "precision", "recall", "macro_f1"]
    write_rows(
        output, ["classifier", "enrolled", "file", *columns], total_rows + person_rows
    )


def write_confusion(output: TextIO, comparison: ClassifierComparison) -> None:
    """Write a row per true activity and a column of tick counts per predicted one."""
    rows = [
        (*key, label, *predicted_counts)
        for key, counts in _sum_confusion_matrices(comparison)
        for label, predicted_counts in zip(
            comparison.labels, counts.tolist(), strict=True
        )
    ]
    columns = ["classifier", "enrolled", "activity"]
    columns += [f"as_{label}" for label in comparison.labels]
    write_rows(output, columns, rows, for_spreadsheet=True)


def _get_group_key(outcome: ClassifierResult) -> tuple[str, bool]:
    return outcome.classifier, outcome.is_enrolled


def _sum_confusion_matrices(
    comparison: ClassifierComparison,
) -> Iterator[tuple[tuple[str, bool], Ints]]:
    for key in dict.fromkeys(map(_get_group_key, comparison.results)):
        matrices = [
            outcome.confusion_matrix
            for outcome in comparison.results
            if _get_group_key(outcome) == key
        ]
        yield key, np.sum(matrices, axis=0)


def _compute_scores(counts: Ints) -> list[float]:
    """Return accuracy, then mean precision, recall and F1 over the true labels."""
    correct_counts, true_counts, predicted_counts = (
        counts.diagonal(),
        counts.sum(axis=1),
        counts.sum(axis=0),
    )
    label_scores = (
        correct_counts / predicted_counts.clip(1),
        correct_counts / true_counts.clip(1),
        compute_f1_scores(counts),
    )
    scores = [
        correct_counts.sum() / true_counts.sum(),
        *(values[true_counts > 0].mean() for values in label_scores),
    ]
    return [round(float(score), 3) for score in scores]
