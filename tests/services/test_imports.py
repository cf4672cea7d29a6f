import io
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

from harness.visits import VisitScenario

PEOPLE_CSV = """name,role,handedness,address,timezone
Zoë Müller,caregiver,Left,,
Sam Second,Carer,,,
Ada Resident,resident,,"1 Elm Row, Leeds",America/New_York
"""
SCHEDULE_CSV = """resident,caregiver,second_caregiver,date,start,end,tasks,repeat,until
Ada Resident,Zoë Müller,,2026-03-13,09:00,09:45,"Feeding 2.5, Medication",,
Ada Resident,Sam Second,Zoë Müller,2026-03-16,21:30,06:00,Company,Mon-Tue,2026-03-17
"""
LOCALISED_SCHEDULE_CSV = """Rota for March;;;

Resident;CAREGIVER;Second caregiver;Date;Start;Minutes;Tasks;Repeat;Until
ada  resident;ZOË MÜLLER;;13/03/2026;9am;45 min;"feeding: 2,5; medication";no;
;;;;;;;;
Ada Resident;Sam Second;Zoë Müller;16/3/2026;9.30 PM;510;company;Monday, Tues;17 Mar 26
""".replace("\n", "\r\n").encode("cp1252")


def upload_csv(agency, kind, content, status=None, **query):
    path = f"/imports/{kind}/upload"
    return agency.coordinator.post(path, content=content, params=query, status=status)


def list_effects(report):
    return [row["effect"] for row in report["rows"]]


def test_a_preview_changes_nothing_and_a_second_import_adds_nothing(agency):
    assert list_effects(upload_csv(agency, "people", PEOPLE_CSV)) == ["added"] * 3
    assert agency.admin.get("/caregivers") == []

    upload_csv(agency, "people", PEOPLE_CSV, apply=True)

    assert (
        list_effects(upload_csv(agency, "people", PEOPLE_CSV, apply=True))
        == ["exists"] * 3
    )
    assert [c["handedness"] for c in agency.admin.get("/caregivers")] == [
        "right",
        "left",
    ]


@pytest.mark.parametrize(
    "file", [SCHEDULE_CSV, LOCALISED_SCHEDULE_CSV], ids=["clean", "saved"]
)
def test_a_schedule_gives_visits_in_the_residents_time(agency, clock, file):
    upload_csv(agency, "people", PEOPLE_CSV, apply=True)
    upload_csv(agency, "schedule", file, apply=True)
    agency.run_jobs()

    visits = agency.admin.get("/visits")
    assert [(v["starts_at"], v["ends_at"], len(v["attendances"])) for v in visits] == [
        ("2026-03-13T13:00:00Z", "2026-03-13T13:45:00Z", 1),
        ("2026-03-17T01:30:00Z", "2026-03-17T10:00:00Z", 2),
        ("2026-03-18T01:30:00Z", "2026-03-18T10:00:00Z", 2),
    ]
    assert [(t["task"], t["min_seconds"]) for t in visits[0]["tasks"]] == [
        ("feeding", 150),
        ("medication", 0),
    ]
    assert list_effects(upload_csv(agency, "schedule", file)) == ["exists"] * 2


@pytest.mark.parametrize(
    ("valid_text", "invalid_text", "expected_message"),
    [
        ("Sam Second,", "Sam Third,", "'Sam Third' is not on the list"),
        ("21:30", "21.3", "start: '21.3' is not a time"),
        ("Company", "Juggling", "'Juggling' is not in the catalogue"),
        ("Mon-Tue", "Sometimes", "repeat: 'Sometimes'"),
        ("21:30,06:00", "12:30,1:15", "end: '1:15' could be am or pm"),
        ("Mon-Tue,2026-03-17", ",2026-03-20", "but the row has no `repeat`"),
    ],
)
def test_one_bad_row_is_named_and_nothing_is_imported(
    agency, clock, valid_text, invalid_text, expected_message
):
    upload_csv(agency, "people", PEOPLE_CSV, apply=True)
    file = SCHEDULE_CSV.replace(valid_text, invalid_text)

    assert list_effects(upload_csv(agency, "schedule", file)) == ["added", "refused"]
    problem = upload_csv(agency, "schedule", file, status=422, apply=True)
    assert problem["detail"].startswith("line 3")
    assert expected_message in problem["detail"]
    assert agency.admin.get("/visits") == []


def import_rota(
    agency, *rows, header="client,carer,date,start,end,status,visit id", **query
):
    file = "\n".join([header, *rows])
    return upload_csv(agency, "schedule", file, **{"apply": True} | query)


def list_planned_visits(agency):
    visits = agency.admin.get("/visits?first_day=2026-03-01&last_day=2026-12-31")
    return [
        (visit["starts_at"][5:16], visit["attendances"][0]["caregiver"]["name"])
        for visit in visits
        if not visit["cancellation"]
    ]


@pytest.fixture
def roster(agency, clock):
    upload_csv(
        agency, "people", "name,role\nAda,client\nBea,carer\nCai,carer", apply=True
    )
    return agency


