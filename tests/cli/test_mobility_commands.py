import pytest

from carelens.engines.mobility.pocket_simulation import simulate_pocket_recording
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.formats.samples_csv import encode_samples_csv


def save_recording(path, frailty, task=MobilityTask.WALK, seed=0):
    path.write_bytes(
        encode_samples_csv(simulate_recording(task, frailty=frailty, seed=seed).samples)
    )
    return path


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    """Eight subjects, listed latest visit first; the first three decline."""
    directory = tmp_path_factory.mktemp("study")
    lines = ["file,subject,task,label,visit,date,weight_kg,reference"]
    for visit, date in (("after", "2026-03-01"), ("before", "2026-01-01")):
        for n in range(8):
            is_ill = visit == "after" and n < 3
            file = save_recording(
                directory / f"{n}{visit}.csv", 0.1 + 0.6 * is_ill, seed=len(lines)
            )
            cells = [
                file.name,
                f"s{n}",
                "walk",
                int(is_ill),
                visit,
                date,
                70 - 5 * is_ill,
            ]
            lines.append(",".join(map(str, [*cells, int(n == 7)])))
    (directory / "index.csv").write_text("\n".join(lines))
    return directory


def test_measure_prints_a_row_for_each_file_with_a_reason_if_unusable(
    run_cli, tmp_path
):
    slow_path = save_recording(tmp_path / "slow.csv", 0.8, MobilityTask.TUG)
    walk_path = save_recording(tmp_path / "walk.csv", 0.1)
    valid_row, invalid_row = run_cli(
        "mobility", "measure", "--task", "tug", slow_path, walk_path
    ).rows
    assert float(valid_row["rise_height_m"]) == pytest.approx(0.36, abs=0.02)
    assert "STEADI" in valid_row["flags"]
    assert (invalid_row["file"], invalid_row["end_s"]) == (str(walk_path), "")
    assert "missing: rise" in invalid_row["reason"]


def test_a_trained_model_grades_new_recordings(run_cli, study_directory, tmp_path):
    model_path, index_path = tmp_path / "model", tmp_path / "new.csv"
    train_result = run_cli(
        "mobility", "train", study_directory / "index.csv", "--out", model_path
    )
    assert "8 left-out subjects" in train_result.stderr
    save_recording(tmp_path / "a.csv", 0.7, seed=90)
    save_recording(tmp_path / "b.csv", 0.1, seed=91)
    save_recording(tmp_path / "c.csv", 0.1, MobilityTask.TUG)
    index_path.write_text(
        "New\n\nFile;Task\na.csv;8 ft walk\nb.csv;Walk\n\nc.csv;Timed up and go\n"
    )
    rows = run_cli("mobility", "predict", model_path, index_path).rows
    assert [(row["visit"], row["label"]) for row in rows] == [
        ("a.csv", "1"),
        ("b.csv", "0"),
        ("c.csv", ""),
    ]
    assert "only these tasks: walk" in rows[2]["reason"]


def test_cohort_prints_groups_and_their_agreement(run_cli, study_directory):
    index_path = study_directory / "index.csv"
    groups = run_cli("mobility", "cohort", index_path).rows
    assert [row["group"] for row in groups] == list("22211111")
    (row,) = run_cli("mobility", "cohort", index_path, "--table", "agreement").rows
    assert (row["second"], row["adjusted_rand_index"]) == ("change in weight", "1.0")


@pytest.mark.parametrize(
    ("rows", "expected_message"),
    [
        ("0after.csv,s0,jump,1,a", "line 2: task"),
        ("absent.csv,s0,walk,1,a", "absent.csv: cannot be read"),
        ("0after.csv,s0,walk,1,a\n1after.csv,s0,walk,0,a", "both '1' and '0'"),
        ("0after.csv,s0,walk,1,a", "different labels"),
    ],
)
def test_a_bad_index_is_named_with_its_cause(
    run_cli, study_directory, tmp_path, rows, expected_message
):
    index_path = study_directory / "bad.csv"
    index_path.write_text(f"file,subject,task,label,visit\n{rows}\n")
    result = run_cli("mobility", "train", index_path, "--out", tmp_path / "model")
    assert result.status == 2
    assert expected_message in result.stderr


def test_measure_times_an_up_and_go_from_a_pocket(run_cli, tmp_path):
    path = tmp_path / "phone.csv"
    path.write_bytes(encode_samples_csv(simulate_pocket_recording(14)))

    [row] = run_cli("mobility", "measure", "--task", "tug", path).rows

    assert float(row["duration_s"]) == pytest.approx(14, abs=0.7)
    assert "STEADI" in row["flags"]
