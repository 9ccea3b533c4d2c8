"""The cells where the levels of the largest factor meet the other random effects.

Readers by words is nearly full, students by lecturers nearly empty. Both layouts hold a
levels × columns matrix as an array of cell values, and offer the same few products.
"""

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

    def matrix(self, values: Floats) -> Floats:
        return values

    def spread(self, by_level: Floats) -> Floats:
        return by_level[:, None]

    def gram(self, left: Floats, right: Floats) -> Floats:
        return left.T @ right

    def times(self, values: Floats, square: Floats) -> Floats:
        return values @ square

    def row_dots(self, left: Floats, right: Floats) -> Floats:
        return np.einsum("ij,ij->i", left, right)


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

    def matrix(self, values: Floats) -> sparse.csr_array:
        return sparse.csr_array((values, self._column, self._starts), shape=self._size)

    def spread(self, by_level: Floats) -> Floats:
        return by_level[self._level]

    def gram(self, left: Floats, right: Floats) -> Floats:
        return (self.matrix(left).T.tocsr() @ self.matrix(right)).toarray()

    def times(self, values: Floats, square: Floats) -> Floats:
        """The product with a dense matrix, kept only in these cells."""
        matrix, product = self.matrix(values), np.empty_like(values)
        levels, columns = self._size
        step = max(1, CHUNK_CELLS // columns)
        for first in range(0, levels, step):
            last = min(first + step, levels)
            cells = slice(self._starts[first], self._starts[last])
            chunk = matrix[first:last] @ square
            product[cells] = chunk.ravel()[self._keys[cells] - first * columns]
        return product

    def row_dots(self, left: Floats, right: Floats) -> Floats:
        return np.add.reduceat(left * right, self._starts[:-1])


Cells = DenseCells | SparseCells


def mix(cells: Cells, blocks: Floats, rows: Floats) -> Floats:
    """Multiply each level's rows (b × cells) by its own small matrix (levels × a × b)."""
    mixed = np.empty((blocks.shape[1], *cells.shape))
    for a, target in enumerate(mixed):
        np.multiply(cells.spread(blocks[:, a, 0]), rows[0], out=target)
        for b in range(1, len(rows)):
            target += cells.spread(blocks[:, a, b]) * rows[b]
    return mixed


def outer_dots(cells: Cells, left: Floats, right: Floats) -> Floats:
    """Each level's `left @ right.T`, as levels × a × b."""
    return np.array([[cells.row_dots(a, b) for b in right] for a in left]).transpose(2, 0, 1)