def test_the_date_order_is_the_organisations_until_an_import_changes_it(roster):
    report = import_rota(roster, "Ada,Bea,03/12/2026,09:00,09:30")
    assert "day first" in report["notes"][0]
    problem = import_rota(roster, "Ada,Bea,03/25/2026,09:00,09:30", status=422)
    assert "'03/25/2026' is not day first" in problem["detail"]

    import_rota(
        roster, "Ada,Bea,11/01/2026,09:00,09:30", date_order="month_first", apply=False
    )
    import_rota(roster, "Ada,Bea,04/12/2026,09:00,09:30")
    import_rota(roster, "Ada,Bea,11/02/2026,09:00,09:30", date_order="month_first")
    import_rota(roster, "Ada,Bea,11/03/2026,09:00,09:30")

    days = [start[:5] for start, _ in list_planned_visits(roster)]
    assert days == ["11-02", "11-03", "12-03", "12-04"]


def test_a_wrong_code_page_is_refused_and_the_right_one_is_remembered(agency):
    file = "name;role\nMałgorzata Wąsik;caregiver".encode("cp1250")

    report = upload_csv(agency, "people", file)
    assert list_effects(report) == ["refused"]
    assert "Windows-1252" in report["notes"][0]
    upload_csv(agency, "people", file, apply=True, code_page="cp1250")

    assert [row["name"] for row in agency.admin.get("/caregivers")] == [
        "Małgorzata Wąsik"
    ]
    assert list_effects(upload_csv(agency, "people", file)) == ["exists"]


def test_people_of_one_name_are_told_apart_by_id_and_updated(agency, clock):
    header = "ID,First Name,Surname,Type,Dominant hand\n"
    file = header + "7,Ann,Lee,Care Assistant,L\n8,Ann,Lee,Carer,\n7,Bob,Ray,Client,"
    without_ids = "name,role\nAnn Lee,carer\nAnn Lee,carer"
    assert list_effects(upload_csv(agency, "people", without_ids)) == [
        "added",
        "refused",
    ]
    upload_csv(agency, "people", file, apply=True)

    report = upload_csv(
        agency, "people", file.replace("8,Ann,Lee", "8,Ann,Roy"), apply=True
    )
    import_rota(
        agency,
        "7,8,2026-03-20 09:00,2026-03-20 09:30",
        header="Client ID,Carer ID,Start,End",
    )

    assert list_effects(report) == ["exists", "changed", "exists"]
    assert [
        (row["name"], row["handedness"]) for row in agency.admin.get("/caregivers")
    ] == [
        ("Ann Lee", "left"),
        ("Ann Roy", "right"),
    ]
    assert list_planned_visits(agency) == [("03-20T09:00", "Ann Roy")]


def test_an_unknown_header_is_listed_mapped_and_remembered(roster):
    rota = {"header": "Kunde,carer,date,start,end,Mileage"}
    row = "Ada,Bea,2026-03-20,0900,0930,4"

    problem = import_rota(roster, row, status=422, **rota)
    assert "'Kunde'" in problem["detail"]
    import_rota(roster, row, columns="resident=Kunde", **rota)

    report = import_rota(roster, row, **rota)
    assert list_effects(report) == ["exists"]
    assert report["notes"] == ["These columns were ignored: 'Mileage'."]


def test_a_workbook_gives_a_plan_with_its_end_date_and_second_caregiver(roster):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in (
        ["March rota"],
        [],
        [
            "Client",
            "Carer",
            "Carer 2",
            "Start Date",
            "Start Time",
            "Duration",
            "Frequency",
            "End Date",
        ],
        [
            "Ada",
            "Bea",
            "Cai",
            date(2026, 3, 16),
            time(14, 5),
            timedelta(minutes=75),
            "Mon-Wed-Fri",
            date(2026, 4, 1),
        ],
    ):
        book.active.append(row)
    book.create_sheet("April")
    book.save(content)

    report = upload_csv(roster, "schedule", content.getvalue(), apply=True)

    [plan] = roster.admin.get("/plans")
    assert [plan[key] for key in ("start_time", "minutes", "rrule", "last_day")] == [
        "14:05:00",
        75,
        "FREQ=WEEKLY;BYDAY=MO,WE,FR",
        "2026-04-01",
    ]
    assert len(plan["caregiver_ids"]) == 2
    assert (report["rows"][0]["line"], report["notes"]) == (
        4,
        ["These sheets were ignored: 'April'."],
    )


def test_a_changed_plan_is_a_conflict_and_no_second_plan(roster):
    header = "client,carer,date,start,end,repeat"
    import_rota(roster, "Ada,Bea,2026-03-16,09:00,09:30,Mon to Fri", header=header)

    report = import_rota(
        roster,
        "Ada,Bea,2026-03-16,09:00,09:30,daily",
        "Ada,Cai,2026-03-16,09:00,09:30,weekends",
        header=header,
    )

    assert list_effects(report) == ["conflict", "added"]


