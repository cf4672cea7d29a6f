import csv
import io

import pytest

from harness.visits import VISIT_START, VisitScenario, from_minutes

pytestmark = pytest.mark.both_databases

NAMES = ["=1+1", "ann", "Bob", "Bob", "Bob", "Cy 100%", "Zoë"]


@pytest.fixture
def named_residents(agency):
    for name in reversed(NAMES):
        agency.add_resident(name)


def fetch_all_pages(agency, path):
    rows, headers = [], {"Authorization": f"Bearer {agency.admin.token}"}
    while path:
        response = agency.http.get(path, headers=headers)
        assert response.is_success, response.text
        rows += response.json()
        path = response.links.get("next", {}).get("url")
    return rows


@pytest.mark.parametrize(("sort", "step"), [("name", 1), ("-name", -1)])
def test_cursors_give_each_row_once_even_among_equals(
    agency, named_residents, sort, step
):
    rows = fetch_all_pages(agency, f"/api/v1/residents?limit=2&sort={sort}")

    assert [row["name"] for row in rows] == NAMES[::step]
    assert len({row["id"] for row in rows}) == len(NAMES)


def test_search_ignores_case_and_takes_wildcards_as_text(agency, named_residents):
    def search_names(search_text):
        return [
            r["name"] for r in agency.admin.get("/residents", params={"q": search_text})
        ]

    assert (
        search_names("ZO"),
        search_names("%"),
        search_names("_"),
        search_names("100 cy"),
    ) == (
        ["Zoë"],
        ["Cy 100%"],
        [],
        ["Cy 100%"],
    )


def test_csv_has_every_page_and_runs_no_formula(agency, named_residents):
    text = agency.admin.get("/residents?format=csv&limit=2").removeprefix("\ufeff")

    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["name"] for row in rows] == ["'=1+1", *NAMES[1:]]


@pytest.mark.parametrize(
    "query", ["sort=password", "cursor=bm9wZQ", "cursor=WzAsMSwyXQ", "limit=0"]
)
def test_a_bad_query_is_refused_by_name(agency, query):
    problem = agency.admin.get(f"/residents?{query}", status=422)

    assert problem["errors"][0]["field"] == query.partition("=")[0]


SORT_KEYS_BY_PATH = {
    "users": "name email",
    "audit-log?q=POST": "at action",
    "caregivers?has_account=true": "name added",
    "residents?status=home": "name address",
    "devices?q=r": "name stream holder",
    "plans": "resident time",
    "visits?q=cara": "time resident caregiver",
    "jobs?state=waiting": "state kind subject",
    "models": "time kind subject",
}


def test_every_sort_of_every_list_can_be_paged_through(clock, agency):
    visit_scenario = VisitScenario(agency)
    agency.add_caregiver("Sam Second")
    for index in range(2):
        visit_scenario.add_pool_model()
        visit_scenario.resident_id = agency.add_resident(f"Resident {index}")
        agency.add_device("motion", resident_id=visit_scenario.resident_id)
        visit_scenario.plan_visit(VISIT_START + from_minutes(index))
        plan = {"rrule": "FREQ=YEARLY", "start_time": f"0{index}:00", "minutes": 5}
        plan |= {
            "resident_id": visit_scenario.resident_id,
            "caregiver_ids": [visit_scenario.caregiver.id],
        }
        visit_scenario.coordinator.post("/plans", plan)

    for path, sorts in SORT_KEYS_BY_PATH.items():
        for sort in sorts.split():
            url = f"/api/v1/{path}{'&' if '?' in path else '?'}sort=-{sort}"
            all_rows = fetch_all_pages(agency, url)
            assert len(all_rows) > 1, url
            assert fetch_all_pages(agency, f"{url}&limit=1") == all_rows, url
