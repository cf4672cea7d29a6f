"""Each assessment against the resident's earlier ones, in figures and in words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median
from typing import NamedTuple

from carelens.core.levels import Level
from carelens.engines.mobility import findings
from carelens.engines.mobility.findings import PRIMARY_SCALES, Trend, Values
from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.health.assessments.models import (
    Aid,
    Assessment,
    AssessmentCompletion,
    AssessmentMethod,
    AssessmentState,
    Assistance,
)
from carelens_services.health.assessments.schemas import AssessmentReview, MeasureTrend
from carelens_services.organisation.people.models import Resident, ResidentStatus

SLOW_HEADLINE = "Slow"
MAX_VISIT_DURATION = timedelta(hours=2)
_AID_LABELS = {Aid.CRUTCHES: "crutches", Aid.OTHER: "an aid"}


class _Setup(NamedTuple):
    """Only results with the same setup are compared."""

    aid: Aid
    method: AssessmentMethod


@dataclass(frozen=True)
class AssessmentResult:
    assessment: Assessment
    task: MobilityTask
    day: date
    review: AssessmentReview

    @property
    def main_change(self) -> MeasureTrend | None:
        return _find_main_change(self.task, self.review.changes)


def evaluate_history(
    resident: Resident, assessments: Sequence[Assessment]
) -> list[AssessmentResult]:
    """Return a result for each measured or uncompleted assessment, oldest first.

    The trials of one visit share a review, and count once in later baselines.
    """
    earlier: dict[MobilityTask, dict[_Setup, list[Values]]] = defaultdict(dict)
    results = []
    for task, setup, trials in _group_trials(assessments):
        day = trials[0].recorded_at.astimezone(resident.zone).date()
        if trials[0].completion is AssessmentCompletion.COMPLETED:
            values = _compute_median_values(trials)
            review = _evaluate_completed(task, setup, values, earlier[task], trials)
            if resident.get_status(day) is ResidentStatus.HOME:
                earlier[task].setdefault(setup, []).append(values)
        else:
            review = _evaluate_incomplete(task, setup.aid, trials[0].completion)
        results += [
            AssessmentResult(trial, task, day, review.model_copy()) for trial in trials
        ]
    return sorted(results, key=lambda result: result.assessment.recorded_at)


def _group_trials(
    assessments: Sequence[Assessment],
) -> list[tuple[MobilityTask, _Setup, list[Assessment]]]:
    """Group each visit's completed trials of one task and setup. Others stand alone."""
    groups, aid = [], Aid.NONE
    latest_trials: dict[tuple[MobilityTask, _Setup], list[Assessment]] = {}
    for assessment in assessments:
        aid, task = assessment.aid or aid, assessment.task
        if task is None or assessment.state is not AssessmentState.DONE:
            continue
        key = task, _Setup(aid, assessment.method)
        trials = latest_trials.get(key)
        if assessment.completion is not AssessmentCompletion.COMPLETED:
            groups.append((*key, [assessment]))
        elif (
            trials
            and assessment.recorded_at - trials[0].recorded_at <= MAX_VISIT_DURATION
        ):
            trials.append(assessment)
        else:
            latest_trials[key] = [assessment]
            groups.append((*key, latest_trials[key]))
    return groups


def _compute_median_values(trials: Sequence[Assessment]) -> Values:
    values = defaultdict(list)
    for trial in trials:
        result = trial.measurement.result if trial.measurement else None
        for name, value in (result["measures"] if result else {}).items():
            if value is not None:
                values[name].append(value)
    return {name: median(trial_values) for name, trial_values in values.items()}


def _is_slower_by_other_method(
    task: MobilityTask,
    setup: _Setup,
    values: Values,
    earlier: Mapping[_Setup, Sequence[Values]],
) -> bool:
    """Return whether the change exceeds twice the noise, which no method explains."""
    scale = PRIMARY_SCALES[task]
    baselines = [
        baseline
        for other, visits in earlier.items()
        if other.aid is setup.aid and (baseline := visits[-1].get(scale.name))
    ]
    value = values.get(scale.name)
    return bool(value and baselines) and all(
        scale.worse_sign * ((value or 0) - baseline)
        > 2 * scale.compute_noise_margin(baseline)
        for baseline in baselines
    )


