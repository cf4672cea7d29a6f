from carelens.core.samples import concatenate_samples
from carelens.formats.samples_csv import encode_samples_csv
from harness.motion import (
    VERY_WEAK_EFFECTS,
    get_day,
    set_health_label,
    simulate_motion_log,
)


def save_log(tmp_path, samples):
    path = tmp_path / "log.csv"
    path.write_bytes(encode_samples_csv(samples))
    return path


def test_score_prints_a_row_for_every_date(run_cli, tmp_path):
    log = simulate_motion_log(
        [0, *range(2, 19)], dict.fromkeys([17, 18], VERY_WEAK_EFFECTS)
    )

    rows = run_cli("weakness", "score", save_log(tmp_path, log)).rows

    assert list(rows[0]) == ["file", "date", "score", "level", "reasons"]
    assert [row["date"] for row in rows] == [str(get_day(n)) for n in range(19)]
    assert (rows[1]["level"], rows[1]["score"]) == ("no_data", "")
    assert rows[-1]["level"] == "alert"


def test_a_bad_file_prints_no_partial_table(run_cli, tmp_path):
    invalid_path = tmp_path / "bad.csv"
    invalid_path.write_text("time,people\n0,1\n")

    result = run_cli(
        "weakness", "score", save_log(tmp_path, simulate_motion_log([0])), invalid_path
    )

    assert (result.status, result.stdout) == (2, "")
    assert "bad.csv" in result.stderr
    assert "motion" in result.stderr


def test_compare_prints_each_classifiers_accuracy(run_cli, tmp_path):
    seated_options = {"regions": ()}
    weak_log = simulate_motion_log(
        range(19, 24), dict.fromkeys(range(24), VERY_WEAK_EFFECTS), **seated_options
    )
    normal_log = set_health_label(
        simulate_motion_log(range(14, 19), **seated_options), "normal"
    )
    log = [
        simulate_motion_log(range(14), **seated_options),
        normal_log,
        set_health_label(weak_log, "weak"),
    ]

    rows = run_cli(
        "weakness", "compare", save_log(tmp_path, concatenate_samples(log))
    ).rows

    accuracy_by_method = {
        r["method"]: r["balanced_accuracy"] for r in rows if r["period"] == "day"
    }
    assert len(accuracy_by_method) == 5
    assert min(map(float, accuracy_by_method.values())) >= 0.8


def test_compare_says_how_many_labelled_days_it_needs(run_cli, tmp_path):
    result = run_cli(
        "weakness", "compare", save_log(tmp_path, simulate_motion_log([0]))
    )

    assert result.status == 2
    assert "health: needs 5 days labelled weak" in result.stderr
