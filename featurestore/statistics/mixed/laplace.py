"""Generalised linear mixed models by the Laplace approximation, as `glmer` fits them (nAGQ = 1).

    deviance(Λ, β) = −2 log p(y | Xβ + Zb̂) + b̂'Σ⁻¹b̂ + log|Λ'Z'WZΛ + I|

where b̂ minimises the first two parts, and W is the variance of y at b̂. It is minimised over Λ and β
at once. A row has y as the sum of n outcomes, and log p(y | η) = yη − nA(η) + h(y, n).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from featurestore.arrays import Floats, Integers
from featurestore.statistics.mixed.basis import Basis
from featurestore.statistics.mixed.effects import RandomEffects, RandomTerm
from featurestore.statistics.mixed.elimination import Elimination
from featurestore.statistics.mixed.fit import Fit, Fitting
from featurestore.statistics.mixed.layout import Layout
from featurestore.statistics.mixed.optimize import minimize
from featurestore.statistics.mixed.points import Evaluation, Points, Surface

NEWTON_STEPS = 60


class Likelihood(Protocol):
    """An exponential family with its canonical link."""

    def cumulant(self, predictor: Floats) -> Floats:
        """A(η)."""

    def moments(self, predictor: Floats) -> tuple[Floats, Floats, Floats]:
        """Its first three derivatives: an outcome's mean, its variance, and the slope of that."""

    def log_base(self, response: Floats, counts: Floats) -> Floats:
        """h(y, n)."""

    def check_varies(self, response: Floats, counts: Floats) -> None:
        """Refuse a response whose best fit is at infinity whatever the model."""

    def is_diverging(self, predictor: Floats) -> bool:
        """Whether the fixed effects are on their way to infinity."""


def _distinct_rows(columns: Sequence[Floats | Integers]) -> tuple[Integers, Integers]:
    """One row of each kind, and each row's kind."""
    order = np.lexsort(columns)
    starts = np.zeros(len(order), dtype=bool)
    starts[0] = True
    for column in columns:
        ordered = column[order]
        starts[1:] |= ordered[1:] != ordered[:-1]
    kinds = np.empty(len(order), dtype=np.intp)
    kinds[order] = np.cumsum(starts) - 1
    return order[starts], kinds


class _Laplace:
    """The approximate deviance and its gradient. Keeps the last modes, to start the next from."""

    def __init__(
        self,
        family: Likelihood,
        effects: RandomEffects,
        x: Floats,
        response: Floats,
        counts: Floats,
        offset: Floats,
    ) -> None:
        self._family, self._effects, self._x, self._offset = family, effects, x, offset
        self._response, self._counts = response, counts
        # u = Λ⁻¹b
        self._spherical: list[Floats] = [np.zeros((g.levels, g.width)) for g in effects.groupings]
        self._lowest = np.inf
        if effects.terms:
            self._layout = Layout(effects)

    def _misfit(self, predictor: Floats) -> float:
        cumulants = self._family.cumulant(predictor)
        return 2 * float(self._counts @ cumulants - self._response @ predictor)

    def _working(self, predictor: Floats) -> tuple[Floats, Floats, Floats]:
        """The residuals, W, and dW/dη."""
        mean, variance, slope = (self._counts * each for each in self._family.moments(predictor))
        return self._response - mean, variance, slope

    def without_random_effects(self) -> Evaluation:
        """Plain regression, by Newton's method."""
        x, estimates = self._x, np.zeros(self._x.shape[1])
        misfit = self._misfit(self._offset)
        for _ in range(NEWTON_STEPS):
            residual, weights, _ = self._working(x @ estimates + self._offset)
            precision = (x.T * weights) @ x
            step = np.linalg.lstsq(precision, x.T @ residual)[0]
            for _ in range(30):
                lower = self._misfit(x @ (estimates + step) + self._offset)
                if lower <= misfit + 1e-9:
                    break
                step /= 2
            estimates, gain, misfit = estimates + step, misfit - lower, lower
            if gain < 1e-10:
                break
        return Evaluation(
            np.array(misfit), [], [], [], estimates, precision, np.empty(0), np.ones(())
        )

    def _modes(
        self, roots: list[Floats], fixed: Floats
    ) -> tuple[list[Floats], Floats, Elimination, Floats]:
        """Penalised iteratively reweighted least squares for u."""
        effects, inverses = self._effects, [np.linalg.inv(root) for root in roots]

        def penalised(spherical: list[Floats]) -> tuple[Floats, float]:
            predictor = fixed + effects.scatter(
                [u @ r for u, r in zip(spherical, roots, strict=True)]
            )
            return predictor, self._misfit(predictor) + sum(float((u * u).sum()) for u in spherical)

        spherical = self._spherical
        predictor, value = penalised(spherical)
        for _ in range(NEWTON_STEPS):
            residual, weights, _ = self._working(predictor)
            products = self._layout.cross_products(weights)
            elimination = Elimination(self._layout, products, [root[None] for root in roots])
            pulls = effects.gather(residual)
            excess = [p - u @ i for p, u, i in zip(pulls, spherical, inverses, strict=True)]
            changes, _ = elimination.solve([part[None, :, :, None] for part in excess])
            steps = [c[0, :, :, 0] @ i for c, i in zip(changes, inverses, strict=True)]
            # The determinant is not stationary at the mode, so the mode must be nearly exact.
            if not any((np.abs(step) >= 1e-9).any() for step in steps):
                break
            for length in 0.5 ** np.arange(20):
                moved = [u + length * step for u, step in zip(spherical, steps, strict=True)]
                new_predictor, lower = penalised(moved)
                if lower <= value * (1 + 1e-12):
                    break
            spherical, predictor, value = moved, new_predictor, lower
        return spherical, predictor, elimination, value + elimination.log_determinant

    def __call__(self, grouped: list[Floats], fixed: Floats, cases: Integers) -> Evaluation:
        """At one point, as the weights differ from point to point."""
        effects, x, roots = self._effects, self._x, [root for [root] in grouped]
        spherical, predictor, elimination, deviance = self._modes(
            roots, x @ fixed[0] + self._offset
        )
        if deviance[0] < self._lowest + 1:
            self._spherical, self._lowest = spherical, min(deviance[0], self._lowest)
        residual, weights, weight_slopes = self._working(predictor)
        information, covariance = elimination.information(covariance=True)

        # The determinant moves with each η, by its leverage times dW/dη. The modes take up part
        # of any such move, and one more solve finds how much.
        bend = self._layout.quadratic_forms(covariance) * weight_slopes
        weighted = x * weights[:, None]
        gathered = effects.gather(np.column_stack([weighted, bend]))
        solved, scores = elimination.solve([part[None] for part in gathered])
        bend = bend - weights * effects.scatter([part[0, :, :, -1] for part in solved])
        precision = x.T @ weighted
        slopes = []
        for index, pull in enumerate(effects.gather(residual)):
            sums, modes = gathered[index][:, :, :-1], solved[index][0, :, :, :-1]
            precision -= np.tensordot(sums, modes, axes=([0, 1], [0, 1]))
            through_modes = scores[index][0, :, :, -1].T @ pull
            direct = information[index].sum(axis=1) - pull.T @ pull
            slopes.append(direct + (through_modes + through_modes.T) / 2)
        return Evaluation(
            deviance,
            slopes,
            information,
            [u @ root for u, root in zip(spherical, grouped, strict=True)],
            fixed,
            precision[None],
            gradient=(bend - 2 * residual)[None] @ x,
            variance=np.ones(1),
            wiggles=self._layout.wiggles(covariance, [part[..., :-1] for part in solved]),
        )


