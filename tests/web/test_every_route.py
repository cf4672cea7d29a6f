"""Invariants of every page and API route, checked over the app's route list."""

import html
import re
from typing import get_type_hints
from uuid import uuid4

import pytest

from carelens_services.notifications.delivery.schemas import NewPushSubscription
from carelens_services.organisation.accounts.models import Role
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.outbox.models import Topic, Webhook
from carelens_services.platform.outbox.service import enqueue_delivery
from carelens_web.routers import API_ROUTERS
from harness.routes import get_allowed_roles, iter_routes
from harness.visits import (
    BOTH_TASKS_SCRIPT,
    NO_SWEEPING_SCRIPT,
    NOW,
    VISIT_START,
    YESTERDAY,
    from_minutes,
)

MARKUP = "<b>Ann</b>"
PUBLIC_PATHS = (
    "/sign-in$",
    "/sign-out",
    "/password",
    "/demo/",
    "/offline.js",
    "/connect",
)
# Paths that each role must never reach, listed independently of the roles that the
# routes declare.
FORBIDDEN_PATHS = {
    Role.COORDINATOR: "weakness|/home|mobility|assess|/days|ratings|/needs|/health",
    Role.CLINICIAN: "visits/|/review|/reports|/periods|caregivers",
    Role.CAREGIVER: "residents|devices|alerts|/review|/reports|/users|/models",
}


def iter_protected_routes():
    for path, route in iter_routes():
        if not re.match("|".join(PUBLIC_PATHS), route.path):
            yield from ((m, path, route) for m in route.methods)


@pytest.fixture
def path_params(visit_scenario):
    admin = visit_scenario.agency.admin
    admin.patch(
        f"/residents/{visit_scenario.resident_id}", {"name": MARKUP, "address": MARKUP}
    )
    admin.patch(f"/caregivers/{visit_scenario.caregiver.id}", {"name": MARKUP})
    admin.patch("/tasks/sweeping", {"name": MARKUP, "technique": MARKUP})
    plan_body = {"weekdays": ["WE"], "start_time": "18:00", "minutes": 5}
    plan_body |= {
        "resident_id": visit_scenario.resident_id,
        "caregiver_ids": [visit_scenario.caregiver.id],
    }
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT)
    visit_scenario.caregiver.post(f"/visits/{visit}/disputes", {"note": MARKUP})
    return {
        "resident_id": visit_scenario.resident_id,
        "caregiver_id": visit_scenario.caregiver.id,
        "device_id": visit_scenario.wearable.id,
        "user_id": visit_scenario.caregiver.user_id,
        "visit_id": visit,
        "plan_id": admin.post("/plans", plan_body)["id"],
        "model_id": admin.get("/models")[0]["id"],
        "task": "sweeping",
    }


def iter_get_requests(path_params):
    for method, path, _ in iter_protected_routes():
        if method == "GET" and set(re.findall(r"{(\w+)}", path)) <= path_params.keys():
            query = (
                "?first_day=2026-03-01&last_day=2026-03-31"
                if "/reports" in path
                else ""
            )
            yield method, path.format(**path_params) + query


def test_every_route_states_who_may_call_it_and_refuses_everyone_else(agency):
    user_tokens = {
        role: getattr(agency, role).token for role in Role if role is not Role.ADMIN
    }
    non_user_tokens = {"a device": agency.add_device("imu").token, "nobody": None}
    for method, path, route in iter_protected_routes():
        roles = get_allowed_roles(route.dependant)
        is_ingest = path.startswith("/api/v1/ingest/")
        assert roles or is_ingest, f"{path} states no permission"
        for role, pattern in FORBIDDEN_PATHS.items():
            assert not (role in (roles or ()) and re.search(pattern, path)), (
                role,
                path,
            )
        for principal, token in (user_tokens | non_user_tokens).items():
            response = agency.http.request(
                method,
                re.sub(r"{\w+}", str(uuid4()), path.replace("{stream}", "imu")),
                headers={"Authorization": f"Bearer {token}"} if token else {},
                follow_redirects=False,
            )
            is_unauthenticated = (
                response.status_code == 401
                or "/sign-in" in response.headers.get("location", "")
            )
            lacks_role = (
                response.status_code == 403 and "This needs the" in response.text
            )
            if is_ingest:
                assert is_unauthenticated == (principal != "a device"), principal
            else:
                assert is_unauthenticated == (principal in non_user_tokens), (
                    principal,
                    path,
                )
                assert lacks_role or is_unauthenticated or principal in roles, (
                    principal,
                    path,
                )


