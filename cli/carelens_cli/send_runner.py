"""Implementation and console output of `carelens send`."""

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import typer

from carelens.core.errors import InputError
from carelens.edge.client import BatchResult, DeviceClient, UnreachableError
from carelens.edge.directory_watcher import DirectoryWatcher
from carelens.edge.spool import SpoolFullError
from carelens.edge.uploads import (
    SpooledUpload,
    compute_duration,
    shift_recording,
    spool_recording,
)
from carelens.formats.csv_output import write_rows
from carelens.formats.parse_types import ParseOptions
from carelens.formats.recordings import Recording, open_recording
from carelens.formats.times import TimeNotation, parse_instant
from carelens_cli.console import print_warning, show_progress

GAP_BETWEEN_FILES = timedelta(minutes=1)
POLL_INTERVAL_S = 2
type Uploads = list[tuple[str, SpooledUpload]]


def spool_files(
    client: DeviceClient,
    files: Sequence[str],
    start: str | None,
    parse_options: ParseOptions,
    query: Mapping[str, str],
) -> Uploads:
    """Spool every file in `files`, or none of them if any is invalid.

    `start` is applied by the server, which alone knows the time zone of a `start`
    without an offset.
    """
    start_time = (
        parse_instant(start, parse_options.zone, field="--start") if start else None
    )
    uploads: Uploads = []
    delay = timedelta()
    try:
        for file in files:
            recording, file_query = _read_recording(file, parse_options), query
            if recording.time_format.notation is TimeNotation.SINCE_START:
                if start_time is None:
                    message = (
                        "times are relative to the recording's start; give that time "
                        "with --start"
                    )
                    raise InputError(message, field="time", location=file)
                recording = shift_recording(recording, delay)
                file_query = {**query, "start": start_time.isoformat()}
                delay = compute_duration(recording) + GAP_BETWEEN_FILES
            uploads.append((file, spool_recording(client, recording, file_query)))
    except InputError:
        _withdraw_uploads(uploads)
        raise
    return uploads


def deliver_files(
    client: DeviceClient, uploads: Uploads, retry_timeout_s: float
) -> None:
    deliveries_by_stem: dict[str, BatchResult] = {}
    batch_count = max(len(client.spool.list_pending()), 1)
    try:
        with show_progress("Sending") as set_progress:
            for delivery in client.deliver(retry_timeout_s=retry_timeout_s):
                deliveries_by_stem[delivery.path.stem] = delivery
                set_progress(len(deliveries_by_stem) / batch_count)
    except InputError:
        _withdraw_uploads(uploads)
        raise
    except UnreachableError as error:
        print_warning(
            f"{error}. The data waits in {client.spool.directory} for the next send."
        )
        raise typer.Exit(1) from error
    rows, errors = [], []
    for file, upload in uploads:
        file_deliveries = [
            deliveries_by_stem.pop(path.stem)
            for path in upload.batch_paths
            if path.stem in deliveries_by_stem
        ]
        accepted_deliveries = (
            delivery for delivery in file_deliveries if not delivery.refusal
        )
        for warning in dict.fromkeys(
            text for delivery in accepted_deliveries for text in delivery.complaints
        ):
            print_warning(f"{file}: {warning}")
        accepted_count = max(
            sum(delivery.accepted for delivery in file_deliveries)
            - upload.flawed_count,
            0,
        )
        rejected_count = (
            sum(delivery.rejected for delivery in file_deliveries)
            + upload.rejected_count
        )
        rows.append((file, accepted_count, rejected_count))
        for delivery in file_deliveries:
            if delivery.refusal:
                # The source file still has these samples.
                delivery.path.unlink()
                errors.append(InputError(delivery.refusal, location=file))
    _report_deliveries(deliveries_by_stem.values())
    write_rows(sys.stdout, ["file", "accepted", "rejected"], rows)
    if errors:
        raise errors[0]


def send_new_files(
    client: DeviceClient,
    directory: Path,
    parse_options: ParseOptions,
    query: Mapping[str, str],
) -> None:
    """Send each new file in `directory` until interrupted."""
    watcher = DirectoryWatcher(directory, client.spool.directory / "sent")
    print_warning(f"watching {directory}; Ctrl-C stops")
    while True:
        try:
            for path in watcher.iter_finished_files():
                _spool_new_file(client, path, parse_options, query)
        except SpoolFullError as error:
            print_warning(f"{error}. New files wait where they are")
        try:
            _report_deliveries(list(client.deliver(retry_timeout_s=30)))
        except UnreachableError as error:
            print_warning(f"{error}; still trying")
        time.sleep(POLL_INTERVAL_S)


def _spool_new_file(
    client: DeviceClient,
    path: Path,
    parse_options: ParseOptions,
    query: Mapping[str, str],
) -> None:
    """Spool `path`.

    A file with relative times is taken to end at its modification time.
    """
    try:
        modified_s, recording = (
            path.stat().st_mtime,
            _read_recording(path, parse_options),
        )
    except (InputError, OSError) as error:
        print_warning(str(error))
        return
    if recording.time_format.notation is TimeNotation.SINCE_START:
        start_time = datetime.fromtimestamp(modified_s, UTC) - compute_duration(
            recording
        )
        query = {**query, "start": start_time.isoformat()}
    spool_recording(client, recording, query)
    print_warning(f"queued {path.name}")


def _read_recording(path: str | Path, parse_options: ParseOptions) -> Recording:
    recording = open_recording(path, None, parse_options)
    for remark in recording.warnings:
        print_warning(f"{path}: {remark}")
    return (
        recording.with_placement(parse_options.placement)
        if parse_options.placement
        else recording
    )


def _report_deliveries(deliveries: Iterable[BatchResult]) -> None:
    for delivery in deliveries:
        if not delivery.refusal:
            print_warning(f"delivered {delivery.accepted} waiting samples")
        for warning in delivery.complaints:
            print_warning(warning)


def _withdraw_uploads(uploads: Uploads) -> None:
    for _, upload in uploads:
        upload.delete_batches()
