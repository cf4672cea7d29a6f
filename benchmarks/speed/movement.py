"""Recordings for the engine benchmarks, read from a directory or else simulated."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.speed.figures import BenchmarkInputs
from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples, concatenate_samples
from carelens.core.streams import Stream
from carelens.engines.activity.catalogue import DEFAULT_TASKS, OTHER
from carelens.engines.activity.simulation import simulate_wearables
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.formats.recordings import read_recording

_SIMULATED_PERSON_COUNT = 6
_SMOKE_PERSON_COUNT = 4


def describe_source(directory: Path | None) -> str:
    return directory.name if directory else "simulated"


def load_imu_recordings(inputs: BenchmarkInputs) -> list[Samples]:
    """Return one labelled recording per person."""
    person_limit = inputs.select_size(None, smoke=_SMOKE_PERSON_COUNT)
    if inputs.wearables:
        return [
            read_recording(file, Stream.IMU).samples
            for file in _list_recording_files(inputs.wearables)[:person_limit]
        ]
    tasks = inputs.select_size(DEFAULT_TASKS, smoke=DEFAULT_TASKS[:2])
    script = [(task, 45.0) for task in (*(t.key for t in tasks), OTHER, OTHER)]
    return [
        simulate_wearables(
            script * 2, person_seed=person, seed=0, start_us=0, rate_hz=25
        )
        for person in range(person_limit or _SIMULATED_PERSON_COUNT)
    ]


def load_tug_recordings(directory: Path | None, count: int) -> list[Samples]:
    if directory:
        files = _list_recording_files(directory)[:count]
        return [read_recording(file, Stream.SKELETON).samples for file in files]
    return [
        simulate_recording(MobilityTask.TUG, frailty=seed % 3 / 10, seed=seed).samples
        for seed in range(count)
    ]


def repeat_to_duration(samples: Samples, duration_us: int, seed: int = 0) -> Samples:
    """Remove gaps from `samples` and repeat them from time 0 to `duration_us`.

    Pace and tilt vary each second, by `seed`, or an audit would find a copy.
    """
    steps_us = np.diff(samples.time_us, prepend=samples.time_us[0])
    median_step_us = int(np.median(steps_us))
    steps_us[(steps_us > SECOND_US) | (steps_us == 0)] = median_step_us
    repeat_count = duration_us // int(steps_us.sum()) + 2
    steps_us = np.tile(steps_us, repeat_count)
    seconds = np.cumsum(steps_us) // SECOND_US
    rng, knots_s = np.random.default_rng(seed), np.arange(seconds[-1] + 1)
    paces = rng.uniform(0.75, 1.25, len(knots_s))
    time_us = np.cumsum(steps_us * paces[seconds]).astype(np.int64)
    repeats = concatenate_samples([samples] * repeat_count)
    for name, values in repeats.numbers.items():
        if "_acc_" in name:
            tilts = rng.normal(0, 0.25, len(knots_s))
            values += np.interp(time_us / SECOND_US, knots_s, tilts).round(3)
    return replace(repeats, time_us=time_us - time_us[0]).slice_by_time(0, duration_us)


def _list_recording_files(directory: Path) -> list[Path]:
    return sorted(file for file in directory.glob("*.csv*") if file.name != "index.csv")
