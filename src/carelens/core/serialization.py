"""Codecs between values and stored JSON, with every stored key given explicitly.

A codec defines its own keys, so renaming an attribute does not change a stored format.
Decoding validates each value and reports the path of the first invalid field.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The arrays that are stored beside the JSON document, by name.
type Arrays = dict[str, NDArray[Any]]


class StoredFieldError(Exception):
    """A stored field is missing or invalid. `path` is dotted, outermost key first."""

    def __init__(self, path: str, message: str) -> None:
        super().__init__(f"invalid field {path!r}: {message}")
        self.path, self.message = path, message


@contextmanager
def add_field_path(key: object) -> Iterator[None]:
    """Re-raise a decoding error as a StoredFieldError whose path starts with `key`."""
    try:
        yield
    except StoredFieldError as error:
        raise StoredFieldError(f"{key}.{error.path}", error.message) from error
    except (TypeError, ValueError) as error:
        raise StoredFieldError(str(key), str(error)) from error


class Codec[T](ABC):
    @abstractmethod
    def encode(self, value: T, arrays: Arrays) -> Any:
        """Return the JSON form of `value`, adding its NumPy arrays to `arrays`."""

    @abstractmethod
    def decode(self, stored: Any, arrays: Arrays) -> T:
        """Raise StoredFieldError, TypeError or ValueError if `stored` is invalid."""

    def to_json(self, value: T) -> Any:
        """Encode a value whose codec stores no array outside the JSON document."""
        return self.encode(value, {})

    def decode_field(self, document: Any, key: str, arrays: Arrays) -> T:
        with add_field_path(key):
            if key not in _check_type(document, dict):
                raise ValueError("it is missing")
            return self.decode(document[key], arrays)


def _check_type(stored: Any, *types: type) -> Any:
    if not isinstance(stored, types):
        raise TypeError(f"expected {types[0].__name__}, got {type(stored).__name__}")
    return stored


@dataclass(frozen=True)
class ConverterCodec[T](Codec[T]):
    """A codec that encodes with `serialize` and decodes with `parse`."""

    json_types: tuple[type, ...]
    parse: Callable[[Any], T] = lambda stored: stored
    serialize: Callable[[T], Any] = lambda value: value

    def encode(self, value: T, arrays: Arrays) -> Any:
        return self.serialize(value)

    def decode(self, stored: Any, arrays: Arrays) -> T:
        return self.parse(_check_type(stored, *self.json_types))


def make_enum_codec[E: StrEnum](enum: type[E]) -> Codec[E]:
    return ConverterCodec((str,), enum)


class _NumberedArray(Codec[NDArray[Any]]):
    """An array stored beside the document, which holds the array's serial number."""

    def encode(self, value: NDArray[Any], arrays: Arrays) -> str:
        arrays[name := str(len(arrays))] = value
        return name

    def decode(self, stored: Any, arrays: Arrays) -> NDArray[Any]:
        if _check_type(stored, str) not in arrays:
            raise ValueError(f"array {stored!r} is missing")
        return arrays[stored]


STRING: Codec[str] = ConverterCodec((str,))
INTEGER: Codec[int] = ConverterCodec((int,))
NUMBER: Codec[float] = ConverterCodec((float, int))
BOOLEAN: Codec[bool] = ConverterCodec((bool,))
DATE: Codec[date] = ConverterCodec((str,), date.fromisoformat, date.isoformat)
JSON_OBJECT: Codec[dict[str, Any]] = ConverterCodec((dict,))
JSON_LIST: Codec[list[Any]] = ConverterCodec((list,))
INLINE_ARRAY: Codec[NDArray[Any]] = ConverterCodec((list,), np.array, np.ndarray.tolist)
ARRAY: Codec[NDArray[Any]] = _NumberedArray()


@dataclass(frozen=True)
class Nullable[T](Codec[T | None]):
    codec: Codec[T]

    def encode(self, value: T | None, arrays: Arrays) -> Any:
        return None if value is None else self.codec.encode(value, arrays)

    def decode(self, stored: Any, arrays: Arrays) -> T | None:
        return None if stored is None else self.codec.decode(stored, arrays)


@dataclass(frozen=True)
class SequenceOf[T](Codec[Sequence[T]]):
    """A JSON list of any length. It is decoded to a tuple."""

    codec: Codec[T]

    def encode(self, value: Sequence[T], arrays: Arrays) -> list[Any]:
        return [self.codec.encode(item, arrays) for item in value]

    def decode(self, stored: Any, arrays: Arrays) -> tuple[T, ...]:
        items = []
        for index, item in enumerate(_check_type(stored, list)):
            with add_field_path(index):
                items.append(self.codec.decode(item, arrays))
        return tuple(items)


@dataclass(frozen=True)
class Pair[A, B](Codec[tuple[A, B]]):
    first: Codec[A]
    second: Codec[B]

    def encode(self, value: tuple[A, B], arrays: Arrays) -> list[Any]:
        first, second = value
        return [self.first.encode(first, arrays), self.second.encode(second, arrays)]

    def decode(self, stored: Any, arrays: Arrays) -> tuple[A, B]:
        first, second = _check_type(stored, list)
        return self.first.decode(first, arrays), self.second.decode(second, arrays)


@dataclass(frozen=True)
class MappingOf[K: str, V](Codec[Mapping[K, V]]):
    """A JSON object whose keys are data, such as placements or room names."""

    key_codec: Codec[K]
    value_codec: Codec[V]

    def encode(self, value: Mapping[K, V], arrays: Arrays) -> dict[K, Any]:
        return {
            key: self.value_codec.encode(item, arrays) for key, item in value.items()
        }

    def decode(self, stored: Any, arrays: Arrays) -> dict[K, V]:
        decoded = {}
        for key, item in _check_type(stored, dict).items():
            with add_field_path(key):
                value = self.value_codec.decode(item, arrays)
                decoded[self.key_codec.decode(key, arrays)] = value
        return decoded


class Record[T](Codec[T]):
    """A JSON object. Each keyword maps an attribute of `cls` to (stored key, codec)."""

    def __init__(self, cls: type[T], /, **fields: tuple[str, Codec[Any]]) -> None:
        self._cls, self._fields = cls, fields

    @property
    def keys(self) -> list[str]:
        return [key for key, _ in self._fields.values()]

    def encode(self, value: T, arrays: Arrays) -> dict[str, Any]:
        return {
            key: codec.encode(getattr(value, attribute), arrays)
            for attribute, (key, codec) in self._fields.items()
        }

    def decode(self, stored: Any, arrays: Arrays) -> T:
        values = {
            attribute: codec.decode_field(stored, key, arrays)
            for attribute, (key, codec) in self._fields.items()
        }
        return self._cls(**values)


STRINGS = SequenceOf(STRING)
