"""Finds an organisation's people by name, by id or by the rostering system's id."""

from collections import defaultdict
from collections.abc import Sequence

from carelens.core.errors import InputError
from carelens_services.care.imports.service import Row, normalise_name
from carelens_services.organisation.people.models import Caregiver, Resident


class PersonDirectory[Person: (Caregiver, Resident)]:
    def __init__(self, people: Sequence[Person]) -> None:
        self._by_name: dict[str, list[Person]] = defaultdict(list)
        self.by_external_id: dict[str, Person] = {}
        for person in people:
            self.add(person)

    def add(self, person: Person) -> None:
        for key in (normalise_name(person.name), str(person.id)):
            if person not in self._by_name[key]:
                self._by_name[key].append(person)
        if person.external_id:
            self.by_external_id[person.external_id] = person

    def list_namesakes(self, name: str) -> list[Person]:
        return self._by_name.get(normalise_name(name), [])

    def find_person(self, row: Row, field: str) -> Person:
        """Return the person in the `field` of `row`, or in its id or name fields."""
        name, external_id = (
            join_name(row, field, f"{field}_"),
            row.get(f"{field}_id", ""),
        )
        last_name, _, first_name = name.partition(",")
        matches = self.list_namesakes(name or external_id) or self.list_namesakes(
            f"{first_name} {last_name}"
        )
        if person := self.by_external_id.get(external_id or name):
            if external_id and name and person not in matches:
                message = f"{external_id!r} is the id of {person.name}, not of {name!r}"
                raise InputError(message, field=f"{field}_id")
            return person
        if not (name or external_id):
            raise InputError("is empty", field=field)
        if external_id:  # A namesake with another id is another person.
            matches = [match for match in matches if not match.external_id]
        if len(matches) != 1:
            message = (
                "is the name of several; give the id"
                if matches
                else "is not on the list"
            )
            raise InputError(f"{name or external_id!r} {message}", field=field)
        return matches[0]


def join_name(row: Row, field: str, prefix: str = "") -> str:
    """Return the full name in `field`, or in the first and last name fields."""
    name, last_name = row.get(field, ""), row.get(f"{prefix}last_name", "")
    if name and (
        not last_name
        or f" {normalise_name(last_name)} "
        in f" {normalise_name(name).replace(',', '')} "
    ):
        return name
    return f"{row.get(f'{prefix}first_name', name)} {last_name}".strip()
