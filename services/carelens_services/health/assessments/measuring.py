"""The job that reads a recording as its task."""

from carelens.core.samples import Samples
from carelens.engines.mobility.measures import (
    Measures,
    compute_measures,
    is_rise_cut_off,
)
from carelens.engines.mobility.performance import TaskPerformance
from carelens.engines.mobility.preparation import (
    IncompleteRecordingError,
    PreparedRecording,
    prepare_recording,
)
from carelens.engines.mobility.replay import (
    REPLAY_CODEC,
    build_most_active_replay,
    build_replay,
)
from carelens.engines.mobility.skeleton import UnusableRecordingError
from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.health.assessments.models import Assessment, Measurement
from carelens_services.health.assessments.schemas import MeasurementResult, TimedPhase
from carelens_services.health.assessments.updates import request_updates
from carelens_services.platform.jobs.context import JobContext
from carelens_services.telemetry.samples.reading import read_chunk


def measure_assessment(context: JobContext) -> None:
    with context.open_read_scope() as scope:
        assessment = scope.get(Assessment, context.subject_id)
        chunk_id = None if assessment.measurement else assessment.chunk_id
        samples = read_chunk(scope, chunk_id) if chunk_id else None
    measurement = (
        None if samples is None else _measure_recording(samples, assessment.task)
    )
    with context.open_final_scope() as scope:
        if measurement:
            measurement.assessment_id = assessment.id
            scope.add(measurement)
        request_updates(scope, scope.get(Assessment, assessment.id).resident_id)


def _measure_recording(samples: Samples, task: MobilityTask | None) -> Measurement:
    if task is None:
        return _build_replay_measurement(samples)
    try:
        prepared = prepare_recording(samples, task)
    except IncompleteRecordingError as refusal:
        body, phases = refusal.recording.body, refusal.recording.phases
        measures = compute_measures(body, phases, is_complete=False)
        measurement = _build_measurement(refusal.recording, task, measures)
        measurement.refusal = str(refusal)
    except UnusableRecordingError as refusal:
        measurement = _build_replay_measurement(samples, task, str(refusal))
    else:
        performance = TaskPerformance.from_recording(prepared)
        measurement = _build_measurement(prepared, task, performance.measures)
        measurement.performance = performance.to_bytes()
    return measurement


def _build_measurement(
    prepared: PreparedRecording, task: MobilityTask, measures: Measures
) -> Measurement:
    body = prepared.body
    result = MeasurementResult(
        measures=measures,
        is_rise_cut_off=is_rise_cut_off(body, prepared.phases),
        phases=[
            TimedPhase(
                name=name,
                start_s=body.get_frame_time_s(phase.start),
                end_s=body.get_frame_time_s(phase.end),
            )
            for name, phase in prepared.phases.items()
        ],
        tilt_deg=prepared.tilt_deg,
        tracked_share=prepared.tracked_fraction,
    )
    return Measurement(
        task=task,
        result=result.model_dump(mode="json"),
        replay=REPLAY_CODEC.to_json(build_replay(body)),
    )


def _build_replay_measurement(
    samples: Samples, task: MobilityTask | None = None, refusal: str | None = None
) -> Measurement:
    replay = build_most_active_replay(samples)
    return Measurement(
        task=task,
        refusal=refusal,
        replay=REPLAY_CODEC.to_json(replay) if replay else None,
    )
