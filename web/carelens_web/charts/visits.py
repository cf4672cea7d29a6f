"""Charts of a visit's timeline and of task completion."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo

import plotly.graph_objects as go
from markupsafe import Markup

from carelens.core.clock import SECOND_US
from carelens.core.samples import Span
from carelens.engines.activity.catalogue import OTHER
from carelens.engines.activity.results import WORN
from carelens_services.care.review.schemas import CompletionReport
from carelens_services.care.visits.schemas import CaregiverEvidence
from carelens_web.charts import style
from carelens_web.template_filters import format_duration, humanize_key

_ROW_HEIGHT_PX = 30
_STRIPE_PATTERN = {"shape": "/", "fillmode": "overlay"}
_BAR_STYLES = {
    "Planned task": {"color": style.ACCENT},
    "Anything else": {"color": style.UNKNOWN},
    "Device worn": {"color": "#9cc9c5"},
    "Device not worn": {"color": style.WATCH, "pattern": _STRIPE_PATTERN},
}


def build_visit_timeline(
    evidence: CaregiverEvidence,
    planned_tasks: Sequence[str],
    task_names: Mapping[str, str],
    zone: tzinfo,
) -> Markup:
    """Plot one row per task and per device. A gap in a device's row means no data."""
    detected_labels = dict.fromkeys(span.label for span in evidence.timeline)
    task_keys = [
        *planned_tasks,
        *(key for key in detected_labels if key not in (*planned_tasks, OTHER)),
        OTHER,
    ]
    row_labels = [task_names.get(key, humanize_key(key)) for key in task_keys]
    bars: dict[str, list[tuple[int, Span]]] = {kind: [] for kind in _BAR_STYLES}
    for span in evidence.timeline:
        kind = "Planned task" if span.label in planned_tasks else "Anything else"
        bars[kind].append((task_keys.index(span.label), span))
    for placement, spans in evidence.coverage.items():
        for coverage_span in spans:
            kind = "Device worn" if coverage_span.label == WORN else "Device not worn"
            bars[kind].append((len(row_labels), coverage_span))
        suffix = " watch" if placement.endswith("_wrist") else ""
        row_labels.append(
            "Vest" if placement == "chest" else humanize_key(placement) + suffix
        )
    bounds_us = evidence.windows[0][0], evidence.windows[-1][1]
    figure = style.create_figure(
        height=_ROW_HEIGHT_PX * len(row_labels) + 90,
        barmode="overlay",
        xaxis={
            "type": "date",
            "range": [
                style.to_naive_local_time(bound_us, zone) for bound_us in bounds_us
            ],
            "tickformatstops": [
                {"dtickrange": [None, 59_000], "value": "%H:%M:%S"},
                {"dtickrange": [59_000, None], "value": "%H:%M"},
            ],
            "showgrid": True,
        },
        yaxis=style.build_row_axis(row_labels),
    )
    for kind, indexed_spans in bars.items():
        if indexed_spans:
            figure.add_trace(_build_span_trace(kind, indexed_spans, zone))
    return style.embed_figure(
        figure, "What was recognised, and when each device was worn"
    )


def build_completion_chart(rows: Sequence[CompletionReport]) -> Markup:
    figure = style.create_figure(
        height=_ROW_HEIGHT_PX * len(rows) + 90,
        barmode="stack",
        bargap=0.35,
        legend={"traceorder": "normal"},
        xaxis={"fixedrange": True},
        yaxis=style.build_row_axis([row.name for row in rows]),
    )
    neutral_counts = [
        sum(row.outcomes.values()) - row.completed - row.failed for row in rows
    ]
    for name, counts, marker in (
        ("Completed", [row.completed for row in rows], {"color": style.ACCENT}),
        (
            "Not done in full",
            [row.failed for row in rows],
            {"color": style.BAD, "pattern": _STRIPE_PATTERN},
        ),
        ("Counts neither way", neutral_counts, {"color": style.UNKNOWN}),
    ):
        hover_template = f"{name}: %{{x}}<extra></extra>"
        figure.add_bar(
            name=name,
            x=counts,
            orientation="h",
            marker=marker,
            hovertemplate=hover_template,
        )
    return style.embed_figure(figure, "Tasks completed, not done in full, and neither")


def _build_span_trace(
    kind: str, indexed_spans: Sequence[tuple[int, Span]], zone: tzinfo
) -> go.Bar:
    starts = [
        style.to_naive_local_time(span.start_us, zone) for _, span in indexed_spans
    ]
    durations_s = [
        (span.end_us - span.start_us) / SECOND_US for _, span in indexed_spans
    ]
    return go.Bar(
        name=kind,
        orientation="h",
        y=[row for row, _ in indexed_spans],
        width=0.7,
        base=starts,
        x=[1000 * duration_s for duration_s in durations_s],
        marker=_BAR_STYLES[kind],
        hovertext=[
            f"{start:%H:%M:%S}, for {format_duration(duration_s)}"
            for start, duration_s in zip(starts, durations_s, strict=True)
        ],
        hoverinfo="text",
    )
