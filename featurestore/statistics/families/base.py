"""All that fitting, scoring, simulating and reporting a model need to know of its family."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp

from featurestore.arrays import Floats
from featurestore.statistics.formula.values import Value
from featurestore.statistics.mixed.effects import RandomTerm
from featurestore.statistics.mixed.fit import Fit, Solver
from featurestore.statistics.mixed.laplace import LaplaceModels, Likelihood

QUADRATURE_POINTS = 25


class Family(ABC):
    """Every row has a response and a weight. `predictor` is on the scale of the estimates."""

    adjective: str  # as in "a linear mixed model"
    # With one there is REML, and tests have degrees of freedom. Without, they are Wald's z.
    has_residual_variance: bool
    method: str  # how it is fitted, unless by REML
    scale = ""  # what the estimates are in, as in "the log odds of "
    fitted_label = "Fitted {}"  # of the axis of expected responses
    why_diverging = ""  # a sentence on what usually keeps a fit from converging

    @property
    def statistic(self) -> str:
        return "t" if self.has_residual_variance else "z"

    @abstractmethod
    def response(self, name: str, value: Value, weights: Floats | None) -> tuple[Floats, Floats]:
        """Each row's response and weight, or an error that says what the family takes."""

    def describe(self, name: str, value: Value) -> dict[str, Any]:
        """What the results should say of how the response was read."""
        return {}

    def notes(self, results: Mapping[str, Any]) -> list[str]:
        """The same, in words."""
        return []

    @abstractmethod
    def solver(
        self, terms: Sequence[RandomTerm], common: Mapping[str, Floats], weights: Floats
    ) -> Solver:
        """For models with these random terms, which all have the `common` columns."""

    @abstractmethod
    def log_density(
        self, response: Floats, weights: Floats, fit: Fit, mean: Floats, variance: Floats | float
    ) -> Floats:
        """Of each row, in nats, where its predictor is normal with that mean and variance."""

    @abstractmethod
    def draw(
        self, predictor: Floats, weights: Floats, fit: Fit, random: np.random.Generator
    ) -> Floats:
        """A new response for each predictor."""

    @abstractmethod
    def residuals(
        self, response: Floats, weights: Floats, fit: Fit, predictor: Floats
    ) -> tuple[Floats, Floats]:
        """The expected response and the residual of each row, for plotting."""

    @abstractmethod
    def information(self, predictor: Floats, weights: Floats) -> Floats:
        """How much each row tells of its predictor, up to a constant."""

    @abstractmethod
    def unexplained_variance(self, weights: Floats, fit: Fit, predictor: Floats) -> float:
        """On the predictor's scale, for R²."""


class ExponentialFamily(Family, Likelihood):
    """One that the Laplace approximation fits. A row's weight is the outcomes that it sums."""

    has_residual_variance, method = False, "Laplace"

    def solver(
        self, terms: Sequence[RandomTerm], common: Mapping[str, Floats], weights: Floats
    ) -> Solver:
        return LaplaceModels(self, terms, weights)

    def log_density(
        self, response: Floats, weights: Floats, fit: Fit, mean: Floats, variance: Floats | float
    ) -> Floats:
        nodes, masses = np.polynomial.hermite_e.hermegauss(QUADRATURE_POINTS)
        predictors = mean + nodes[:, None] * np.sqrt(variance)
        given = response * predictors - weights * self.cumulant(predictors)
        averaged = logsumexp(given, b=masses[:, None] / masses.sum(), axis=0)
        return averaged + self.log_base(response, weights)

    def residuals(
        self, response: Floats, weights: Floats, fit: Fit, predictor: Floats
    ) -> tuple[Floats, Floats]:
        tried = weights > 0
        expected = self.moments(predictor[tried])[0]
        return expected, response[tried] / weights[tried] - expected

    def information(self, predictor: Floats, weights: Floats) -> Floats:
        return weights * self.moments(predictor)[1]
