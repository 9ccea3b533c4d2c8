"""Block elimination of the random effects, for given variances.

With b = Λu and Σ = ΛΛ', everything that a fit needs comes from

    P = Λ (Λ'Z'WZΛ + I)⁻¹ Λ'      the conditional covariance of b
    V⁻¹ = W − WZPZ'W              the marginal precision of the rows

Neither is formed whole. A level of the chain has a small block D of Z'WZ, and is eliminated with
M = Λ(Λ'DΛ + I)⁻¹Λ'. What is left for the tail is factored by Cholesky.

Every array has a first axis of points, each with its own Λ, so that one call serves many fits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from featurestore.arrays import Floats
from featurestore.statistics.mixed.cells import mix
from featurestore.statistics.mixed.layout import CrossProducts, Layout, Link
from featurestore.statistics.mixed.threads import threads_for

SWEPT_ORDER = 10  # up to which matrices are inverted side by side


def _each(left: Floats, right: Floats) -> Floats:
    """Level-by-level matrix products. numpy's own are slow on 1 × 1 blocks."""
    return left * right if left.shape[-1] == 1 else left @ right


def invert(matrices: Floats) -> tuple[Floats, Floats]:
    """The inverses of positive definite matrices, and their log-determinants: NaN for any other."""
    order, logs = matrices.shape[-1], np.zeros(matrices.shape[:-2])
    if order <= SWEPT_ORDER:  # by Gauss and Jordan, with the long axes innermost
        swept = np.moveaxis(matrices, (-2, -1), (0, 1)).copy()
        for at in range(order):
            pivot, column = swept[at, at].copy(), swept[:, at].copy()
            logs += np.log(np.where(pivot > 0, pivot, np.nan))
            swept[:, at], swept[at, at] = 0, 1
            row = swept[at] / pivot
            swept -= column[:, None] * row
            swept[at] = row
        return np.ascontiguousarray(np.moveaxis(swept, (0, 1), (-2, -1))), logs
    upper, roots = np.array(matrices, order="C"), np.empty(matrices.shape[:-1])
    with threads_for(order):
        for index in np.ndindex(logs.shape):
            factor, failed = lapack.dpotrf(upper[index].T, lower=True, overwrite_a=True)
            roots[index] = np.nan if failed else factor.diagonal()
            lapack.dpotri(factor, lower=True, overwrite_c=True)
    inverses = upper + upper.mT
    np.einsum("...ii->...i", inverses)[...] /= 2
    return inverses, 2 * np.log(roots).sum(axis=-1)


@dataclass(frozen=True)
class _Step:
    """A link's rows of Z'WZ at the moment of its elimination."""

    link: Link
    own: Floats  # D: levels × k × k
    upward: Floats  # against the later links: levels × k × their columns
    cross: Floats  # against the tail: k × cells
    inverse: Floats  # M