def _covariance(surface: Surface, points: Points) -> Floats:
    """Of β, from the Hessian over Λ and β, which allows for the variances being estimated."""
    [hessian], _ = surface.curvature(points, 1e-3)
    if np.linalg.eigvalsh(hessian)[0] <= 0:
        return points.value.covariance[0]
    first = len(hessian) - points.value.gradient.shape[1]
    return 2 * np.linalg.inv(hessian)[first:, first:]


@dataclass
class LaplaceModels:
    """Models of one family with the same random terms. `counts` are each row's n."""

    family: Likelihood
    terms: Sequence[RandomTerm]
    counts: Floats
    responses_at_once: int = 1

    def fit(
        self, responses: Floats, offset: Floats, columns: Mapping[str, Floats], how: Fitting
    ) -> list[Fit]:
        return [self._fit(response, offset, columns, how) for response in responses]

    def _fit(
        self, response: Floats, offset: Floats, columns: Mapping[str, Floats], how: Fitting
    ) -> Fit:
        """Rows that the model can't tell apart are counted together."""
        family, terms = self.family, self.terms
        family.check_varies(response, self.counts)
        constant = -2 * float(family.log_base(response, self.counts).sum())
        keys: list[Floats | Integers] = [offset, *columns.values()]
        keys += [key for term in terms for key in (term.codes, *term.values.T)]
        kept, kinds = _distinct_rows([key for key in keys if key.min() < key.max()] or [offset])
        effects = RandomEffects([term.take(kept) for term in terms])
        basis = Basis.of({name: column[kept] for name, column in columns.items()}, len(kept))
        sums, counts = (np.bincount(kinds, each).astype(float) for each in (response, self.counts))
        laplace = _Laplace(family, effects, basis.vectors.T, sums, counts, offset[kept])

        plain = laplace.without_random_effects()
        if terms:
            surface, start = Surface(effects, laplace), how.start.roots if how.start else None
            points, [converged] = minimize(surface, plain.estimates[None], start, how.thorough)
            point, covariance = points[0], _covariance(surface, points)
        else:
            point, converged = Points(np.array(0), plain.estimates, [], plain), True
            covariance = np.linalg.pinv(plain.precision)
        converged &= not family.is_diverging(point.value.estimates @ basis.vectors)
        fit = Fit.at(point, converged, basis, effects, covariance, scaled=False)
        return replace(fit, deviance=fit.deviance + constant)