def _evaluate_incomplete(
    task: MobilityTask, aid: Aid, completion: AssessmentCompletion
) -> AssessmentReview:
    if completion is AssessmentCompletion.UNABLE:
        summary = f"Unable to do the {task.label}."
        return AssessmentReview(
            level=Level.ALERT, headline="Unable", summary=summary, aid=aid
        )
    summary = f"Stopped the {task.label} early."
    return AssessmentReview(
        level=Level.WATCH, headline="Stopped early", summary=summary, aid=aid
    )


def _evaluate_completed(
    task: MobilityTask,
    setup: _Setup,
    values: Values,
    earlier_by_setup: Mapping[_Setup, Sequence[Values]],
    trials: Sequence[Assessment],
) -> AssessmentReview:
    aid, earlier = setup.aid, earlier_by_setup.get(setup, ())
    was_helped = any(trial.help is Assistance.HANDS_ON for trial in trials)
    earlier_aids = {other.aid for other in earlier_by_setup}
    changes = [
        MeasureTrend(
            measure=comparison.scale.name,
            value=comparison.value,
            usual=comparison.baseline,
            trend=comparison.trend,
        )
        for comparison in findings.compare_measures(task, values, earlier)
    ]
    flags, main_change = (
        findings.find_clinical_flags(task, values),
        _find_main_change(task, changes),
    )
    trend = main_change.trend if main_change else None
    if trend is Trend.WORSE:
        level, headline = Level.ALERT, "Slower"
    elif was_helped:
        level, headline = Level.WATCH, "Needed help"
    elif earlier_aids and aid not in {*earlier_aids, Aid.NONE}:
        level, headline = Level.WATCH, "New aid"
    elif not earlier and _is_slower_by_other_method(
        task, setup, values, earlier_by_setup
    ):
        level, headline = Level.WATCH, "Slower, by another method"
    elif flags:
        level, headline = Level.WATCH, SLOW_HEADLINE
    elif trend is None:
        level, headline = Level.LEARNING, "First result"
    else:
        level, headline = Level.NORMAL, "Faster" if trend is Trend.BETTER else "Steady"
    supports = [] if aid is Aid.NONE else [_AID_LABELS.get(aid, f"a {aid}")]
    supports += ["hands-on help"] if was_helped else []
    manner = f" with {' and '.join(supports)}" if supports else ""
    if setup.method is not AssessmentMethod.KINECT:
        manner += f" ({setup.method.label.lower()})"
    if len(trials) > 1:
        manner += f", as the median of {len(trials)} trials"
    return AssessmentReview(
        trial_count=len(trials),
        level=level,
        headline=headline,
        summary=_format_summary(task, main_change, manner),
        aid=aid,
        earlier=len(earlier),
        changes=changes,
        flags=flags,
    )


def _find_main_change(
    task: MobilityTask, changes: Sequence[MeasureTrend]
) -> MeasureTrend | None:
    return next(
        (change for change in changes if change.measure == PRIMARY_SCALES[task].name),
        None,
    )


def _format_summary(
    task: MobilityTask, main_change: MeasureTrend | None, manner: str
) -> str:
    if main_change is None:
        return f"Did the {task.label}{manner}, over too short a way to time."
    scale = PRIMARY_SCALES[task]
    preposition = "in" if scale.unit == "s" else "at"
    sentence = (
        f"Did the {task.label} {preposition} "
        f"{scale.format_value(main_change.value)}{manner}"
    )
    if main_change.usual is None:
        return f"{sentence}. There is no like result to compare with yet."
    relation = {Trend.WORSE: "slower than", Trend.BETTER: "faster than"}
    compared = relation.get(main_change.trend or Trend.SAME, "about the same as")
    return f"{sentence}: {compared} the usual {scale.format_value(main_change.usual)}."