def test_visits_with_ids_are_moved_reassigned_cancelled_and_restored(roster):
    first_rows = [f"Ada,Bea,2026-03-2{n},09:00,09:30,Planned,v{n}" for n in range(4)]
    import_rota(roster, *first_rows)
    rows = [
        "Ada,Bea,2026-03-27,15:00,15:30,Planned,v0",
        "Ada,Cai,2026-03-21,09:00,09:30,Planned,v1",
        "Ada,,2026-03-22,09:00,09:30,Cancelled by client,v2",
        "Ada,Bea,2026-03-24,09:00,09:30,Cancelled,v9",
    ]
    effects = ["changed", "changed", "cancelled", "skipped"]
    assert list_effects(import_rota(roster, *rows, apply=False)) == effects

    assert list_effects(import_rota(roster, *rows)) == effects
    assert list_planned_visits(roster) == [
        ("03-21T09:00", "Cai"),
        ("03-23T09:00", "Bea"),
        ("03-27T15:00", "Bea"),
    ]
    assert list_effects(import_rota(roster, *rows)) == ["exists"] * 3 + ["skipped"]
    assert list_effects(import_rota(roster, first_rows[2])) == ["changed"]
    assert ("03-22T09:00", "Bea") in list_planned_visits(roster)


def test_without_ids_a_row_matches_the_visit_that_it_overlaps(roster):
    import_rota(
        roster, "Ada,Bea,2026-03-20,09:00,09:30", "Ada,Bea,2026-03-21,09:00,09:30"
    )
    rows = [
        "Ada,Cai,2026-03-20,09:15,10:00",
        "Ada,Bea,2026-03-21,09:00,09:30,cancelled",
        "Ada,Cai,2026-03-21,09:00,09:30",
    ]

    assert list_effects(import_rota(roster, *rows)) == ["changed", "cancelled", "added"]
    assert list_effects(import_rota(roster, *rows)) == ["exists"] * 3
    assert list_planned_visits(roster) == [
        ("03-20T09:15", "Cai"),
        ("03-21T09:00", "Cai"),
    ]


@pytest.mark.parametrize("id_prefix", ["v", None])
def test_a_change_made_in_carelens_is_neither_undone_nor_duplicated(roster, id_prefix):
    rows = [
        f"Ada,Bea,2026-03-2{n},09:00,09:30,,{f'{id_prefix}{n}' if id_prefix else ''}"
        for n in range(3)
    ]
    import_rota(roster, *rows)
    cancelled, moved, delayed = (row["id"] for row in roster.admin.get("/visits"))
    roster.coordinator.post(f"/visits/{cancelled}/cancellation", {"note": "Family"})
    roster.coordinator.patch(f"/visits/{moved}", {"starts_at": "2026-03-26T11:00"})
    roster.coordinator.patch(f"/visits/{delayed}", {"starts_at": "2026-03-22T09:10"})

    report = import_rota(roster, *rows[:2], rows[2].replace("Bea", "Cai"))

    assert list_effects(report) == ["exists", "exists", "conflict"]
    assert list_planned_visits(roster) == [
        ("03-22T09:10", "Bea"),
        ("03-26T11:00", "Bea"),
    ]


def test_an_attended_visit_is_not_cancelled(agency, clock):
    scenario = VisitScenario(agency)
    visit = agency.admin.get(f"/visits/{scenario.attend_visit(None)}")
    start = datetime.fromisoformat(visit["starts_at"])

    report = import_rota(
        agency, f"Ada Resident,Cara Giver,{start:%F,%R},23:00,Cancelled"
    )

    assert list_effects(report) == ["conflict"]
    assert len(list_planned_visits(agency)) == 1


def test_only_a_word_leaves_a_visit_unassigned(roster):
    rows = ["Ada,Unallocated,2026-03-20,09:00,09:30", "Ada,,2026-03-21,09:00,09:30"]

    assert list_effects(import_rota(roster, *rows, apply=False)) == ["added", "refused"]


def test_a_complete_file_cancels_only_the_imported_visits_that_it_lacks(roster):
    rows = [f"Ada,Bea,2026-03-2{n},09:00,09:30" for n in range(4)]
    import_rota(roster, *rows)
    moved = roster.admin.get("/visits")[2]["id"]
    roster.coordinator.patch(f"/visits/{moved}", {"starts_at": "2026-03-22T11:00"})
    period = {"complete_from": "2026-03-20", "complete_until": "2026-03-22"}
    new_rows = [rows[0], "Ada,Bea,2026-03-21,15:00,15:30"]
    import_rota(roster, *new_rows, status=422, complete_from="2026-03-20")

    report = import_rota(roster, *new_rows, **period)

    assert [(row["line"], row["effect"]) for row in report["rows"]] == [
        (2, "exists"),
        (3, "added"),
        (None, "cancelled"),
        (None, "conflict"),
    ]
    assert [start for start, _ in list_planned_visits(roster)] == [
        "03-20T09:00",
        "03-21T15:00",
        "03-22T11:00",
        "03-23T09:00",
    ]
    assert list_effects(import_rota(roster, rows[1])) == ["changed"]
