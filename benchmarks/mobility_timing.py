"""Phase times, tilt, refusals and measurement noise on real recordings.

    python benchmarks/mobility_timing.py DIRECTORY

DIRECTORY holds other_exercises/, and tst_tug/, older_tug/, phone_tug/ and gist_gait/,
each with an index.csv.
"""

import argparse
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from carelens.core.samples import Samples
from carelens.core.streams import JOINTS, Stream
from carelens.engines.mobility.findings import SCALES, Trend, compare_measures
from carelens.engines.mobility.measures import compute_measures
from carelens.engines.mobility.pocket import compute_pocket_measures, find_pocket_phases
from carelens.engines.mobility.preparation import prepare_recording
from carelens.engines.mobility.skeleton import UnusableRecordingError
from carelens.engines.mobility.tasks import MobilityTask
from carelens.formats.recordings import read_recording
from carelens_cli.mobility_files import measure_file, prepare_file


def measure_recording(path: Path, task: MobilityTask, tilt_deg: float = 0) -> dict:
    samples = read_recording(path, Stream.SKELETON).samples
    cos, sin = np.cos(np.radians(tilt_deg)), np.sin(np.radians(tilt_deg))
    numbers = dict(samples.numbers)
    for joint in JOINTS:
        y, z = numbers[f"{joint}_y"], numbers[f"{joint}_z"]
        numbers[f"{joint}_y"], numbers[f"{joint}_z"] = (
            cos * y - sin * z,
            sin * y + cos * z,
        )
    prepared = prepare_recording(replace(samples, numbers=numbers), task)
    return vars(compute_measures(prepared.body, prepared.phases))


def report_timing(directory: Path) -> None:
    index = pl.read_csv(directory / "index.csv")
    untilted, *tilted = (
        pl.DataFrame(
            [
                measure_recording(directory / file, MobilityTask.TUG, tilt)
                for file in index["file"]
            ]
        )
        for tilt in (0, -25, 25)
    )
    print(f"{len(index)} up-and-go trials of {index['subject'].n_unique()} people")
    errors = {
        "duration": untilted["duration_s"] - index["tug_s"],
        "start": untilted["start_s"] - index["rise_start_s"],
    }
    for name, error in errors.items():
        print(f"  {name}: mean absolute error {error.abs().mean():.2f} s")
    is_in_turn = untilted["turn_s"].is_between(
        index["turn_start_s"], index["walk_back_start_s"]
    )
    rise_heights_m = untilted["rise_height_m"]
    max_change_m = max(
        (trials["rise_height_m"] - rise_heights_m).abs().max() for trials in tilted
    )
    print(f"  turns inside the annotated turn: {is_in_turn.sum()}")
    print(f"  rise height {rise_heights_m.min():.2f} to {rise_heights_m.max():.2f} m")
    print(f"  25° more tilt either way changes it by at most {max_change_m:.4f} m")
    report_noise(MobilityTask.TUG, untilted.with_columns(index["subject"]))


def report_noise(task: MobilityTask, trials: pl.DataFrame) -> None:
    """Print the smallest detectable change (95%) and the repeats flagged as changed."""
    people = [
        person_trials.to_dicts() for person_trials in trials.partition_by("subject")
    ]
    repeats = [
        comparison
        for person_trials in people
        for index in range(1, len(person_trials))
        for comparison in compare_measures(
            task, person_trials[index], person_trials[:index]
        )
    ]
    for name, scale in SCALES.items():
        is_changed = [
            comparison.trend is not Trend.SAME
            for comparison in repeats
            if comparison.scale is scale
        ]
        if is_changed:
            variance = trials.group_by("subject").agg(pl.col(name).var())[name].mean()
            print(
                f"  {scale.label}: median {scale.format_value(trials[name].median())}, "
                f"detectable change {1.96 * (2 * variance) ** 0.5:.3f}, "
                f"{sum(is_changed)} of {len(is_changed)} repeats marked"
            )


def report_rejections(directory: Path, recorded_task: MobilityTask | None) -> None:
    files = sorted(directory.glob("*.csv.gz"))
    for task in (MobilityTask.CHAIR_TO_TABLE, MobilityTask.WALK, MobilityTask.TUG):
        rejected_count = sum(
            isinstance(prepare_file(file, task), str) for file in files
        )
        kind = "its own task" if task is recorded_task else "a wrong task"
        print(
            f"{directory.name} as {task} ({kind}): {rejected_count} "
            f"of {len(files)} refused"
        )


def report_older_adults(directory: Path) -> None:
    index = pl.read_csv(directory / "index.csv")
    for state in ("complete", "incomplete"):
        files = index.filter(state=state)["file"]
        results = [measure_file(directory / file, MobilityTask.TUG) for file in files]
        measured = [result.measures for result in results if result.measures]
        timed_count = sum(measures.end_s is not None for measures in measured)
        print(
            f"older adults, {state}: {timed_count} of {len(files)} timed, "
            f"{len(measured)} with some measures"
        )


def report_phone_timing(directory: Path) -> None:
    """Time each trial as recorded, three times slower, and cut before its turn."""
    index = pl.read_csv(directory / "index.csv")
    recordings = [
        read_recording(directory / file, Stream.IMU).samples for file in index["file"]
    ]
    for slowing in (1, 3):
        errors_s, turn_count, cut_count = [], 0, 0
        for trial, samples in zip(index.to_dicts(), recordings, strict=True):
            numbers = {
                name: values / (slowing if "gyro" in name else 1)
                for name, values in samples.numbers.items()
            }
            slowed = Samples((samples.time_us - samples.time_us[0]) * slowing, numbers)
            with suppress(UnusableRecordingError):
                measures = compute_pocket_measures(find_pocket_phases(slowed))
                errors_s.append(abs(measures.duration_s - slowing * trial["tug_s"]))
                turn_count += (
                    trial["turn_start_s"]
                    <= measures.turn_s / slowing
                    <= trial["walk_back_start_s"]
                )
            with suppress(UnusableRecordingError):
                find_pocket_phases(
                    slowed.slice_by_time(0, int(1e6 * slowing * trial["turn_start_s"]))
                )
                cut_count += 1
        print(
            f"phone, slowed by {slowing}: {len(errors_s)} of {len(index)} timed, "
            f"mean error {np.mean(errors_s):.2f} s, {turn_count} turns found, "
            f"{cut_count} cut trials timed"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    report_timing(directory / "tst_tug")
    report_older_adults(directory / "older_tug")
    report_phone_timing(directory / "phone_tug")
    walks = pl.read_csv(directory / "gist_gait/index.csv").filter(label="normal")
    print(f"{len(walks)} normal walks, each person seen from six sides")
    rows = [
        measure_recording(directory / "gist_gait" / file, MobilityTask.WALK)
        | {"subject": subject}
        for file, subject in walks.select("file", "subject").rows()
    ]
    report_noise(MobilityTask.WALK, pl.DataFrame(rows))
    report_rejections(directory / "tst_tug", MobilityTask.TUG)
    report_rejections(directory / "gist_gait", MobilityTask.WALK)
    report_rejections(directory / "other_exercises", None)


if __name__ == "__main__":
    main()
