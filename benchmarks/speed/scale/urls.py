"""Every page and GET call, as each role, with each search, filter and sort."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from typing import get_args
from urllib.parse import urlencode

import httpx
from pydantic import BaseModel

from benchmarks.speed.scale.originals import SeedData, get_today
from carelens_services.organisation.accounts.models import Role
from harness.routes import get_allowed_roles, iter_routes

# These routes return files, which `transfers` measures, or need a one-time link.
_EXCLUDED_ROUTES = re.compile(r"/data$|/samples$|/fhir/|\.csv$|/demo/")
# Search terms that match many people, one person and nobody.
_SEARCH_TERMS = ("an", "ben brook", "nobody")
_PAGINATION_DEPTH = 3


@dataclass(frozen=True)
class PageRequest:
    """One GET request. `variant` has no cursor, so it is equal for any agency size."""

    route: str
    role: str
    variant: str
    url: str


def iter_page_requests(
    http: httpx.Client, seed_data: SeedData
) -> Iterator[PageRequest]:
    for path, route in _iter_get_routes():
        roles = sorted(get_allowed_roles(route.dependant) or [Role.ADMIN])
        if roles != [Role.CAREGIVER]:
            roles = sorted({Role.ADMIN, *roles})
        for daily in ("weakness", "home") if "{daily}" in path else ("",):
            for role in roles:
                headers = {"Authorization": f"Bearer {seed_data.tokens[role]}"}
                ids = seed_data.ids | {"daily": daily, "secret": "expired"}
                if "{alert_id}" in path:  # Each role sees different alerts.
                    closed_alerts = http.get(
                        "/api/v1/alerts?state=closed", headers=headers
                    )
                    ids["alert_id"] = closed_alerts.json()[0]["id"]
                base_path = path.format(**ids)
                # An admin sees the most rows, and a caregiver's lists use different
                # filters.
                include_variants = role in (Role.ADMIN, Role.CAREGIVER)
                for variant, url in _iter_variants(
                    http,
                    headers,
                    base_path,
                    route,
                    seed_data,
                    include_variants=include_variants,
                ):
                    yield PageRequest(path, role, f"{daily} {variant}".strip(), url)


def _iter_get_routes():
    for path, route in iter_routes():
        if "GET" in route.methods and not _EXCLUDED_ROUTES.search(route.path):
            yield path, route


def _iter_variants(http, headers, base_path, route, seed_data, *, include_variants):
    fields = _get_query_fields(route)
    required_query = _build_date_range(7) if "/v1/reports/" in base_path else {}

    def build_variant(**query) -> tuple[str, str]:
        return urlencode(query), f"{base_path}?{urlencode(required_query | query)}"

    yield build_variant()
    if not include_variants:
        return
    for name, annotation in fields.items():
        yield from (
            build_variant(**{name: value})
            for value in _list_filter_values(name, annotation, seed_data)
        )
    if "first_day" in fields:
        yield build_variant(**_build_date_range(31))
        for by in _list_filter_values("by", fields.get("by"), seed_data):
            yield build_variant(**_build_date_range(31), by=by)
    if base_path.endswith("/audit-log"):
        yield from (
            build_variant(q=term) for term in (seed_data.ids["resident_id"], "check-in")
        )
    if "cursor" in fields:
        # The error for an invalid `sort` lists the valid sort keys.
        error_text = http.get(build_variant(sort="?")[1], headers=headers).text
        sort_keys = re.search(r"must be one of ([\w, ]+)", error_text)[1].split(", ")
        state_query = {"state": "all"} if base_path.endswith("/alerts") else {}
        for sort in sort_keys:
            yield build_variant(sort=sort, **state_query)
            variant, url = build_variant(sort=f"-{sort}", **state_query)
            yield (
                f"{variant}, a later page",
                _follow_next_links(http, headers, base_path, url),
            )
        if state_query:
            yield from (build_variant(q=term, **state_query) for term in _SEARCH_TERMS)


def _get_query_fields(route) -> dict[str, object]:
    fields = {}
    for parameter in route.dependant.query_params:
        annotation = parameter.field_info.annotation
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            fields |= {
                name: f.annotation for name, f in annotation.model_fields.items()
            }
        else:
            fields[parameter.name] = annotation
    return fields


def _list_filter_values(name: str, annotation, seed_data: SeedData) -> list[object]:
    ids = seed_data.ids
    known_ids = ids | {
        "subject_id": ids["resident_id"],
        "owner_id": ids["clinician_id"],
    }
    if name in known_ids:
        return [known_ids[name]]
    for candidate_type in (annotation, *get_args(annotation)):
        if candidate_type is bool:
            return ["true"]
        if isinstance(candidate_type, type) and issubclass(candidate_type, Enum):
            return [member.value for member in candidate_type]
    return {
        "q": _SEARCH_TERMS,
        "until": [get_today() - timedelta(days=180)],
        "kind": ["weakness", "home_habits"],
    }.get(name, [])


def _build_date_range(count: int) -> dict[str, object]:
    last_day = get_today() - timedelta(days=1)
    return {"first_day": last_day - timedelta(days=count - 1), "last_day": last_day}


def _follow_next_links(http: httpx.Client, headers, base_path: str, url: str) -> str:
    for _ in range(_PAGINATION_DEPTH):
        response = http.get(url, headers=headers)
        if link := re.search(r'rel="next" href="([^"]+)"', response.text):
            url = base_path + html.unescape(link[1])
        elif "next" in response.links:
            url = response.links["next"]["url"]
    return url
