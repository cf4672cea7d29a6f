"""Extract the patient's levelled body and the task phases from a recording."""

from dataclasses import dataclass

import numpy as np

from carelens.core.samples import Samples
from carelens.engines.mobility.levelling import level_body
from carelens.engines.mobility.phases import (
    PhaseName,
    Phases,
    find_phases,
    list_missing_phases,
    merge_phases,
)
from carelens.engines.mobility.skeleton import PELVIS, Body, UnusableRecordingError
from carelens.engines.mobility.tasks import MobilityTask
from carelens.engines.mobility.tracking import track_bodies

# The patient walks on the camera's axis; a helper must be at least this much further
# from it.
MIN_HELPER_OFFSET_M = 0.25
# Below this fraction of tracked frames, too much of the task would be interpolated.
MIN_TRACKED_FRACTION = 0.6


@dataclass(frozen=True, eq=False)
class PreparedRecording:
    body: Body
    phases: Phases
    tilt_deg: float

    @property
    def span_s(self) -> tuple[float, float]:
        task_phase = merge_phases(self.phases)
        return self.body.get_frame_time_s(task_phase.start), self.body.get_frame_time_s(
            task_phase.end
        )

    @property
    def tracked_fraction(self) -> float:
        return float(
            self.body.is_tracked[merge_phases(self.phases).frames, PELVIS].mean()
        )

    @property
    def off_axis_m(self) -> float:
        return float(
            np.abs(self.body.centre[merge_phases(self.phases).frames, 0]).mean()
        )


class IncompleteRecordingError(UnusableRecordingError):
    """The recording lacks phases of the task. `recording` has the others."""

    def __init__(self, recording: PreparedRecording, missing: list[PhaseName]) -> None:
        super().__init__(
            f"The recording is incomplete (missing: {', '.join(missing)}), so it "
            "has no "
            "total time. Check the task, and record from sitting until seated again."
        )
        self.recording = recording


def prepare_recording(samples: Samples, task: MobilityTask) -> PreparedRecording:
    """Return the levelled body and phases of the person who performs `task`.

    Raise UnusableRecordingError if the recording cannot be measured.
    """
    tracks = track_bodies(samples)
    candidates, errors = [], []
    for body in tracks.bodies:
        try:
            candidates.append(_prepare_body(body, task))
        except UnusableRecordingError as error:
            errors.append(error)
    if candidates:
        return _select_patient(candidates)
    if tracks.first_gap_s:
        start_s, end_s = tracks.first_gap_s
        raise UnusableRecordingError(
            f"Tracking was lost from {start_s:.1f} s to {end_s:.1f} s. Keep the whole "
            "person in the camera's view and record again."
        )
    raise errors[0]


def _prepare_body(body: Body, task: MobilityTask) -> PreparedRecording:
    body, tilt_deg = level_body(body)
    recording = PreparedRecording(body, find_phases(body, task), tilt_deg)
    if recording.tracked_fraction < MIN_TRACKED_FRACTION:
        raise UnusableRecordingError(
            f"The person was tracked for only {recording.tracked_fraction:.0%} of the "
            "task. Clear the camera's view and record again."
        )
    if missing := list_missing_phases(recording.phases, task):
        raise IncompleteRecordingError(recording, missing)
    return recording


def _select_patient(candidates: list[PreparedRecording]) -> PreparedRecording:
    patient, *others = sorted(candidates, key=lambda candidate: candidate.off_axis_m)
    for other in others:
        starts_s, ends_s = zip(patient.span_s, other.span_s, strict=True)
        is_simultaneous = max(starts_s) < min(ends_s)
        if (
            is_simultaneous
            and other.off_axis_m - patient.off_axis_m < MIN_HELPER_OFFSET_M
        ):
            raise UnusableRecordingError(
                "Two people do the task and either could be the patient. Record again "
                "with the patient in line with the camera and the helper to one side."
            )
    return patient
