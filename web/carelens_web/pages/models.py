"""Model version pages: training data, held-out metrics and search progress."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response
from markupsafe import Markup

from carelens_services.organisation.http.access import AdminSession
from carelens_services.platform.model_store.models import StoredModel
from carelens_services.platform.model_store.service import (
    get_published_versions,
    list_model_kinds,
    list_versions,
)
from carelens_services.reporting.status import lists
from carelens_services.reporting.status.attention import list_unused_newest_models
from carelens_services.reporting.status.rollback import can_roll_back
from carelens_services.telemetry.devices.subjects import get_subject_names
from carelens_web.charts import style
from carelens_web.rendering import render_page
from carelens_web.template_filters import humanize_key

router = APIRouter(prefix="/models")
_METRIC_TITLES = {
    "macro_f1": "Macro F1",
    "pool_macro_f1": "Macro F1 of the pool alone",
    "macro_f1_by_devices": "Macro F1 by devices worn",
    "f1": "F1 by task",
    "review_share": "Five-task visits needing a look",
    "seconds": "Seconds learned from",
    "rate_hz": "Sampling rate, Hz",
    "window_s": "Window, seconds",
    "pca": "Principal components",
}


@router.get("", name="models_page")
def show_models_page(
    request: Request,
    list_query: Annotated[lists.ModelFilter, Query()],
    scope: AdminSession,
) -> Response:
    return render_page(
        request,
        "status/models.html",
        page=lists.build_model_listing(list_query).fetch_counted_page(
            scope, list_query
        ),
        kinds=list_model_kinds(scope),
        unused=list_unused_newest_models(scope),
        newest=get_published_versions(scope),
        names=get_subject_names(scope),
    )


@router.get("/{model_id}", name="model_page")
def show_model_page(request: Request, model_id: UUID, scope: AdminSession) -> Response:
    model = scope.get(StoredModel, model_id)
    report = dict(model.report)
    curve = report.pop("search_curve", None)
    report.pop("version", None)
    return render_page(
        request,
        "status/model.html",
        model=model,
        figures=list(_format_report(report)),
        curve=_build_search_chart(curve) if curve else None,
        versions=list_versions(scope, model, limit=50),
        newest=get_published_versions(scope),
        can_roll_back=can_roll_back(model),
        names=get_subject_names(scope),
    )


def _format_report(report: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in report.items():
        yield _METRIC_TITLES.get(name, humanize_key(name)), _format_value(value)


def _format_value(value: Any, *, nested: bool = False) -> str:
    if isinstance(value, dict):
        text = ", ".join(
            f"{_format_value(k)} {_format_value(v, nested=True)}"
            for k, v in value.items()
        )
        return f"({text})" if nested else text
    if isinstance(value, list):
        return (
            ", ".join(_format_value(element, nested=True) for element in value)
            or "none"
        )
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.3g}" if isinstance(value, float) else str(value).replace("_", " ")


def _build_search_chart(curve: list[dict[str, float]]) -> Markup:
    figure = style.create_figure(
        xaxis={"title": "Seconds of search", "fixedrange": True, "rangemode": "tozero"},
        yaxis={"title": "Held-out log loss", "fixedrange": True, "rangemode": "tozero"},
    )
    seconds, losses = (
        [point["seconds"] for point in curve],
        [point["loss"] for point in curve],
    )
    figure.add_scatter(x=seconds, y=losses, mode="lines+markers", line_shape="hv")
    change_text = f"from {losses[0]:.3f} to {losses[-1]:.3f}"
    return style.embed_figure(
        figure, f"The lowest loss as the search went on, {change_text}"
    )
