"""Detection of files that a recorder has finished writing. The files are not moved."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from carelens.formats.archives import DATA_SUFFIXES


class DirectoryWatcher:
    def __init__(self, directory: Path, marker_directory: Path) -> None:
        self._directory, self._marker_directory = directory, marker_directory
        self._previous_versions: set[str] = set()
        marker_directory.mkdir(parents=True, exist_ok=True)

    def iter_finished_files(self) -> Iterator[Path]:
        """Yield the files that are unchanged since the previous call.

        Each version of a file is yielded once, even across restarts.
        """
        paths_by_version = {}
        for path in sorted(self._directory.iterdir()):
            if path.name.lower().endswith((*DATA_SUFFIXES, ".zip")) and path.is_file():
                # A recorder may rename its temporary file.
                with suppress(FileNotFoundError):
                    paths_by_version[_compute_file_version(path)] = path
        for version, path in paths_by_version.items():
            if (
                version in self._previous_versions
                and not (self._marker_directory / version).exists()
            ):
                yield path
                (self._marker_directory / version).touch()
        self._previous_versions = set(paths_by_version)


def _compute_file_version(path: Path) -> str:
    file_stat = path.stat()
    signature = repr((path.name, file_stat.st_size, file_stat.st_mtime_ns))
    return hashlib.sha256(signature.encode()).hexdigest()
