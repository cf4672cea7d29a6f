"""Cohort charts: cluster scatter plot, silhouette heatmap and feature dendrogram."""

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from carelens_web.charts import style

type AnalysisJson = Mapping[str, Any]

_MARKER_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x", "star")
_LEAF_HEIGHT_PX = 15


def build_cohort_charts(
    analysis: AnalysisJson, resident_names: Mapping[str, str]
) -> dict[str, Markup]:
    return {
        "groups": _build_group_chart(analysis, resident_names),
        "silhouettes": _build_silhouette_chart(analysis),
        "dendrogram": _build_dendrogram(analysis["dendrogram"]),
    }


def _build_group_chart(
    analysis: AnalysisJson, resident_names: Mapping[str, str]
) -> Markup:
    x_axis, y_axis = (
        {
            "title": {
                "text": f"Component {number} ({variance_fraction:.0%} of the variance)"
            }
        }
        for number, variance_fraction in enumerate(
            analysis["explained_variance"][:2], start=1
        )
    )
    figure = style.create_figure(height=360, xaxis=x_axis, yaxis=y_axis)
    for group in range(1, analysis["chosen"]["groups"] + 1):
        members = [member for member in analysis["members"] if member["group"] == group]
        figure.add_scatter(
            x=[member["component_1"] for member in members],
            y=[member["component_2"] for member in members],
            hovertext=[
                style.escape_label(resident_names.get(member["patient"], ""))
                for member in members
            ],
            hoverinfo="text+name",
            name=f"Group {group}",
            mode="markers",
            marker={
                "size": 12,
                "symbol": _MARKER_SYMBOLS[(group - 1) % len(_MARKER_SYMBOLS)],
            },
        )
    return style.embed_figure(figure, "Residents placed by how their movement changed")


def _build_silhouette_chart(analysis: AnalysisJson) -> Markup:
    candidates = analysis["silhouettes"]
    figure = style.create_figure(
        height=360,
        xaxis={"title": {"text": "Principal components"}, "dtick": 1},
        yaxis={"title": {"text": "Groups"}, "dtick": 1},
    )
    figure.add_heatmap(
        x=[candidate["components"] for candidate in candidates],
        y=[candidate["groups"] for candidate in candidates],
        z=[round(candidate["silhouette"], 2) for candidate in candidates],
        colorscale=["white", style.ACCENT],
        zmin=0,
        zmax=1,
        showscale=False,
        texttemplate="%{z:.2f}",
        hoverinfo="skip",
    )
    return style.embed_figure(
        figure, "Mean silhouette by number of groups and components"
    )


def _build_dendrogram(tree: AnalysisJson) -> Markup:
    leaf_order, features = tree["order"], tree["features"]
    # Maps each node to (merge height, position along the leaf axis).
    node_coordinates = {
        leaf: (0.0, float(position)) for position, leaf in enumerate(leaf_order)
    }
    x_values: list[float | None] = []
    y_values: list[float | None] = []
    for node, (left, right, height) in enumerate(tree["merges"], start=len(leaf_order)):
        (left_x, left_y), (right_x, right_y) = (
            node_coordinates[left],
            node_coordinates[right],
        )
        x_values += [left_x, height, height, right_x, None]
        y_values += [left_y, left_y, right_y, right_y, None]
        node_coordinates[node] = height, (left_y + right_y) / 2
    figure = style.create_figure(
        height=_LEAF_HEIGHT_PX * len(leaf_order) + 60,
        xaxis={"title": {"text": "Distance"}, "rangemode": "tozero", "side": "top"},
        yaxis={
            "tickvals": list(range(len(leaf_order))),
            "ticktext": [features[leaf] for leaf in leaf_order],
            "tickfont": {"size": 10},
            "range": [len(leaf_order), -1],
            "showgrid": False,
        },
    )
    figure.add_scatter(
        x=x_values, y=y_values, mode="lines", line_width=1, hoverinfo="skip"
    )
    return style.embed_figure(
        figure, "The movement series, joined by how alike they change"
    )
