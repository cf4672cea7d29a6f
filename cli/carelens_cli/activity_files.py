"""Reads the input files of `carelens activity` into the engine's types."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zoneinfo import ZoneInfo

from carelens.core.errors import InputError, NoRowsError, add_error_source
from carelens.core.samples import Span
from carelens.core.streams import Handedness, Placement, Stream
from carelens.engines.activity.catalogue import OTHER
from carelens.engines.activity.corpus import PersonRecording
from carelens.engines.activity.evidence import Evidence, collect_evidence
from carelens.engines.activity.model import ActivityModel
from carelens.engines.activity.tracks import check_units, read_tracks
from carelens.formats.files import read_file
from carelens.formats.recordings import Recording, read_recording
from carelens.formats.table import normalise_name
from carelens_cli.console import print_warning


@dataclass(frozen=True)
class WearableReader:
    """Reads IMU recordings, applying the same `zone` and `placement` to each."""

    zone: ZoneInfo | None
    placement: Placement | None

    def load_recording(self, file: str | Path) -> Recording:
        return read_recording(file, Stream.IMU, self.zone, self.placement)

    def read_people(
        self,
        files: Sequence[str],
        left_handed: Sequence[str] | None,
        known_labels: Sequence[str] = (),
    ) -> dict[str, PersonRecording]:
        """Return the labelled recording of each usable file, keyed by file name.

        Labels that normalise alike, such as `Wiping Desk` and `wiping_desk`, take the
        spelling in `known_labels`, or else the first one read.
        """
        people, errors = {}, []
        canonical_labels = {
            normalise_name(label): label for label in (*known_labels, OTHER)
        }

        def canonicalize_label(bout: Span) -> Span:
            canonical_label = canonical_labels.setdefault(
                normalise_name(bout.label), bout.label
            )
            return replace(bout, label=canonical_label)

        for file, handedness in pair_with_handedness(files, left_handed):
            samples = self.load_recording(file).samples
            with add_error_source(file):
                check_units(tracks := read_tracks(samples))
            if not (
                bouts := [*map(canonicalize_label, samples.find_spans("activity"))]
            ):
                message = "no row has a label"
                errors.append(InputError(message, field="activity", location=file))
            elif not tracks:
                message = "no device has three axes of acc"
                errors.append(InputError(message, location=file))
            else:
                people[file] = PersonRecording(samples, bouts, handedness)
        if not people:
            raise errors[0]
        for error in errors:
            print_warning(f"left out {error}")
        return people

    def collect_visit_evidence(
        self, model: ActivityModel, path: Path, handedness: Handedness
    ) -> list[Evidence]:
        """Return the evidence from the first to the last row of `path`, or [] if it has
        no rows.
        """
        try:
            samples = self.load_recording(path).samples
        except NoRowsError:
            return []
        with add_error_source(path):
            check_units(tracks := read_tracks(samples))
        start_us, last_us = samples.time_us[[0, -1]].tolist()
        end_us = max(
            [last_us, *(int(track.to_intervals()[-1, 1]) for track in tracks.values())]
        )
        return [
            collect_evidence(
                model, samples, start_us=start_us, end_us=end_us, handedness=handedness
            )
        ]


def read_model(path: str) -> ActivityModel:
    content = read_file(path)
    with add_error_source(path):
        return ActivityModel.from_bytes(content)


def pair_with_handedness(
    files: Sequence[str], left_handed: Sequence[str] | None
) -> list[tuple[str, Handedness]]:
    left_paths = {Path(file).resolve() for file in left_handed or ()}
    if unknown_paths := left_paths - {Path(file).resolve() for file in files}:
        raise InputError(
            f"{min(unknown_paths)} is not among the files", field="--left-handed"
        )
    return [
        (
            file,
            Handedness.LEFT if Path(file).resolve() in left_paths else Handedness.RIGHT,
        )
        for file in files
    ]
