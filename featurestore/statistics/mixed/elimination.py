"""Block elimination of the random effects, for given variances.

With b = Λu and Σ = ΛΛ', everything that a fit needs comes from

    P = Λ (Λ'Z'WZΛ + I)⁻¹ Λ'      the conditional covariance of b
    V⁻¹ = W − WZPZ'W              the marginal precision of the rows

Neither is formed whole. A level of the chain has a small block D of Z'WZ, and is eliminated with
M = Λ(Λ'DΛ + I)⁻¹Λ'. What is left for the tail is factored by Cholesky.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from featurestore.arrays import Floats
from featurestore.statistics.mixed.cells import mix, outer_dots
from featurestore.statistics.mixed.layout import CrossProducts, Layout, Link
from featurestore.statistics.mixed.threads import threads_for


def _each(left: Floats, right: Floats) -> Floats:
    """Level-by-level matrix products. numpy's own are slow on 1 × 1 blocks."""
    return left * right if left.shape[-1] == 1 else left @ right


def _invert_each(blocks: Floats) -> tuple[Floats, float]:
    """The inverses of positive definite blocks, and the sum of their log-determinants."""
    if blocks.shape[-1] == 1:
        return 1 / blocks, float(np.log(blocks).sum())
    return np.linalg.inv(blocks), float(np.linalg.slogdet(blocks)[1].sum())


def _invert(matrix: Floats) -> tuple[Floats, float]:
    """The inverse and log-determinant of a positive definite matrix, which is overwritten."""
    if not matrix.size:
        return matrix, 0.0
    with threads_for(len(matrix)):
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("rounding left the random effects' matrix indefinite")
        log_determinant = 2 * float(np.log(np.diag(factor)).sum())
        lower, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    inverse = np.add(lower, lower.T, order="C")
    np.fill_diagonal(inverse, np.diag(lower))
    return inverse, log_determinant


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
        self.log_determinant = 0.0  # of Λ'Z'WZΛ + I
        chain, cross, tail = products.chain, products.cross, products.tail
        for link in layout.links:
            k, root = link.width, roots[link.grouping]
            own, upward = chain[:, :k, :k], chain[:, :k, k:]
            inverse, log_determinant = _invert_each(_each(_each(root, own), root) + np.eye(k))
            inverse = _each(_each(root, inverse), root)
            self.log_determinant += log_determinant
            self._steps.append(_Step(link, own, upward, cross[:k], inverse))
            solved = mix(link.cells, inverse, cross[:k])
            for row, solved_row in zip(cross[:k], solved, strict=True):
                tail = tail - link.cells.gram(row, solved_row)
            if link.parent is not None:
                chain = link.sum_by_parent(
                    chain[:, k:, k:] - _each(upward.mT, _each(inverse, upward))
                )
                left = cross[k:] - mix(link.cells, upward.mT, solved)
                cross = np.stack([link.sum_by_parent(row) for row in left])
        self._tail = tail
        self._root_tail = self._times_roots(tail)
        scaled = self._times_roots(self._root_tail.T)
        scaled.flat[:: len(scaled) + 1] += 1
        self._inverse, log_determinant = _invert(scaled)
        self.log_determinant += log_determinant

    def _times_roots(self, matrix: Floats) -> Floats:
        """Λ @ matrix, for the tail."""
        product = np.empty(matrix.shape)
        for index, span in self._layout.tail.items():
            root = self._roots[index]
            if len(root) == 1:
                np.multiply(matrix[span], root, out=product[span])
            else:
                blocks = matrix[span].reshape(-1, len(root), matrix.shape[1])
                product[span] = (root @ blocks).reshape(-1, matrix.shape[1])
        return product

    def solve(self, gathered: Sequence[Floats]) -> tuple[list[Floats], list[Floats]]:
        """From Z'WX (levels × width × columns, by grouping): PZ'WX, and Z'V⁻¹X."""
        layout, columns = self._layout, gathered[0].shape[2]
        tail: Floats = np.empty((layout.tail_size, columns))
        for index, span in layout.tail.items():
            tail[span] = gathered[index].reshape(-1, columns)

        reduced: list[Floats] = []
        carried: Floats = np.zeros((1, sum(link.width for link in layout.links), 1))
        for step in self._steps:
            link = step.link
            reduced.append(gathered[link.grouping] - carried[:, : link.width])
            solved = _each(step.inverse, reduced[-1])
            for a, row in enumerate(step.cross):
                tail -= link.cells.matrix(row).T @ solved[:, a]
            if link.parent is not None:
                moved = carried[:, link.width :] + _each(step.upward.mT, solved)
                carried = link.sum_by_parent(moved)

        tail_modes = self._times_roots(self._inverse @ self._times_roots(tail))
        tail -= self._tail @ tail_modes
        modes, scores = list(gathered), list(gathered)
        for index, span in layout.tail.items():
            modes[index] = tail_modes[span].reshape(gathered[index].shape)
            scores[index] = tail[span].reshape(gathered[index].shape)
        above: Floats = np.empty(0)
        for step, left in zip(reversed(self._steps), reversed(reduced), strict=True):
            link = step.link
            for a, row in enumerate(step.cross):
                left[:, a] -= link.cells.matrix(row) @ tail_modes
            if link.parent is not None:
                above = above[link.parent]
                left -= _each(step.upward, above)
            modes[link.grouping] = own = _each(step.inverse, left)
            scores[link.grouping] = left - _each(step.own, own)
            above = own if link.parent is None else np.concatenate([own, above], axis=1)
        return modes, scores

    def information(self, covariance: bool = False) -> tuple[list[Floats], CrossProducts]:
        """Each level's block of Z'V⁻¹Z, and if asked, P wherever Z'Z has an entry.

        The blocks sum to the derivative of the log-determinant by Σ. This is Takahashi's
        recurrence: P for a link follows from P for everything eliminated after it.
        """
        layout = self._layout
        blocks: list[Floats] = [np.empty(0)] * len(layout.groupings)
        for index, span in layout.tail.items():
            # Λ'Z'V⁻¹Z = (Λ'CΛ + I)⁻¹Λ'C, whose diagonal blocks take no product of whole matrices.
            shape = (-1, len(self._roots[index]), layout.tail_size)
            scaled = self._inverse[span].reshape(shape) @ self._root_tail.T[span].reshape(shape).mT
            block = _each(np.linalg.inv(self._roots[index]), scaled)
            blocks[index] = (block + block.mT) / 2
        tail = self._times_roots(self._times_roots(self._inverse).T)

        chain: Floats = np.empty(0)
        cross: Floats = np.empty(0)
        for step in reversed(self._steps):
            link, cells, inverse = step.link, step.link.cells, step.inverse
            # The link's rows times P of all later effects: in the tail's columns, and the chain's.
            at_tail = np.stack([cells.times(row, tail) for row in step.cross])
            at_chain = step.upward
            if link.parent is not None:
                chain, cross = chain[link.parent], cross[:, link.parent]
                at_tail += mix(cells, step.upward, cross)
                at_chain = _each(step.upward, chain) + outer_dots(cells, step.cross, cross)
            explained = outer_dots(cells, at_tail, step.cross)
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
                cross = np.concatenate([own_cross, cross])
        return blocks, CrossProducts(chain, cross, tail)
