"""Merges chunks into one stream, regardless of repeats and order of arrival."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from carelens.core.samples import Samples, concatenate_samples
from carelens_services.telemetry.samples.codec import encode_texts


def merge_samples(parts: Sequence[Samples]) -> Samples:
    """Drops repeats: rows equal in time and in every value. Each part is in time order.

    Different rows that share a time all stay, in the order in which they were sent.
    """
    combined = concatenate_samples(parts)
    if (np.diff(combined.time_us) > 0).all():
        return combined
    by_time = np.argsort(combined.time_us, kind="stable")
    same_as_next = np.diff(combined.time_us[by_time]) == 0
    is_tied = np.append(same_as_next, False) | np.append(False, same_as_next)
    tied_indices = by_time[is_tied]
    if not len(tied_indices):
        return combined.select_rows(by_time)

    rank = np.concatenate([_rank_among_ties(part.time_us) for part in parts])
    tied_indices = tied_indices[np.argsort(-rank[tied_indices], kind="stable")]
    _, distinct = np.unique(
        _compute_row_keys(combined.select_rows(tied_indices)), return_index=True
    )
    retained_indices = np.concatenate([by_time[~is_tied], tied_indices[distinct]])
    return combined.select_rows(
        retained_indices[
            np.lexsort((rank[retained_indices], combined.time_us[retained_indices]))
        ]
    )


def _rank_among_ties(time_us: NDArray[np.int64]) -> NDArray[np.intp]:
    return np.arange(len(time_us)) - np.searchsorted(time_us, time_us)


def _compute_row_keys(samples: Samples) -> NDArray[np.void]:
    """Return a byte key for each row. Keys are equal exactly when rows are."""
    columns = [*samples.time_us.view(np.uint32).reshape(-1, 2).T]
    for name in sorted(samples.numbers):
        # Adding zero turns -0.0 into 0.0; NaN has many bit patterns, infinity one.
        values = np.nan_to_num(samples.numbers[name] + np.float32(0), nan=np.inf)
        columns.append(values.view(np.uint32))
    columns += [encode_texts(samples.texts[name])[1] for name in sorted(samples.texts)]
    return np.column_stack(columns).view(f"V{4 * len(columns)}")[:, 0]
