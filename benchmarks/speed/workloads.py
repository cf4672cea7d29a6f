"""Input files for each serverless command, at a multiple of the typical size."""

from dataclasses import replace
from datetime import UTC, date, timedelta
from itertools import cycle, islice
from pathlib import Path

from benchmarks.speed import movement
from benchmarks.speed.figures import BenchmarkInputs
from carelens.core.clock import MINUTE_US
from carelens.core.samples import Samples, concatenate_samples
from carelens.engines.home.simulation import SimulatedHome
from carelens.engines.weakness.simulation import SimulatedResident
from carelens.formats.samples_csv import encode_samples_csv
from harness.camera import HAND_PATCH, write_simulated_video

# Maps each command to its typical input. They run in this order in the input directory.
COMMANDS = {
    "activity train person*.csv --out pool --search-seconds 0": "3 people, 10 min each",
    "activity predict pool visit.csv": "a 30 min visit",
    "activity audit pool plans.csv": "a 30 min visit",
    "inspect visit.csv": "a 30 min visit",
    "convert visit.csv": "a 30 min visit",
    "weakness score motion.csv": "30 simulated days, 4 h a day at 1 Hz",
    "home score rooms.csv": "60 simulated days",
    "home check rooms.csv": "60 simulated days",
    "home urgent rooms.csv": "60 simulated days",
    "mobility measure --task tug tug*.csv": "12 recordings",
    "mobility train index.csv --out grader": "12 recordings",
    "mobility predict grader index.csv": "12 recordings",
    "camera extract video.mp4": "10 s of simulated video",
}


def write_input_files(directory: Path, inputs: BenchmarkInputs, scale: int) -> None:
    def save_samples(name: str, samples: Samples) -> None:
        (directory / name).write_bytes(encode_samples_csv(samples))

    def list_dates(count: int) -> list[date]:
        return [date(2024, 1, 1) + timedelta(n) for n in range(count * scale)]

    person_us = inputs.select_size(10, smoke=6) * MINUTE_US
    visit_us = inputs.select_size(30, smoke=2) * scale * MINUTE_US
    motion_day_count, rooms_day_count = inputs.select_size((30, 60), smoke=(16, 16))
    recording_count = inputs.select_size(12, smoke=8) * scale

    directory.mkdir()
    imu_recordings = movement.load_imu_recordings(inputs)
    for number, samples in enumerate(islice(cycle(imu_recordings), 3 * scale)):
        save_samples(
            f"person{number}.csv", movement.repeat_to_duration(samples, person_us)
        )
    visit = movement.repeat_to_duration(imu_recordings[-1], visit_us)
    save_samples("visit.csv", replace(visit, texts={}))
    plans = [f"visit.csv,{task},60" for task in set(visit.texts["activity"]) - {""}]
    (directory / "plans.csv").write_text("\n".join(["file,task,min_seconds", *plans]))

    resident = SimulatedResident(
        seed=0, step_s=inputs.select_size(1, smoke=10), watched_hours=(9, 13)
    )
    save_samples(
        "motion.csv",
        concatenate_samples(
            [resident.simulate_day(day) for day in list_dates(motion_day_count)]
        ),
    )
    save_samples(
        "rooms.csv",
        concatenate_samples(
            [SimulatedHome(0, UTC).simulate_day(d) for d in list_dates(rooms_day_count)]
        ),
    )

    index = ["file,subject,task,label,reference"]
    recordings = cycle(movement.load_tug_recordings(inputs.skeletons, recording_count))
    for number, samples in enumerate(islice(recordings, recording_count)):
        save_samples(f"tug{number}.csv", samples)
        index.append(f"tug{number}.csv,{number},tug,{number % 2},{int(number < 3)}")
    (directory / "index.csv").write_text("\n".join(index))

    write_simulated_video(
        directory / "video.mp4",
        replace(HAND_PATCH, velocity_y_px_s=3),
        seconds=inputs.select_size(10, smoke=1) * scale,
    )
