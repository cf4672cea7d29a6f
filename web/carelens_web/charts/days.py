"""Chart of the daily score against the resident's baseline range, for any stream."""

import textwrap
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

import plotly.graph_objects as go
from markupsafe import Markup

from carelens.core.levels import DayLabel, Level, Thresholds
from carelens_services.health.days.schemas import DayOut
from carelens_web.charts import style

_SCORED_MARKERS = {
    Level.NORMAL: ("Usual", style.ACCENT, "circle", 6),
    Level.WATCH: ("Watch", style.WATCH, "diamond", 10),
    Level.ALERT: ("Alert", style.BAD, "triangle-up", 12),
}
_UNSCORED_MARKERS = {
    Level.LEARNING: ("Learning", "line-ew"),
    Level.NO_DATA: ("No data", "x-thin"),
}
_HALF_DAY = timedelta(hours=12)


def build_date_axis(first_day: date, last_day: date) -> dict[str, object]:
    axis_range = _to_midnight(first_day) - _HALF_DAY, _to_midnight(last_day) + _HALF_DAY
    weeks_per_tick = 1 + (last_day - first_day).days // 30
    return {
        "type": "date",
        "range": axis_range,
        "tickformat": "%-d %b",
        "hoverformat": "%a %-d %b",
        "tick0": first_day,
        "dtick": (7 * weeks_per_tick if (last_day - first_day).days > 7 else 1)
        * 86_400_000,
        "showgrid": False,
        "fixedrange": True,
    }


def build_score_chart(
    days: Sequence[DayOut], thresholds: Thresholds, restart_dates: Sequence[date]
) -> Markup:
    days = [_raise_to_level(day, thresholds) for day in days]
    scores = [day.score for day in days if day.score is not None]
    y_min, y_max = min([-2, *scores]) - 0.5, max([thresholds.alert + 1, *scores]) + 0.5
    figure = style.create_figure(
        xaxis=build_date_axis(days[0].day, days[-1].day),
        yaxis={
            "range": [y_min - 1, y_max],
            "title": "Score",
            "showgrid": False,
            "fixedrange": True,
        },
        shapes=[
            _build_horizontal_shape(
                y_min,
                thresholds.watch,
                fillcolor=style.ACCENT_PALE,
                line_width=0,
                name="Their usual band",
                showlegend=True,
            ),
            _build_horizontal_shape(
                thresholds.alert,
                thresholds.alert,
                line={"color": style.BAD, "width": 1, "dash": "dot"},
                name="Alert from here",
                showlegend=True,
            ),
        ],
    )
    figure.add_scatter(
        x=[day.day for day in days],
        y=[day.score for day in days],
        mode="lines",
        line={"color": style.MUTED, "width": 1.2},
        hoverinfo="skip",
        showlegend=False,
    )
    for level, (name, colour, symbol, size) in _SCORED_MARKERS.items():
        level_days = [day for day in days if day.level is level]
        _add_day_markers(
            figure, name, level_days, y_min, color=colour, symbol=symbol, size=size
        )
    marker_outline = {"color": style.MUTED, "width": 1.5}
    for level, (name, symbol) in _UNSCORED_MARKERS.items():
        level_days = [day for day in days if day.level is level]
        _add_day_markers(
            figure, name, level_days, y_min, symbol=symbol, line=marker_outline
        )
    unwell_days = [day for day in days if day.mark is DayLabel.UNWELL]
    ring_marker = {"symbol": "circle-open", "size": 19, "color": style.TEXT_COLOUR}
    _add_day_markers(figure, "Marked unwell", unwell_days, y_min, **ring_marker)
    for restart_date in restart_dates:
        if days[0].day <= restart_date <= days[-1].day:
            figure.add_vline(
                _to_midnight(restart_date) - _HALF_DAY, line_dash="dash", line_width=1
            )
    description = "The score for each day. The table below lists the same days."
    return style.embed_figure(figure, description)


def _raise_to_level(day: DayOut, thresholds: Thresholds) -> DayOut:
    """A slow decline flags a day whose own score is lower. Draw it at its level."""
    floor = {Level.WATCH: thresholds.watch, Level.ALERT: thresholds.alert}.get(
        day.level
    )
    if floor is None or day.score is None or day.score >= floor:
        return day
    return day.model_copy(update={"score": floor})


def _add_day_markers(
    figure: go.Figure,
    name: str,
    days: Sequence[DayOut],
    min_score: float,
    **marker: object,
) -> None:
    """Add one marker per day. Days without a score are drawn below `min_score`."""
    if not days:
        return
    figure.add_scatter(
        x=[day.day for day in days],
        y=[min_score - 0.5 if day.score is None else day.score for day in days],
        text=[_format_reasons(day.reasons) for day in days],
        name=name,
        mode="markers",
        marker=marker,
        showlegend=True,
        hovertemplate=f"<b>%{{x}}: {name}</b><br>%{{text}}<extra></extra>",
    )


def _format_reasons(reasons: Sequence[str]) -> str:
    lines = (line for reason in reasons for line in textwrap.wrap(reason, 44))
    return "<br>".join(map(style.escape_label, lines))


def _build_horizontal_shape(
    y_min: float, y_max: float, **shape_style: object
) -> dict[str, object]:
    position = {"xref": "paper", "x0": 0, "x1": 1, "y0": y_min, "y1": y_max}
    return {
        "type": "rect" if y_min < y_max else "line",
        "layer": "below",
        **position,
        **shape_style,
    }


def _to_midnight(day: date) -> datetime:
    return datetime.combine(day, time.min)
