"""Imports caregivers and residents from a table of `name`, `role` and details."""

import unicodedata
from dataclasses import dataclass, field
from uuid import UUID

from carelens.core.errors import InputError
from carelens.core.streams import Handedness
from carelens_services.care.imports.directory import PersonDirectory, join_name
from carelens_services.care.imports.headers import PEOPLE
from carelens_services.care.imports.schemas import (
    ImportEffect,
    ImportOptions,
    ImportReport,
)
from carelens_services.care.imports.service import (
    Outcome,
    Row,
    get_external_id,
    normalise_name,
    parse_choice,
    record_refusal,
    require_cell,
    run_import,
)
from carelens_services.care.imports.source import normalise_dates, read_source
from carelens_services.organisation.people import service as people
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.organisation.people.schemas import (
    CaregiverChange,
    NewCaregiver,
    NewResident,
    ResidentChange,
)
from carelens_services.platform.database.tenancy import TenantSession

_IS_RESIDENT = {
    "caregiver|(senior |home )?(carer|care ?(giver|worker|assistant))|support worker"
    "|(home health )?aide|hca|hha|cna|psw": False,
    "resident|client|service.user|patient|customer": True,
}
_HANDEDNESS = {
    "right|r|right.hand(ed)?|": Handedness.RIGHT,
    "left|l|left.hand(ed)?": Handedness.LEFT,
}
_IS_ACTIVE = {
    "active|current|yes|y|true|1|": True,
    "inactive|left|leaver|terminated|archived|discharged|deceased|no|n|false|0": False,
}


def import_people(
    scope: TenantSession, content: bytes, options: ImportOptions
) -> ImportReport:
    source = normalise_dates(
        read_source(scope, content, PEOPLE, options), ["date_of_birth"]
    )
    importer = _PeopleImporter(
        scope,
        PersonDirectory(people.list_caregivers(scope)),
        PersonDirectory(people.list_residents(scope)),
        source.code_page,
    )
    return run_import(scope, source, importer.import_rows, apply=options.apply)


@dataclass(frozen=True)
class _PeopleImporter:
    scope: TenantSession
    caregivers: PersonDirectory[Caregiver]
    residents: PersonDirectory[Resident]
    code_page: str | None
    line_by_person_id: dict[UUID, int] = field(default_factory=dict)

    def import_rows(self, rows: dict[int, Row]) -> dict[int, Outcome]:
        outcomes: dict[int, Outcome] = {}
        for line, row in rows.items():
            with record_refusal(outcomes, line):
                require_cell(row, "role")
                if parse_choice(row, "role", _IS_RESIDENT):
                    outcomes[line] = self._import_person(
                        self.residents, Resident, row, line
                    )
                else:
                    outcomes[line] = self._import_person(
                        self.caregivers, Caregiver, row, line
                    )
        return outcomes

    def _import_person[Person: (Caregiver, Resident)](
        self,
        directory: PersonDirectory[Person],
        table: type[Person],
        row: Row,
        line: int,
    ) -> Outcome:
        name, external_id = join_name(row, "name"), get_external_id(row)
        self._check_name(name)
        if not parse_choice(row, "status", _IS_ACTIVE):
            return (
                ImportEffect.SKIPPED,
                f"{name} is {row['status']!r} in the file; nothing changes",
            )
        details = {"name": name}
        if "handedness" in row:
            details["handedness"] = parse_choice(row, "handedness", _HANDEDNESS)
        if table is Resident:
            details |= {key: row[key] for key in ("address", "timezone") if key in row}
        details |= {
            key: row[key] for key in ("date_of_birth", "member_id") if key in row
        }
        person = _match_person(directory, details, external_id)
        if person and person.id in self.line_by_person_id:
            raise InputError(
                f"{name!r} is also on line {self.line_by_person_id[person.id]}. Remove "
                "one, or give two people of one name different ids"
            )
        if person is None:
            effect, person = ImportEffect.ADDED, self._add_person(table, details)
        else:
            effect = self._update_person(
                person, details, is_identified=bool(external_id)
            )
        person.external_id = external_id or person.external_id
        directory.add(person)
        self.line_by_person_id[person.id] = line
        text = _describe_person(person)
        if effect is ImportEffect.CONFLICT:
            text += ". The file differs, but only a row with an id changes a person"
        return effect, text

    def _add_person[Person: (Caregiver, Resident)](
        self, table: type[Person], details: dict[str, str]
    ) -> Person:
        person_id = (
            people.add_resident(self.scope, NewResident.model_validate(details))
            if table is Resident
            else people.add_caregiver(self.scope, NewCaregiver.model_validate(details))
        ).id
        return self.scope.get(table, person_id)

    def _update_person(
        self,
        person: Caregiver | Resident,
        details: dict[str, str],
        *,
        is_identified: bool,
    ) -> ImportEffect:
        changes = {
            key: value
            for key, value in details.items()
            if normalise_name(value) != normalise_name(str(getattr(person, key) or ""))
        }
        if not changes:
            return ImportEffect.EXISTS
        if not is_identified and any(getattr(person, key) for key in changes):
            return ImportEffect.CONFLICT
        if isinstance(person, Resident):
            people.change_resident(
                self.scope, person, ResidentChange.model_validate(changes)
            )
        else:
            people.change_caregiver(
                self.scope, person, CaregiverChange.model_validate(changes)
            )
        return ImportEffect.CHANGED

    def _check_name(self, name: str) -> None:
        """Reject a symbol in a name, which shows that the code page is wrong."""
        if self.code_page and any(
            not character.isascii()
            and unicodedata.category(character)[0] not in "LMZ"
            and character not in "’–“”"
            for character in name
        ):
            message = f"{name!r} is garbled; choose the encoding, or save as CSV UTF-8"
            raise InputError(message, field="name")


def _match_person[Person: (Caregiver, Resident)](
    directory: PersonDirectory[Person], details: dict[str, str], external_id: str | None
) -> Person | None:
    """Return the person with `external_id`, or else the only one with that name.

    A namesake with another id, date of birth or address is another person.
    """
    if external_id in directory.by_external_id:
        return directory.by_external_id[external_id]
    address = normalise_name(details.get("address", ""))
    birth_date = details.get("date_of_birth")
    matches = [
        person
        for person in directory.list_namesakes(details["name"])
        if not (external_id and person.external_id)
        and not (
            birth_date
            and person.date_of_birth
            and birth_date != str(person.date_of_birth)
        )
        and not (
            address
            and isinstance(person, Resident)
            and normalise_name(person.address) not in ("", address)
        )
    ]
    if len(matches) > 1:
        message = f"{details['name']!r} is the name of several; give the id or address"
        raise InputError(message, field="name")
    return matches[0] if matches else None


def _describe_person(person: Caregiver | Resident) -> str:
    if isinstance(person, Caregiver):
        parts = [f"Caregiver {person.name}", f"{person.handedness}-handed"]
    else:
        parts = [f"Resident {person.name}", person.address, person.timezone]
    if person.date_of_birth:
        parts.append(f"born {person.date_of_birth:%d %b %Y}")
    if person.member_id:
        parts.append(f"member {person.member_id}")
    return ", ".join(filter(None, parts))
