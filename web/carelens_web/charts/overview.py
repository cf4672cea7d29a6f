"""Timeline chart of a resident's events, with one row per category."""

import textwrap
from collections.abc import Mapping, Sequence

from markupsafe import Markup

from carelens.core.levels import Level
from carelens_services.reporting.handover.schemas import (
    Handover,
    TimelineEvent,
)
from carelens_web.charts import style
from carelens_web.charts.days import build_date_axis

_ROW_HEIGHT_PX = 40
# For each legend entry: its levels, colour, marker symbol and marker size.
_MARKERS: Mapping[str, tuple[Sequence[Level | None], str, str, int]] = {
    "As usual": ([Level.NORMAL], style.ACCENT, "circle", 7),
    "Watch": ([Level.WATCH], style.WATCH, "diamond", 11),
    "Alert": ([Level.ALERT], style.BAD, "triangle-up", 13),
    "Cannot tell": ([Level.NO_DATA, Level.LEARNING], style.UNKNOWN, "circle-open", 7),
    "Recorded": ([None], style.MUTED, "square", 8),
}


def build_handover_timeline(handover: Handover) -> Markup:
    categories = list(dict.fromkeys(event.category for event in handover.events))
    figure = style.create_figure(
        height=_ROW_HEIGHT_PX * len(categories) + 80,
        xaxis=build_date_axis(handover.first_day, handover.last_day)
        | {"showgrid": True},
        yaxis=style.build_row_axis([category.value for category in categories]),
    )
    indexed_events = [
        (categories.index(event.category), event) for event in handover.events
    ]
    for name, (levels, colour, symbol, size) in _MARKERS.items():
        if level_events := [
            (row, event)
            for row, event in indexed_events
            if event.level in levels and not event.figure
        ]:
            marker = {"color": colour, "symbol": symbol, "size": size}
            figure.add_scatter(
                name=name,
                mode="markers",
                marker=marker,
                **_build_point_data(level_events),
            )
    if value_events := [(row, event) for row, event in indexed_events if event.figure]:
        text = [event.figure for _, event in value_events]
        figure.add_scatter(
            mode="text", text=text, showlegend=False, **_build_point_data(value_events)
        )
    return style.embed_figure(
        figure,
        f"{', '.join(categories)}, day by day. The main events are listed below.",
    )


def _build_point_data(
    indexed_events: Sequence[tuple[int, TimelineEvent]],
) -> dict[str, object]:
    return {
        "x": [event.day for _, event in indexed_events],
        "y": [row for row, _ in indexed_events],
        "hovertext": [
            "<br>".join(
                map(style.escape_label, textwrap.wrap(event.text, 44, max_lines=6))
            )
            for _, event in indexed_events
        ],
        "hovertemplate": "<b>%{x}</b><br>%{hovertext}<extra></extra>",
    }
