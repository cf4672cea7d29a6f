"""Loads the recordings listed in an INDEX and groups them into visits."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from carelens.core.errors import InputError
from carelens.core.streams import Placement, Stream
from carelens.engines.mobility.measures import Measures, compute_measures
from carelens.engines.mobility.performance import MobilityVisit, TaskPerformance
from carelens.engines.mobility.pocket import compute_pocket_measures, find_pocket_phases
from carelens.engines.mobility.preparation import (
    IncompleteRecordingError,
    PreparedRecording,
    prepare_recording,
)
from carelens.engines.mobility.skeleton import UnusableRecordingError
from carelens.engines.mobility.tasks import MobilityTask
from carelens.formats.index import IndexEntry
from carelens.formats.recordings import Recording, read_recording
from carelens_cli.console import print_warning


@dataclass(frozen=True, eq=False)
class IndexedVisit:
    visit: MobilityVisit
    entries: Sequence[IndexEntry]
    rejection_reasons: Sequence[str]

    @property
    def name(self) -> str:
        return self.entries[0].visit

    @property
    def is_usable(self) -> bool:
        return bool(self.visit.performances)

    @property
    def label(self) -> str:
        """The label shared by `entries`, or "" if none has one."""
        line_by_label = {
            entry.label: entry.line_number for entry in self.entries if entry.label
        }
        if len(line_by_label) > 1:
            first, second, *_ = line_by_label
            message = f"visit {self.name!r} is both {first!r} and {second!r}"
            raise InputError(
                message, field="label", location=f"line {line_by_label[second]}"
            )
        return next(iter(line_by_label), "")

    @property
    def clinical_values(self) -> dict[str, float]:
        return {
            k: v for entry in self.entries for k, v in entry.clinical_values.items()
        }


@dataclass(frozen=True)
class FileMeasures:
    """`reason` says why `measures` is None or incomplete."""

    measures: Measures | None = None
    tilt_deg: float | None = None
    reason: str | None = None


def measure_file(path: str | Path, task: MobilityTask) -> FileMeasures:
    """Measure a Kinect recording, or an up and go from a phone in a pocket."""
    recording = _read_trial(path, task)
    try:
        if recording.stream is Stream.IMU:
            return FileMeasures(
                compute_pocket_measures(find_pocket_phases(recording.samples))
            )
        prepared = prepare_recording(recording.samples, task)
        return FileMeasures(
            compute_measures(prepared.body, prepared.phases), prepared.tilt_deg
        )
    except IncompleteRecordingError as error:
        part = error.recording
        measures = compute_measures(part.body, part.phases, is_complete=False)
        return FileMeasures(measures, part.tilt_deg, str(error))
    except UnusableRecordingError as error:
        return FileMeasures(reason=str(error))


def prepare_file(path: str | Path, task: MobilityTask) -> PreparedRecording | str:
    """Return the prepared recording, or the reason why it is unusable."""
    try:
        return prepare_recording(read_recording(path, Stream.SKELETON).samples, task)
    except UnusableRecordingError as error:
        return str(error)


def load_visits(entries: Sequence[IndexEntry]) -> list[IndexedVisit]:
    """Group `entries` by (subject, visit): names such as `before` repeat across
    subjects.
    """
    entries_by_visit = defaultdict(list)
    for entry in entries:
        entries_by_visit[entry.subject, entry.visit].append(entry)
    visits = []
    for (subject, _), visit_entries in entries_by_visit.items():
        performances: dict[MobilityTask, list[TaskPerformance]] = {}
        rejection_reasons = []
        for entry in visit_entries:
            if isinstance(result := _load_performance(entry.path, entry.task), str):
                rejection_reasons.append(result)
            else:
                performances.setdefault(entry.task, []).append(result)
        visits.append(
            IndexedVisit(
                MobilityVisit(subject, performances), visit_entries, rejection_reasons
            )
        )
    return visits


@cache
def _load_performance(path: Path, task: MobilityTask) -> TaskPerformance | str:
    if isinstance(prepared := prepare_file(path, task), str):
        print_warning(f"Left out {path}: {prepared}")
        return prepared
    return TaskPerformance.from_recording(prepared)


def _read_trial(path: str | Path, task: MobilityTask) -> Recording:
    """Read a skeleton file or, for an up and go, an IMU file."""
    try:
        return read_recording(path, Stream.SKELETON)
    except InputError:
        if task is MobilityTask.TUG:
            with suppress(InputError):
                return read_recording(path, Stream.IMU, placement=Placement.POCKET)
        raise
