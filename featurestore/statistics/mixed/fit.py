"""A fitted model, in the units of its own columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from featurestore.arrays import Floats, Integers
from featurestore.statistics.mixed.basis import Basis
from featurestore.statistics.mixed.effects import RandomEffects, RandomTerm
from featurestore.statistics.mixed.optimize import Point

SINGULAR = 1e-4  # a relative standard deviation; the tolerance of lme4's isSingular


@dataclass(frozen=True)
class FittedTerm:
    """The covariance of a random term, and the conditional modes of its levels."""

    group: str
    names: tuple[str, ...]
    covariance: Floats
    seen: Integers
    modes: Floats  # levels × columns
    singular: bool


@dataclass(frozen=True)
class Fit:
    names: tuple[str, ...]
    estimates: Floats
    covariance: Floats
    dropped: tuple[str, ...]  # collinear columns
    inflation: dict[str, float]
    random: list[FittedTerm]
    residual_variance: float | None  # None for a binomial model
    deviance: float  # −2 log-likelihood, or the REML criterion
    converged: bool
    roots: list[Floats]  # a start for models with the same random effects

    @classmethod
    def at(
        cls,
        point: Point,
        converged: bool,
        basis: Basis,
        effects: RandomEffects,
        covariance: Floats,
        scaled: bool,
    ) -> "Fit":
        value, random = point.value, []
        for term, part, root in zip(effects.terms, effects.components, point.roots, strict=True):
            factor = part.whitening @ root
            random.append(
                FittedTerm(
                    term.group,
                    term.names,
                    value.variance * factor @ factor.T,
                    effects.groupings[part.grouping].seen,
                    value.modes[part.grouping][:, part.span] @ part.whitening.T,
                    bool(np.abs(np.linalg.eigvalsh(root)).min() < SINGULAR),
                )
            )
        estimates, covariance = basis.to_columns(value.estimates, covariance)
        return cls(
            basis.names,
            estimates,
            covariance,
            basis.dropped,
            basis.inflation(),
            random,
            value.variance if scaled else None,
            value.deviance,
            converged,
            point.roots,
        )

    @property
    def se(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    @property
    def t(self) -> dict[str, float]:
        return dict(zip(self.names, (self.estimates / self.se).tolist(), strict=True))

    @property
    def parameters(self) -> int:
        variances = sum(len(term.names) * (len(term.names) + 1) // 2 for term in self.random)
        return len(self.names) + variances + (self.residual_variance is not None)

    @property
    def aic(self) -> float:
        return self.deviance + 2 * self.parameters

    def fixed_part(self, columns: Mapping[str, Floats]) -> Floats | float:
        """Xβ."""
        pairs = zip(self.names, self.estimates, strict=True)
        return sum((columns[name] * estimate for name, estimate in pairs), 0.0)

    def random_part(self, terms: Sequence[RandomTerm]) -> tuple[Floats | float, Floats | float]:
        """Zb for levels that the fit has met, and the variance z'Σz of those that it hasn't."""
        mean: Floats | float = 0.0
        variance: Floats | float = 0.0
        for fitted, term in zip(self.random, terms, strict=True):
            place = np.minimum(np.searchsorted(fitted.seen, term.codes), len(fitted.seen) - 1)
            known = fitted.seen[place] == term.codes
            mean = mean + known * (term.values * fitted.modes[place]).sum(axis=1)
            spread = (np.dot(term.values, fitted.covariance) * term.values).sum(axis=1)
            variance = variance + ~known * spread
        return mean, variance
