"""Accuracy of the activity engine on people that it has not seen.

    python benchmarks/activity.py CHECK DIRECTORY [--folds 0 1 2] [--search-seconds 0]

DIRECTORY holds one labelled recording per person. Fold k tests every third person from
the k-th on, with a pool trained on the rest. Each figure is printed for each fold.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from sklearn.metrics import f1_score

from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples, concatenate_samples
from carelens.core.streams import AXES, Placement, Stream
from carelens.engines.activity.audit import collect_evidence, compute_verdicts
from carelens.engines.activity.catalogue import OTHER
from carelens.engines.activity.feedback import select_task_spans
from carelens.engines.activity.model import ActivityModel
from carelens.engines.activity.results import Verdict
from carelens.engines.activity.timeline import predict_timeline
from carelens.engines.activity.training import (
    PersonRecording,
    personalise_model,
    train_pool,
)
from carelens.formats.recordings import read_recording

PLANNED_S = 120
VISITS_PER_PERSON = 12
ALTERED_VISITS_PER_PERSON = 2
LEARNING_PLANNED_S = 30
# The model is trained again after each of these ranges of visits.
LEARNING_STAGES = (range(1, 4), range(4, 7), range(7, 11))
Metrics = dict[str, float]


@dataclass(frozen=True)
class Fold:
    training_recordings: list[Samples]
    test_recordings: list[Samples]
    search_seconds: float
    tasks: Sequence[str]
    test_only_labels: Sequence[str]
    rng: np.random.Generator

    def train_pool_model(
        self, transform: Callable[[Samples], Samples] = lambda s: s
    ) -> ActivityModel:
        people = [to_person(transform(samples)) for samples in self.training_recordings]
        return train_pool(people, search_seconds=self.search_seconds)

    def build_visit(self, bouts: list[Samples]) -> Samples:
        """Concatenate `bouts`, shuffled if none is OTHER, since their order was then
        scripted.
        """
        if OTHER not in map(get_label, bouts):
            bouts = [bouts[index] for index in self.rng.permutation(len(bouts))]
        return concatenate_bouts(bouts)

    def build_test_visits(self) -> list[Samples]:
        return [
            self.build_visit(split_bouts(samples)) for samples in self.test_recordings
        ]


def to_person(samples: Samples) -> PersonRecording:
    return PersonRecording(samples, samples.find_spans("activity"))


def split_bouts(samples: Samples) -> list[Samples]:
    return [
        samples.slice_by_time(s.start_us, s.end_us)
        for s in samples.find_spans("activity")
    ]


def get_label(bout: Samples) -> str:
    return str(bout.texts["activity"][0])


def concatenate_bouts(bouts: Sequence[Samples], pause_us: int = 0) -> Samples:
    step_us = int(np.median(np.concatenate([np.diff(b.time_us) for b in bouts])))
    shifted_bouts, offset_us = [], 0
    for bout in bouts:
        shifted_bouts.append(
            replace(bout, time_us=bout.time_us - bout.time_us[0] + offset_us)
        )
        offset_us = int(shifted_bouts[-1].time_us[-1]) + step_us + pause_us
    return concatenate_samples(shifted_bouts)


def remove_placement(samples: Samples, placement: Placement) -> Samples:
    channels = {k: v for k, v in samples.numbers.items() if not k.startswith(placement)}
    return replace(samples, numbers=channels)


def rotate_devices(samples: Samples, rng: np.random.Generator) -> Samples:
    """Rotate each device at random, and reverse the acceleration of half of them."""
    numbers = dict(samples.numbers)
    for placement in Placement:
        rotation = Rotation.random(rng=rng).as_matrix()
        for sensor, sign in (("acc", rng.choice([-1, 1])), ("gyro", 1)):
            names = [f"{placement}_{sensor}_{axis}" for axis in AXES]
            if names[0] in numbers:
                values = sign * rotation @ [numbers[name] for name in names]
                numbers.update(zip(names, values.astype(np.float32), strict=True))
    return replace(samples, numbers=numbers)


def remove_gyroscopes(samples: Samples) -> Samples:
    channels = {k: v for k, v in samples.numbers.items() if "gyro" not in k}
    return replace(samples, numbers=channels)


def compute_macro_f1(
    models: ActivityModel | Sequence[ActivityModel],
    visits: Sequence[Samples],
    transform: Callable[[Samples], Samples] = lambda s: s,
) -> float:
    """Return macro F1 over all samples.

    `transform` applies to the model's input only.
    """
    visit_models = (
        [models] * len(visits) if isinstance(models, ActivityModel) else models
    )
    predictions = []
    for model, visit in zip(visit_models, visits, strict=True):
        spans = predict_timeline(model, transform(visit))
        rows = np.searchsorted([s.start_us for s in spans], visit.time_us, "right") - 1
        predictions.append(np.array([span.label for span in spans])[rows])
    true_labels = np.concatenate([visit.texts["activity"] for visit in visits]).astype(
        str
    )
    predicted_labels = np.concatenate(predictions)
    return float(
        f1_score(
            true_labels,
            predicted_labels,
            labels=np.unique(true_labels),
            average="macro",
        )
    )


def evaluate_accuracy(fold: Fold) -> Metrics:
    return {
        "macro F1": compute_macro_f1(fold.train_pool_model(), fold.build_test_visits())
    }


def evaluate_enrolment(fold: Fold) -> Metrics:
    """Enrol each person on the first third of their bouts per label; test on the
    others.
    """
    pool, models, visits = fold.train_pool_model(), [], []
    for samples in fold.test_recordings:
        bouts = split_bouts(samples)
        total_counts, seen_counts = Counter(map(get_label, bouts)), Counter[str]()
        enrolment_bouts: list[Samples] = []
        test_bouts: list[Samples] = []
        for bout in bouts:
            label = get_label(bout)
            (
                enrolment_bouts
                if 3 * seen_counts[label] < total_counts[label]
                else test_bouts
            ).append(bout)
            seen_counts[label] += 1
        person = to_person(concatenate_bouts(enrolment_bouts, pause_us=30 * SECOND_US))
        personal_model = personalise_model(
            pool, person, search_seconds=fold.search_seconds
        )
        models.append(personal_model if personal_model.report["beats_pool"] else pool)
        visits.append(fold.build_visit(test_bouts))
    return {
        "pool": compute_macro_f1(pool, visits),
        "enrolled": compute_macro_f1(models, visits),
    }


def evaluate_devices(fold: Fold) -> Metrics:
    """Compare a device missing only at prediction with a model trained without it."""
    pool, visits, metrics = fold.train_pool_model(), fold.build_test_visits(), {}
    for placement in pool.window_config.placements:

        def remove_device(
            samples: Samples, placement: Placement = placement
        ) -> Samples:
            return remove_placement(samples, placement)

        metrics[f"{placement} removed"] = compute_macro_f1(pool, visits, remove_device)
        metrics[f"{placement} never had"] = compute_macro_f1(
            fold.train_pool_model(remove_device), visits, remove_device
        )
    return metrics


def evaluate_wear(fold: Fold) -> Metrics:
    """Evaluate a rotated watch and clock skew. Requires a vest and a right watch."""

    def rotate_right_watch(samples: Samples) -> Samples:
        negated_channels = {
            name: -values
            for name, values in samples.numbers.items()
            if name.startswith(Placement.RIGHT_WRIST) and name[-1] in "xy"
        }
        return replace(samples, numbers={**samples.numbers, **negated_channels})

    def shift_vest_clock(samples: Samples) -> Samples:
        watches = remove_placement(samples, Placement.CHEST)
        vest_channels = {
            k: v for k, v in samples.numbers.items() if k not in watches.numbers
        }
        vest = Samples(samples.time_us + 2_400_000, vest_channels)
        return concatenate_samples([watches, vest]).sort_by_time()

    pool, visits = fold.train_pool_model(), fold.build_test_visits()
    return {
        "as recorded": compute_macro_f1(pool, visits),
        "right watch upside down": compute_macro_f1(pool, visits, rotate_right_watch),
        "vest's clock 2.4 s ahead": compute_macro_f1(pool, visits, shift_vest_clock),
    }


def evaluate_audit(fold: Fold) -> Metrics:
    """Audit visits of three-minute bouts, with six tasks planned for PLANNED_S each.

    Three tasks are completed, one stops after 40 s and two are skipped; two filler
    bouts are added. Some visits are audited again: without the samples of one completed
    task, with other axes, and without a gyroscope.
    """

    def relabel_samples(samples: Samples) -> Samples:
        old_labels, rows = np.unique(
            samples.texts["activity"].astype(str), return_inverse=True
        )
        label_prefixes = [*fold.tasks, *fold.test_only_labels]
        new_labels = [
            next((k for k in label_prefixes if name.startswith(k)), OTHER)
            for name in old_labels
        ]
        return replace(samples, texts={"activity": np.array(new_labels, object)[rows]})

    def prepare_training_samples(samples: Samples) -> Samples:
        samples = relabel_samples(samples)
        return samples.select_rows(
            ~np.isin(samples.texts["activity"], fold.test_only_labels)
        )

    pool, rng = fold.train_pool_model(prepare_training_samples), fold.rng
    verdicts: dict[str, list[Verdict]] = defaultdict(list)

    def compute_task_verdicts(visit: Samples, tasks: Sequence[str]) -> list[Verdict]:
        end_us = int(visit.time_us[-1])
        evidence = collect_evidence(pool, visit, start_us=0, end_us=end_us)
        return [
            v.verdict
            for v in compute_verdicts([evidence], dict.fromkeys(tasks, PLANNED_S))
        ]

    for samples in fold.test_recordings:
        bouts_by_label = defaultdict(list)
        for bout in map(relabel_samples, split_bouts(samples)):
            if np.ptp(bout.time_us) > 170 * SECOND_US:
                bouts_by_label[get_label(bout)].append(bout)
        tasks = [task for task in fold.tasks if task in bouts_by_label]
        filler_bouts = [
            b for k, bouts in bouts_by_label.items() if k not in tasks for b in bouts
        ]
        for visit_index in range(VISITS_PER_PERSON if len(tasks) >= 6 else 0):
            plan = rng.permutation(tasks)[:6].tolist()
            task_bouts = [
                bouts_by_label[k][rng.integers(len(bouts_by_label[k]))]
                for k in plan[:4]
            ]
            task_bouts[3] = task_bouts[3].slice_by_time(
                0, task_bouts[3].time_us[0] + 40 * SECOND_US
            )
            first_filler, last_filler = (
                filler_bouts[n] for n in rng.permutation(len(filler_bouts))[:2]
            )
            visit = concatenate_bouts(
                [
                    first_filler,
                    *(task_bouts[n] for n in rng.permutation(4)),
                    last_filler,
                ]
            )
            visit_verdicts = compute_task_verdicts(visit, plan)
            verdicts["done"] += visit_verdicts[:3]
            verdicts["undone"] += visit_verdicts[3:]
            if visit_index >= ALTERED_VISITS_PER_PERSON:
                continue
            verdicts["other axes"] += compute_task_verdicts(
                rotate_devices(visit, rng), plan[:3]
            )
            verdicts["no gyroscope"] += compute_task_verdicts(
                remove_gyroscopes(visit), plan[:3]
            )
            offline_visit = visit.select_rows(visit.texts["activity"] != plan[0])
            verdicts["offline"] += compute_task_verdicts(offline_visit, plan[:1])

    def compute_fraction(cases: list[Verdict], *kinds: Verdict) -> float:
        return float(np.mean([verdict in kinds for verdict in cases]))

    negative_verdicts = (Verdict.SHORT, Verdict.NOT_SEEN)
    all_verdicts = verdicts["done"] + verdicts["undone"]
    return {
        "tasks": len(all_verdicts),
        "done but accused": compute_fraction(verdicts["done"], *negative_verdicts),
        "undone but confirmed": compute_fraction(verdicts["undone"], Verdict.CONFIRMED),
        "offline and no_data": compute_fraction(verdicts["offline"], Verdict.NO_DATA),
        "decided": compute_fraction(
            all_verdicts, Verdict.CONFIRMED, *negative_verdicts
        ),
        **{
            f"{case}, done and {outcome}": compute_fraction(verdicts[case], *kinds)
            for case in ("other axes", "no gyroscope")
            for outcome, kinds in (
                ("accused", negative_verdicts),
                ("confirmed", [Verdict.CONFIRMED]),
            )
        },
        "five-task visits to review": 1
        - compute_fraction(verdicts["done"], Verdict.CONFIRMED) ** 5,
        "as the model's report foresaw": pool.report["review_share"],
    }


def evaluate_learning(fold: Fold) -> Metrics:
    """Audit each person's first ten visits, with and without labels from reviews.

    Two bouts of each label enrol them. A visit has two more bouts, each used once, and
    two skipped tasks. A simulated coordinator rules correctly on uncertain tasks.
    """
    pool, rng = fold.train_pool_model(), fold.rng
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for samples in fold.test_recordings:
        enrolment_bouts: list[Samples] = []
        later_bouts: list[Samples] = []
        for bout in split_bouts(samples):
            if np.ptp(bout.time_us) > 1.5 * LEARNING_PLANNED_S * SECOND_US:
                count = [*map(get_label, enrolment_bouts)].count(get_label(bout))
                (enrolment_bouts if count < 2 else later_bouts).append(bout)
        recordings = [to_person(concatenate_bouts(enrolment_bouts, 30 * SECOND_US))]
        enrolled_model = model = personalise_model(pool, recordings, search_seconds=0)
        for stage in LEARNING_STAGES:
            if len(recordings) > 1:
                model = personalise_model(pool, recordings, search_seconds=0)
            for number in stage:
                if not (bouts := later_bouts[2 * number - 2 : 2 * number]):
                    break
                visit, done_tasks = concatenate_bouts(bouts), [*map(get_label, bouts)]
                skipped_tasks = rng.permutation(sorted({*model.tasks} - {*done_tasks}))
                plan = dict.fromkeys(
                    [*done_tasks, *skipped_tasks[:2]], LEARNING_PLANNED_S
                )
                for name, used_model in (
                    ("enrolled", enrolled_model),
                    ("reviewed", model),
                ):
                    evidence = collect_evidence(
                        used_model, visit, start_us=0, end_us=int(visit.time_us[-1])
                    )
                    results = compute_verdicts([evidence], plan)
                    for result in results:
                        is_decided = result.verdict not in (
                            Verdict.UNCERTAIN,
                            Verdict.NO_DATA,
                        )
                        is_confirmed = result.verdict is Verdict.CONFIRMED
                        outcomes[
                            f"{name}, decided in visits {stage[0]} to {stage[-1]}"
                        ].append(is_decided)
                        outcomes[f"{name}, wrong"].append(
                            is_decided and is_confirmed != (result.task in done_tasks)
                        )
                if spans := [
                    span
                    for result in results
                    if result.verdict is Verdict.UNCERTAIN and result.task in done_tasks
                    for span in select_task_spans(
                        evidence.timeline, result.task, LEARNING_PLANNED_S
                    )
                ]:
                    recordings.append(PersonRecording(visit, spans))
    return {name: float(np.mean(values)) for name, values in sorted(outcomes.items())}


def main() -> None:
    checks = {
        check.__name__.removeprefix("evaluate_"): check
        for check in (
            evaluate_accuracy,
            evaluate_enrolment,
            evaluate_devices,
            evaluate_wear,
            evaluate_audit,
            evaluate_learning,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--folds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--search-seconds", type=float, default=0)
    parser.add_argument("--tasks", nargs="+", default=[], help="audit: label prefixes")
    parser.add_argument("--untaught", nargs="+", default=[], help="audit: test only")
    options = parser.parse_args()
    if options.check == "audit" and len(options.tasks) < 6:
        parser.error("audit needs at least six --tasks")
    files = sorted(options.directory.glob("*.csv*"))
    people = [read_recording(file, Stream.IMU, None).samples for file in files]
    results = []
    for fold_index in options.folds:
        training_recordings = [
            samples for index, samples in enumerate(people) if index % 3 != fold_index
        ]
        fold = Fold(
            training_recordings,
            people[fold_index::3],
            options.search_seconds,
            options.tasks,
            options.untaught,
            np.random.default_rng(fold_index),
        )
        results.append(checks[options.check](fold))
    for name in results[0]:
        values = [result[name] for result in results]
        fold_values = " ".join(f"{value:.3f}" for value in values)
        print(f"{name}: {np.mean(values):.3f} ({fold_values})")


if __name__ == "__main__":
    main()
