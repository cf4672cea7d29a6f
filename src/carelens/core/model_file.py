"""The model file: a zip of a JSON manifest and NumPy arrays, never a pickle."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from compression.zstd import ZstdError
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from carelens.core.errors import InputError
from carelens.core.serialization import (
    INTEGER,
    JSON_OBJECT,
    STRING,
    Arrays,
    Codec,
    StoredFieldError,
)

_MANIFEST = "manifest.json"
_ARCHIVE_ERRORS = (
    EOFError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
    ZstdError,
)


@dataclass(frozen=True, eq=False)
class ModelFile:
    """`version` identifies the layout of `metadata` and `arrays`, per `kind`."""

    kind: str
    version: int
    metadata: Mapping[str, Any]
    arrays: Arrays = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        """Equal models give equal bytes: the archive holds no modification time."""
        manifest = {"kind": self.kind, "version": self.version, "facts": self.metadata}
        members = {_MANIFEST: json.dumps(manifest, allow_nan=False).encode()}
        for name, array in self.arrays.items():
            member = io.BytesIO()
            np.save(member, array, allow_pickle=False)
            members[f"{name}.npy"] = member.getvalue()
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_ZSTANDARD)
        return output.getvalue()

    def read_field[T](self, key: str, codec: Codec[T]) -> T:
        return codec.decode_field(self.metadata, key, self.arrays)

    def read_metadata[T](self, codec: Codec[T]) -> T:
        return codec.decode(self.metadata, self.arrays)

    def read_array(self, name: str) -> NDArray[Any]:
        if name not in self.arrays:
            raise StoredFieldError(name, "the array is missing")
        return self.arrays[name]


@contextmanager
def open_model_file(data: bytes, kind: str, newest_version: int) -> Iterator[ModelFile]:
    """Parse `data`. A StoredFieldError in the block is re-raised as an InputError."""
    try:
        file = _parse_archive(data)
    except (*_ARCHIVE_ERRORS, KeyError, StoredFieldError) as error:
        message = f"cannot load {kind} model: not a model file, or a damaged one"
        raise InputError(f"{message} ({type(error).__name__})") from error
    if file.kind != kind:
        raise InputError(f"cannot load {kind} model: its kind is {file.kind!r}")
    prefix = f"cannot load {kind} model (format version {file.version})"
    if file.version > newest_version:
        message = (
            f"this release reads versions up to {newest_version}; upgrade Carelens"
        )
        raise InputError(f"{prefix}: {message}")
    try:
        yield file
    except StoredFieldError as error:
        raise InputError(f"{prefix}: {error}") from error


def _parse_archive(data: bytes) -> ModelFile:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        manifest = json.loads(archive[_MANIFEST])
        arrays = {name: archive[name] for name in archive if name != _MANIFEST}
    return ModelFile(
        STRING.decode_field(manifest, "kind", arrays),
        INTEGER.decode_field(manifest, "version", arrays),
        JSON_OBJECT.decode_field(manifest, "facts", arrays),
        arrays,
    )
