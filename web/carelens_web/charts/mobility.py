"""A resident's assessments, ratings and weight over time."""

from collections.abc import Sequence
from datetime import tzinfo
from uuid import UUID

import plotly.graph_objects as go
from markupsafe import Markup

from carelens.engines.mobility.findings import PRIMARY_SCALES, Trend
from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.health.assessments.models import Aid, AssessmentCompletion, Rater
from carelens_services.health.assessments.records import ClinicalRecords
from carelens_services.health.assessments.schemas import AssessmentOut
from carelens_web.charts import style
from carelens_web.template_filters import humanize_key

_HEIGHT_PX = 280
_DATE_AXIS = {"type": "date", "tickformat": "%-d %b", "hoverformat": "%-d %b %Y"}


def build_task_chart(
    task: MobilityTask,
    history: Sequence[AssessmentOut],
    zone: tzinfo,
    *,
    records: ClinicalRecords | None = None,
    highlighted_id: UUID | None = None,
) -> Markup | None:
    """Plot the headline measure of `task`, with one line per aid and method.

    Return None if `history` has no measured result or fewer than two results.
    """
    scale, task_assessments = (
        PRIMARY_SCALES[task],
        [assessment for assessment in history if assessment.task is task],
    )
    local_times = {
        assessment.id: assessment.recorded_at.astimezone(zone).replace(tzinfo=None)
        for assessment in task_assessments
    }
    points = {
        assessment.id: ((assessment.review.aid, assessment.method), change)
        for assessment in task_assessments
        if assessment.review
        for change in assessment.review.changes
        if change.measure == scale.name
    }
    incomplete_assessments = [
        assessment
        for assessment in task_assessments
        if assessment.completion is not AssessmentCompletion.COMPLETED
    ]
    if not points or len(points) + len(incomplete_assessments) < 2:
        return None
    figure = _create_figure(
        f"{scale.label} ({scale.unit})", records, rangemode="tozero"
    )

    def add_trace(name: str, ids: Sequence[UUID], **trace_style: object) -> None:
        values = [round(points[id][1].value, scale.decimals) for id in ids]
        if ids:
            figure.add_scatter(
                x=[local_times[id] for id in ids], y=values, name=name, **trace_style
            )

    setups = dict.fromkeys(setup for setup, _ in points.values())
    has_several_methods = len({method for _, method in setups}) > 1
    for aid, method in setups:
        ids = [id for id, (setup, _) in points.items() if setup == (aid, method)]
        name = "No aid" if aid is Aid.NONE else humanize_key(aid)
        add_trace(
            f"{name}, {method.short_label}" if has_several_methods else name,
            ids,
            mode="lines+markers",
        )
    worse_ids = [
        id for id, (_, change) in points.items() if change.trend is Trend.WORSE
    ]
    triangle_marker = {"symbol": "triangle-up", "size": 13, "color": style.BAD}
    add_trace("Slower than usual", worse_ids, mode="markers", marker=triangle_marker)
    ring_marker = {"symbol": "circle-open", "size": 22, "color": style.TEXT_COLOUR}
    add_trace(
        "This one",
        [id for id in points if id == highlighted_id],
        mode="markers",
        marker=ring_marker,
    )
    if incomplete_assessments:
        figure.add_scatter(
            x=[local_times[assessment.id] for assessment in incomplete_assessments],
            y=[0] * len(incomplete_assessments),
            hovertext=[
                humanize_key(assessment.completion)
                for assessment in incomplete_assessments
            ],
            hoverinfo="x+text",
            name="Not completed",
            mode="markers",
            marker={"symbol": "x", "size": 11, "color": style.BAD},
        )
    return style.embed_figure(
        figure, f"{scale.label} of the {task.label} at each assessment"
    )


def build_rating_chart(records: ClinicalRecords) -> Markup | None:
    if not records.ratings:
        return None
    figure = _create_figure("Grade (4 is worst)", records, range=[-0.3, 4.3], dtick=1)
    for rater, size, dash in zip(
        Rater, (7, 12, 17), ("solid", "dash", "dot"), strict=True
    ):
        rater_ratings = [rating for rating in records.ratings if rating.rater is rater]
        figure.add_scatter(
            x=[rating.day for rating in rater_ratings],
            y=[rating.grade for rating in rater_ratings],
            name=humanize_key(rater),
            mode="lines+markers",
            line={"shape": "hv", "dash": dash, "width": 1.5},
            marker={"symbol": "circle-open", "size": size},
        )
    return style.embed_figure(figure, "Each rater's ECOG grades over time")


def build_weight_chart(records: ClinicalRecords) -> Markup | None:
    if not (weights := [weight.weight_kg for weight in records.weights]):
        return None
    figure = _create_figure("kg", records, range=[min(weights) - 3, max(weights) + 3])
    days = [weight.day for weight in records.weights]
    figure.add_scatter(x=days, y=weights, name="Weight", mode="lines+markers")
    return style.embed_figure(figure, "Weight over time")


def _create_figure(
    title: str, records: ClinicalRecords | None, **y_axis: object
) -> go.Figure:
    """Create a figure with therapy cycles and unplanned hospital visits as shading."""
    spans = [
        ("Therapy", cycle.day, cycle.last_day or cycle.day, style.ACCENT_PALE)
        for cycle in (records.therapy_cycles if records else ())
    ] + [
        ("Hospital visit", visit.day, visit.day, style.UNKNOWN)
        for visit in (records.hospital_visits if records else ())
        if not visit.planned
    ]
    first_start_by_name = {name: start for name, start, *_ in spans[::-1]}
    shapes = [
        {
            **{"type": "rect" if start < end else "line", "x0": start, "x1": end},
            **{"yref": "paper", "y0": 0, "y1": 1, "layer": "below"},
            **{"fillcolor": colour, "line": {"color": colour}},
            **{"name": name, "showlegend": first_start_by_name[name] == start},
        }
        for name, start, end, colour in spans
    ]
    return style.create_figure(
        height=_HEIGHT_PX,
        showlegend=True,
        shapes=shapes,
        xaxis=_DATE_AXIS,
        yaxis={"title": {"text": title}, **y_axis},
    )
