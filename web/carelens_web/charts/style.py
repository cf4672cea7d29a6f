"""Shared chart style, and embedding of figures in pages."""

import html
from collections.abc import Sequence
from datetime import datetime, tzinfo

import plotly.graph_objects as go
from markupsafe import Markup

from carelens.core.clock import from_us

ACCENT = "#0f6b6b"
ACCENT_PALE = "#d9ecea"
TEXT_COLOUR = "#1c2a2e"
MUTED = "#5a6a6e"
GRID_COLOUR = "#dfe5e5"
GOOD = "#23744a"
WATCH = "#b26a00"
BAD = "#b3261e"
UNKNOWN = "#9aa7aa"

_AXIS = {
    "gridcolor": GRID_COLOUR,
    "linecolor": GRID_COLOUR,
    "zeroline": False,
    "automargin": True,
}
_TEMPLATE = {
    "layout": {
        "font": {
            "family": "Inter, system-ui, sans-serif",
            "size": 13,
            "color": TEXT_COLOUR,
        },
        "colorway": [ACCENT, WATCH, MUTED, BAD],
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "hoverlabel": {"bgcolor": "white", "namelength": -1},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def create_figure(*, height: int = 300, **layout: object) -> go.Figure:
    return go.Figure(layout={"template": _TEMPLATE, "height": height, **layout})


def escape_label(text: str) -> str:
    """Escape user-supplied `text`, in which Plotly would interpret tags and %{...}."""
    return html.escape(text, quote=False).replace("%", "&#37;")


def build_row_axis(names: Sequence[str]) -> dict[str, object]:
    """Build an axis with one row per name, by index because `names` may repeat."""
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [f"{escape_label(name)} " for name in names],
        "range": [len(names) - 0.5, -0.5],
        "fixedrange": True,
        "showgrid": False,
    }


def to_naive_local_time(time_us: int, zone: tzinfo) -> datetime:
    """Convert `time_us` to a naive time in `zone`: Plotly has no time zone support."""
    return from_us(time_us).astimezone(zone).replace(tzinfo=None)


def embed_figure(figure: go.Figure, description: str) -> Markup:
    """Return the HTML for `figure`, with `description` as its accessible label."""
    return Markup(
        '<div class="chart" role="img" aria-label="{}" style="height:{}px" '
        'data-figure="{}"></div>'
    ).format(description, figure.layout.height, figure.to_json())
