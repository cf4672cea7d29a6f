from enum import StrEnum, auto
from typing import Literal

from pydantic import Field

from carelens.formats.dates import DateOrder
from carelens_services.care.visits.states import TaskSelfReport
from carelens_services.platform.schemas import Day, Name, Schema, Timestamp

CODE_PAGE_LABELS = {
    "cp1252": "Windows-1252 (Western Europe, Americas)",
    "cp1250": "Windows-1250 (Central Europe)",
    "cp1251": "Windows-1251 (Cyrillic)",
    "cp1253": "Windows-1253 (Greek)",
    "cp1254": "Windows-1254 (Turkish)",
    "cp1257": "Windows-1257 (Baltic)",
    "mac_roman": "Mac Roman",
}


class ImportOptions(Schema):
    """An applied import remembers `date_order`, `code_page` and `columns`."""

    apply: bool = Field(False, description="Without this, a preview: nothing changes.")
    date_order: DateOrder | None = Field(
        None, description="Default: as last used, or by the organisation's time zone."
    )
    code_page: (
        Literal["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1257", "mac_roman"]
        | None
    ) = Field(
        None,
        description="For text that is not Unicode. Default: as last used, or cp1252.",
    )
    columns: str = Field(
        "",
        max_length=5000,
        description="`field=header` pairs, separated by commas. `ignore` is no field.",
    )


class ScheduleImportOptions(ImportOptions):
    complete_from: Day | None = Field(
        None,
        description="With `complete_until`, the days for which the file has every "
        "visit. Imported visits on those days that it lacks are cancelled.",
    )
    complete_until: Day | None = None


class UploadOptions(ScheduleImportOptions):
    progress: bool = Field(
        False,
        description=(
            "Streams JSON lines: `progress` from 0 to 1, then `report` or `detail`."
        ),
    )


class JsonRows(Schema):
    rows: list[dict[str, str | int | float | None]] = Field(
        min_length=1, description="Each has the fields of a file's columns."
    )

    example = {
        "rows": [{"external_id": "C17", "name": "Ann Example", "role": "caregiver"}]
    }


class Actuals(Schema):
    checked_in_at: Timestamp
    checked_out_at: Timestamp | None = None
    tasks: dict[Name, TaskSelfReport] = Field({}, description="By key or name.")


class RosterAttendance(Actuals):
    visit: Name = Field(description="The rostering system's id, or Carelens's.")
    caregiver: Name | None = Field(
        None, description="The same. Default: everyone assigned."
    )

    example = {
        "visit": "V1042",
        "checked_in_at": "2027-03-01T09:02",
        "checked_out_at": "2027-03-01T09:41",
        "tasks": {"feeding": "done"},
    }


class ImportEffect(StrEnum):
    ADDED = auto()
    CHANGED = auto()
    CANCELLED = auto()
    EXISTS = auto()
    SKIPPED = auto()
    CONFLICT = auto()
    REFUSED = auto()


class ImportedRow(Schema):
    line: int | None = Field(description="Null for a visit that the file lacks.")
    effect: ImportEffect
    text: str = Field(description="What the row means, or why it is refused.")


class ImportedColumn(Schema):
    header: str
    field: str | None = Field(description="Null if the column is ignored.")


class ImportReport(Schema):
    applied: bool = Field(description="False for a preview.")
    rows: list[ImportedRow]
    columns: list[ImportedColumn]
    notes: list[str] = Field(description="What was assumed or ignored.")
