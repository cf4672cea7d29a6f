"""Smoke tests of the accuracy benchmarks, on small simulated inputs.

The assertions check the printed rows. They are no evidence of accuracy.
"""

import gzip
import re
import sys
from datetime import UTC
from functools import partial
from itertools import product

import cv2
import polars as pl
import pytest

from benchmarks import (
    activity,
    activity_ablation,
    camera,
    home_casas,
    home_folds,
    home_paper,
    home_tihm,
    mobility_gait,
    mobility_timing,
    weakness_simulated,
    weakness_steps,
)
from carelens.core.levels import LEARNING_DAYS
from carelens.core.samples import Samples, concatenate_samples
from carelens.engines.activity.catalogue import DEFAULT_TASKS, OTHER
from carelens.engines.activity.simulation import simulate_wearables
from carelens.engines.home.simulation import SimulatedHome
from carelens.engines.mobility.pocket_simulation import simulate_pocket_recording
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.engines.weakness.simulation import SimulatedResident
from carelens.formats.samples_csv import encode_samples_csv
from harness.camera import HAND_PATCH, detect_fixed_person, write_simulated_video
from harness.motion import get_day, simulate_motion_log
from harness.visits import ENROLMENT_SCRIPT


@pytest.fixture
def run_benchmark(monkeypatch, capsys):
    def run_main(module, *args, **constants):
        """Run `module` with `constants` overridden, and return the printed rows."""
        for name, value in constants.items():
            monkeypatch.setattr(module, name, value)
        monkeypatch.setattr(sys, "argv", [module.__name__, *map(str, args)])
        module.main()
        return capsys.readouterr().out.splitlines()

    return run_main


def assert_rows_match(rows, *templates):
    """In a template, `#` matches a finite number and `*` matches any text."""
    assert len(rows) == len(templates), rows
    for row, template in zip(rows, templates, strict=True):
        pattern = re.escape(template).replace(r"\#", r"[-+]?\d+(\.\d+)?")
        assert re.fullmatch(pattern.replace(r"\*", ".+"), row), (row, template)
        assert not re.search(r"\b(nan|inf)\b", row), row


def write_samples(path, samples):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(encode_samples_csv(samples), compresslevel=1))


def write_wearable_recordings(directory, script):
    for person in range(3):
        samples = simulate_wearables(script, person_seed=person, seed=0, start_us=0)
        write_samples(directory / f"person{person}.csv.gz", samples)


def simulate_room_log(day_count, restless_day_index=None):
    home = SimulatedHome(0, UTC)
    return concatenate_samples(
        [
            home.simulate_day(get_day(index), restless=index == restless_day_index)
            for index in range(day_count)
        ]
    )


@pytest.fixture(scope="module")
def mobility_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mobility")

    def write_recording(subdirectory, task, subject, trial, frailty):
        recording = simulate_recording(task, frailty=frailty, seed=10 * subject + trial)
        file = f"s{subject}_{trial}.csv.gz"
        write_samples(directory / subdirectory / file, recording.samples)
        return recording, {"file": file, "subject": f"s{subject}", "task": task.value}

    tug_rows, walk_rows = [], []
    for subject, trial in product(range(4), range(2)):
        tug, row = write_recording("tst_tug", MobilityTask.TUG, subject, trial, 0.1)
        duration_s = tug.end_s - tug.start_s
        row |= {
            "tug_s": duration_s,
            "rise_start_s": tug.start_s,
            "turn_start_s": tug.start_s + duration_s / 4,
            "walk_back_start_s": tug.end_s - duration_s / 4,
        }
        tug_rows.append(row)
    for subject, trial in product(range(4), range(3)):
        is_impaired = trial == 2
        _, row = write_recording(
            "gist_gait", MobilityTask.WALK, subject, trial, 0.6 * is_impaired
        )
        label = "slow" if is_impaired else "normal"
        walk_rows.append(row | {"label": label, "impaired": int(is_impaired)})
    write_recording("other_exercises", MobilityTask.CHAIR_TO_TABLE, 0, 0, 0.1)
    pl.DataFrame(tug_rows).write_csv(directory / "tst_tug/index.csv")
    _, row = write_recording("older_tug", MobilityTask.TUG, 0, 0, 0.8)
    pl.DataFrame([row | {"state": "complete"}]).write_csv(
        directory / "older_tug/index.csv"
    )
    write_samples(directory / "phone_tug/a.csv.gz", simulate_pocket_recording(10))
    times = {"tug_s": 10, "turn_start_s": 5.8, "walk_back_start_s": 7}
    pl.DataFrame([{"file": "a.csv.gz", **times}]).write_csv(
        directory / "phone_tug/index.csv"
    )
    pl.DataFrame(walk_rows).write_csv(directory / "gist_gait/index.csv")
    return directory


