"""The order in which random effects are eliminated, and their cross-products Z'WZ.

The *chain* is the largest grouping, then any large ones that it is nested in. Their blocks of Z'Z
stay diagonal as they are eliminated. The other groupings, and any smooths, are the *tail*,
one dense matrix.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from scipy import sparse

from featurestore.arrays import Floats, Integers
from featurestore.errors import FeaturestoreError
from featurestore.statistics.mixed.cells import Cells, DenseCells, SparseCells
from featurestore.statistics.mixed.effects import Grouping, RandomEffects

TAIL_COEFFICIENTS = 20_000  # 3.2 GB a copy
DENSE_CELLS = 2**25
DENSE_SHARE = 0.05  # of cells filled, above which BLAS beats sparse products
CACHED_CELLS = 2**17  # of the points that are evaluated together
CHAINED_SIZE = 64  # a smaller grouping costs less in the tail


@dataclass(frozen=True)
class Link:
    """A grouping of the chain, and how its levels lie in those of the next."""

    grouping: int
    width: int
    cells: Cells
    parent: Integers | None
    to_parent: sparse.csr_array | None

    def sum_by_parent(self, values: Floats, axis: int = 1) -> Floats:
        assert self.to_parent is not None
        by_level = np.moveaxis(values, axis, 0)
        summed = self.to_parent @ by_level.reshape(len(by_level), -1)
        return np.moveaxis(summed.reshape(len(summed), *by_level.shape[1:]), 0, axis)


@dataclass(frozen=True)
class CrossProducts:
    """Z'WZ. K counts the columns of the whole chain; levels are those of its first link."""

    chain: Floats  # points × levels × K × K
    cross: Floats  # points × K × cells
    tail: Floats


def _parents(child: Grouping, parent: Grouping) -> Integers | None:
    """The level of `parent` that holds each level of `child`, if there is just one."""
    holder = np.empty(child.levels, dtype=np.intp)
    holder[child.codes] = parent.codes
    return holder if np.array_equal(holder[child.codes], parent.codes) else None


def _chain(groupings: list[Grouping]) -> list[int]:
    order = sorted(range(len(groupings)), key=lambda index: -groupings[index].size)
    factors = [index for index in order if not groupings[index].smooth]
    if not (chain := factors[:1]):
        return []
    for index in factors[1:]:
        candidate = groupings[index]
        if candidate.size > CHAINED_SIZE and _parents(groupings[chain[-1]], candidate) is not None:
            chain.append(index)
    tail = sum(groupings[index].size for index in order if index not in chain)
    width = sum(groupings[index].width for index in chain)
    return chain if groupings[chain[0]].levels * width * tail <= DENSE_CELLS else chain[:1]


