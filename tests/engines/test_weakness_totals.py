"""Hourly and daily step totals, simulated."""

import numpy as np
import pytest

from carelens.core.samples import Samples, concatenate_samples
from carelens.engines.weakness.log import MotionLog
from carelens.engines.weakness.summary import WeaknessDaySummary
from harness.motion import LONDON, get_day, simulate_motion_log
from tests.support.home import simulate_step_totals, to_time_us


def list_levels(samples, day_indices):
    results = MotionLog(samples, LONDON).score_dates(list(map(get_day, day_indices)))
    return [result.level for result in results]


@pytest.mark.parametrize("rows_per_day", [1, 24, 96])
def test_totals_are_scored_and_a_drop_alerts(rows_per_day):
    samples = simulate_step_totals([1] * 24 + [0.3] * 2 + [0], rows_per_day)

    levels = list_levels(samples, range(27))

    assert levels[:24] == ["learning"] * 14 + ["normal"] * 10
    assert levels[25:] == ["alert", "no_data"]


def test_a_total_that_is_sent_as_it_grows_counts_once():
    samples = simulate_step_totals([1] * 20, 1)
    partial_totals = Samples(samples.time_us, {"motion": samples.numbers["motion"] / 9})
    repeated = concatenate_samples([partial_totals, samples]).sort_by_time()

    expected, summary = (
        MotionLog(log, LONDON).summaries[-1] for log in (samples, repeated)
    )

    assert (
        WeaknessDaySummary.from_bytes(summary.to_bytes()).to_bytes()
        == expected.to_bytes()
    )
    assert summary.hourly_totals.movement.sum() / 60 == pytest.approx(
        samples.numbers["motion"][-1], rel=1e-4
    )


def test_one_stray_row_of_a_minute_log_is_no_daily_total():
    log = simulate_motion_log(range(20))
    stray_row = Samples(
        np.array([to_time_us(20, "09:00")]), {"motion": np.ones(1, np.float32)}
    )
    steps = Samples(log.time_us, {"motion": log.numbers["motion"]})

    assert list_levels(concatenate_samples([steps, stray_row]), [20]) == ["no_data"]


@pytest.mark.parametrize("header", ["date,steps", "ActivityDay,StepTotal"])
def test_a_table_of_dates_and_steps_is_scored(run_cli, tmp_path, header):
    rows = (f"2026-03-{day:02},{4000 + day * 737 % 900}" for day in range(1, 16))
    (tmp_path / "steps.csv").write_text("\n".join([header, *rows]))

    last_day = run_cli("weakness", "score", tmp_path / "steps.csv").rows[-1]

    assert (last_day["date"], last_day["level"]) == ("2026-03-15", "normal")
