"""A table of text cells that remembers where each row came from."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from featurestore import limits
from featurestore.errors import FeaturestoreError, suggestion
from featurestore.readers.chunks import Load, Shelf

Lines = NDArray[np.int64]
Header = bool | Sequence[str]


@dataclass(frozen=True)
class Contrasts:
    """How an R file says that a factor is to be coded."""

    name: str
    """R's function, such as `contr.poly`, or `stored` for a matrix."""
    ordered: bool
    columns: tuple[str, ...] = ()
    matrix: tuple[tuple[float, ...], ...] = ()
    """A row for each level."""


@dataclass(frozen=True)
class Table:
    """Every cell is text, and only an empty one is null: `NA` and `007` may well be words."""

    name: str
    """The file, as messages should name it."""
    cells: pa.Table
    lines: Lines
    """The line (or row) of the file on which each row starts, from 1."""
    decimal: str | None = None
    """The decimal mark, where the format or the user has said what it is."""
    delimiter: str | None = None
    unit: str = "line"
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The levels, in order, of each column that the file declares to be a factor."""
    contrasts: Mapping[str, Contrasts] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return list(self.cells.column_names)

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, name: str) -> pa.Array:
        """One column as a single array."""
        if name not in self.columns:
            raise FeaturestoreError(
                f'{self.name} has no column "{name}". {suggestion(name, self.columns)}'
            )
        return self.cells[name].combine_chunks()

    def place(self, row: int) -> str:
        """A row's place for a message, such as `times.csv, line 7`."""
        return f"{self.name}, {self.unit} {self.lines[row]}"

    def cell(self, name: str, row: int) -> str:
        """The text of a filled cell."""
        return str(self.cells[name][row].as_py())

    @property
    def shelf(self) -> Shelf:
        """Where to keep what is made from its cells: in memory, as they are."""
        return Shelf()

    @property
    def sizes(self) -> list[int]:
        """The rows of each part. Only a `LongTable` has several."""
        return [len(self)]

    def parts(self, names: Collection[str]) -> Iterator["Table"]:
        """Each part, with at least these columns."""
        yield self

    def pieces(self, name: str) -> list[Load]:
        """For each part, the function that fetches its cells of one column."""
        return [lambda: self.column(name)]

    def take(self, rows: Any) -> Self:
        """The rows at these positions."""
        positions = np.asarray(rows, dtype=np.int64)
        return replace(self, cells=self.cells.take(positions), lines=self.lines[positions])

    def filter(self, mask: Any) -> Self:
        """The rows where a NumPy or Arrow mask is true."""
        if isinstance(mask, pa.Array | pa.ChunkedArray):
            mask = mask.fill_null(False)
        keep = np.asarray(mask, dtype=bool)
        if keep.all():
            return self
        return replace(self, cells=self.cells.filter(keep), lines=self.lines[keep])


def check_width(columns: int, name: str) -> None:
    """Refuse a table that is too wide before it is built."""
    if columns > limits.COLUMNS:
        raise FeaturestoreError(
            f"{name} has {columns:,} columns, and the limit is {limits.COLUMNS:,}. "
            "Check its delimiter and line ends, or save only the columns that you need."
        )


def check_cells(rows: int, columns: int, file_bytes: int, name: str) -> None:
    """Refuse a table that is nearly all empty cells, which its file implies and doesn't hold."""
    if rows * columns * limits.CELL_BYTES > limits.unpacked_bytes(file_bytes):
        raise FeaturestoreError(
            f"{name} has cells as far out as row {rows:,} and column {columns:,}, and is too small "
            "to fill them. Delete the rows and columns beyond the table."
        )
