"""The claims of any number of rows, in eight bytes a row.

Many readers read the same words, so a large study makes few different claims, in few passes. Each
row is kept as the number of its claim and the number of its pass. What needs the rows themselves
gets them in batches.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featurestore.arrays import Integers
from featurestore.ingest.options import Rewrites
from featurestore.ingest.placing.claims import Claims, claim_columns, places_of
from featurestore.ingest.placing.roles import Roles, parts
from featurestore.readers import chunks
from featurestore.readers.table import Table

Codes = NDArray[np.uint32]
Where = slice | Integers

PASS_ROLES = ("reader", "trial")
_COUNTS = ("row", "n_rows")


@dataclass(frozen=True)
class Coded:
    """A long frame as its different rows, and for each of its own rows the index of one."""

    frame: pl.DataFrame  # in order, with the first `row` that is like each, and `n_rows`
    codes: Codes

    def at(self, rows: Where) -> pl.DataFrame:
        return self.frame.drop(_COUNTS)[pl.Series(self.codes[rows])]


class Codebook:
    """Makes a `Coded` of a frame that comes in pieces, in any order."""

    def __init__(self, n_rows: int) -> None:
        self._codes = np.zeros(n_rows, dtype=np.uint32)
        self._known = pl.DataFrame()
        self._waiting: list[tuple[pl.DataFrame, Where, Codes | None]] = []
        self._height = 0

    def add(self, frame: pl.DataFrame, rows: Where, spread: Codes | None = None) -> None:
        """The values of some rows. `spread` picks a row of the frame for each, if they share."""
        self._waiting.append((frame, rows, spread))
        self._height += frame.height if spread is None else len(spread)
        if self._height >= chunks.BATCH_ROWS:
            self._look_up()

    def _look_up(self) -> None:
        frame = pl.concat([frame for frame, _, _ in self._waiting], rechunk=True)
        codes = self._known_codes(frame)
        if codes.has_nulls():
            # Text that is picked from a frame would keep all of that frame's in memory.
            new = pl.DataFrame(frame.filter(codes.is_null()).unique().to_arrow())
            self._known = pl.concat([self._known, new], rechunk=True) if self._known.width else new
            codes = self._known_codes(frame)
        found, start = codes.to_numpy(), 0
        for piece, rows, spread in self._waiting:
            own = found[start : (start := start + piece.height)]
            self._codes[rows] = own if spread is None else own[spread]
        self._waiting, self._height = [], 0

    def _known_codes(self, frame: pl.DataFrame) -> pl.Series:
        if not self._known.width:
            return pl.repeat(None, frame.height, dtype=pl.UInt32, eager=True)
        known = self._known.with_row_index("code")
        found = frame.join(known, frame.columns, "left", nulls_equal=True, maintain_order="left")
        return found["code"]

    def finish(self) -> Coded:
        if self._waiting:
            self._look_up()
        codes, size = self._codes, self._known.height
        first, counts = np.full(size, len(codes), np.uint32), np.zeros(size, np.uint32)
        for rows in stretches(len(codes)):
            np.minimum.at(first, codes[rows], np.arange(rows.start, rows.stop, dtype=np.uint32))
            np.add.at(counts, codes[rows], np.uint32(1))
        order = np.argsort(first)
        rank = np.argsort(order).astype(np.uint32)
        for rows in stretches(len(codes)):
            codes[rows] = rank[codes[rows]]
        frame = self._known.with_columns(row=pl.Series(first), n_rows=pl.Series(counts))
        return Coded(frame[order], codes)


def stretches(n_rows: int) -> Iterator[slice]:
    """All the rows, a batch at a time."""
    size = chunks.BATCH_ROWS
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def batch_numbers(sizes: Integers) -> Integers:
    """For groups of rows with these sizes, the batch that takes each of them whole."""
    starts = np.cumsum(sizes, dtype=np.int64) - sizes
    numbers = np.unique(starts // chunks.BATCH_ROWS, return_inverse=True)[1]
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


def rows_of_batches(numbers: Integers) -> Iterator[Integers]:
    """The rows of each batch, given the batch of each row."""
    return (np.flatnonzero(numbers == number) for number in range(int(numbers.max(initial=0)) + 1))


@dataclass(frozen=True)
class Tally:
    """What `Claims` holds. A pass is what a file has of one reader's trial."""

    said: Coded  # the columns that point to a word
    passes: Coded  # `file`, `reader` and `trial`
    line_jumps: tuple[Integers, Integers]  # from each of these rows on, line - row is this
    place: Callable[[int], str]

    @classmethod
    def of(cls, claims: Claims) -> "Tally":
        frame, n_rows = claims.frame, claims.frame.height
        of_passes = [name for name in ("file", *PASS_ROLES) if claims.has(name)]
        said, passes = Codebook(n_rows), Codebook(n_rows)
        said.add(frame.drop("row", "line", *of_passes), slice(n_rows))
        passes.add(frame.select(of_passes), slice(n_rows))
        jumps = _line_jumps([frame["line"].to_numpy()])
        return cls(said.finish(), passes.finish(), jumps, claims.place)

    def __len__(self) -> int:
        return len(self.said.codes)

    def has(self, role: str) -> bool:
        return role in self.said.frame.columns or role in self.passes.frame.columns

    @property
    def distinct(self) -> Claims:
        """Each different claim, whoever made it, with its first `row` and its `n_rows`."""
        return Claims(self.said.frame, self.place)

    def with_distinct(self, claims: Claims) -> "Tally":
        """With the columns of those claims changed, or added to."""
        return replace(self, said=Coded(claims.frame, self.said.codes))

    def at(self, rows: Integers) -> Claims:
        """The claims of some rows. `claim` is the index of each in `distinct`."""
        starts, shifts = self.line_jumps
        frame = self.said.at(rows).hstack(self.passes.at(rows))
        frame = frame.with_columns(
            row=pl.Series(rows, dtype=pl.UInt32),
            line=pl.Series(rows + shifts[np.searchsorted(starts, rows, "right") - 1]),
            claim=pl.Series(self.said.codes[rows]),
        )
        return Claims(frame, self.place)

    def batches(self) -> Iterator[Claims]:
        """The claims of all rows. A batch has whole passes, and none of an earlier file."""
        numbers = batch_numbers(self.passes.frame["n_rows"].to_numpy())
        return map(self.at, rows_of_batches(numbers[self.passes.codes]))

    def with_columns(self, of_batch: Callable[[Claims], pl.DataFrame]) -> "Tally":
        """With columns that depend on more than a row's own claim, and all go to one side."""
        book = Codebook(len(self))
        for batch in self.batches():
            added, rows = of_batch(batch), batch.frame["row"].to_numpy()
            side = "passes" if added.columns[0] in ("file", *PASS_ROLES) else "said"
            book.add(added.with_columns(was=pl.Series(getattr(self, side).codes[rows])), rows)
        new = book.finish()
        old = getattr(self, side).frame.drop(*new.frame.columns, strict=False)
        frame = new.frame.drop("was").hstack(old[new.frame["was"]] if old.width else [])
        changed = Coded(frame, new.codes)
        return replace(self, passes=changed) if side == "passes" else replace(self, said=changed)


