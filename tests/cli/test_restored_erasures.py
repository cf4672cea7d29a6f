from carelens_migrations.backup import create_backup
from carelens_services.organisation.accounts.service import get_organisation
from harness.agency import open_agency
from tests.support.privacy import erase_person, find_rows_containing


def test_restoring_an_earlier_backup_repeats_an_erasure(
    run_cli, sqlite_url, tmp_path, monkeypatch
):
    with open_agency(tmp_path, sqlite_url) as agency:
        ada, _ = agency.add_resident("Ada Gone"), agency.add_resident("Bo Stays")
        with agency.open_scope() as scope:  # The second Agency needs this name.
            get_organisation(scope).name = "Restored Care"
        create_backup(agency.database, tmp_path / "backup")
        erase_person(agency, f"/residents/{ada}", "Ada Gone")
    restored_url = f"sqlite:///{tmp_path}/restored.sqlite"
    monkeypatch.setenv("CARELENS_HOME", str(tmp_path))
    monkeypatch.setenv("CARELENS_DATABASE_URL", restored_url)

    assert (
        "when the workers start: 1." in run_cli("restore", tmp_path / "backup").stdout
    )

    with open_agency(tmp_path, restored_url) as agency:
        agency.run_jobs()
        assert find_rows_containing(agency, "Ada Gone") == {}
        assert list(find_rows_containing(agency, "Bo Stays")) == ["residents"]
