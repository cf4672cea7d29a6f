"""The weakness engine on simulated camera logs. This shows behaviour, not accuracy.

    python benchmarks/weakness_simulated.py decline|paper [--runs N] [--seed S]

`decline`: four ordinary weeks, then 30% less movement spread over eight, beside the
same residents staying well. `paper`: the five participants of Table 4 in Chen et al.,
each with 12 weak and 12 normal days marked after the learning days.
"""

import argparse
import time
from dataclasses import replace
from datetime import UTC, date, timedelta

import numpy as np

from carelens.core.levels import LEARNING_DAYS, REFERENCE_DAYS, Level
from carelens.core.samples import concatenate_samples
from carelens.engines.weakness.log import MotionLog
from carelens.engines.weakness.simulation import (
    PAPER_EFFECTS,
    SimulatedResident,
    make_weakness_effects,
)
from carelens.engines.weakness.supervised import train_classifier_from_log

DECLINE_FRACTION, DECLINE_DAYS = 0.3, 56
EPISODE_DAYS, LABELLED_DAYS = 4, 24


def list_dates(count: int) -> list[date]:
    return [date(2026, 1, 5) + timedelta(days=n) for n in range(count)]


def report_decline(seeds: range) -> None:
    days = list_dates(REFERENCE_DAYS + DECLINE_DAYS)
    for name, loss in (("declining", DECLINE_FRACTION), ("staying well", 0)):
        losses = np.interp(range(len(days)), [REFERENCE_DAYS, len(days) - 1], [0, loss])
        runs = []
        for seed in seeds:
            resident = SimulatedResident(seed)
            log = concatenate_samples(
                list(
                    map(
                        resident.simulate_day,
                        days,
                        map(make_weakness_effects, losses),
                        strict=False,
                    )
                )
            )
            runs.append(MotionLog(log, UTC).score_dates(days[REFERENCE_DAYS:-1]))
        alerts = np.array([[day.level is Level.ALERT for day in run] for run in runs])
        is_declining = np.array(
            [["declining" in day.details for day in run] for run in runs]
        )
        print(
            f"{name}, {len(runs)} runs: an alert in {alerts.any(axis=1).mean():.0%}, "
            f"a gradual decline named in {is_declining.any(axis=1).mean():.0%}, "
            f"{30 * alerts.mean():.2f} alerts per 30 days"
        )


def report_paper_study(seeds: range) -> None:
    days = list_dates(LEARNING_DAYS + LABELLED_DAYS)
    table = []
    for participant, effects in enumerate(PAPER_EFFECTS):
        for seed in seeds:
            resident = SimulatedResident(
                10 * seed + participant, step_s=1, watched_hours=(9, 17), labelled=True
            )
            parts = []
            for day_number, day in enumerate(days, start=-LEARNING_DAYS):
                is_weak = day_number >= 0 and day_number // EPISODE_DAYS % 2 == 1
                rows = resident.simulate_day(day, effects if is_weak else {})
                label = "" if day_number < 0 else "weak" if is_weak else "normal"
                health = {"health": np.full(len(rows), label, object)}
                parts.append(replace(rows, texts={**rows.texts, **health}))
            log = MotionLog(concatenate_samples(parts), UTC)
            start_time = time.process_time()
            study = train_classifier_from_log(log)
            assert study
            row = {
                name: accuracy_by_period["day"]
                for name, accuracy_by_period in study.accuracy.items()
            }
            row |= {
                "normal only": study.normal_only_accuracy,
                "in use": study.should_publish,
            }
            table.append(row | {"CPU seconds": time.process_time() - start_time})
        _print_means(f"P{participant + 1}", table[-len(seeds) :])
    _print_means("all", table)


def _print_means(title: str, rows: list[dict[str, float]]) -> None:
    means = (f"{name} {np.mean([row[name] for row in rows]):.2f}" for name in rows[0])
    print(f"{title}: {', '.join(means)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["decline", "paper"])
    parser.add_argument("--runs", type=int, help="Default: 100, or 2 a participant.")
    parser.add_argument("--seed", type=int, default=1000, help="The first one.")
    arguments = parser.parse_args()
    check, runs = {"decline": (report_decline, 100), "paper": (report_paper_study, 2)}[
        arguments.check
    ]
    check(range(arguments.seed, arguments.seed + (arguments.runs or runs)))


if __name__ == "__main__":
    main()