def read_tally(tables: Sequence[Table], roles: Sequence[Roles], rewrites: Rewrites) -> Tally:
    """`read_claims`, for tables of any length."""
    n_rows = sum(map(len, tables))
    said, passes, start = Codebook(n_rows), Codebook(n_rows), 0
    for file, (table, own) in enumerate(zip(tables, roles, strict=True)):
        of_passes = [own[role] for role in PASS_ROLES if role in own]
        of_words = [own[role] for role in Claims.WORD_ROLES if role in own]
        words, word_of = distinct_rows(table, of_words)
        people, person_of = distinct_rows(table, of_passes)
        by_role = {role: people if role in PASS_ROLES else words for role in own}
        columns = claim_columns(by_role, own, rewrites)
        whose = {"file": pl.repeat(file, len(people), dtype=pl.UInt32, eager=True)}
        whose |= {role: columns.pop(role) for role in PASS_ROLES if role in own}
        rows = slice(start, start := start + len(table))
        said.add(pl.DataFrame(columns), rows, word_of)
        passes.add(pl.DataFrame(whose), rows, person_of)
    jumps = _line_jumps(part.lines for table in tables for part in table.parts(()))
    return Tally(said.finish(), passes.finish(), jumps, places_of(tables))


def distinct_rows(table: Table, headers: Collection[str]) -> tuple[Table, Codes]:
    """Rows that have between them whatever the table has under these headers, each where it first
    occurs; and for each of the table's rows, the index of one that is like it.

    So whatever is worked out from the set of a column's cells needs only those rows.
    """
    named = {part for header in headers for part in parts(header, table.columns)}
    names = [name for name in table.columns if name in named]
    if len(table.sizes) == 1:
        return next(table.parts(names)), np.arange(len(table), dtype=np.uint32)
    if not names:
        return table.head(1), np.zeros(len(table), dtype=np.uint32)
    book, start = Codebook(len(table)), 0
    for part in table.parts(names):
        cells = part.cells.rename_columns([str(at) for at in range(len(names))])
        book.add(pl.DataFrame(cells), slice(start, start := start + len(part)))
    found = book.finish()
    return table.excerpt(found.frame["row"].to_numpy().astype(np.int64), names), found.codes


def _line_jumps(pieces: Iterable[Integers]) -> tuple[Integers, Integers]:
    starts, shifts, start = [], [], 0
    for lines in pieces:
        shift = lines - np.arange(start, start + len(lines))
        jumps = np.flatnonzero(np.diff(shift, prepend=shift[:1] - 1))
        starts.append(jumps + start)
        shifts.append(shift[jumps])
        start += len(lines)
    return np.concatenate(starts), np.concatenate(shifts)
