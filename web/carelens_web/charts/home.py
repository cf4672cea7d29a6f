"""Home charts: the room graph for one day, and room occupancy over recent weeks."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import cycle
from typing import Any

import numpy as np
from markupsafe import Markup

from carelens.engines.home.events import format_minute_of_day
from carelens.engines.home.occupancy import OUT, UNOBSERVED, VISITED
from carelens.engines.home.summary import SLOT_COUNT, SLOT_MINUTES
from carelens_services.health.home.schemas import HomeStateOut, RoomOut
from carelens_web import template_filters
from carelens_web.charts import style
from carelens_web.charts.days import build_date_axis

# These colours differ in lightness as well as hue.
_ROOM_COLOURS = (
    "#5b9bd5",
    "#31456b",
    "#8a63b8",
    "#e8a33d",
    "#8fc7c1",
    "#0f6b6b",
    "#d98cb3",
    "#7a5230",
    "#444444",
    "#9bb040",
)
_NON_ROOM_STYLES = {
    OUT: ("Out", "#f3e9d6"),
    VISITED: ("Care visit", "#5aa86f"),
    UNOBSERVED: ("No data", "#dfe5e5"),
}
_INCREASE_COLOUR, _DECREASE_COLOUR = "#e8a33d", "#7fb0dd"
# Smaller deviations from the baseline are not highlighted.
_MIN_DEVIATION_MINUTES = 15


def build_room_graph(home: HomeStateOut) -> Markup:
    positions = _compute_layout(home)
    hidden_axis = {"visible": False, "fixedrange": True}
    figure = style.create_figure(
        height=400,
        showlegend=False,
        xaxis={"range": [-1.6, 1.6], **hidden_axis},
        yaxis={"range": [-1.65, 1.3], **hidden_axis},
    )
    edge_points = [
        point
        for door in home.doors
        for point in (*map(positions.get, door.between), (None, None))
    ]
    figure.add_scatter(
        x=[point and point[0] for point in edge_points],
        y=[point and point[1] for point in edge_points],
        mode="lines",
        line={"color": style.UNKNOWN, "width": 2},
        hoverinfo="skip",
    )
    faulty_rooms = {sensor.room for sensor in home.sensors if sensor.fault}
    figure.add_scatter(
        x=[positions[room.name][0] for room in home.rooms],
        y=[positions[room.name][1] for room in home.rooms],
        mode="markers+text",
        text=[_get_marker_text(room, faulty_rooms) for room in home.rooms],
        textfont_size=18,
        marker={
            "size": [
                30 + 28 * abs(_get_deviation_fraction(room)) for room in home.rooms
            ],
            "color": [_get_marker_colour(room, faulty_rooms) for room in home.rooms],
            "opacity": 1,
            "line": {"color": style.MUTED, "width": 1},
        },
        hoverinfo="skip",
    )
    for room in home.rooms:
        label = (
            "sensor faulty" if room.name in faulty_rooms else _format_deviation(room)
        )
        figure.add_annotation(
            x=positions[room.name][0],
            y=positions[room.name][1],
            text=f"<b>{style.escape_label(template_filters.humanize_key(room.name))}</b><br>{label}",
            yanchor="top",
            yshift=-17 - 14 * abs(_get_deviation_fraction(room)),
            showarrow=False,
            bgcolor="rgba(255,255,255,0.85)",
            font_size=12,
        )
    return style.embed_figure(
        figure, "Rooms and doors. The table has each room's time."
    )


def build_occupancy_chart(
    dates: Sequence[date], chart_data_by_day: Mapping[date, Mapping[str, Any]]
) -> Markup:
    rooms = sorted(
        {
            room
            for chart_data in chart_data_by_day.values()
            for room in chart_data["rooms"]
        }
    )
    grid = np.full((SLOT_COUNT, len(dates)), UNOBSERVED)
    for column, day in enumerate(dates):
        if chart_data := chart_data_by_day.get(day):
            room_indices = [rooms.index(room) for room in chart_data["rooms"]]
            grid[:, column] = [
                room_indices[location_code] if location_code >= 0 else location_code
                for location_code in chart_data["places"]
            ]
    figure = style.create_figure(
        height=440,
        xaxis=build_date_axis(dates[0], dates[-1]),
        yaxis={
            "range": [24, 0],
            "tickvals": [0, 6, 12, 18, 24],
            "ticktext": [*map(format_minute_of_day, range(0, 1440, 360)), "24:00"],
            "showgrid": False,
            "fixedrange": True,
        },
    )
    room_labels = (
        style.escape_label(template_filters.humanize_key(room)) for room in rooms
    )
    styles_by_code = (
        dict(enumerate(zip(room_labels, cycle(_ROOM_COLOURS)))) | _NON_ROOM_STYLES
    )
    for code, (name, colour) in styles_by_code.items():
        if (grid == code).any():
            figure.add_heatmap(
                x=dates,
                y0=SLOT_MINUTES / 120,
                dy=SLOT_MINUTES / 60,
                z=np.where(grid == code, 1, np.nan).astype(np.float32),
                colorscale=[[0, colour], [1, colour]],
                name=name,
                xgap=1,
                showscale=False,
                showlegend=True,
                hoverongaps=False,
                hovertemplate=f"%{{x}}: {name}<extra></extra>",
            )
    return style.embed_figure(figure, "The room that they were in, through each day.")


def _compute_layout(home: HomeStateOut) -> dict[str, tuple[float, float]]:
    """Return each room's (x, y) on a unit circle, with adjacent rooms consecutive.

    The room with the most doors is at the centre if it has at least three.
    """
    neighbours: dict[str, set[str]] = {room.name: set() for room in home.rooms}
    for a, b in (door.between for door in home.doors):
        neighbours[a].add(b)
        neighbours[b].add(a)
    unplaced_rooms = sorted(neighbours, key=lambda room: len(neighbours[room]))
    positions = {}
    if unplaced_rooms and len(neighbours[unplaced_rooms[-1]]) >= 3:
        positions[unplaced_rooms.pop()] = 0.0, 0.0
    ring_order: list[str] = []
    while unplaced_rooms:
        adjacent_rooms = (
            room
            for room in unplaced_rooms
            if ring_order and ring_order[-1] in neighbours[room]
        )
        ring_order.append(next(adjacent_rooms, unplaced_rooms[0]))
        unplaced_rooms.remove(ring_order[-1])
    for index, room in enumerate(ring_order):
        angle = 2 * math.pi * (index + 0.5) / len(ring_order)
        positions[room] = math.sin(angle), math.cos(angle)
    return positions


def _compute_deviation_minutes(room: RoomOut) -> int:
    deviation_minutes = (
        0 if room.usual_minutes is None else room.minutes - room.usual_minutes
    )
    return deviation_minutes if abs(deviation_minutes) >= _MIN_DEVIATION_MINUTES else 0


def _get_deviation_fraction(room: RoomOut) -> float:
    return (room.share or 0) if _compute_deviation_minutes(room) else 0


def _get_marker_text(room: RoomOut, faulty_rooms: set[str]) -> str:
    deviation_minutes = _compute_deviation_minutes(room)
    return (
        "!"
        if room.name in faulty_rooms
        else "+"
        if deviation_minutes > 0
        else "−"
        if deviation_minutes
        else ""
    )


def _get_marker_colour(room: RoomOut, faulty_rooms: set[str]) -> str:
    colours = {
        "!": "#fbe9e7",
        "+": _INCREASE_COLOUR,
        "−": _DECREASE_COLOUR,
        "": style.ACCENT_PALE,
    }
    return colours[_get_marker_text(room, faulty_rooms)]


def _format_deviation(room: RoomOut) -> str:
    if room.usual_minutes is None:
        return (
            template_filters.format_duration(60 * room.minutes)
            if room.minutes
            else "0 min"
        )
    if deviation_minutes := _compute_deviation_minutes(room):
        duration = template_filters.format_duration(60 * abs(deviation_minutes))
        return f"{duration} {'more' if deviation_minutes > 0 else 'less'}"
    return "as usual"
