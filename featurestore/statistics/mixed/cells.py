"""The cells where the levels of the largest factor meet the other random effects.

Readers by words is nearly full, students by lecturers nearly empty. Both layouts hold a
levels × columns matrix as an array of cell values, and offer the same few products. `rows` are
such matrices, as points × the factor's width × cells. One that holds at every point has one point.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from scipy import sparse

from featurestore.arrays import Floats, Integers

CHUNK_CELLS = 2**21


class DenseCells:
    """Every cell, as a levels × columns array."""

    def __init__(self, levels: int, columns: int) -> None:
        self.shape: tuple[int, ...] = (levels, columns)

    def locate(self, keys: Integers) -> Integers:
        """Where the cells `level × columns + column` lie in the flattened values."""
        return keys

    def spread(self, by_level: Floats) -> Floats:
        """Each level's value, in its cells."""
        return by_level[..., None]

    def gram(self, left: Floats, right: Floats) -> Floats:
        """The sum over the levels of their `left.T @ right`."""
        return (left.mT @ right).sum(axis=1)

    def outer_dots(self, left: Floats, right: Floats) -> Floats:
        """Each level's `left @ right.T`, as points × levels × a × b."""
        return np.einsum("...alt,...blt->...lab", left, right)

    def times(self, rows: Floats, square: Floats) -> Floats:
        """The product with a dense matrix, kept only in these cells."""
        return rows @ square[:, None]

    def to_columns(self, rows: Floats, by_level: Floats) -> Floats:
        """The sum over the levels of their `rows.T @ by_level`."""
        return (rows.mT @ by_level.swapaxes(1, 2)).sum(axis=1)

    def to_levels(self, rows: Floats, by_column: Floats) -> Floats:
        """Each level's `rows @ by_column`."""
        return (rows @ by_column[:, None]).swapaxes(1, 2)


def _point_by_point(product: Callable[..., Any]) -> Callable[..., Floats]:
    """scipy's sparse matrices have no axis for points."""

    @wraps(product)
    def at_each(cells: object, left: Floats, right: Floats) -> Floats:
        points = range(max(len(left), len(right)))
        return np.array(
            [product(cells, left[n % len(left)], right[n % len(right)]) for n in points]
        )

    return at_each


class SparseCells:
    """Only the cells that some row falls in, in row-major order."""

    def __init__(self, levels: int, columns: int, keys: Integers) -> None:
        self.shape: tuple[int, ...] = (len(keys),)
        self._size = (levels, columns)
        self._keys = keys
        self._level, self._column = np.divmod(keys, columns)
        self._starts = np.searchsorted(self._level, np.arange(levels + 1))

    def locate(self, keys: Integers) -> Integers:
        return np.searchsorted(self._keys, keys)

    def spread(self, by_level: Floats) -> Floats:
        return by_level[..., self._level]

    def _matrix(self, values: Floats) -> sparse.csr_array:
        return sparse.csr_array((values, self._column, self._starts), shape=self._size)

    @_point_by_point
    def gram(self, left: Floats, right: Floats) -> Floats:
        pairs = zip(map(self._matrix, left), map(self._matrix, right), strict=True)
        return np.asarray(sum((a.T.tocsr() @ b).toarray() for a, b in pairs))

    def outer_dots(self, left: Floats, right: Floats) -> Floats:
        products = left[:, :, None] * right[:, None]
        return np.moveaxis(np.add.reduceat(products, self._starts[:-1], axis=-1), -1, 1)

    @_point_by_point
    def times(self, rows: Floats, square: Floats) -> Floats:
        products, (levels, columns) = np.empty_like(rows), self._size
        step = max(1, CHUNK_CELLS // columns)
        for matrix, product in zip(map(self._matrix, rows), products, strict=True):
            for first in range(0, levels, step):
                last = min(first + step, levels)
                cells = slice(self._starts[first], self._starts[last])
                chunk = matrix[first:last] @ square
                product[cells] = chunk.ravel()[self._keys[cells] - first * columns]
        return products

    @_point_by_point
    def to_columns(self, rows: Floats, by_level: Floats) -> Floats:
        return np.asarray(sum(self._matrix(row).T @ by_level[:, a] for a, row in enumerate(rows)))

    @_point_by_point
    def to_levels(self, rows: Floats, by_column: Floats) -> Floats:
        return np.stack([self._matrix(row) @ by_column for row in rows], axis=1)


Cells = DenseCells | SparseCells


def mix(cells: Cells, blocks: Floats, rows: Floats) -> Floats:
    """Multiply each level's rows by its own small matrix (points × levels × a × b)."""
    columns = np.moveaxis(blocks, (3, 1), (0, 3))
    mixed = cells.spread(columns[0]) * rows[:, :1]
    for b in range(1, len(columns)):
        mixed += cells.spread(columns[b]) * rows[:, b : b + 1]
    return mixed
