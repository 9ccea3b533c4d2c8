"""A deviance and its derivatives at some points. Every array's first axis runs over the points.

Each term's relative covariance is Σ = Λ² for a symmetric Λ, whose entries are free, so a singular
Σ is an ordinary point and not a bound. A point's *position* is those entries, then any fixed
effects that are not profiled out. Points may belong to different responses, their *cases*.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from functools import cache
from typing import Any

import numpy as np

from featurestore.arrays import Floats, Integers
from featurestore.statistics.mixed.effects import RandomEffects

SMALLEST_ROOT = 1e-7  # keeps Λ invertible; a variance of 1e-14 changes nothing


@dataclass
class Evaluation:
    deviance: Floats  # NaN where rounding leaves a matrix indefinite
    slopes: list[Floats]  # ∂deviance/∂Σ, by grouping
    information: list[Floats]  # each level's block of Z'V⁻¹Z, by grouping
    modes: list[Floats]  # of the random effects
    estimates: Floats  # of the fixed effects, in their basis
    precision: Floats  # X'V⁻¹X
    gradient: Floats  # by the fixed effects of the position
    variance: Floats  # σ²
    wiggles: Floats | None = None  # see Layout.wiggles

    @property
    def covariance(self) -> Floats:
        """Of the fixed effects, were the variances known."""
        return self.variance[..., None, None] * np.linalg.inv(self.precision)


@dataclass
class Points:
    cases: Integers
    position: Floats
    roots: list[Floats]  # Λ, by term
    value: Evaluation

    def __getitem__(self, chosen: Any) -> "Points":
        return by_array(lambda array: array[chosen], self)

    def __setitem__(self, chosen: Any, new: "Points") -> None:
        by_array(lambda array, values: array.__setitem__(chosen, values), self, new)


def by_array(function: Callable[..., Any], *records: Any) -> Any:
    """A record of the same form as these, with the function of their arrays in each place."""
    first = records[0]
    if isinstance(first, list):
        return [by_array(function, *parts) for parts in zip(*records, strict=True)]
    if is_dataclass(first) and not isinstance(first, type):
        return type(first)(*by_array(function, *([*vars(each).values()] for each in records)))
    return None if first is None else function(*records)


@cache
def directions(width: int) -> Floats:
    """An orthonormal basis of the symmetric matrices."""
    rows, columns = np.tril_indices(width)
    basis = np.zeros((len(rows), width, width))
    basis[np.arange(len(rows)), rows, columns] = basis[np.arange(len(rows)), columns, rows] = 1
    return basis / np.sqrt(basis.sum(axis=(1, 2), keepdims=True))


def flat(matrices: Floats) -> Floats:
    return matrices.reshape(*matrices.shape[:-2], matrices.shape[-1] * matrices.shape[-2])


def coordinates(matrices: Floats) -> Floats:
    """Along the `directions`."""
    return flat(matrices) @ flat(directions(matrices.shape[-1])).T


def spectral(matrices: Floats, function: Callable[[Floats], Floats]) -> Floats:
    """Symmetric matrices with the function applied to their eigenvalues."""
    if matrices.shape[-1] == 1:
        return function(matrices)
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * function(values)[..., None, :]) @ vectors.mT


def fisher(information: Floats, changes: Floats) -> Floats:
    """Σ over levels of tr(T dΣa T dΣb): the expected Hessian, were the levels independent."""
    points, width = len(information), information.shape[-1]
    moments = (flat(information).mT @ flat(information)).reshape(points, *[width] * 4)
    moments = moments.transpose(0, 2, 3, 1, 4).reshape(points, width**2, width**2)
    return flat(changes) @ moments @ flat(changes).mT


@dataclass(frozen=True)
class Surface:
    """A deviance as a function of the position."""

    effects: RandomEffects
    # From Λ by grouping, the fixed effects and the cases, of at most `at_once` points.
    evaluate: Callable[[list[Floats], Floats, Integers], Evaluation]
    at_once: int = 1

    def at(self, cases: Integers, position: Floats) -> Points:
        roots, start = [], 0
        for part in self.effects.components:
            basis = directions(part.width)
            roots.append(np.tensordot(position[:, start : (start := start + len(basis))], basis, 1))
        invertible = [spectral(r, lambda v: np.maximum(np.abs(v), SMALLEST_ROOT)) for r in roots]
        grouped = self.effects.by_grouping(invertible)
        shares = (np.s_[n : n + self.at_once] for n in range(0, len(cases), self.at_once))
        with np.errstate(all="ignore"):
            parts = [
                self.evaluate([root[own] for root in grouped], position[own, start:], cases[own])
                for own in shares
            ]
        return Points(cases, position, roots, by_array(lambda *each: np.concatenate(each), *parts))

    def position_of(self, roots: Sequence[Floats], fixed: Floats) -> Floats:
        return np.hstack([*map(coordinates, roots), fixed])

    def fixed_of(self, points: Points) -> Floats:
        return points.position[:, points.position.shape[1] - points.value.gradient.shape[1] :]

    def terms(self, points: Points) -> list[tuple[Floats, Floats, Floats]]:
        """Each term's Λ, ∂deviance/∂Σ and blocks of information."""
        value = points.value
        return [
            (
                root,
                value.slopes[part.grouping][..., part.span, part.span],
                value.information[part.grouping][..., part.span, part.span],
            )
            for root, part in zip(points.roots, self.effects.components, strict=True)
        ]

    def gradient(self, points: Points) -> Floats:
        by_root = (slope @ root + root @ slope for root, slope, _ in self.terms(points))
        return self.position_of(list(by_root), points.value.gradient)

    def hessian_guess(self, points: Points) -> Floats:
        """A positive one, from the expected information."""
        blocks: list[Floats] = []
        for root, slope, information in self.terms(points):
            basis, root = directions(root.shape[-1]), root[:, None]
            bending = 2 * coordinates(basis @ spectral(slope, np.abs)[:, None])
            expected = fisher(information, basis @ root + root @ basis)
            blocks.append(expected + bending + 1e-10 * np.eye(len(basis)))
        if points.value.gradient.size:
            blocks.append(2 * points.value.precision)
        hessian, start = np.zeros((*points.position.shape, points.position.shape[1])), 0
        for block in blocks:
            own = slice(start, start := start + block.shape[-1])
            hessian[:, own, own] = block
        return hessian

    def curvature(self, points: Points, stride: float) -> tuple[Floats, Floats]:
        """The Hessian, and the derivatives of the fixed effects' covariance, by differences.

        Each parameter moves by `stride` times a guess at its standard error.
        """
        guess = np.einsum("nii->ni", self.hessian_guess(points))
        gradient, covariance = self.gradient(points), points.value.covariance
        columns, changes = [], []
        for steps, axis in zip(
            stride / np.sqrt(np.maximum(guess.T, 1e-4)), np.eye(guess.shape[1]), strict=True
        ):
            moved = self.at(points.cases, points.position + np.outer(steps, axis))
            columns.append((self.gradient(moved) - gradient) / steps[:, None])
            changes.append((moved.value.covariance - covariance) / steps[:, None, None])
        hessian = np.stack(columns, axis=1)
        return (hessian + hessian.mT) / 2, np.stack(changes, axis=1)