def create_remaining_params(visit_scenario, path_params):
    """Create one row for each remaining path parameter and return the values."""
    admin, day = visit_scenario.agency.admin, "2026-03-01"
    resident, caregiver = (
        f"/residents/{path_params['resident_id']}",
        f"/caregivers/{path_params['caregiver_id']}",
    )
    visit_scenario.plan_visit(NOW - from_minutes(60))
    visit_scenario.agency.run_jobs(JobKind.WATCH_VISITS)
    with visit_scenario.agency.open_scope() as scope:
        webhook = scope.add(
            Webhook(
                name=MARKUP, url="https://hook.invalid", secret="", with_details=False
            )
        )
        delivery = enqueue_delivery(scope, Topic.INVITATION, uuid4(), "ann@elm.example")
    erased_resident = visit_scenario.agency.add_resident("Leaving")
    label = {"task": "feeding", "starts_at": f"{day}T09:00", "ends_at": f"{day}T09:01"}
    unable_body = {
        "resident_id": path_params["resident_id"],
        "task": "tug",
        "completion": "unable",
    }
    rows_by_param = {
        "absence_id": admin.post(
            "/absences",
            {
                "caregiver_id": path_params["caregiver_id"],
                "first_day": day,
                "last_day": day,
            },
        ),
        "alert_id": admin.get("/alerts")[0],
        "assessment_id": admin.post("/assessments", unable_body),
        "delivery_id": {"id": delivery.id},
        "erasure_id": admin.post(
            f"/residents/{erased_resident}/erasure", {"name": "Leaving"}
        ),
        "job_id": admin.get("/jobs")[0],
        "label_id": admin.post(f"{caregiver}/labels", label),
        "period_id": admin.post("/periods", {"first_day": day, "last_day": day}),
        "record_id": admin.post(f"{resident}/weights", {"day": day, "weight_kg": 60}),
        "request_id": admin.post(f"{resident}/check-requests", {"kind": "tug"}),
        "restart_id": admin.post(
            f"{resident}/days/home/restarts", {"since": day, "reason": "Moved"}
        ),
        "subscription_id": admin.post(
            "/push-subscriptions", NewPushSubscription.example
        ),
        "token_id": admin.post("/tokens", {"name": MARKUP}),
        "webhook_id": {"id": webhook.id},
    }
    other_params = {"daily": "home", "key": "sweeping", "position": 0, "stream": "imu"}
    return {name: str(row["id"]) for name, row in rows_by_param.items()} | other_params


def test_another_organisation_sees_and_changes_nothing(visit_scenario, path_params):
    path_params |= create_remaining_params(visit_scenario, path_params)
    headers = {"Authorization": f"Bearer {visit_scenario.agency.outsider.token}"}
    tenant_ids = [value for value in path_params.values() if len(str(value)) == 36]
    for method, path, route in iter_protected_routes():
        has_tenant_id = "_id}" in path
        # The id is looked up only after the body passes validation.
        body = get_type_hints(route.endpoint).get("body") if has_tenant_id else None
        response = visit_scenario.agency.http.request(
            method,
            path.format(**path_params),
            headers=headers,
            json=body.example if body else {},
            params=YESTERDAY if "/reports" in path else {},
        )
        if has_tenant_id:
            assert response.status_code == 404, (method, path, response.text)
        else:
            assert "Ann<" not in html.unescape(response.text), path
            assert not any(id in response.text for id in tenant_ids), path


def test_names_stay_text_on_every_page(visit_scenario, path_params):
    pages = [
        path
        for _, path in iter_get_requests(path_params)
        if not path.startswith("/api")
    ]
    texts = {
        path: (
            visit_scenario.caregiver
            if re.search("/m[ey]/", path)
            else visit_scenario.agency.admin
        ).get_page(path)
        for path in pages
    }

    assert [path for path, text in texts.items() if MARKUP in text] == []
    assert sum("&lt;b&gt;Ann" in text for text in texts.values()) > 10


@pytest.mark.both_databases
def test_the_query_count_of_every_page_and_list_is_constant(
    visit_scenario, path_params
):
    def count_queries_by_path():
        query_counts = {}
        for _, path in iter_get_requests(path_params):
            if path.endswith("/data"):
                continue  # All of a person's data is read a batch at a time.
            is_caregiver_path = re.search("/m[ey]/", path) or "/me/" in path
            with visit_scenario.agency.capture_queries() as queries:
                client = (
                    visit_scenario.caregiver
                    if is_caregiver_path
                    else visit_scenario.agency.admin
                )
                headers = {"Authorization": f"Bearer {client.token}"}
                assert client.http.get(path, headers=headers).status_code in (200, 404)
            query_counts[path] = len(queries)
        return query_counts

    def add_rows(index):
        visit_scenario.resident_id = visit_scenario.agency.add_resident(
            f"Resident {index}"
        )
        visit_scenario.agency.add_device(
            "motion", resident_id=visit_scenario.resident_id
        )
        visit_scenario.plan_visit(
            NOW + from_minutes(index),
            caregivers=[visit_scenario.agency.add_caregiver(f"C {index}")],
        )
        visit_scenario.attend_visit(None, VISIT_START + from_minutes(10 * index))
        visit_scenario.post_decision(
            visit_scenario.attend_visit(
                BOTH_TASKS_SCRIPT, VISIT_START - from_minutes(10 * index)
            ),
            "feeding",
            "done",
        )
        visit_scenario.plan_visit(VISIT_START + from_minutes(index))

    add_rows(1)
    counts_before = count_queries_by_path()
    for index in (2, 3):
        add_rows(index)

    assert count_queries_by_path() == counts_before


def test_the_api_docs_need_no_other_host(agency):
    page = agency.http.get("/docs").text

    assert "//" not in "".join(re.findall(r'(?:src|href)="([^"]*)"', page))
    for url in re.findall(r'(?:src|href)="([^"]*)"', page):
        assert agency.http.get(url).status_code == 200
    assert "/api/v1/ingest/{stream}" in agency.http.get("/openapi.json").json()["paths"]


def test_every_request_body_has_an_example_that_it_accepts(site):
    schemas = site.http.get("/openapi.json").json()["components"]["schemas"]
    for router in API_ROUTERS:
        for route in router.routes:
            if body := get_type_hints(route.endpoint).get("body"):
                assert "examples" in schemas[body.__name__], body
                body.model_validate(schemas[body.__name__]["examples"][0])
