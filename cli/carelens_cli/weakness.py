"""`carelens weakness`."""

import sys
from typing import Annotated

import typer

from carelens.core.errors import InputError, add_error_source
from carelens.core.streams import Handedness, Stream
from carelens_cli.options import TimezoneOption
lazy from carelens.core.levels import LEARNING_DAYS, DayResult
lazy from carelens.engines.weakness.log import MotionLog
lazy from carelens.engines.weakness.supervised import train_classifier_from_log
lazy from carelens.engines.weakness.voting import MIN_DAYS_PER_CLASS
lazy from carelens.formats.csv_output import write_rows
lazy from carelens.formats.day_partitions import open_day_partitions
lazy from carelens.formats.recordings import read_recording
lazy from carelens_cli.daily_output import print_daily_results

app = typer.Typer(help="Score days of a motion log against the person's usual.")

FileArgument = Annotated[
    str, typer.Argument(help="A motion log with a `health` column.")
]
FilesArgument = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="One per person.")
]
HandednessOption = Annotated[
    Handedness, typer.Option(help="The person's dominant hand.")
]


@app.command("score")
def score_days(
    files: FilesArgument,
    timezone: TimezoneOption = None,
    handedness: HandednessOption = Handedness.RIGHT,
) -> None:
    """Print a score, a level and the reasons for every day."""

    def score_file(file: str) -> list[DayResult]:
        with (
            open_day_partitions(file, Stream.MOTION, timezone) as days,
            add_error_source(file),
        ):
            dates = days.list_dates()
            return MotionLog(days, days.zone, handedness).score_dates(dates)

    print_daily_results(files, score_file)


@app.command("compare")
def compare_classifiers(
    file: FileArgument,
    timezone: TimezoneOption = None,
    handedness: HandednessOption = Handedness.RIGHT,
) -> None:
    """Train on days labelled weak or normal, and print accuracies on unseen days."""

    recording = read_recording(file, Stream.MOTION, timezone)
    study = train_classifier_from_log(
        MotionLog(recording.samples, recording.time_format.zone, handedness)
    )
    if study is None:
        message = (
            f"needs {MIN_DAYS_PER_CLASS} days labelled weak and {MIN_DAYS_PER_CLASS} "
            f"labelled normal, among at least {LEARNING_DAYS} with time alone in view"
        )
        raise InputError(message, field="health").with_source(file)
    rows = [
        [method, period, accuracy]
        for method, accuracy_by_period in study.accuracy.items()
        for period, accuracy in accuracy_by_period.items()
    ]
    rows.append(["normal only", "day", study.normal_only_accuracy])
    write_rows(sys.stdout, ["method", "period", "balanced_accuracy"], rows)
