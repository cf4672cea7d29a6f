import csv
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from carelens.formats.samples_csv import encode_samples_csv
from tests.engines.activity.simulated_data import (
    HELD_OUT_PERSON,
    START_US,
    get_pool_model,
    mirror_samples,
    select_channels,
    simulate_caregiver,
    simulate_enrolment,
    transform_channels,
)


def save_samples(name, samples):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(encode_samples_csv(samples))
    return name


def save_wrist_enrolment(person_seed):
    samples = simulate_enrolment(person_seed, ("feeding", "sweeping"))
    samples = replace(samples, numbers=select_channels(samples, "right").numbers)
    return save_samples(f"p{person_seed}.csv", samples)


@pytest.fixture(scope="module")
def pool_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("activity") / "pool"
    path.write_bytes(get_pool_model().to_bytes())
    return path


@pytest.fixture(autouse=True)
def _empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_train_enrol_and_predict(run_cli):
    search_args = ["--search-seconds", 0.2]
    enrolment_files = [save_wrist_enrolment(0), save_wrist_enrolment(1)]
    train_result = run_cli(
        "activity", "train", *enrolment_files, "--out", "pool", *search_args
    )
    learned_by_activity = {row["activity"]: row["learned"] for row in train_result.rows}
    assert learned_by_activity == {
        "feeding": "True",
        "other": "False",
        "sweeping": "True",
    }
    assert "validated by person" in train_result.stderr
    assert "five-task visits" in train_result.stderr

    personal_file = save_wrist_enrolment(HELD_OUT_PERSON)
    run_cli(
        "activity",
        "train",
        personal_file,
        "--pool",
        "pool",
        "--out",
        "own",
        *search_args,
    )
    visit = simulate_caregiver()
    save_samples(
        "visit.csv", replace(visit, time_us=visit.time_us - START_US, texts={})
    )
    rows = run_cli("activity", "predict", "own", "visit.csv").rows
    expected = ["other", "sweeping", "other", "feeding", "other"]
    assert [row["activity"] for row in rows] == expected
    assert [float(row["end"]) for row in rows] == pytest.approx(
        [40, 140, 180, 205, 245], abs=4
    )
    assert {row["file"] for row in rows} == {"visit.csv"}


def test_audit_follows_the_plan_s_order_paths_and_spelling(run_cli, pool_path):
    save_samples("week/ann.csv", simulate_caregiver())
    save_samples("week/lee.csv", mirror_samples(simulate_caregiver()))
    Path("week/plans.csv").write_text(
        "File;Task;Min seconds;Handedness\n"
        "ann.csv;Wiping desk;80;\n"
        "lee.csv;sweeping;80;Left\n"
        "ann.csv;feeding;80;\n"
        "ann.csv;ironing;80;\n"
    )
    rows = run_cli("activity", "audit", pool_path, "week/plans.csv").rows
    assert [(row["file"], row["task"], row["verdict"]) for row in rows] == [
        ("ann.csv", "Wiping desk", "not_seen"),
        ("lee.csv", "sweeping", "confirmed"),
        ("ann.csv", "feeding", "short"),
        ("ann.csv", "ironing", "uncertain"),
    ]


def test_placement_says_where_a_device_that_names_no_site_was_worn(run_cli):
    def save_without_placement(name, samples):
        wrist_channels = select_channels(samples, "right").numbers.items()
        unprefixed_channels = {
            channel.removeprefix("right_wrist_"): v for channel, v in wrist_channels
        }
        return save_samples(name, replace(samples, numbers=unprefixed_channels))

    placement_args = ["--placement", "right_wrist"]
    enrolment_files = [
        save_without_placement(f"{n}.csv", simulate_enrolment(n, ("sweeping",)))
        for n in range(2)
    ]
    options = ["--out", "pool", "--search-seconds", 0, *placement_args]
    assert run_cli("activity", "train", *enrolment_files, *options).status == 0
    visit = save_without_placement("visit.csv", simulate_caregiver())
    Path("plans.csv").write_text("file,task,min_seconds\nvisit.csv,sweeping,60\n")

    spans = run_cli("activity", "predict", "pool", visit, *placement_args).rows
    assert "sweeping" in [span["activity"] for span in spans]
    [audit_row] = run_cli(
        "activity", "audit", "pool", "plans.csv", *placement_args
    ).rows
    assert audit_row["verdict"] == "confirmed"
    no_placement_result = run_cli("activity", "audit", "pool", "plans.csv")
    assert (
        no_placement_result.status,
        "--placement" in no_placement_result.stderr,
    ) == (2, True)


