"""Every order's counts from one sort of the longest windows.

Sorted from their last words backwards, windows that end in the same k words stand together. Each
k-gram is then a run of rows, and its distinct predecessors are the (k + 1)-grams inside that run.
Pibiri and Venturini (2019) likewise get all of Kneser-Ney's counts from one sorted order.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from featurestore.counts.vocabulary import Ids
from featurestore.store.tables.ngrams import START_ID

BYTES_PER_ID = 32  # of memory, at the fullest moment


def sorted_counts(windows: Ids) -> Iterator[tuple[int, pa.Table]]:
    """Each order from the highest down to 2, with the rows that `queries.final_query` gives."""
    rows, order = windows.shape
    # The next-to-last word goes first, as a partition has few of those.
    places = [order - 2, order - 1, *range(order - 3, -1, -1)]
    by_place, shared = _sorted([np.ascontiguousarray(windows[:, place]) for place in places])
    columns = [by_place[places.index(place)] for place in range(order)]

    starts = np.flatnonzero(shared < order)
    for k in range(order, 1, -1):
        if k < order:
            firsts = np.flatnonzero(shared.take(starts) < k)
            predecessors = np.diff(firsts, append=len(starts)).astype(np.int32)
            starts = starts.take(firsts)
        is_real = columns[1 - k].take(starts) != START_ID  # a second `<s>` is only padding
        real = starts[is_real]
        counts = {f"w{place}": ids.take(real) for place, ids in enumerate(columns[-k:], 1)}
        counts["n"] = np.diff(starts, append=rows)[is_real]
        if k < order:
            counts["predecessors"] = predecessors[is_real] * (counts["w1"] != START_ID)
        yield k, pa.table(counts)


def _sorted(columns: list[Ids]) -> tuple[list[Ids], NDArray[np.int8]]:
    """Columns with their rows in sorted order, and how many each row shares with the one before.

    Plain sorts of 64-bit keys are far quicker than `np.lexsort`. A key holds the row's rank so far
    and as many more columns as fit. Unless those are the last, it ends in the row's number.
    """
    rows = len(columns[0])
    done: list[Ids] = []
    keys, shared = np.zeros(rows, np.uint64), np.zeros(rows, np.int8)
    while columns and rows:
        lowest = [column.min() for column in columns]
        bits = [int(c.max() - low).bit_length() for c, low in zip(columns, lowest, strict=True)]
        ends = int(keys[-1]).bit_length() + np.cumsum(bits)
        row_bits = rows.bit_length() if ends[-1] > 64 else 0
        fitting = int(np.sum(ends + row_bits <= 64))
        for k in range(fitting):
            keys <<= bits[k]
            keys |= (columns[k] - lowest[k]).view(np.uint32)
        if row_bits:
            keys <<= row_bits
            keys |= np.arange(rows, dtype=np.uint64)
        keys.sort()

        for k in range(fitting):
            prefixes = keys >> (row_bits + sum(bits[k + 1 : fitting]))
            is_same = prefixes[1:] == prefixes[:-1]
            shared[1:] += is_same
            done.append((prefixes.astype(np.int32) & (2 ** bits[k] - 1)) + lowest[k])
        if columns := columns[fitting:]:
            moves = keys.view(np.int64) & (2**row_bits - 1)
            columns = [column.take(moves) for column in columns]
            keys[1:], keys[0] = np.cumsum(~is_same), 0
    return done + columns, shared


def can_sort(rows: int, order: int, types: int, memory_bytes: float) -> bool:
    """Whether the arrays fit in memory, and a rank, an id and a row's number in one key."""
    fits_key = 2 * rows.bit_length() + types.bit_length() <= 64
    return fits_key and rows * order * BYTES_PER_ID <= memory_bytes
