"""What is reported of one fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from featurestore.statistics.comparisons.models import Model
from featurestore.statistics.comparisons.smooths import describe_smooths
from featurestore.statistics.formula.factors import Factor
from featurestore.statistics.formula.terms import Formula
from featurestore.statistics.mixed.fit import Fit, FittedTerm
from featurestore.statistics.sources.sample import Sample

HIGH_INFLATION = 10


def fixed_effects(model: Model, fit: Fit) -> dict[str, dict[str, float]]:
    """Estimates with 95% Wald intervals, in the formula's order."""
    found = {}
    for name, weights in zip(fit.names, np.eye(len(fit.names)), strict=True):
        term = fit.contrast(weights)
        margin = float(ndtri(0.975)) * term.se
        found[name] = {"estimate": term.estimate, "se": term.se, "t": term.t}
        found[name] |= {"ci_low": term.estimate - margin, "ci_high": term.estimate + margin}
        found[name] |= {"df": term.df, "p": term.p}
    lines = {curve.line for curve in model.curves}
    return {name: found[name] for name in model.columns if name in found and name not in lines}


def codings(formulas: Sequence[Formula], sample: Sample) -> dict[str, dict[str, Any]]:
    """How each factor among the predictors is coded. A file's own matrix is spelt out."""
    found: dict[str, dict[str, Any]] = {}
    for variable in (variable for formula in formulas for variable in formula.predictors()):
        if isinstance(factor := sample.values[variable], Factor):
            found[str(variable)] = {"contrast": factor.contrast, "levels": list(factor.levels)}
            if factor.stored:
                names = [f"{variable}{suffix}" for suffix in factor.stored[0]]
                columns = zip(names, factor.stored[1].T.tolist(), strict=True)
                found[str(variable)]["columns"] = dict(columns)
    return found


def _variance_components(term: FittedTerm) -> dict[str, Any]:
    variances = np.diag(term.covariance)
    sd = np.sqrt(variances)
    return {
        "group": term.group,
        "levels": len(term.seen),
        "variance": dict(zip(term.names, variances.tolist(), strict=True)),
        "sd": dict(zip(term.names, sd.tolist(), strict=True)),
        "correlations": [
            {
                "terms": [term.names[a], term.names[b]],
                "r": float(term.covariance[a, b] / (sd[a] * sd[b])) if sd[a] * sd[b] else None,
            }
            for b in range(len(sd))
            for a in range(b)
        ],
    }


def _explained(model: Model, fit: Fit) -> dict[str, float]:
    """R² of the fixed effects, and of all effects (Nakagawa and Schielzeth 2013; Johnson 2014)."""
    predictor = model.offset + model.systematic(fit)
    fixed = float(np.var(predictor, ddof=1))
    random = sum(
        float((fitted.covariance * (term.values.T @ term.values)).sum()) / len(term.codes)
        for fitted, term in zip(fit.random, model.random, strict=True)
        if not term.smooth
    )
    total = fixed + random + model.family.unexplained_variance(model.weights, fit, predictor)
    return {"r2_marginal": fixed / total, "r2_conditional": (fixed + random) / total}


def _warnings(model: Model, fit: Fit) -> list[str]:
    found = []
    if not fit.converged:
        cause = model.family.why_diverging
        found.append(f"the fit did not converge, so don't rely on it. {cause}Simplify the model.")
    if groups := dict.fromkeys(term.group for term in fit.random if term.singular):
        found.append(
            f"the fit is singular: for {', '.join(groups)}, a variance is 0 or the effects are "
            "perfectly correlated. The data may not support these random effects."
        )
    intercepts = {term.group for term in model.random if term.names == ("(Intercept)",)}
    for term in model.random:
        if term.group in intercepts and term.names[1:] and (term.values.sum(axis=1) == 1).all():
            found.append(
                f"{', '.join(term.names)} by {term.group} stay correlated and repeat its "
                "intercept, so their variances can't be told apart. As in lme4, || splits only "
                "numbers: write the factor as one, such as ifelse(x == 'a', -0.5, 0.5)."
            )
    if fit.dropped:
        found.append(
            f"dropped as collinear with the other terms, or constant: {', '.join(fit.dropped)}."
        )
    if inflated := {name: v for name, v in fit.inflation.items() if v > HIGH_INFLATION}:
        listed = ", ".join(f"{name} ({factor:,.0f})" for name, factor in inflated.items())
        found.append(
            f"nearly collinear terms, with their variance inflation factors: {listed}. Their "
            "separate estimates are uncertain. If they are in an interaction, --center helps."
        )
    return found


def summarize(name: str, model: Model, fit: Fit) -> dict[str, Any]:
    return {
        "name": name,
        "formula": model.formula.text,
        "loglik": -fit.deviance / 2,
        "deviance": fit.deviance,
        "aic": fit.aic,
        "bic": fit.deviance + fit.parameters * float(np.log(len(model.response))),
        "parameters": fit.parameters,
        "terms": fixed_effects(model, fit),
        "random": [_variance_components(term) for term in fit.random if not term.smooth],
        "smooths": describe_smooths(model, fit),
        "residual_variance": fit.residual_variance,
        **_explained(model, fit),
        "converged": fit.converged,
        "singular": fit.singular,
        "dropped": list(fit.dropped),
        "warnings": _warnings(model, fit),
    }
