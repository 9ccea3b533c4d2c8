"""A family is one file: this one, which nothing in the package names."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import gammaln

import featurestore
from featurestore.statistics import families
from featurestore.statistics.families.base import ExponentialFamily

FORMULA = "hits ~ scale(surprisal) + (1|reader) + (1|item)"


class Counts(ExponentialFamily):
    adjective = "log-linear"

    def response(self, name, value, weights):
        return value, np.ones(len(value))

    def cumulant(self, predictor):
        return np.exp(predictor)

    def moments(self, predictor):
        return (np.exp(predictor),) * 3

    def log_base(self, response, counts):
        return -gammaln(response + 1)

    def check_varies(self, response, counts):
        assert response.any()

    def is_diverging(self, predictor):
        return predictor.min() < -20

    def draw(self, predictor, weights, fit, random):
        return random.poisson(np.exp(predictor)).astype(float)

    def unexplained_variance(self, weights, fit, predictor):
        return float(np.log1p(1 / np.exp(predictor).mean()))


FAMILY, NAME = Counts(), Path(__file__).stem


@pytest.fixture(autouse=True)
def among_the_families(monkeypatch):
    monkeypatch.setattr(families, "__path__", [*families.__path__, str(Path(__file__).parent)])
    families.NAMES.append(NAME)
    yield
    families.NAMES.remove(NAME)


def test_it_is_fitted_as_glmer_fits_it(run_r, simulated_reading):
    expected = run_r(f"""
        d <- read.csv({json.dumps(str(simulated_reading))})
        exact <- glmerControl(optimizer = "bobyqa", tolPwrss = 1e-12)
        fit <- glmer({FORMULA}, d, poisson, control = exact)
        list(aic = AIC(fit), estimates = unname(fixef(fit)), se = sqrt(diag(as.matrix(vcov(fit)))))
    """)
    [fit] = featurestore.compare(FORMULA, table=simulated_reading, family=NAME).fits
    assert fit.aic == pytest.approx(expected["aic"], abs=1e-3)
    assert fit.estimates == pytest.approx(expected["estimates"], abs=1e-4)
    assert fit.se == pytest.approx(expected["se"], rel=1e-2)


def test_it_is_held_out_simulated_drawn_and_told(simulated_reading):
    shared = {"table": simulated_reading, "family": NAME}
    result = featurestore.compare(FORMULA, "scale(length)", folds=2, **shared)
    assert result.frames["held_out"]["delta_loglik_per_word"].item() > 0
    assert "residuals" in result.figures
    assert "log-linear mixed models" in result.methods[0]
    found = featurestore.power(FORMULA, "scale(surprisal)", effect=0.5, simulations=5, **shared)
    assert found.frames["power"]["power"].item() == 1
