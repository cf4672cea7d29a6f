"""Size-limited file I/O and gzip decompression that raise InputError on failure."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from carelens.core.errors import InputError, TooLargeError, add_error_source

MEGABYTE = 1024 * 1024
# Twelve hours of three wearables at 50 Hz make about 450 MB of CSV.
MAX_FILE_BYTES = 2048 * MEGABYTE
GZIP_MAGIC = b"\x1f\x8b"
_MAX_UNMEASURED_BYTES = 32 * MEGABYTE
type BinaryStream = IO[bytes] | gzip.GzipFile


def read_file(path: str | Path) -> bytes:
    """Return the content of `path`, decompressed if it is gzip."""
    with open_file(path) as file:
        return read_limited(file, MAX_FILE_BYTES)


@contextmanager
def open_file(path: str | Path) -> Iterator[BinaryStream]:
    """Open `path` for reading, decompressing gzip. Errors in the block name `path`."""
    with add_error_source(path):
        try:
            with Path(path).open("rb") as file, _convert_gzip_errors():
                # A pipe cannot be rewound, which measuring the content needs.
                source: BinaryStream = (
                    file
                    if file.seekable()
                    else io.BytesIO(read_limited(file, MAX_FILE_BYTES))
                )
                is_gzip = source.read(len(GZIP_MAGIC)) == GZIP_MAGIC
                source.seek(0)
                yield gzip.GzipFile(fileobj=source) if is_gzip else source
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}") from error


def write_file(path: str | Path, content: bytes) -> None:
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}").with_source(
            path
        ) from error


def decompress_gzip(content: bytes, *, max_bytes: int) -> bytes:
    if not content.startswith(GZIP_MAGIC):
        check_size(len(content), max_bytes)
        return content
    with _convert_gzip_errors():
        return read_limited(gzip.GzipFile(fileobj=io.BytesIO(content)), max_bytes)


def read_limited(source: BinaryStream, max_bytes: int) -> bytes:
    """Read all of `source`, or raise TooLargeError if it exceeds `max_bytes`.

    A long seekable source is measured first, so that rejecting it takes no memory.
    """
    content = io.BytesIO()
    is_measured = not source.seekable()
    while block := source.read(MEGABYTE):
        content.write(block)
        check_size(size_bytes := content.tell(), max_bytes)
        if size_bytes > _MAX_UNMEASURED_BYTES and not is_measured:
            while block := source.read(MEGABYTE):
                check_size(size_bytes := size_bytes + len(block), max_bytes)
            source.seek(content.tell())
            is_measured = True
    return content.getvalue()


@contextmanager
def _convert_gzip_errors() -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError("the gzip data is damaged or truncated") from error


def check_size(size_bytes: int, max_bytes: int) -> None:
    if size_bytes > max_bytes:
        message = f"more than {max_bytes // MEGABYTE} MB of data; split it into parts"
        raise TooLargeError(message)
