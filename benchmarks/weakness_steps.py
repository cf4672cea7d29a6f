"""The daily score on real step counts, with weak spells written into them.

    python benchmarks/weakness_steps.py DIRECTORY

DIRECTORY holds one motion log per person. The logs have no illness labels, so every
recorded day counts as ordinary, and a copy of each log gets five weak days at every
second position. The defaults were chosen on the FitBit Fitness Tracker Data, so on
that set the figures show the fit, and no more.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from carelens.core.clock import MINUTE_US
from carelens.core.levels import LEARNING_DAYS, DayResult, Level
from carelens.core.samples import Samples
from carelens.core.streams import Stream
from carelens.engines.weakness.log import MotionLog
from carelens.engines.weakness.presence import find_presence
from carelens.engines.weakness.scoring import ResidentProfile, score_days
from carelens.engines.weakness.summary import WeaknessDaySummary, summarise_day
from carelens.formats.recordings import read_recording

EPISODE_DAYS = 5
# Each day's result, and the paper's score: minus the mean log-likelihood of a window.
ScoredDays = list[tuple[DayResult, float]]
WeaknessModel = Callable[[Samples, np.random.Generator], np.ndarray]


def sample_retention_mask(
    day: Samples, rng: np.random.Generator, loss: float, block_minutes: int
) -> np.ndarray:
    block_indices = (day.time_us - day.time_us[0]) // (block_minutes * MINUTE_US)
    return (rng.random(block_indices[-1] + 1) > loss)[block_indices]


def simulate_staying_in(day: Samples, rng: np.random.Generator) -> np.ndarray:
    """Return motion multipliers for fewer walks and more bed rest, at a random severity
    from 0 to 1.
    """
    severity = rng.random()
    is_walking = np.convolve(day.numbers["motion"], np.ones(15) / 15, "same") > 30
    walk_mask = ~is_walking | sample_retention_mask(day, rng, severity, 120)
    return (
        walk_mask
        * sample_retention_mask(day, rng, severity / 2, 60)
        * (1 - severity / 10)
    )


WEAKNESS_MODELS: dict[str, WeaknessModel] = {
    "40% rarer": lambda day, rng: sample_retention_mask(day, rng, 0.4, 20),
    "30% feebler": lambda day, rng: np.full(len(day), 0.7),
    "25% rarer and 25% feebler": lambda day, rng: (
        0.75 * sample_retention_mask(day, rng, 0.25, 20)
    ),
    "stays in, severity varies": simulate_staying_in,
}


def score_person(path: Path) -> tuple[ScoredDays, dict[str, list[ScoredDays]]]:
    recording = read_recording(path, Stream.MOTION)
    zone, rng = recording.time_format.zone, np.random.default_rng(0)
    log = MotionLog(recording.samples, zone)
    days = [(day, presence.rows) for day, presence in log.presences.items()]
    dates, original_summaries = list(log.presences), log.summaries
    resident = ResidentProfile(network=log.network)

    def add_paper_scores(
        summaries: list[WeaknessDaySummary], results: list[DayResult]
    ) -> ScoredDays:
        return [
            (result, -log.network.compute_log_likelihood(summary.windows).mean())
            for summary, result in zip(summaries, results, strict=True)
        ]

    episodes: dict[str, list[ScoredDays]] = {name: [] for name in WEAKNESS_MODELS}
    for name, weaken in WEAKNESS_MODELS.items():
        for start_index in range(LEARNING_DAYS, len(days) - EPISODE_DAYS + 1, 2):
            weak_summaries = []
            for day, rows in days[start_index : start_index + EPISODE_DAYS]:
                motion = np.rint(rows.numbers["motion"] * weaken(rows, rng))
                weakened_rows = replace(
                    rows, numbers={"motion": motion.astype(np.float32)}
                )
                weak_summaries.append(
                    summarise_day(find_presence(weakened_rows), day, zone)
                )
            episode_dates = dates[start_index : start_index + EPISODE_DAYS]
            results = score_days(
                [*original_summaries[:start_index], *weak_summaries],
                episode_dates,
                resident,
            )
            episodes[name].append(add_paper_scores(weak_summaries, results))
    normal_days = score_days(original_summaries, dates[LEARNING_DAYS:], resident)
    return add_paper_scores(original_summaries[LEARNING_DAYS:], normal_days), episodes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    logs = sorted(parser.parse_args().directory.glob("*.csv.gz"))
    people = [score_person(log) for log in logs]
    normal_days = [
        day for days, _ in people for day in days if day[0].score is not None
    ]
    levels = [result.level for result, _ in normal_days]
    print(
        f"{sum(bool(days) for days, _ in people)} people, {len(levels)} ordinary days"
    )
    for level in (Level.ALERT, Level.WATCH):
        print(f"{level} per 30 days: {30 * levels.count(level) / len(levels):.2f}")
    for name in WEAKNESS_MODELS:
        episodes = [
            episode
            for _, episodes_by_name in people
            for episode in episodes_by_name[name]
        ]
        weak_days = [day for episode in episodes for day in episode]
        truth = [0] * len(normal_days) + [1] * len(weak_days)
        carelens_scores = [
            -99 if result.score is None else result.score
            for result, _ in normal_days + weak_days
        ]
        paper_scores = [score for _, score in normal_days + weak_days]
        detection_rate = np.mean(
            [
                any(result.level is Level.ALERT for result, _ in episode)
                for episode in episodes
            ]
        )
        print(
            f"{name}: AUC {roc_auc_score(truth, carelens_scores):.3f} "
            f"(log-likelihood {roc_auc_score(truth, paper_scores):.3f}), "
            f"{detection_rate:.0%} of {len(episodes)} spells caught"
        )


if __name__ == "__main__":
    main()