class Layout:
    """What about Z'WZ depends on neither the weights nor the variances."""

    def __init__(self, effects: RandomEffects) -> None:
        self.groupings = groupings = effects.groupings
        chain = _chain(groupings)
        rows = len(groupings[0].codes)
        no_head = Grouping(np.zeros(rows, np.intp), np.arange(1), np.empty((rows, 0)), False)
        self._head = groupings[chain[0]] if chain else no_head
        self._chain_columns = [column for index in chain for column in groupings[index].values.T]

        self.tail: dict[int, slice] = {}
        self.tail_size = 0
        self._tail_columns: list[tuple[Integers | int, Floats]] = []
        for index, grouping in enumerate(groupings):
            if index not in chain:
                first = self.tail_size + (0 if grouping.smooth else grouping.codes * grouping.width)
                self._tail_columns += [(first + a, v) for a, v in enumerate(grouping.values.T)]
                self.tail[index] = slice(self.tail_size, self.tail_size + grouping.size)
                self.tail_size += grouping.size
        if self.tail_size > TAIL_COEFFICIENTS:
            raise FeaturestoreError(
                f"Besides its largest grouping factor, the model has {self.tail_size:,} crossed "
                f"random effects, and the limit is {TAIL_COEFFICIENTS:,}. "
                "Drop a random slope or a grouping factor."
            )

        keys = [self._head.codes * self.tail_size + place for place, _ in self._tail_columns]
        self._cells = cells = self._choose_cells(keys, dense=len(chain) != 1)
        self._cell_of_row = [cells.locate(key) for key in keys]
        self.links: list[Link] = []
        for index, following in zip_longest(chain, chain[1:]):
            own, parent, to_parent = groupings[index], None, None
            if following is not None:
                parent = _parents(own, groupings[following])
                to_parent = sparse.csr_array((np.ones(own.levels), (parent, np.arange(own.levels))))
            own_cells = DenseCells(own.levels, self.tail_size) if self.links else cells
            self.links.append(Link(index, own.width, own_cells, parent, to_parent))

    @property
    def points_at_once(self) -> int:
        """A small model is all overhead, so it is evaluated at many points side by side."""
        by_column = int(np.prod(self._cells.shape)) + self._head.levels * self._head.width
        return 1 + CACHED_CELLS // (len(self._chain_columns) * by_column + self.tail_size**2)

    def _choose_cells(self, keys: Sequence[Integers], dense: bool) -> Cells:
        levels, columns = self._head.levels, self.tail_size
        if dense or columns <= CHAINED_SIZE:
            return DenseCells(levels, columns)
        filled = np.unique(np.concatenate(keys))
        fits = levels * columns * self._head.width <= DENSE_CELLS
        if fits and len(filled) > DENSE_SHARE * levels * columns:
            return DenseCells(levels, columns)
        return SparseCells(levels, columns, filled)

    def cross_products(self, weights: Floats | float = 1.0) -> CrossProducts:
        """Z'WZ for a diagonal W."""
        head, cells, size = self._head, self._cells, self.tail_size
        width = len(self._chain_columns)
        chain = np.empty((head.levels, width, width))
        cross = np.zeros((width, int(np.prod(cells.shape))))
        for a, column in enumerate(self._chain_columns):
            weighted = column * weights
            for b, other in enumerate(self._chain_columns[: a + 1]):
                chain[:, a, b] = chain[:, b, a] = np.bincount(head.codes, weighted * other)
            for cell, (_, other) in zip(self._cell_of_row, self._tail_columns, strict=True):
                cross[a] += np.bincount(cell, weighted * other, cross.shape[1])
        tail = np.zeros(size * size)
        for a, (place, column) in enumerate(self._tail_columns):
            for b, (other_place, other) in enumerate(self._tail_columns[: a + 1]):
                share = 0.5 if a == b else 1.0  # the transpose is added below
                entry, parts = place * size + other_place, column * other * (weights * share)
                np.add.at(tail, entry, parts if np.ndim(entry) else parts.sum())
        square = tail.reshape(size, size)
        rows = cross.reshape(1, width, *cells.shape)
        return CrossProducts(chain[None], rows, (square + square.T)[None])

    def wiggles(self, covariance: CrossProducts, solved: Sequence[Floats]) -> Floats | None:
        """The smooths' rows of PZ'WX, given by grouping, beside their block of P."""
        rows = [part[:, :, 0] for part, g in zip(solved, self.groupings, strict=True) if g.smooth]
        if not (count := sum(part.shape[1] for part in rows)):
            return None
        return np.dstack([np.hstack(rows), covariance.tail[:, -count:, -count:]])

    def quadratic_forms(self, matrix: CrossProducts) -> Floats:
        """z'Pz for each row z of Z, given P at one point, wherever Z'Z has an entry."""
        codes = self._head.codes
        total = np.zeros(len(codes))
        for a, column in enumerate(self._chain_columns):
            for b, other in enumerate(self._chain_columns):
                total += column * other * matrix.chain[0, codes, a, b]
            for cell, (_, other) in zip(self._cell_of_row, self._tail_columns, strict=True):
                total += 2 * column * other * matrix.cross[0, a].ravel()[cell]
        for place, column in self._tail_columns:
            for other_place, other in self._tail_columns:
                total += column * other * matrix.tail[0, place, other_place]
        return total
