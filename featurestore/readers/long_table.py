"""A table that may not fit in memory: its cells are on a shelf, a column of each part apart."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from featurestore.readers.chunks import Load, Shelf
from featurestore.readers.table import Lines, Table


@dataclass(frozen=True)
class Part:
    """Some consecutive rows."""

    size: int
    lines: Load
    columns: Sequence[Load]

    def without(self, rows: Lines) -> "Part":
        keep = pa.array(np.isin(np.arange(self.size), rows, invert=True))
        lines, *columns = (partial(_filtered, load, keep) for load in (self.lines, *self.columns))
        return Part(keep.true_count, lines, columns)


def _filtered(load: Load, keep: pa.Array) -> pa.Array:
    return load().filter(keep)


def _picked(array: pa.Array, rows: Lines | slice) -> pa.Array:
    return array[rows] if isinstance(rows, slice) else array.take(rows)


@dataclass(frozen=True)
class LongTable:
    """Code that takes an `AnyTable` goes by the methods that this shares with `Table`."""

    about: Table
    """Its name, delimiter and so on, with no cells."""
    columns: list[str]
    stored: Sequence[Part]
    shelf: Shelf

    @property
    def name(self) -> str:
        return self.about.name

    @property
    def decimal(self) -> str | None:
        return self.about.decimal

    @property
    def delimiter(self) -> str | None:
        return self.about.delimiter

    @property
    def levels(self) -> Mapping[str, tuple[str, ...]]:
        return self.about.levels

    @property
    def sizes(self) -> list[int]:
        return [part.size for part in self.stored]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(self.sizes)]

    def __len__(self) -> int:
        return self._starts[-1]

    def pieces(self, name: str) -> list[Load]:
        position = self.columns.index(name)
        return [part.columns[position] for part in self.stored]

    def parts(self, names: Collection[str]) -> Iterator[Table]:
        chosen = self._only(names)
        return (replace(chosen, stored=[part]).whole() for part in chosen.stored)

    def place(self, row: int) -> str:
        index = bisect_right(self._starts, row) - 1
        line = self.stored[index].lines()[row - self._starts[index]].as_py()
        return f"{self.name}, {self.about.unit} {line}"

    def cell(self, name: str, row: int) -> str:
        index = bisect_right(self._starts, row) - 1
        return str(self.pieces(name)[index]()[row - self._starts[index]].as_py())

    def whole(self) -> Table:
        """All of it, in memory."""
        return self._table((part, slice(None)) for part in self.stored)

    def between(self, start: int, stop: int) -> Table:
        """A stretch of its rows, as a table of their own."""
        stretches = self._spread(np.arange(start, min(stop, len(self))))
        return self._table((part, slice(own[0], own[-1] + 1)) for part, own in stretches)

    def excerpt(self, rows: Lines, names: Collection[str]) -> "Excerpt":
        """Some columns of some rows, which are given in rising order."""
        chosen = self._only(names)
        found = chosen._table(chosen._spread(rows))
        return Excerpt(**vars(found), origin=self, rows=rows)

    def select(self, positions: Sequence[int]) -> "LongTable":
        stored = [replace(p, columns=[p.columns[at] for at in positions]) for p in self.stored]
        return replace(self, columns=[self.columns[at] for at in positions], stored=stored)

    def without(self, rows: Any) -> "LongTable":
        """Less the rows at these rising positions."""
        shares = _shares(np.asarray(rows, dtype=np.int64), self.sizes)
        stored = [
            part.without(own) if len(own) else part
            for part, own in zip(self.stored, shares, strict=True)
        ]
        return replace(self, stored=[part for part in stored if part.size])

    def _only(self, names: Collection[str]) -> "LongTable":
        return self.select([at for at, name in enumerate(self.columns) if name in names])

    def _spread(self, rows: Lines) -> Iterator[tuple[Part, Lines]]:
        pairs = zip(self.stored, _shares(rows, self.sizes), strict=True)
        return ((part, own) for part, own in pairs if len(own))

    def _table(self, wanted: Iterable[tuple[Part, Lines | slice]]) -> Table:
        found = [
            [_picked(load(), rows) for load in (part.lines, *part.columns)] for part, rows in wanted
        ]
        lines, *columns = (
            pa.chunked_array([arrays[at] for arrays in found], pa.string() if at else pa.int64())
            for at in range(1 + len(self.columns))
        )
        cells = pa.table(columns, names=self.columns)
        return replace(self.about, cells=cells, lines=lines.to_numpy())


AnyTable = Table | LongTable


@dataclass(frozen=True)
class Excerpt(Table):
    """Rows of a long table. Their numbers are read as the whole of each column shows."""

    origin: LongTable = field(kw_only=True)
    rows: Lines = field(kw_only=True)

    def share_of(self, pieces: Sequence[Load]) -> pa.Array:
        """These rows of a column that has a piece for each part of the origin."""
        pairs = zip(pieces, _shares(self.rows, self.origin.sizes), strict=True)
        found = [load().take(own) for load, own in pairs if len(own)]
        return pa.concat_arrays(found) if found else pieces[0]()[:0]


def excerpts(
    tables: Sequence[AnyTable], rows: Any, names: Sequence[Collection[str]]
) -> list[Table]:
    """At least these columns of each table, at rising rows that are counted on through them."""
    shares = _shares(np.asarray(rows, dtype=np.int64), list(map(len, tables)))
    return [
        table.excerpt(own, wanted) if isinstance(table, LongTable) else table.take(own)
        for table, own, wanted in zip(tables, shares, names, strict=True)
    ]


def _shares(rows: Lines, sizes: Sequence[int]) -> list[Lines]:
    """Rising positions, counted anew within each part."""
    starts = [0, *accumulate(sizes)]
    shares = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    return [own - start for own, start in zip(shares, starts[:-1], strict=False)]
