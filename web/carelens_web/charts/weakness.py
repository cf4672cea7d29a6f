"""Heatmap of movement by hour and day that distinguishes missing data from rest."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
from markupsafe import Markup

from carelens_web.charts import style
from carelens_web.charts.days import build_date_axis

# With fewer observed seconds in an hour, its movement value is mostly noise.
_MIN_OBSERVED_S = 5 * 60
_ZERO_HOURS = [0] * 24
_NOT_ALONE_COLOUR, _NO_DATA_COLOUR = "#f3e9d6", "#b9c2c4"


def build_movement_heatmap(
    dates: Sequence[date], chart_data_by_day: Mapping[date, Mapping[str, Any]]
) -> Markup:
    watched_s, alone_s, movement = (
        np.array(
            [chart_data_by_day.get(day, {}).get(name, _ZERO_HOURS) for day in dates]
        ).T
        for name in ("watched_s", "alone_s", "movement")
    )
    is_alone = alone_s >= _MIN_OBSERVED_S
    mean_movement = movement[is_alone].mean() if movement[is_alone].any() else 1
    figure = style.create_figure(
        height=360,
        xaxis=build_date_axis(dates[0], dates[-1]),
        yaxis={
            "range": [24, 0],
            "tickvals": [0, 6, 12, 18, 24],
            "ticktext": ["00:00", "06:00", "12:00", "18:00", "24:00"],
            "showgrid": False,
            "fixedrange": True,
        },
    )
    minutes = np.dstack([alone_s, watched_s]) / 60
    heatmap_options = {
        "x": dates,
        "y": np.arange(24) + 0.5,
        "xgap": 1,
        "ygap": 1,
        "customdata": minutes.round().astype(np.int16),
        "hoverongaps": False,
    }
    coverage_template = (
        "<br>Alone in view %{customdata[0]} min, sensor on %{customdata[1]} min"
        "<extra></extra>"
    )
    figure.add_heatmap(
        z=np.where(is_alone, 100 * movement / mean_movement, np.nan).astype(np.float32),
        zmin=0,
        zmax=250,
        colorscale=[[0, "#f1f8f7"], [0.4, "#7dbdb7"], [1, "#083f42"]],
        colorbar={
            "orientation": "h",
            "thickness": 8,
            "len": 0.7,
            "y": -0.12,
            "yanchor": "top",
            "outlinewidth": 0,
            "tickvals": [0, 100, 250],
            "ticktext": ["Still", "Their average", "Lively"],
        },
        hovertemplate="%{x}: %{z:.0f}% of their average movement" + coverage_template,
        **heatmap_options,
    )
    for name, colour, mask in (
        (
            "Out of view or in company",
            _NOT_ALONE_COLOUR,
            ~is_alone & (watched_s >= _MIN_OBSERVED_S),
        ),
        ("No data or care visit", _NO_DATA_COLOUR, watched_s < _MIN_OBSERVED_S),
    ):
        figure.add_heatmap(
            z=np.where(mask, 1, np.nan).astype(np.float32),
            colorscale=[[0, colour], [1, colour]],
            name=name,
            showscale=False,
            showlegend=True,
            hovertemplate=f"%{{x}}: {name.lower()}{coverage_template}",
            **heatmap_options,
        )
    return style.embed_figure(
        figure, "Movement for each hour of each day, with coverage."
    )
