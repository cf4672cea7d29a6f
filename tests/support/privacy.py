"""Helpers that search every table, and a data export, for a person's data."""

import io
import json
import zipfile

from sqlalchemy import select

from carelens_services.schema import METADATA


def withdraw_consent(agency, path, **options):
    return agency.admin.post(
        f"{path}/consent", {"given": False, "basis": "spoken"}, **options
    )


def give_consent(agency, path, **options):
    return agency.admin.post(
        f"{path}/consent", {"given": True, "basis": "written"}, **options
    )


def erase_person(agency, path, name):
    erasure = agency.admin.post(f"{path}/erasure", {"name": name})
    agency.run_jobs()
    assert agency.admin.get(f"/erasures/{erasure['id']}")["state"] == "done"


def find_rows_containing(agency, *terms):
    """Return, by table, the primary keys of the rows that contain any of `terms`."""
    search_terms = {
        variant.lower() for term in terms for variant in (term, term.replace("-", ""))
    }
    keys_by_table = {}
    with agency.database.open_session(write=False) as session:
        for table in METADATA.sorted_tables:
            for row in session.execute(select(table)).mappings():
                row_text = repr(dict(row)).lower()
                if any(term in row_text for term in search_terms):
                    keys_by_table.setdefault(table.name, set()).add(
                        get_primary_key(table.name, row)
                    )
    return keys_by_table


def get_primary_key(table, row):
    return tuple(str(row[key.name]) for key in METADATA.tables[table].primary_key)


def count_samples(agency, device, **time_range):
    text = agency.admin.get(f"/devices/{device.id}/samples", params=time_range)
    return len(text.splitlines()) - 1


EXPORT_FILE_NAMES = {
    "enrolment_recordings": "takes",
    "mobility_statuses": "mobility_standings",
}


class PersonalDataExport:
    def __init__(self, client, path):
        headers = {"Authorization": f"Bearer {client.token}"}
        response = client.http.get(f"/api/v1{path}/data", headers=headers)
        with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
            self.files = {
                name: archive.read(name).decode() for name in archive.namelist()
            }

    def read_rows(self, table):
        name = EXPORT_FILE_NAMES.get(table, table)
        lines = self.files.get(f"records/{name}.jsonl", "").splitlines()
        return list(map(json.loads, lines))

    def count_samples(self, stream):
        return sum(
            len(text.splitlines()) - 1
            for name, text in self.files.items()
            if name.startswith(f"samples/{stream}")
        )

    def find_incomplete_tables(self, agency, person_id):
        """Return the tables with an unexported row that contains `person_id`."""
        keys_by_table = find_rows_containing(agency, person_id)
        return [
            table
            for table, keys in keys_by_table.items()
            if keys - {get_primary_key(table, row) for row in self.read_rows(table)}
        ]

    def __contains__(self, text):
        return any(text in content for content in self.files.values())
