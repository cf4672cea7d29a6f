"""`carelens home check` in a real home, with faults written into its later days.

    python benchmarks/home_casas.py DIRECTORY [--seed N]

DIRECTORY holds rooms.csv.gz and activities.csv (`start,end,activity`). The habits are
learned from the first 20 days. Each later day is checked as it is, which counts the
false findings, and then again with one fault at a time:

  conflict  an activity of 2 minutes or more is relabelled as one of another room
  jump      one event in a room that has no door to the rooms before and after it
  stuck     a sensor repeats every 10 to 120 s, give or take 1 s, for 1 to 3 hours
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np

from carelens.core.clock import HOUR_US, MINUTE_US, SECOND_US, compute_day_bounds_us
from carelens.core.samples import Samples, Span, concatenate_samples
from carelens.engines.home.baseline import HomeBaseline, fit_home_baseline
from carelens.engines.home.consistency import SensorInconsistency, find_inconsistencies
from carelens.engines.home.sensors import normalise_name
from carelens.engines.home.summary import HomeData, summarise_day
from carelens_cli.home_files import read_home_logs

TRAINING_DAYS = 20
FAULTS_PER_DAY = 100
TOLERANCE_US = MINUTE_US


@dataclass(frozen=True)
class GroundTruth:
    """Statistics of the whole recording, so that no fault depends on the model."""

    rooms: list[str]
    neighbours: set[frozenset[str]]
    room_by_activity: dict[str, str]


def compute_ground_truth(home: HomeData) -> GroundTruth:
    motion = home.samples.select_rows(home.samples.texts["kind"] == "motion")
    rooms = motion.texts["room"].tolist()
    transition_counts = Counter(map(frozenset, pairwise(rooms)))
    room_counts_by_activity: dict[str, Counter[str]] = {}
    for span in home.activities:
        span_rooms = motion.slice_by_time(span.start_us, span.end_us).texts["room"]
        room_counts_by_activity.setdefault(span.label, Counter()).update(
            span_rooms.tolist()
        )
    return GroundTruth(
        sorted(set(rooms)),
        {pair for pair, count in transition_counts.items() if count >= 20},
        {
            name: room_counts.most_common(1)[0][0]
            for name, room_counts in room_counts_by_activity.items()
            if room_counts
        },
    )


def add_motion_events(home: HomeData, room: str, time_us: list[int]) -> HomeData:
    texts = {"room": room, "kind": "motion"}
    columns = {name: np.full(len(time_us), v, object) for name, v in texts.items()}
    new_events = Samples(np.array(time_us, np.int64), texts=columns)
    return replace(
        home, samples=concatenate_samples([home.samples, new_events]).sort_by_time()
    )


def inject_conflict(
    home: HomeData, day: date, ground_truth: GroundTruth, rng: Random
) -> tuple[HomeData, Span]:
    start_us, end_us = compute_day_bounds_us(day, home.zone)
    original_span = rng.choice(
        [
            span
            for span in home.activities
            if start_us <= span.start_us <= span.end_us - 2 * MINUTE_US < end_us
        ]
    )
    room = ground_truth.room_by_activity[original_span.label]
    label = rng.choice(
        [name for name, r in ground_truth.room_by_activity.items() if r != room]
    )
    spans = [
        replace(s, label=label) if s is original_span else s for s in home.activities
    ]
    return replace(home, activities=spans), replace(original_span, label=room)


def inject_jump(
    home: HomeData, day: date, ground_truth: GroundTruth, rng: Random
) -> tuple[HomeData, Span]:
    events = home.samples.slice_by_time(*compute_day_bounds_us(day, home.zone))
    while True:
        row = rng.randrange(len(events) - 1)
        surrounding_rooms = events.texts["room"][row : row + 2].tolist()
        room = rng.choice(ground_truth.rooms)
        is_adjacent = any(
            {room, other} in ground_truth.neighbours for other in surrounding_rooms
        )
        if (
            room not in surrounding_rooms
            and not is_adjacent
            and set(surrounding_rooms) <= set(ground_truth.rooms)
        ):
            at_us = int(events.time_us[row : row + 2].mean())
            return add_motion_events(home, room, [at_us]), Span(at_us, at_us + 1, room)


def inject_stuck(
    home: HomeData, day: date, ground_truth: GroundTruth, rng: Random
) -> tuple[HomeData, Span]:
    start_us = compute_day_bounds_us(day, home.zone)[0] + int(
        rng.uniform(0, 21) * HOUR_US
    )
    end_us = start_us + int(rng.uniform(1, 3) * HOUR_US)
    ticks_us = range(start_us, end_us, rng.randint(10, 120) * SECOND_US)
    time_us = [tick_us + rng.randint(-SECOND_US, SECOND_US) for tick_us in ticks_us]
    room = rng.choice(ground_truth.rooms)
    return add_motion_events(home, room, time_us), Span(start_us, end_us, room)


def check_home_day(
    home: HomeData, day: date, baseline: HomeBaseline
) -> list[SensorInconsistency]:
    timeline = home.build_day_timeline(day)
    return find_inconsistencies(
        home, timeline, summarise_day(home, day, timeline), baseline
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    files, labels = (
        [str(options.directory / "rooms.csv.gz")],
        options.directory / "activities.csv",
    )
    [(_, _, log)] = read_home_logs(files, None, None, labels)
    home, rng, ground_truth = (
        log.home,
        Random(options.seed),
        compute_ground_truth(log.home),
    )
    baseline = fit_home_baseline(log.summaries[:TRAINING_DAYS], home.plan)
    clean_findings = {
        d.date: check_home_day(home, d.date, baseline)
        for d in log.summaries[TRAINING_DAYS:]
    }
    false_count = sum(map(len, clean_findings.values()))
    print(
        f"{false_count / len(clean_findings):.2f} false findings "
        f"a day, over {len(clean_findings)} days"
    )
    for inject in (inject_conflict, inject_jump, inject_stuck):
        counts: Counter[str] = Counter()
        for day in list(clean_findings) * FAULTS_PER_DAY:
            faulty_home, fault = inject(home, day, ground_truth, rng)
            detections = [
                finding
                for finding in check_home_day(faulty_home, day, baseline)
                if finding not in clean_findings[day]
                and finding.start_us - TOLERANCE_US < fault.end_us
                and fault.start_us < finding.end_us + TOLERANCE_US
            ]
            longest_detection = max(
                detections, key=lambda f: f.end_us - f.start_us, default=None
            )
            counts["found"] += bool(detections)
            if inject is inject_conflict:
                [relabelled_span] = set(faulty_home.activities) - set(home.activities)
                is_unseen = (
                    normalise_name(relabelled_span.label) not in baseline.activities
                )
                counts["named an activity that training never saw"] += is_unseen
            counts["right kind"] += bool(
                longest_detection
                and longest_detection.kind == inject.__name__.removeprefix("inject_")
            )
            counts["right room"] += bool(
                longest_detection
                and longest_detection.room == normalise_name(fault.label)
            )
        count = len(clean_findings) * FAULTS_PER_DAY
        rates_text = ", ".join(f"{n / count:.1%} {name}" for name, n in counts.items())
        print(f"{count} of {inject.__name__.removeprefix('inject_')}: {rates_text}")


if __name__ == "__main__":
    main()
