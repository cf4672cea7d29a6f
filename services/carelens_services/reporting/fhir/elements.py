"""Builders of FHIR data types.

None and empty values are dropped when the bundle is written.
"""

from collections.abc import Iterable, Mapping
from typing import IO, Any
from uuid import UUID, uuid4, uuid5

from pydantic_core import to_json

from carelens.core.clock import get_utc_now

type Json = dict[str, Any]

LOINC = "http://loinc.org"
_UCUM = "http://unitsofmeasure.org"
_UCUM_CODES = {"°": "deg", "steps/min": "{steps}/min"}


def build_hl7_system_url(name: str) -> str:
    return f"http://terminology.hl7.org/CodeSystem/{name}"


def build_carelens_system_urn(name: str) -> str:
    """Return the URN of a Carelens code system, for concepts that have no standard
    code.
    """
    return f"urn:carelens:{name}"


def build_concept(system: str, code: str, text: str | None = None) -> Json:
    return {"coding": [{"system": system, "code": code}], "text": text}


def build_quantity(value: float, unit: str) -> Json:
    code = _UCUM_CODES.get(unit, unit)
    return {"value": value, "unit": unit, "system": _UCUM, "code": code}


def build_reference(id: UUID | None) -> Json | None:
    return {"reference": id.urn} if id else None


def build_annotations(*texts: str) -> list[Json]:
    return [{"text": text} for text in texts]


def derive_id(parent: UUID, *parts: object) -> UUID:
    """Return an id that is the same in every export, so that a receiver can update its
    copy.
    """
    return uuid5(parent, "/".join(map(str, parts)))


def build_resource(resource_type: str, id: UUID, fields: Json) -> Json:
    return {"resourceType": resource_type, "id": id, **fields}


def write_bundle(
    file: IO[bytes], resources: Iterable[Json], *, simulated: bool, next_url: str | None
) -> None:
    """Write `resources` to `file` as a Bundle.

    If `simulated`, each resource is also tagged individually, because receivers split
    bundles.
    """
    security_label = {"system": build_hl7_system_url("v3-ActReason"), "code": "HTEST"}
    tag = {
        "system": build_carelens_system_urn("data"),
        "code": "simulated",
        "display": "Simulated data",
    }
    simulation_meta = (
        {"meta": {"security": [security_label], "tag": [tag]}} if simulated else {}
    )
    fields = {**simulation_meta, "type": "collection", "timestamp": get_utc_now()}
    if next_url:
        fields["link"] = [{"relation": "next", "url": next_url}]
    file.write(to_json(build_resource("Bundle", uuid4(), fields)).removesuffix(b"}"))
    separator, suffix = b',"entry":[', b"}"
    for resource in resources:
        entry = {
            "fullUrl": resource["id"].urn,
            "resource": _remove_empty_values(resource) | simulation_meta,
        }
        file.write(separator + to_json(entry))
        separator, suffix = b",", b"]}"
    file.write(suffix)


def _remove_empty_values(fields: Json) -> Json:
    """Remove nulls and empty strings, lists and objects, which FHIR does not allow."""
    retained_fields = {}
    for name, value in fields.items():
        value_type = type(value)
        if value_type is dict:
            value = _remove_empty_values(value) or None
        elif value_type is list:
            value = [
                cleaned_item
                for item in value
                if item and (cleaned_item := _remove_empty_values(item))
            ] or None
        if value is not None and (value_type is not str or value):
            retained_fields[name] = value
    return retained_fields


def build_identifiers(value_by_system: Mapping[str, object]) -> list[Json]:
    return [
        {"system": build_carelens_system_urn(system), "value": value}
        for system, value in value_by_system.items()
        if value
    ]
