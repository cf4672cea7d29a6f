"""An on-disk queue of batches for the server, which survives a restart."""

import errno
import gzip
import json
import os
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from carelens.core.errors import InputError
from carelens.core.streams import Stream
from carelens.formats.files import MEGABYTE

# With less free space than this, the spool may not grow larger than the remaining free
# space.
LOW_DISK_BYTES = 500 * MEGABYTE


class SpoolFullError(InputError):
    """The batch was not added. The batches already in the spool are unaffected."""


@dataclass(frozen=True)
class SpooledBatch:
    stream: Stream
    query: Mapping[str, str]
    gzipped_body: bytes
    is_sensor_report: bool


class Spool:
    """One file per batch: a JSON header line, then the gzipped body.

    The device key is not stored.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)

    def add(
        self,
        stream: Stream,
        body: bytes,
        query: Mapping[str, str],
        *,
        is_sensor_report: bool = False,
    ) -> Path:
        # Version 1 has no `is_sensor_report`.
        header = json.dumps(
            {
                "version": 2,
                "stream": stream,
                "query": dict(query),
                "is_sensor_report": is_sensor_report,
            }
        )
        content = header.encode() + b"\n" + gzip.compress(body, compresslevel=1)
        free_bytes = shutil.disk_usage(self.directory).free - len(content)
        if (
            free_bytes < LOW_DISK_BYTES
            and free_bytes < self._compute_size_bytes() + len(content)
        ):
            raise self._build_full_error()
        temporary_path = (
            self.directory / f"{time.time_ns():020}-{uuid4().hex[:8]}.draft"
        )
        try:
            with temporary_path.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            temporary_path.unlink(missing_ok=True)
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise self._build_full_error() from error
            raise
        return temporary_path.rename(temporary_path.with_suffix(".batch"))

    def list_pending(self) -> list[Path]:
        """Return the paths of the undelivered batches, oldest first."""
        return sorted(self.directory.glob("*.batch"))

    def read(self, path: Path) -> SpooledBatch | None:
        """Return the batch at `path`, or None if its header is invalid."""
        header, _, gzipped_body = path.read_bytes().partition(b"\n")
        try:
            metadata = json.loads(header)
            return SpooledBatch(
                Stream(metadata["stream"]),
                metadata["query"],
                gzipped_body,
                metadata["version"] > 1 and metadata["is_sensor_report"],
            )
        except KeyError, TypeError, ValueError:
            return None

    def mark_refused(self, path: Path) -> Path:
        """Rename a permanently refused batch to `.refused`, so that it blocks no
        others.
        """
        return path.rename(path.with_suffix(".refused"))

    def _compute_size_bytes(self) -> int:
        size_bytes = 0
        for path in self.directory.iterdir():
            # Another thread may have delivered and deleted it.
            with suppress(FileNotFoundError):
                size_bytes += path.stat().st_size
        return size_bytes

    def _build_full_error(self) -> SpoolFullError:
        message = (
            "the disk is nearly full; free some space, or deliver the spooled batches"
        )
        return SpoolFullError(message, location=str(self.directory))
