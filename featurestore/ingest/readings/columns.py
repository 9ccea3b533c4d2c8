"""A column of values for all the rows of an ingest, of which one piece is in memory at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from featurestore.arrays import Integers
from featurestore.readers.chunks import Load
from featurestore.readers.table import Table

Change = Callable[[pl.Series], pl.Series]


@dataclass(frozen=True)
class Column:
    """It has a piece for each part of its table, or of its tables."""

    dtype: pl.DataType
    pieces: Sequence[Callable[[], object]]  # each gives a Series, or an Arrow array

    @classmethod
    def of_text(cls, pieces: Sequence[Load]) -> "Column":
        return cls(pl.String(), pieces)

    @classmethod
    def of_numbers(cls, pieces: Sequence[Load]) -> "Column":
        return cls(pl.Float64(), pieces)

    @classmethod
    def empty(cls, sizes: Iterable[int]) -> "Column":
        return cls(pl.Null(), [partial(pl.Series([None]).clear, size) for size in sizes])

    @classmethod
    def spread(cls, values: pl.Series, codes: Integers, table: Table) -> "Column":
        """A table's column, given the index in `values` for each of its rows."""
        shares = np.split(codes, np.cumsum(table.sizes[:-1], dtype=np.int64))
        return cls(values.dtype, [table.shelf.put(values.gather(own).to_arrow()) for own in shares])

    @classmethod
    def joined(cls, columns: Sequence["Column"]) -> "Column":
        """One after another. They are text unless all that have values have one type."""
        types = {column.dtype for column in columns if column.dtype != pl.Null} or {pl.Float64()}
        pieces = [piece for column in columns for piece in column.pieces]
        return cls(types.pop() if len(types) == 1 else pl.String(), pieces)

    def piece(self, index: int) -> pl.Series:
        return pl.Series(self.pieces[index]()).cast(self.dtype)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[pl.Series]:
        return map(self.piece, range(len(self.pieces)))

    def changed(self, change: Change, dtype: pl.DataType) -> "Column":
        """The change is made whenever a piece is fetched."""
        indices = range(len(self.pieces))
        return Column(dtype, [partial(self._changed, change, index) for index in indices])

    def _changed(self, change: Change, index: int) -> pl.Series:
        return change(self.piece(index))

    def has_values(self) -> bool:
        return self.dtype != pl.Null and any(piece.count() for piece in self)
