"""Serialises samples to the native CSV format."""

from collections.abc import Sequence
from datetime import tzinfo

import polars as pl

from carelens.core.clock import SECOND_US, from_us
from carelens.core.samples import Samples
from carelens.formats.csv_output import to_cell


def encode_samples_csv(
    samples: Samples,
    channels: Sequence[str] | None = None,
    *,
    header: bool = True,
    local_times: bool = False,
    zone: tzinfo | None = None,
    for_spreadsheet: bool = False,
) -> bytes:
    """Return `samples` as native CSV, without loss of precision.

    Times are seconds by default, dates without an offset if `local_times`, or dates
    with the UTC offset of `zone` if it is given.
    """
    columns = [
        _build_time_column(pl.Series("time", samples.time_us), local_times, zone)
    ]
    for name in [*samples.numbers, *samples.texts] if channels is None else channels:
        if name in samples.numbers:
            columns.append(pl.Series(name, samples.numbers[name], nan_to_null=True))
            continue
        texts = samples.texts[name].tolist() if name in samples.texts else []
        cell_by_text = {
            text: to_cell(text, for_spreadsheet) or None for text in set(texts)
        }
        cells = list(map(cell_by_text.get, texts)) or [None] * len(samples)
        columns.append(pl.Series(name, cells, pl.String))
    return pl.DataFrame(columns).write_csv(include_header=header).encode()


def _build_time_column(
    time_us: pl.Series, local_times: bool, zone: tzinfo | None
) -> pl.Series:
    if zone:
        datetimes = (from_us(value_us).astimezone(zone) for value_us in time_us)
        iso_times = [
            timestamp.isoformat(timespec="microseconds") for timestamp in datetimes
        ]
        return pl.Series("time", iso_times, pl.String)
    if local_times:
        return time_us.cast(pl.Datetime("us"))
    return time_us.cast(pl.Decimal(38, 6)) / SECOND_US
