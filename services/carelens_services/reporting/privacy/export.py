"""Exports all of one person's data as a ZIP that is streamed while it is generated."""

import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any
from uuid import UUID

import pydantic_core
from sqlalchemy import ColumnElement, inspect, select, tuple_

from carelens.core.clock import get_utc_now
from carelens.core.streams import Stream
from carelens.formats.samples_csv import encode_samples_csv
from carelens_services.care.visits.models import Attendance, Audit
from carelens_services.health.assessments.models import Assessment, CohortAnalysis
from carelens_services.organisation.alerts.kinds import build_evidence_path
from carelens_services.organisation.alerts.models import Alert
from carelens_services.organisation.people.models import Person, Resident
from carelens_services.platform.database.tables import TenantModel
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.model_store.models import StoredModel
from carelens_services.reporting.privacy.personal_data import (
    build_personal_data_filters,
)
from carelens_services.reporting.privacy.service import list_person_assignments
from carelens_services.telemetry.devices.models import Device
from carelens_services.telemetry.samples.export import stream_samples_csv
from carelens_services.telemetry.samples.reading import read_chunk

EXPORT_VERSION = 1
# A row with a day's summary or a visit's audit takes over 100 kB of memory.
BATCH_SIZE = 100
# Each response chunk costs a thread switch, and most rows are short.
_MIN_CHUNK_BYTES = 256 * 1024
type ReadScopeFactory = Callable[[], AbstractContextManager[TenantSession]]
_File = tuple[str, Iterable[bytes]]
# Columns whose names match hold credentials, which would allow impersonation.
_SECRET_COLUMN_PATTERN = re.compile("secret|hash|token|email_key|endpoint")
# The published file names and keys, where they differ from the tables and columns.
_FILE_NAMES = {
    "enrolment_recordings": "takes",
    "late_unassignments": "releases",
    "mobility_statuses": "mobility_standings",
    "ecog_training_statuses": "ecog_readiness",
}
_EXPORT_KEYS = {
    "next_refresh_at": "look_at",
    "rescore_requested": "wants_newest_model",
    "is_model_pending": "awaits_model",
    "next_check_at": "look_again_at",
    "auto_check_out_at": "lapses_at",
    "escalation_level": "rounds_told",
    "notified_at": "told_at",
    "notification_topic": "call_topic",
    "notified_severity": "call_severity",
    "chart_data": "outline",
    "is_anonymized": "is_stand_in",
    "credential_type": "purpose",
}


def stream_export_zip(
    open_read_scope: ReadScopeFactory, person: Person
) -> Iterator[bytes]:
    """Yield the ZIP in chunks.

    No transaction stays open while a slow client downloads.
    """
    buffer = _UnseekableBuffer()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, parts in _iter_files(open_read_scope, person):
            with archive.open(name, "w", force_zip64=True) as file:
                for part in parts:
                    file.write(part)
                    if buffer.count_pending_bytes() >= _MIN_CHUNK_BYTES:
                        yield buffer.drain_bytes()
    yield buffer.drain_bytes()


class _UnseekableBuffer(io.BytesIO):
    """A buffer that reports no position, so that `zipfile` writes each byte once and in
    order.
    """

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def count_pending_bytes(self) -> int:
        return super().tell()

    def drain_bytes(self) -> bytes:
        content = self.getvalue()
        self.seek(0)
        self.truncate()
        return content


def _iter_files(open_read_scope: ReadScopeFactory, person: Person) -> Iterator[_File]:
    metadata = {
        "version": EXPORT_VERSION,
        "id": person.id,
        "name": person.name,
        "made_at": get_utc_now(),
    }
    yield "about.json", [_to_json_line(metadata)]
    with open_read_scope() as scope:
        filters_by_table = build_personal_data_filters(scope, person)
    for table, condition in filters_by_table.items():
        rows = (
            _filter_shared_row(table, row, person)
            for row in _iter_rows(open_read_scope, table, condition)
        )
        if first_row := next(rows, None):
            name = _FILE_NAMES.get(table.__tablename__, table.__tablename__)
            yield f"records/{name}.jsonl", map(_to_json_line, chain([first_row], rows))
    yield from _iter_sample_files(open_read_scope, person.id)


def _iter_rows(
    open_read_scope: ReadScopeFactory,
    table: type[TenantModel],
    condition: ColumnElement[bool],
) -> Iterator[dict[str, Any]]:
    mapper = inspect(table)
    names = [
        column.name
        for column in mapper.columns
        if not _SECRET_COLUMN_PATTERN.search(column.name)
    ]
    if table is StoredModel:
        # The model data also holds what was learned from other people.
        names.remove("data")
    columns = [getattr(table, name) for name in names]
    keys = [getattr(table, column.name) for column in mapper.primary_key]
    page = query = select(*columns).where(condition).order_by(*keys).limit(BATCH_SIZE)
    while True:
        with open_read_scope() as scope:
            rows = scope.session.execute(page).mappings().all()
        yield from (
            {_EXPORT_KEYS.get(name, name): value for name, value in row.items()}
            for row in rows
        )
        if len(rows) < BATCH_SIZE:
            return
        page = query.where(tuple_(*keys) > tuple(rows[-1][key.key] for key in keys))


def _filter_shared_row(
    table: type[TenantModel], row: dict[str, Any], person: Person
) -> dict[str, Any]:
    """Return `row` without its data about people other than `person`."""
    id = str(person.id)
    if table is Audit:
        caregiver_evidence = row["result"]["witnesses"]
        row["result"]["witnesses"] = [
            evidence
            for evidence in caregiver_evidence
            if evidence["caregiver_id"] == id
        ]
    elif table is Alert:
        row["page"] = build_evidence_path(
            row["kind"], row["subject_id"], row["visit_id"]
        )
    elif table is CohortAnalysis:
        courses = row["result"]["courses"]
        row["result"] = {
            "courses": [course for course in courses if course["resident_id"] == id]
        }
    elif table is StoredModel and row["subject_id"] != person.id:
        row["trained_on"] = {id: row["trained_on"].get("lessons", {}).get(id)}
        del row["report"]
    elif table is Attendance and isinstance(person, Resident):
        visible_columns = (
            "id",
            "visit_id",
            "caregiver_id",
            "checked_in_at",
            "checked_out_at",
        )
        return {name: row[name] for name in visible_columns}
    return row


def _iter_sample_files(
    open_read_scope: ReadScopeFactory, person_id: UUID
) -> Iterator[_File]:
    with open_read_scope() as scope:
        assignments = [
            (scope.get(Device, row.device_id).stream, row)
            for row in list_person_assignments(scope, person_id)
            if not row.refuses_samples
        ]
        recording_query = select(Assessment.id, Assessment.chunk_id).where(
            Assessment.resident_id == person_id
        )
        recordings = scope.session.execute(recording_query).all()
    for stream, row in assignments:
        if stream is not Stream.SKELETON:
            lines = stream_samples_csv(
                open_read_scope, row.device_id, row.start_us, row.end_us
            )
            yield f"samples/{stream}-{row.id}.csv", lines
    for assessment_id, chunk_id in recordings:
        if chunk_id:
            with open_read_scope() as scope:
                recording = encode_samples_csv(
                    read_chunk(scope, chunk_id), for_spreadsheet=True
                )
            yield f"samples/{Stream.SKELETON}-{assessment_id}.csv", [recording]


def _to_json_line(values: dict[str, Any]) -> bytes:
    return pydantic_core.to_json(values, bytes_mode="base64") + b"\n"