@pytest.mark.parametrize(
    ("check", "metric_names"),
    [
        ("accuracy", ["macro F1"]),
        ("enrolment", ["pool", "enrolled"]),
        (
            "devices",
            [
                f"{placement} {condition}"
                for placement in ("chest", "left_wrist", "right_wrist")
                for condition in ("removed", "never had")
            ],
        ),
        (
            "wear",
            ["as recorded", "right watch upside down", "vest's clock 2.4 s ahead"],
        ),
    ],
)
def test_activity_prints_each_metric(run_benchmark, tmp_path, check, metric_names):
    write_wearable_recordings(tmp_path, ENROLMENT_SCRIPT)
    rows = run_benchmark(activity, check, tmp_path, "--folds", 0)
    assert_rows_match(rows, *(f"{name}: # (#)" for name in metric_names))


def test_activity_ablation_prints_each_part(run_benchmark, tmp_path):
    write_wearable_recordings(tmp_path, [("sweeping", 30), (OTHER, 30)])
    parts = ["trees", "network", "smoothing", "shifts between people", "random tilts"]
    assert_rows_match(
        run_benchmark(activity_ablation, tmp_path, "--folds", 0),
        "all parts: # (#)",
        *(f"no {part}: # (#)" for part in parts),
        "trees alone: # (#)",
        "default XGBoost alone: # (#)",
    )


def test_activity_audit_prints_verdict_rates(run_benchmark, tmp_path):
    tasks = [task.key for task in DEFAULT_TASKS[:6]]
    write_wearable_recordings(
        tmp_path, [(label, 175) for label in (*tasks, OTHER, "kicking")]
    )
    options = ["--folds", 0, "--tasks", *tasks, "--untaught", "kicking"]
    assert_rows_match(
        run_benchmark(activity, "audit", tmp_path, *options, VISITS_PER_PERSON=1),
        "tasks: 6.000 (6.000)",
        "done but accused: # (#)",
        "undone but confirmed: # (#)",
        "offline and no_data: 1.000 (1.000)",
        "decided: # (#)",
        "other axes, done and accused: # (#)",
        "other axes, done and confirmed: # (#)",
        "no gyroscope, done and accused: # (#)",
        "no gyroscope, done and confirmed: # (#)",
        "five-task visits to review: # (#)",
        "as the model's report foresaw: # (#)",
    )


def test_camera_prints_speed_error_and_frame_time(run_benchmark, tmp_path, request):
    write_simulated_video(tmp_path / "clip.mp4", HAND_PATCH, seconds=0.5)
    thread_count = cv2.getNumThreads()
    request.addfinalizer(lambda: cv2.setNumThreads(thread_count))
    rows = run_benchmark(
        camera,
        tmp_path,
        PATCH_SPEEDS_PX_S=[50],
        PATCH_SIDES_PX=[40],
        load_detector=lambda _: detect_fixed_person,
    )
    assert_rows_match(
        rows,
        "simulated 40 px patch at 50 px/s: worst error #%",
        "clip.mp4: # ms a frame, # of them in the detector; "
        "full-frame Farneback # ms, # times as long",
    )


def test_home_casas_prints_a_row_per_fault_kind(run_benchmark, tmp_path):
    log = simulate_room_log(home_casas.TRAINING_DAYS + 2)
    write_samples(tmp_path / "rooms.csv.gz", log)
    activity_by_room = {"kitchen": "cook", "bathroom": "wash", "lounge": "relax"}
    events = pl.DataFrame({"time": log.time_us, "room": log.texts["room"].tolist()})
    time = pl.from_epoch("time", "us").dt.replace_time_zone("UTC")
    activities = (
        events.group_by(pl.col("room").rle_id().alias("stay"), maintain_order=True)
        .agg(
            start=time.first(),
            end=time.last(),
            activity=pl.col("room")
            .first()
            .replace_strict(activity_by_room, default=None),
        )
        .filter(pl.col("activity").is_not_null(), pl.col("start") < pl.col("end"))
    )
    activities.drop("stay").write_csv(tmp_path / "activities.csv")
    assert_rows_match(
        run_benchmark(home_casas, tmp_path, FAULTS_PER_DAY=2),
        "# false findings a day, over 2 days",
        "4 of conflict: #% found, #% named an activity that training never saw, "
        "#% right kind, #% right room",
        "4 of jump: #% found, #% right kind, #% right room",
        "4 of stuck: #% found, #% right kind, #% right room",
    )


def test_home_paper_prints_detection_rates_and_sweeps(run_benchmark):
    rates = "recall #, precision #, F1 #, AUC #"
    sweep_rows = ["  #  # ±#  # ±#"] * 6
    assert_rows_match(
        run_benchmark(home_paper, STEP_COUNT=16),
        f"the paper's residuals, at the 99th percentile: {rates}",
        f"the paper's residuals, at the 99.9th percentile: {rates}",
        f"both sides filtered, at the 99.9th percentile: {rates}",
        "beta: *",
        *sweep_rows,
        "coupling: *",
        *sweep_rows,
    )