class Elimination:
    """Z'WZ factored with one symmetric, invertible Λ a grouping."""

    def __init__(self, layout: Layout, products: CrossProducts, roots: Sequence[Floats]) -> None:
        self._layout, self._roots = layout, roots
        self._steps: list[_Step] = []
        self.log_determinant = np.zeros(len(roots[0]))  # of Λ'Z'WZΛ + I
        chain, cross, tail = products.chain, products.cross, products.tail
        for link in layout.links:
            k, root = link.width, roots[link.grouping][:, None]
            own, upward = chain[..., :k, :k], chain[..., :k, k:]
            inverse, logs = invert(_each(_each(root, own), root) + np.eye(k))
            inverse = _each(_each(root, inverse), root)
            self.log_determinant += logs.sum(axis=1)
            self._steps.append(_Step(link, own, upward, cross[:, :k], inverse))
            solved = mix(link.cells, inverse, cross[:, :k])
            tail = tail - link.cells.gram(cross[:, :k], solved)
            if link.parent is not None:
                left = chain[..., k:, k:] - _each(upward.mT, _each(inverse, upward))
                chain = link.sum_by_parent(left)
                left = cross[:, k:] - mix(link.cells, upward.mT, solved)
                cross = link.sum_by_parent(left, axis=2)
        self._tail = tail
        self._root_tail = self._times_roots(tail)
        scaled = self._times_roots(self._root_tail.mT)
        np.einsum("nii->ni", scaled)[...] += 1
        self._inverse, logs = invert(scaled)
        self.log_determinant += logs

    def _times_roots(self, matrix: Floats) -> Floats:
        """Λ @ matrix, for the tail."""
        product = np.empty((len(self._roots[0]), *matrix.shape[1:]))
        for index in self._layout.tail:
            root = self._roots[index][:, None]
            multiply = np.multiply if root.shape[-1] == 1 else np.matmul
            multiply(root, self._by_level(matrix, index), out=self._by_level(product, index))
        return product

    def _by_level(self, matrix: Floats, grouping: int) -> Floats:
        """A view of one grouping's rows of the tail, as points × levels × width × columns."""
        own, rows = self._layout.groupings[grouping], matrix[:, self._layout.tail[grouping]]
        return rows.reshape(len(rows), own.levels, own.width, -1)

    def solve(self, gathered: Sequence[Floats]) -> tuple[list[Floats], list[Floats]]:
        """From Z'WX (points × levels × width × columns, by grouping): PZ'WX, and Z'V⁻¹X."""
        layout, (points, *_, columns) = self._layout, gathered[0].shape
        tail: Floats = np.empty((points, layout.tail_size, columns))
        for index in layout.tail:
            self._by_level(tail, index)[...] = gathered[index]

        reduced: list[Floats] = []
        carried: Floats = np.zeros((1, 1, sum(link.width for link in layout.links), 1))
        for step in self._steps:
            link = step.link
            reduced.append(gathered[link.grouping] - carried[:, :, : link.width])
            solved = _each(step.inverse, reduced[-1])
            tail -= link.cells.to_columns(step.cross, solved)
            if link.parent is not None:
                moved = carried[:, :, link.width :] + _each(step.upward.mT, solved)
                carried = link.sum_by_parent(moved)

        tail_modes = self._times_roots(self._inverse @ self._times_roots(tail))
        tail -= self._tail @ tail_modes
        modes, scores = list(gathered), list(gathered)
        for index in layout.tail:
            modes[index] = self._by_level(tail_modes, index)
            scores[index] = self._by_level(tail, index)
        above: Floats = np.empty(0)
        for step, left in zip(reversed(self._steps), reversed(reduced), strict=True):
            link = step.link
            left -= link.cells.to_levels(step.cross, tail_modes)
            if link.parent is not None:
                above = above[:, link.parent]
                left -= _each(step.upward, above)
            modes[link.grouping] = own = _each(step.inverse, left)
            scores[link.grouping] = left - _each(step.own, own)
            above = own if link.parent is None else np.concatenate([own, above], axis=2)
        return modes, scores

    def information(self, covariance: bool = False) -> tuple[list[Floats], CrossProducts]:
        """Each level's block of Z'V⁻¹Z, and if asked, P wherever Z'Z has an entry.

        The blocks sum to the derivative of the log-determinant by Σ. This is Takahashi's
        recurrence: P for a link follows from P for everything eliminated after it.
        """
        blocks: list[Floats] = [np.empty(0)] * len(self._layout.groupings)
        for index in self._layout.tail:
            # Λ'Z'V⁻¹Z = (Λ'CΛ + I)⁻¹Λ'C, whose diagonal blocks take no product of whole matrices.
            left, right = (self._by_level(m, index) for m in (self._inverse, self._root_tail.mT))
            block = _each(np.linalg.inv(self._roots[index])[:, None], left @ right.mT)
            blocks[index] = (block + block.mT) / 2
        tail = self._times_roots(self._times_roots(self._inverse).mT)

        chain: Floats = np.empty(0)
        cross: Floats = np.empty(0)
        for step in reversed(self._steps):
            link, cells, inverse = step.link, step.link.cells, step.inverse
            # The link's rows times P of all later effects: in the tail's columns, and the chain's.
            at_tail, at_chain = cells.times(step.cross, tail), step.upward
            if link.parent is not None:
                chain, cross = chain[:, link.parent], cross[:, :, link.parent]
                at_tail += mix(cells, step.upward, cross)
                at_chain = _each(step.upward, chain) + cells.outer_dots(step.cross, cross)
            explained = cells.outer_dots(at_tail, step.cross)
            if link.parent is not None:
                explained = explained + _each(at_chain, step.upward.mT)
            kept = np.eye(link.width) - _each(step.own, inverse)
            blocks[link.grouping] = _each(kept, step.own - _each(explained, kept.mT))
            if step is self._steps[0] and not covariance:
                break
            own = inverse + _each(_each(inverse, explained), inverse)
            own_cross = mix(cells, -inverse, at_tail)
            if link.parent is None:
                chain, cross = own, own_cross
            else:
                side = -_each(inverse, at_chain)
                chain = np.block([[own, side], [side.mT, chain]])
                cross = np.concatenate([own_cross, cross], axis=1)
        return blocks, CrossProducts(chain, cross, tail)
