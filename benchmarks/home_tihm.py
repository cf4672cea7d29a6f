"""Agitation, decline, urgent findings and sensor faults in real homes.

    python -m benchmarks.home_tihm DIRECTORY [agitation|urgent|injected ...]

DIRECTORY holds one room log per home, and days.csv with `person,date,label`, where the
label is normal, event (agitation) or outage. Only days after the learning period count.
"""

import argparse
import csv
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.home_folds import Figures, Outcomes, compute_mean, report_selection
from carelens.core import levels
from carelens.core.clock import (
    DAY_US,
    HOUR_US,
    MINUTE_US,
    compute_day_bounds_us,
    to_local_date,
)
from carelens.core.levels import LEARNING_DAYS, DayResult, Level
from carelens.core.samples import Samples, concatenate_samples
from carelens.engines.home.limits import (
    DEFAULT_STILLNESS_RULE,
    StillnessRule,
    UrgentLimits,
    fit_urgent_limits,
)
from carelens.engines.home.log import HomeLog
from carelens.engines.home.measures import (
    DEFAULT_RESTLESSNESS_RULE,
    THRESHOLDS,
    RestlessnessRule,
    compute_day_counts,
    score_burst,
)
from carelens.engines.home.occupancy import OccupancyTimeline
from carelens.engines.home.scoring import HomeScorer
from carelens.engines.home.sensors import RoomUse
from carelens.engines.home.summary import HomeDaySummary, summarise_day
from carelens.engines.home.urgent import find_urgent_events
from carelens_cli.home_files import read_home_logs

RESTLESSNESS_RULES = [
    RestlessnessRule(weight, factor / 100, min_margin)
    for weight, factor, min_margin in product(
        (0, 0.15, 0.3, 0.5), range(144, 175, 3), (0.05, 0.1, 0.2)
    )
]
STILLNESS_RULES = [
    StillnessRule(day_fraction, factor, min_minutes, room_weight)
    for day_fraction, factor in ((0.1, 1.7), (0.2, 2.2))
    for min_minutes, room_weight in ((130, 0.3), (145, 0.3), (130, 0.5))
]
# The aims by which a rule is selected.
MAX_DAILY_ALERTS, MAX_MEDIAN_DELAY_H, MIN_WITHIN_4_H = 1.5, 2.6, 0.8
ONSETS_PER_HOME = {"day": 40, "after_door": 15, "bathroom": 15, "night": 10}
MIN_DECLINE_DAYS, DECLINE_LOSS = 42, 0.6
Labels = dict[date, str]


@dataclass
class Home:
    log: HomeLog
    labels: Labels

    @cached_property
    def scorer(self) -> HomeScorer:
        return HomeScorer(self.log.home.plan)

    @cached_property
    def results(self) -> list[DayResult]:
        dates = sorted(self.labels)[LEARNING_DAYS:]
        dates = [day for day in dates if self.labels[day] != "outage"]
        return self.scorer.score_days(self.log.summaries, dates)

    @cached_property
    def normal_dates(self) -> set[date]:
        return {r.date for r in self.results if self.labels[r.date] == "normal"}

    @cached_property
    def bursts(self) -> list[tuple[float, float] | None]:
        """For each of `results`, the day's log peak and the median before it."""
        bursts = {}

        def measure_day(day: HomeDaySummary, history: levels.History) -> DayResult:
            values = [compute_day_counts(d).log_burst for d in (*history.recent, day)]
            bursts[day.date] = values[-1], float(np.median(values[:-1]))
            return DayResult(day.date, Level.NORMAL)

        dates = [result.date for result in self.results]
        levels.score_days(self.log.summaries, dates, measure_day)
        return list(map(bursts.get, dates))

    def get_start_us(self, day: date) -> int:
        return compute_day_bounds_us(day, self.log.home.zone)[0]

    def get_training_days(self, day: date) -> tuple[HomeDaySummary, ...]:
        """Return the days that the limits in force on `day` were learned from."""
        by_date = self.scorer.training_days_by_date
        latest = max((key for key in by_date if key <= day), default=None)
        return tuple(by_date.get(latest, ()))