def test_home_tihm_prints_agitation_and_alert_rates(
    run_benchmark, tmp_path, monkeypatch
):
    monkeypatch.setattr(home_folds, "REPEAT_COUNT", 1)
    monkeypatch.setattr(home_folds, "RESAMPLE_COUNT", 3)
    labels = ["normal"] * (LEARNING_DAYS + 8) + ["event", "outage", "normal"]
    log = simulate_room_log(len(labels), restless_day_index=labels.index("event"))
    days = []
    for person in ("ada", "ben"):
        write_samples(tmp_path / f"{person}.csv.gz", log)
        days += [
            {"person": person, "date": get_day(index), "label": label}
            for index, label in enumerate(labels)
        ]
    pl.DataFrame(days).write_csv(tmp_path / "days.csv")
    assert_rows_match(
        run_benchmark(
            home_tihm,
            tmp_path,
            MIN_DECLINE_DAYS=21,
            RESTLESSNESS_RULES=[home_tihm.DEFAULT_RESTLESSNESS_RULE],
            STILLNESS_RULES=[home_tihm.DEFAULT_STILLNESS_RULE],
            ONSETS_PER_HOME=dict.fromkeys(home_tihm.ONSETS_PER_HOME, 2),
        ),
        "2 homes, 2 agitation days, 18 others",
        "AUC of restless within home: 1.000",
        "other days at alert: *",
        "other days at watch: *",
        "selected on all homes: RestlessnessRule*",
        *["*: # with the defaults, # held out (# to #)"] * 2,
        "urgent alerts by limit: *",
        "selected on all homes: StillnessRule*",
        *["*: # with the defaults, # held out (# to #)"] * 6,
        *["*: found in # of 2 homes"] * 6,
        "dead sensors per 30 unchanged days: #",
    )


def test_mobility_gait_prints_accuracy_per_label_column(
    run_benchmark, mobility_directory
):
    metrics = "balanced accuracy #, calibration error # (12 walks, 4 people)"
    assert_rows_match(
        run_benchmark(mobility_gait, mobility_directory, SHUFFLE_COUNT=1),
        *[f"label, *: {metrics}"] * 2,
        *[f"impaired, *: {metrics}"] * 2,
        "random labels of 4 people: # of 1 trusted",
    )


def test_mobility_timing_prints_errors_noise_and_rejections(
    run_benchmark, mobility_directory
):
    rows = run_benchmark(mobility_timing, mobility_directory)
    noise_rows = [row for row in rows if "detectable change" in row]
    assert noise_rows
    assert_rows_match(
        noise_rows,
        *["  *: median *, detectable change #, # of 4 repeats marked"]
        * len(noise_rows),
    )
    assert_rows_match(
        [row for row in rows if row not in noise_rows],
        "8 up-and-go trials of 4 people",
        "  duration: mean absolute error # s",
        "  start: mean absolute error # s",
        "  turns inside the annotated turn: 8",
        "  rise height # to # m",
        "  25° more tilt either way changes it by at most # m",
        "older adults, complete: 1 of 1 timed, 1 with some measures",
        "older adults, incomplete: 0 of 0 timed, 0 with some measures",
        *["phone, slowed by #: 1 of 1 timed, mean error # s, 1 turns found, 0 cut *"]
        * 2,
        "8 normal walks, *",
        "tst_tug as chair_to_table (a wrong task): # of 8 refused",
        "tst_tug as walk (a wrong task): # of 8 refused",
        "tst_tug as tug (its own task): 0 of 8 refused",
        "gist_gait as chair_to_table (a wrong task): # of 12 refused",
        "gist_gait as walk (its own task): 0 of 12 refused",
        "gist_gait as tug (a wrong task): # of 12 refused",
        *["other_exercises as * (a wrong task): # of 1 refused"] * 3,
    )


def test_weakness_decline_prints_alert_rates(run_benchmark):
    rates = "an alert in #%, a gradual decline named in #%, # alerts per 30 days"
    assert_rows_match(
        run_benchmark(weakness_simulated, "decline", "--runs", 1, DECLINE_DAYS=4),
        f"declining, 1 runs: {rates}",
        f"staying well, 1 runs: {rates}",
    )


def test_weakness_paper_study_prints_a_row_per_participant(run_benchmark):
    effects = weakness_simulated.PAPER_EFFECTS[:1]
    rows = run_benchmark(
        weakness_simulated,
        "paper",
        "--runs",
        1,
        PAPER_EFFECTS=effects,
        LABELLED_DAYS=16,
        # Training time depends on the feature count, and regions add most features.
        SimulatedResident=partial(SimulatedResident, regions=()),
    )
    means = "*, normal only #, in use #, CPU seconds #"
    assert_rows_match(rows, f"P1: {means}", f"all: {means}")


def test_weakness_steps_prints_a_row_per_weakness_model(run_benchmark, tmp_path):
    log = simulate_motion_log(range(LEARNING_DAYS + weakness_steps.EPISODE_DAYS))
    step_counts = (20 * log.numbers["motion"]).round()
    write_samples(
        tmp_path / "ada.csv.gz", Samples(log.time_us, {"motion": step_counts})
    )
    assert_rows_match(
        run_benchmark(weakness_steps, tmp_path),
        "1 people, 5 ordinary days",
        "alert per 30 days: #",
        "watch per 30 days: #",
        *(
            f"{name}: AUC # (log-likelihood #), #% of 1 spells caught"
            for name in weakness_steps.WEAKNESS_MODELS
        ),
    )
