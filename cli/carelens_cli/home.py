"""`carelens home`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from carelens.core.streams import Stream
from carelens_cli.options import TimezoneOption
lazy from carelens.core.clock import list_dates, to_local_date
lazy from carelens.core.errors import add_error_source
lazy from carelens.core.levels import DayResult
lazy from carelens.formats.csv_output import write_rows
lazy from carelens.formats.recordings import read_recording
lazy from carelens_cli.daily_output import print_daily_results
lazy from carelens_cli.home_files import build_home_log, read_home_logs, read_plan

app = typer.Typer(help="Score days of room events against the person's routine.")

FilesArgument = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="One per home.")
]
PlanOption = Annotated[
    Path | None,
    typer.Option(
        "--plan", metavar="JSON", help="Rooms, doors and sensors, as the API has them."
    ),
]
ActivitiesOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Labels (start,end,activity), or a camera log with an activity column.",
    ),
]


@app.command("score")
def score_days(
    files: FilesArgument, timezone: TimezoneOption = None, plan: PlanOption = None
) -> None:
    """Print a score, a level and the reasons for every day."""

    floor_plan = read_plan(plan)

    def score_file(file: str) -> list[DayResult]:
        recording = read_recording(file, Stream.ROOMS, timezone)
        first_day, last_day = (
            to_local_date(time_us, recording.time_format.zone)
            for time_us in recording.samples.time_us[[0, -1]]
        )
        with add_error_source(file):
            dates = list_dates(first_day, last_day)
            return build_home_log(recording, floor_plan).score_dates(dates)

    print_daily_results(files, score_file, extra_columns=["restless"])


@app.command("check")
def check_consistency(
    files: FilesArgument,
    activities: ActivitiesOption = None,
    timezone: TimezoneOption = None,
    plan: PlanOption = None,
) -> None:
    """List moments where room and activity disagree, and faulty sensors."""

    rows = [
        [
            file,
            clock.format_time(inconsistency.start_us),
            clock.format_time(inconsistency.end_us - 1),
            inconsistency.kind,
            log.get_original_name(inconsistency.room),
            inconsistency.residual,
            inconsistency.residual_fraction,
            inconsistency.description,
        ]
        for file, clock, log in read_home_logs(files, timezone, plan, activities)
        for inconsistency in log.list_inconsistencies()
    ]
    columns = ["file", "start", "end", "kind", "room", "residual", "share", "reason"]
    write_rows(sys.stdout, columns, rows)


@app.command("urgent")
def list_urgent_events(
    files: FilesArgument, timezone: TimezoneOption = None, plan: PlanOption = None
) -> None:
    """List the urgent alerts that a server would have raised, and when."""

    rows = [
        [
            file,
            event.kind,
            log.get_original_name(event.room),
            clock.format_time(event.since_us),
            clock.format_time(event.due_us),
            clock.format_time(event.ended_us) if event.ended_us else None,
        ]
        for file, clock, log in read_home_logs(files, timezone, plan)
        for event in log.list_urgent_events()
    ]
    write_rows(sys.stdout, ["file", "kind", "room", "since", "raised", "ended"], rows)
