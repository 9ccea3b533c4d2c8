"""Windows of word ids, dealt out on disk so that each partition can be counted by itself.

A window's partition depends only on its last two words. All the n-grams of order 2 and up that
end a window therefore meet in one partition, and no counts need merging afterwards.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from featurestore.counts.vocabulary import Ids
from featurestore.store.base.files import replacing
from featurestore.store.tables.ngrams import END_ID, START_ID

PARTITION_ROWS = 200_000  # an array of this size stays in the processor's cache
MAX_PARTITIONS = 2**14
WRITTEN_ROWS = 2**14


@dataclass(frozen=True)
class Partitioning:
    """Rare next-to-last words share a partition; a common one has several, by the last word."""

    first: NDArray[np.uint16]
    width: NDArray[np.uint16]

    @classmethod
    def of(cls, word_counts: NDArray[np.int64]) -> "Partitioning":
        counts = np.where(np.arange(len(word_counts)) == END_ID, 0, word_counts)
        rows = max(PARTITION_ROWS, int(counts.sum()) // MAX_PARTITIONS + 1)
        first = (np.cumsum(counts) - counts) // rows
        return cls(first.astype(np.uint16), np.maximum(counts // rows, 1).astype(np.uint16))

    @property
    def size(self) -> int:
        return int((self.first + self.width).max())

    def numbers(self, stream: Ids) -> NDArray[np.uint16]:
        """The partition of each pair of neighbours. Padding goes to one past the last."""
        before, last = stream[:-1].astype(np.intp), stream[1:]
        numbers = self.first.take(before) + last.astype(np.uint16) % self.width.take(before)
        numbers[last == START_ID] = self.size
        return numbers


def window_schema(order: int) -> pa.Schema:
    """w1 to wN."""
    return pa.schema([(f"w{k}", pa.int32()) for k in range(1, order + 1)])


def window_batch(windows: Ids) -> pa.RecordBatch:
    """Rows of ids as Arrow columns."""
    return pa.record_batch(list(np.ascontiguousarray(windows.T)), window_schema(windows.shape[1]))


def write_run(stream: Ids, order: int, partitioning: Partitioning, path: Path) -> None:
    """Write the offset of each partition, then a stream's windows in partition order."""
    numbers = partitioning.numbers(stream[order - 2 :])
    positions = np.argsort(numbers, kind="stable")
    firsts = np.arange(partitioning.size + 1, dtype=np.uint16)
    offsets = np.searchsorted(numbers, firsts, sorter=positions)
    positions = positions[: offsets[-1]]
    with replacing(path) as temporary, temporary.open("wb") as file:
        offsets.astype(np.int64).tofile(file)
        for start in range(0, len(positions), WRITTEN_ROWS):
            some = positions[start : start + WRITTEN_ROWS]
            file.write(np.stack([stream[k:].take(some) for k in range(order)], axis=1).data)


def run_offsets(runs: Sequence[Path], partitions: int) -> NDArray[np.int64]:
    """For each run, the row at which each partition starts, and then the number of rows."""
    return np.array([np.fromfile(run, np.int64, partitions + 1) for run in runs])


def read_partition(
    runs: Sequence[Path], offsets: NDArray[np.int64], order: int, number: int
) -> Iterator[Ids]:
    """One partition's windows, run by run."""
    for run, (start, end) in zip(runs, offsets[:, number : number + 2].tolist(), strict=True):
        rows, skipped = end - start, offsets[0].nbytes + 4 * order * start
        yield np.fromfile(run, np.int32, order * rows, offset=skipped).reshape(rows, order)


def cut_runs(runs: Sequence[Path], offsets: NDArray[np.int64], order: int, number: int) -> None:
    """Give back the disk of this partition and all later ones."""
    for run, start in zip(runs, offsets[:, number].tolist(), strict=True):
        os.truncate(run, min(run.stat().st_size, offsets[0].nbytes + 4 * order * start))
