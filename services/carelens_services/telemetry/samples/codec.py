"""The stored forms of a chunk. Both are lossless at float32 and microseconds.

A chunk is one version byte and then a zstd frame that holds the header's length (4
bytes), a JSON header, the times, each number channel (float32) and each text channel
(uint32 indexes into the header's vocabulary). Everything is little-endian.

Version 1 is fast to write, so ingest uses it. Its times are differences (int64), and
each array is stored byte plane by byte plane.

Version 2 is half the size, so compaction uses it. Each array is a standalone Pcodec
file, preceded by its length (4 bytes). A number channel is two arrays: the indexes of
its NaNs (uint32), and its other values.
"""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from compression import zstd
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json
lazy from pcodec import ChunkConfig, standalone

from carelens.core.samples import Samples

FAST_VERSION, COMPACT_VERSION = 1, 2
_ZSTD_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.checksum_flag: True,
    zstd.CompressionParameter.compression_level: 1,
}
# On wearable data Pcodec's default, 8, takes half as long again and saves 4%.
_PCODEC_LEVEL = 4


def encode_chunk(samples: Samples) -> bytes:
    """Encode `samples` in version 1."""
    steps = samples.time_us.astype("<i8")
    steps[1:] -= samples.time_us[:-1]
    header, codes = _encode_header(samples)
    blocks = (
        _to_byte_planes([steps], "<i8"),
        _to_byte_planes([*samples.numbers.values()], "<f4"),
        _to_byte_planes(codes, "<u4"),
    )
    return _compress_blocks(FAST_VERSION, [_prefix_length(header), *blocks])


def encode_compact_chunk(samples: Samples) -> bytes:
    """Encode `samples` in version 2."""
    header, codes = _encode_header(samples)
    arrays: list[NDArray[Any]] = [samples.time_us.astype(np.int64)]
    for values in samples.numbers.values():
        # Sensors with independent clocks leave NaNs, which would spoil delta encoding.
        is_missing = np.isnan(values)
        arrays.append(np.flatnonzero(is_missing).astype(np.uint32))
        arrays.append(values[~is_missing].astype(np.float32))
    config = ChunkConfig(compression_level=_PCODEC_LEVEL)
    blocks = (standalone.simple_compress(array, config) for array in (*arrays, *codes))
    return _compress_blocks(COMPACT_VERSION, map(_prefix_length, (header, *blocks)))


def decode_chunk(data: bytes) -> Samples:
    if data[0] not in (FAST_VERSION, COMPACT_VERSION):
        raise ValueError(
            f"cannot load chunk (format version {data[0]}): this release reads "
            f"versions up to {COMPACT_VERSION}; upgrade Carelens"
        )
    body = io.BytesIO(zstd.decompress(data[1:]))
    header = json.loads(_read_block(body))
    iter_arrays = _iter_fast_arrays if data[0] == FAST_VERSION else _iter_compact_arrays
    arrays = iter_arrays(body, header)
    return Samples(
        next(arrays),
        {name: next(arrays) for name in header["numbers"]},
        {
            name: np.array(texts, object)[next(arrays)]
            for name, texts in header["texts"].items()
        },
    )


def encode_texts(texts: NDArray[np.object_]) -> tuple[list[str], NDArray[np.uint32]]:
    """Return the sorted distinct texts, and each row's index into them."""
    text_list = texts.tolist()
    vocabulary = sorted(set(text_list))
    index = {text: code for code, text in enumerate(vocabulary)}
    return vocabulary, np.fromiter(map(index.get, text_list), np.uint32, len(text_list))


def _encode_header(samples: Samples) -> tuple[bytes, list[NDArray[np.uint32]]]:
    """Return the JSON header, and each text channel's indexes into its vocabulary."""
    vocabularies, codes = {}, []
    for name, texts in samples.texts.items():
        vocabularies[name], indexes = encode_texts(texts)
        codes.append(indexes)
    header = {
        "rows": len(samples),
        "numbers": [*samples.numbers],
        "texts": vocabularies,
    }
    return to_json(header), codes


def _compress_blocks(version: int, blocks: Iterable[bytes]) -> bytes:
    return bytes([version]) + zstd.compress(b"".join(blocks), options=_ZSTD_OPTIONS)


def _prefix_length(block: bytes) -> bytes:
    return len(block).to_bytes(4, "little") + block


def _read_block(body: io.BytesIO) -> bytes:
    return body.read(int.from_bytes(body.read(4), "little"))


def _to_byte_planes(arrays: Sequence[NDArray[Any]], dtype: str) -> bytes:
    if not arrays:
        return b""
    values = np.array(arrays, dtype)
    return values[..., np.newaxis].view(np.uint8).swapaxes(1, 2).tobytes()


def _iter_fast_arrays(body: io.BytesIO, header: Any) -> Iterator[NDArray[Any]]:
    def read_arrays(count: int, dtype: str) -> NDArray[Any]:
        row_count, width = header["rows"], np.dtype(dtype).itemsize
        planes = np.frombuffer(body.read(count * width * row_count), np.uint8)
        by_byte = planes.reshape(count, width, row_count).swapaxes(0, 1)
        return np.stack(list(by_byte), axis=2).view(dtype)[..., 0]

    yield np.cumsum(read_arrays(1, "<i8"))
    yield from read_arrays(len(header["numbers"]), "<f4")
    yield from read_arrays(len(header["texts"]), "<u4")


def _iter_compact_arrays(body: io.BytesIO, header: Any) -> Iterator[NDArray[Any]]:
    def read_array(dtype: type[np.generic]) -> NDArray[Any]:
        array = standalone.simple_decompress(_read_block(body))
        return np.empty(0, dtype) if array is None else array

    yield read_array(np.int64)
    for _ in header["numbers"]:
        is_present = np.ones(header["rows"], bool)
        is_present[read_array(np.uint32)] = False
        values = np.full(header["rows"], np.nan, np.float32)
        values[is_present] = read_array(np.float32)
        yield values
    for _ in header["texts"]:
        yield read_array(np.uint32)