def read_labels(directory: Path) -> dict[str, Labels]:
    labels: dict[str, Labels] = {}
    with (directory / "days.csv").open() as file:
        for row in csv.DictReader(file):
            day = date.fromisoformat(row["date"])
            labels.setdefault(row["person"], {})[day] = row["label"]
    return labels


def score_agitation(home: Home, rule: RestlessnessRule) -> Outcomes:
    is_alert = np.array(
        [
            result.score is not None
            and max(
                (
                    result.details["measures"] | {"restless": score_burst(*burst, rule)}
                ).values()
            )
            >= THRESHOLDS.alert
            for result, burst in zip(home.results, home.bursts, strict=True)
        ],
        bool,
    )
    dates = [result.date for result in home.results]
    is_normal = np.array([day in home.normal_dates for day in dates], bool)
    return {"agitation": is_alert[~is_normal], "other": is_alert[is_normal]}


def report_agitation(homes: list[Home]) -> None:
    aucs, weights, causes = [], [], Counter()
    for home in homes:
        truth = [result.date not in home.normal_dates for result in home.results]
        if 0 < sum(truth) < len(truth):
            scores = [result.details.get("restless", -99) for result in home.results]
            aucs.append(roc_auc_score(truth, scores))
            weights.append(sum(truth))
        for result in home.results:
            if result.date in home.normal_dates and result.score is not None:
                causes[result.level.value, next(iter(result.details["measures"]))] += 1
    normal_count = sum(len(home.normal_dates) for home in homes)
    agitation_count = sum(len(home.results) for home in homes) - normal_count
    print(
        f"{len(homes)} homes, {agitation_count} agitation days, {normal_count} others"
    )
    print(f"AUC of restless within home: {np.average(aucs, weights=weights):.3f}")
    for level in (Level.ALERT, Level.WATCH):
        counts = {name: count for (key, name), count in causes.items() if key == level}
        print(f"other days at {level}: {counts}")
    report_selection(
        {
            rule: [score_agitation(home, rule) for home in homes]
            for rule in RESTLESSNESS_RULES
        },
        DEFAULT_RESTLESSNESS_RULE,
        lambda outcomes: {
            "caught": compute_mean(outcomes["agitation"]),
            "other alerts per 30 days": 30 * compute_mean(outcomes["other"]),
        },
        lambda figures: (
            max(0, figures["other alerts per 30 days"] - MAX_DAILY_ALERTS) * 100
            - figures["caught"]
            + figures["other alerts per 30 days"] / 100
        ),
    )


