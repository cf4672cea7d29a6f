"""Reads a recording from a single file, a directory or a zip archive."""

import io
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from carelens.core.errors import InputError, TooLargeError, add_error_source
from carelens.formats.files import (
    MAX_FILE_BYTES,
    check_size,
    decompress_gzip,
    read_file,
    read_limited,
)

DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".log", ".gz")
# An Apple Health export also has CSV files, of electrocardiograms.
_APPLE_HEALTH_FILE = "export.xml"
# Sensor apps write one file per sensor, and support at most about 40 sensors.
MAX_FILES = 200
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OverflowError,
    ValueError,
    NotImplementedError,
)


@dataclass(frozen=True)
class InputFile:
    name: str
    content: bytes


def read_files(path: str | Path) -> list[InputFile]:
    input_path = Path(path)
    if not input_path.is_dir():
        content = read_file(path)
        with add_error_source(path):
            return unpack_files(input_path.name, content, max_bytes=MAX_FILE_BYTES)
    # phyphox stores its start times in the meta subdirectory.
    candidates = [*sorted(input_path.glob("*")), *sorted(input_path.glob("meta/*"))]
    paths = [
        candidate
        for candidate in candidates
        if _is_data_file(candidate.name) and candidate.is_file()
    ]
    _check_file_count(len(paths), path)
    files, total_bytes = [], 0
    for file_path in paths:
        files.append(InputFile(file_path.name, read_file(file_path)))
        check_size(total_bytes := total_bytes + len(files[-1].content), MAX_FILE_BYTES)
    return files


def unpack_files(name: str, content: bytes, *, max_bytes: int) -> list[InputFile]:
    """Decompress gzip or zip `content` and return its data files.

    `max_bytes` limits the total decompressed size. Audio and video members are not
    extracted.
    """
    content = decompress_gzip(content, max_bytes=max_bytes)
    if not content.startswith(ZIP_MAGIC):
        return [InputFile(name, content)]
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _extract_zip(archive, max_bytes)
    except InputError:
        raise
    except _ZIP_ERRORS as error:
        raise InputError("the zip is damaged or truncated") from error


def _extract_zip(archive: zipfile.ZipFile, max_bytes: int) -> list[InputFile]:
    named_members = [
        (PurePosixPath(member.filename).name, member) for member in archive.infolist()
    ]
    members = [
        (name, member) for name, member in named_members if name == _APPLE_HEALTH_FILE
    ] or [(name, member) for name, member in named_members if _is_data_file(name)]
    _check_file_count(len(members), "the zip")
    check_size(sum(member.file_size for _, member in members), max_bytes)
    files, total_bytes = [], 0
    for name, member in members:
        # zipfile does not bound the output of one read for other compression methods.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(
                "uses unsupported zip compression method "
                f"{member.compress_type}; use deflate",
                location=name,
            )
        if member.flag_bits & 1:
            raise InputError("needs a password; zip it without one", location=name)
        with archive.open(member) as member_file:
            files.append(
                InputFile(
                    name,
                    decompress_gzip(
                        read_limited(member_file, max_bytes), max_bytes=max_bytes
                    ),
                )
            )
        check_size(total_bytes := total_bytes + len(files[-1].content), max_bytes)
    return files


def _is_data_file(name: str) -> bool:
    return name.lower().endswith(DATA_SUFFIXES) and not name.startswith(".")


def _check_file_count(file_count: int, source: object) -> None:
    if not file_count:
        raise InputError(f"{source} holds no CSV file; export or save the data as CSV")
    if file_count > MAX_FILES:
        raise TooLargeError(f"{source} holds more than {MAX_FILES} data files")
