"""Weekly charts of a home's plain measures, each with its answer in words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from statistics import median

from markupsafe import Markup

from carelens.engines.home.events import format_minute_of_day
from carelens_services.health.home.schemas import WeekOut
from carelens_web.charts import style
from carelens_web.charts.days import build_date_axis
from carelens_web.template_filters import format_count

# A week with fewer days is drawn hollow, and is not used in the sentence.
_MIN_WEEK_DAYS = 4


@dataclass(frozen=True)
class WeeklyChart:
    title: str
    words: str
    figure: Markup


@dataclass(frozen=True)
class _Measure:
    title: str
    get_value: Callable[[WeekOut], float | None]
    format_value: Callable[[float], str]
    tick_step: float


def _format_clock(minute: float) -> str:
    return format_minute_of_day(round(minute))


def _format_count(count: float) -> str:
    return f"{round(count, 1):g}"


def _format_minutes(minutes: float) -> str:
    return f"{minutes:.0f} min"


def _format_hours(minutes: float) -> str:
    return f"{round(minutes / 60, 1):g} h"


_MEASURES = (
    _Measure("Active time a day", lambda week: week.active_minutes, _format_hours, 60),
    _Measure("Time of rising", lambda week: week.rise_minute, _format_clock, 30),
    _Measure("Outings a day", lambda week: week.outings, _format_count, 0.5),
    _Measure(
        "Bathroom visits a night",
        lambda week: week.night_bathroom_visits,
        _format_count,
        0.5,
    ),
    _Measure(
        "Kitchen use a day", lambda week: week.kitchen_minutes, _format_minutes, 10
    ),
)


def build_weekly_charts(weeks: Sequence[WeekOut]) -> list[WeeklyChart]:
    """Return a chart for each measure that the home's sensors can observe."""
    charts = []
    for measure in _MEASURES:
        points = [
            (week, value)
            for week in weeks
            if (value := measure.get_value(week)) is not None
        ]
        if points:
            words = _describe_last_week(measure, points)
            figure = _build_figure(measure, points, weeks)
            charts.append(WeeklyChart(measure.title, words, figure))
    return charts


def _describe_last_week(
    measure: _Measure, points: Sequence[tuple[WeekOut, float]]
) -> str:
    *earlier, (week, value) = [
        p for p in points if p[0].day_count >= _MIN_WEEK_DAYS
    ] or points[-1:]
    monday = f"{week.monday.day} {week.monday:%b}"
    words = f"{measure.format_value(value)} in the week of {monday}"
    if not earlier:
        return f"{words}."
    baseline = median(value for _, value in earlier)
    return f"{words}, usually {measure.format_value(baseline)}."


def _build_figure(
    measure: _Measure, points: Sequence[tuple[WeekOut, float]], weeks: Sequence[WeekOut]
) -> Markup:
    values = [value for _, value in points]
    # A time of day has no zero. Every other axis starts there.
    low = min(values) - 60 if measure.format_value is _format_clock else 0
    step = measure.tick_step * (1 + (max(values) - low) // (4 * measure.tick_step))
    ticks = [step * n for n in range(int(low // step), int(max(values) // step) + 2)]
    first_monday, last_monday = weeks[0].monday, weeks[-1].monday
    padding = timedelta(days=2)
    figure = style.create_figure(
        height=170,
        xaxis=build_date_axis(first_monday - padding, last_monday + padding)
        | {"tick0": first_monday, "dtick": (1 + len(weeks) // 5) * 7 * 86_400_000},
        yaxis={
            "tickvals": ticks,
            "ticktext": [f"{measure.format_value(tick)} " for tick in ticks],
            "range": [ticks[0] - step / 5, ticks[-1] + step / 5],
            "fixedrange": True,
        },
    )
    figure.add_scatter(
        x=[week.monday for week, _ in points],
        y=values,
        mode="lines+markers",
        line_color=style.ACCENT,
        marker={
            "size": 8,
            "color": [
                style.ACCENT if week.day_count >= _MIN_WEEK_DAYS else "white"
                for week, _ in points
            ],
            "line": {"color": style.ACCENT, "width": 2},
        },
        text=[
            f"{measure.format_value(value)}, from {format_count(week.day_count, 'day')}"
            for week, value in points
        ],
        hovertemplate="Week of %{x|%-d %b}: %{text}<extra></extra>",
    )
    listing = ", ".join(map(measure.format_value, values))
    return style.embed_figure(figure, f"{measure.title}, week by week: {listing}.")