def sample_onsets(
    home: Home, rng: np.random.Generator
) -> Iterator[tuple[str, OccupancyTimeline]]:
    """Yield timelines that end at a motion event of an ordinary day."""
    data = home.log.home
    events = data.build_timeline(0, int(data.samples.time_us[-1]) + 1).events
    is_exit = events.mask_by_sensor(lambda sensor: sensor.is_exit)
    last_exit_us = np.maximum.accumulate(np.where(is_exit, events.time_us, 0))
    is_after_door = events.time_us - last_exit_us < 30 * MINUTE_US
    hour = events.minute_of_day // 60
    is_day = (hour >= 8) & (hour < 18)
    is_bathroom = events.mask_by_sensor(lambda sensor: sensor.use is RoomUse.BATHROOM)
    masks = {
        "day": is_day & ~is_after_door,
        "after_door": is_day & is_after_door,
        "bathroom": is_day & ~is_after_door & is_bathroom,
        "night": (hour >= 22) | (hour < 6),
    }
    for name, mask in masks.items():
        times_us = (
            time_us
            for time_us in rng.permutation(
                events.time_us[mask & (events.room_index >= 0)]
            ).tolist()
            if to_local_date(time_us, data.zone) in home.normal_dates
        )
        for time_us, _ in zip(times_us, range(ONSETS_PER_HOME[name]), strict=False):
            samples = data.samples.slice_by_time(time_us - DAY_US // 2, time_us + 1)
            yield (
                name,
                replace(data, samples=samples).build_timeline(0, time_us + DAY_US),
            )


def score_urgent(home: Home, rng: np.random.Generator) -> list[Outcomes]:
    """Return the outcomes of each of STILLNESS_RULES."""
    data, dates_by_training = home.log.home, defaultdict(list)
    for day in sorted(home.labels):
        dates_by_training[home.get_training_days(day)].append(day)
    onsets, outcomes = list(sample_onsets(home, rng)), []
    end_us = int(data.samples.time_us[-1]) + 1
    timelines = {
        days: data.build_timeline(
            home.get_start_us(dates[0]) - DAY_US,
            home.get_start_us(dates[-1]) + 3 * DAY_US,
        )
        for days, dates in dates_by_training.items()
    }
    for rule in STILLNESS_RULES:
        limits_by_date, alerts = {}, []
        for days, dates in dates_by_training.items():
            limits = fit_urgent_limits(days, rule) if days else UrgentLimits()
            limits_by_date |= dict.fromkeys(dates, limits)
            alerts += [
                event.limit.value
                for event in find_urgent_events(timelines[days], limits)
                if to_local_date(event.since_us, data.zone) in dates
                and to_local_date(event.due_us, data.zone) in home.normal_dates
                and event.due_us < end_us
            ]
        delays_h = {name: [] for name in ONSETS_PER_HOME}
        for name, timeline in onsets:
            onset_us = timeline.end_us - DAY_US
            limits = limits_by_date[to_local_date(onset_us, data.zone)]
            due_times_us = (
                event.due_us
                for event in find_urgent_events(timeline, limits)
                if event.ended_us is None
            )
            delays_h[name].append(max(0, min(due_times_us) - onset_us) / HOUR_US)
        outcomes.append(
            {name: np.array(delays) for name, delays in delays_h.items()}
            | {"alerts": np.array(alerts, str), "days": np.ones(len(home.normal_dates))}
        )
    return outcomes


def compute_urgent_figures(outcomes: Outcomes) -> Figures:
    return {
        "alerts per 30 days": 30 * len(outcomes["alerts"]) / len(outcomes["days"]),
        "median delay, h": np.median(outcomes["day"]),
        "within 4 h": compute_mean(outcomes["day"] <= 4),
        "bathroom within 2 h": compute_mean(outcomes["bathroom"] <= 2),
        "within 4 h after a door": compute_mean(outcomes["after_door"] <= 4),
        "median delay at night, h": np.median(outcomes["night"]),
    }


def report_urgent(homes: list[Home]) -> None:
    rng = np.random.default_rng(0)
    by_home = [score_urgent(home, rng) for home in homes if home.normal_dates]
    outcomes_by_rule = dict(
        zip(STILLNESS_RULES, zip(*by_home, strict=True), strict=True)
    )
    alerts = [home["alerts"] for home in outcomes_by_rule[DEFAULT_STILLNESS_RULE]]
    print(f"urgent alerts by limit: {dict(Counter(np.concatenate(alerts).tolist()))}")
    report_selection(
        outcomes_by_rule,
        DEFAULT_STILLNESS_RULE,
        compute_urgent_figures,
        lambda figures: (
            figures["alerts per 30 days"]
            + 100 * max(0, figures["median delay, h"] - MAX_MEDIAN_DELAY_H)
            + 100 * max(0, MIN_WITHIN_4_H - figures["within 4 h"])
        ),
    )


def rescore_days(home: Home, samples: Samples, dates: list[date]) -> list[DayResult]:
    """Score `dates` from `samples`, with the home's real days before them."""
    data = replace(home.log.home, samples=samples)
    summaries = [summary for summary in home.log.summaries if summary.date < dates[0]]
    summaries += [summarise_day(data, day) for day in dates]
    return HomeScorer(data.plan).score_days(summaries, dates)


def inject_changes(home: Home, rng: np.random.Generator) -> Iterator[tuple[str, bool]]:
    """Yield whether each change, made in the last days before any outage, is found."""
    data, samples = home.log.home, home.log.home.samples
    outage_dates = [day for day, label in home.labels.items() if label == "outage"]
    last_date = min(outage_dates, default=date.max) - timedelta(days=2)
    dates = [
        summary.date for summary in home.log.summaries if summary.date <= last_date
    ]
    if len(dates) < MIN_DECLINE_DAYS:
        return
    end_us = home.get_start_us(dates[-1] + timedelta(days=1))
    alert_dates = {
        result.date for result in home.results if result.level is Level.ALERT
    }
    block = (samples.time_us - samples.time_us[0]) // (10 * MINUTE_US)
    rooms, kinds = samples.texts["room"], samples.texts["kind"]
    for name, day_count in (("gradual decline", 21), ("sudden decline", 3)):
        progress = np.clip((samples.time_us - end_us) / (day_count * DAY_US) + 1, 0, 1)
        loss = DECLINE_LOSS * (progress if day_count > 3 else progress > 0)
        is_removed = (rng.random(block[-1] + 1)[block] < loss) & (kinds == "motion")
        results = rescore_days(
            home, samples.select_rows(~is_removed), dates[-day_count:]
        )
        yield (
            name,
            any(r.level is Level.ALERT and r.date not in alert_dates for r in results),
        )

    for name, kind, count in (
        ("dead door", "exit", 1),
        ("dead fridge", "contact", 1),
        ("two dead motion sensors", "motion", 2),
    ):
        if len(names := sorted(set(rooms[kinds == kind]))) >= count:
            dead_names = rng.choice(names, count, replace=False)
            is_removed = np.isin(rooms, dead_names) & (
                samples.time_us >= home.get_start_us(dates[-3])
            )
            result = rescore_days(home, samples.select_rows(~is_removed), dates[-3:])[
                -1
            ]
            yield (
                name,
                result.level is not Level.NORMAL or bool(result.details["faults"]),
            )

    start_us = home.get_start_us(dates[-7]) + int(rng.uniform(7, 12) * HOUR_US)
    times_us = start_us + np.cumsum(rng.integers(15 * MINUTE_US, 80 * MINUTE_US, 44))
    template_row = rng.choice(np.flatnonzero(kinds == "motion"))
    stray_events = replace(
        samples.select_rows(np.full(44, template_row)), time_us=times_us
    )
    masked = concatenate_samples(
        [samples.slice_by_time(start_us - DAY_US, start_us), stray_events]
    )
    timeline = replace(data, samples=masked).build_timeline(0, start_us + 11 * HOUR_US)
    days = home.get_training_days(dates[-7])
    events = find_urgent_events(
        timeline, fit_urgent_limits(days) if days else UrgentLimits()
    )
    yield (
        "masked stillness",
        any(start_us < event.due_us < timeline.end_us for event in events),
    )


def report_injected(homes: list[Home]) -> None:
    rng, found_by_name = np.random.default_rng(0), defaultdict(list)
    for home in homes:
        for name, is_found in inject_changes(home, rng):
            found_by_name[name].append(is_found)
    for name, flags in found_by_name.items():
        print(f"{name}: found in {sum(flags)} of {len(flags)} homes")
    fault_count = 0
    for home in homes:
        previous_names: set[str] = set()
        for result in home.results:
            if (faults := result.details.get("faults")) is not None:
                names = {fault["sensor"] for fault in faults if fault["kind"] == "dead"}
                fault_count += bool(names - previous_names)
                previous_names = names
    day_count = sum(len(home.results) for home in homes)
    print(f"dead sensors per 30 unchanged days: {30 * fault_count / day_count:.2f}")


REPORTS = {
    "agitation": report_agitation,
    "urgent": report_urgent,
    "injected": report_injected,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("reports", nargs="*", choices=REPORTS)
    args = parser.parse_args()
    labels = read_labels(args.directory)
    files = [str(next(args.directory.glob(f"{person}.csv*"))) for person in labels]
    logs = [log for _, _, log in read_home_logs(files, None, None)]
    homes = list(map(Home, logs, labels.values(), strict=True))
    for name in args.reports or REPORTS:
        REPORTS[name](homes)


if __name__ == "__main__":
    main()