def test_a_visit_with_no_samples_has_no_data(run_cli, pool_path):
    save_samples("empty.csv", simulate_caregiver().select_rows(slice(0)))
    Path("plans.csv").write_text("file,task,min_seconds\nempty.csv,feeding,60\n")
    [row] = run_cli("activity", "audit", pool_path, "plans.csv").rows
    assert row["verdict"] == "no_data"


def test_predicting_does_not_wait_for_scikit_learn_to_load(pool_path):
    command = [sys.executable, "-X", "importtime", "-m", "carelens_cli", "activity"]
    command += ["predict", pool_path, save_samples("visit.csv", simulate_caregiver())]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "sweeping" in process.stdout
    assert "xgboost.core" in process.stderr
    assert "sklearn.base" not in process.stderr


def test_importance_is_by_device_and_sensor(run_cli, pool_path):
    rows = run_cli("activity", "importance", pool_path).rows
    assert [(row["device"], row["sensor"]) for row in rows][:3] == [
        ("chest", "acc"),
        ("left_wrist", "acc"),
        ("left_wrist", "gyro"),
    ]


def test_evaluate_shows_what_enrolment_does_for_a_personal_technique(run_cli):
    atypical_samples = simulate_enrolment(2, ("feeding", "mopping"))
    atypical_samples.texts["activity"][
        atypical_samples.texts["activity"] == "mopping"
    ] = "sweeping"
    atypical_samples = replace(
        atypical_samples, numbers=select_channels(atypical_samples, "right").numbers
    )
    files = [
        save_wrist_enrolment(0),
        save_wrist_enrolment(1),
        save_samples("odd.csv", atypical_samples),
    ]
    options = ["--search-seconds", 0.3, "--confusion", "matrices.csv"]
    rows = run_cli("activity", "evaluate", *files, *options).rows
    scores = {(r["classifier"], r["enrolled"], r["file"]): r for r in rows}
    classifiers = ["svm", "random_forest", "xgboost", "cs_xgboost", "carelens"]
    assert len(scores) == len(classifiers) * 2 * 4
    for name in classifiers:
        score_before, score_after = (
            scores[name, e, "odd.csv"] for e in ("False", "True")
        )
        assert float(score_before["macro_f1"]) < float(score_after["macro_f1"])

    matrices = list(csv.DictReader(Path("matrices.csv").read_text().splitlines()))
    svm_rows = [
        m for m in matrices if (m["classifier"], m["enrolled"]) == ("svm", "False")
    ]
    correct_count = sum(int(row[f"as_{row['activity']}"]) for row in svm_rows)
    total_count = sum(
        int(v) for row in svm_rows for k, v in row.items() if k.startswith("as_")
    )
    assert float(scores["svm", "False", "all"]["accuracy"]) == round(
        correct_count / total_count, 3
    )


@pytest.mark.parametrize(
    ("args", "expected_message"),
    [
        ("predict POOL g.csv", "g.csv: chest_acc: the vest's acceleration is in g"),
        ("audit POOL in_g.csv", "g.csv: chest_acc: the vest's acceleration is in g"),
        ("train g.csv --out m", "g.csv: chest_acc: the vest's acceleration is in g"),
        ("train bare.csv --out m", "bare.csv: activity: no row has a label"),
        ("predict bare.csv bare.csv", "bare.csv: cannot load activity model"),
        ("predict POOL absent.csv", "absent.csv: cannot be read"),
        ("predict POOL bare.csv --left-handed x.csv", "is not among the files"),
        ("audit POOL negative.csv", "negative.csv, line 2: min_seconds"),
        ("audit POOL grouped.csv", "'1.200' could be a decimal or thousands"),
        ("audit POOL bare.csv", "no header has this column"),
        ("evaluate p0.csv", "at least two people"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(run_cli, pool_path, args, expected_message):
    save_samples(
        "g.csv",
        transform_channels(simulate_caregiver(), "", lambda _, values: values / 9.81),
    )
    save_samples("bare.csv", select_channels(simulate_caregiver(), "right"))
    save_wrist_enrolment(0)
    Path("in_g.csv").write_text("file,task,min_seconds\ng.csv,feeding,60\n")
    Path("negative.csv").write_text("file,task,min_seconds\nbare.csv,feeding,-1\n")
    Path("grouped.csv").write_text("file;task;min_seconds\nbare.csv;feeding;1.200\n")
    args = [pool_path if arg == "POOL" else arg for arg in args.split()]
    result = run_cli("activity", *args)
    assert (result.status, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert expected_message in line
