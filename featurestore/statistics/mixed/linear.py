"""Linear mixed models by the profiled deviance of Bates, Mächler, Bolker and Walker (2015).

    ML    log|Λ'Z'ZΛ + I| + n (1 + log(2π r² / n))
    REML  log|Λ'Z'ZΛ + I| + log|X'V⁻¹X| + (n − p) (1 + log(2π r² / (n − p)))

where r² = (y − Xβ)'V⁻¹(y − Xβ) at the best β. The rows are read once, for their cross-products.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from featurestore.arrays import Floats
from featurestore.errors import FeaturestoreError
from featurestore.statistics.mixed.basis import Basis
from featurestore.statistics.mixed.effects import RandomEffects, RandomTerm
from featurestore.statistics.mixed.elimination import Elimination
from featurestore.statistics.mixed.fit import Fit
from featurestore.statistics.mixed.layout import Layout
from featurestore.statistics.mixed.optimize import Evaluation, Point, Search


class LinearModels:
    """Models with the same rows, random effects and first columns, whose sums they share."""

    def __init__(self, terms: Sequence[RandomTerm], common: Mapping[str, Floats], rows: int):
        self._effects = RandomEffects(terms)
        self._basis = Basis.of(common, rows)
        if terms:
            self._layout = Layout(self._effects)
            self._products = self._layout.cross_products()
        self._gathered = [self._effects.gather(vector) for vector in self._basis.vectors]

    def fit(
        self,
        response: Floats,
        columns: Mapping[str, Floats],
        *,
        reml: bool = False,
        start: Fit | None = None,
    ) -> Fit:
        """Fit the common columns and these."""
        basis = self._basis.extend(columns)
        rank = len(basis.names)
        # Fitting what least squares leaves keeps a large mean from swamping r² in rounding.
        least_squares = basis.vectors @ response
        residual = response - least_squares @ basis.vectors
        squares = float(residual @ residual)
        if squares <= 1e-24 * float(response @ response):
            raise FeaturestoreError(
                "The fixed effects predict the response exactly, so there is no variance to model. "
                "Check that the response varies, and that no term is computed from it."
            )
        new = [*basis.vectors[len(self._gathered) :], residual]
        by_column = self._gathered + [self._effects.gather(vector) for vector in new]
        gathered = [np.stack(parts, axis=2) for parts in zip(*by_column, strict=True)]
        moments = np.diag([*np.ones(rank), squares])
        freedom = len(response) - (rank if reml else 0)
        rescaling = 2 * float(np.log(np.diag(basis.triangle)).sum())

        def objective(roots: list[Floats], fixed: Floats) -> Evaluation:
            modes: list[Floats] = []
            scores: list[Floats] = []
            information: list[Floats] = []
            deviance, reduced = 0.0, moments
            if roots:
                elimination = Elimination(self._layout, self._products, roots)
                modes, scores = elimination.solve(gathered)
                information, _ = elimination.information()
                deviance = elimination.log_determinant
            for sums, solved in zip(gathered, modes, strict=True):
                reduced = reduced - sums.reshape(-1, rank + 1).T @ solved.reshape(-1, rank + 1)
            factor = np.linalg.cholesky(reduced)
            precision = reduced[:rank, :rank]
            estimates = np.linalg.solve(precision, reduced[:rank, rank])
            variance = factor[rank, rank] ** 2 / freedom
            deviance += freedom * (1 + np.log(2 * np.pi * variance))
            if reml:
                deviance += 2 * np.log(np.diag(factor)[:rank]).sum() + rescaling

            # ∂/∂Σ = Σ over levels of Z'V⁻¹Z − ss'/σ², where s = Z'V⁻¹(y − Xβ).
            contrast = np.append(-estimates, 1.0)
            slopes = []
            for blocks, score in zip(information, scores, strict=True):
                pull = _combine(score, contrast)
                slope = blocks.sum(axis=0) - pull.T @ pull / variance
                if reml:
                    whitened = score[:, :, :rank] @ np.linalg.inv(factor[:rank, :rank]).T
                    slope -= np.tensordot(whitened, whitened, axes=([0, 2], [0, 2]))
                slopes.append(slope)
            return Evaluation(
                float(deviance),
                slopes,
                information,
                [_combine(solved, contrast) for solved in modes],
                estimates + least_squares,
                precision,
                variance=float(variance),
            )

        profiled = np.empty(0)
        if self._effects.terms:
            search = Search(self._effects, objective)
            point, converged = search.best(profiled, start.roots if start else None)
        else:
            point, converged = Point([], profiled, objective([], profiled)), True
        covariance = point.value.variance * np.linalg.inv(point.value.precision)
        return Fit.at(point, converged, basis, self._effects, covariance, scaled=True)


def _combine(by_column: Floats, weights: Floats) -> Floats:
    return (by_column.reshape(-1, len(weights)) @ weights).reshape(by_column.shape[:2])
