"""The results of a comparison as tables for people."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from featurestore.statistics.families import family_named

Rows = list[dict[str, Any]]
_HEADERS = {"se": "SE", "ci_low": "2.5%", "ci_high": "97.5%", "ref_df": "reference df"}


def groups_of(results: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The results of each level of --each, or else the only ones."""
    return results.get("groups") or [results]


def caution(*fits: Mapping[str, Any]) -> str:
    """What must be said beside numbers that come from these fits."""
    failed = ["not converged"] * any(not fit.get("converged", True) for fit in fits)
    return ", ".join(failed + ["singular"] * any(fit.get("singular") for fit in fits))


def marked(name: str, *fits: Mapping[str, Any]) -> str:
    """A name with its caution, for a heading or a plot."""
    return f"{name} ({caution(*fits)})" if caution(*fits) else name


def _cells(values: Mapping[str, Any], keys: str, results: Mapping[str, Any]) -> dict[str, Any]:
    """Some values under their headers. With no residual variance, t is z and has no df."""
    family = family_named(results["family"])
    headers = _HEADERS | {"t": family.statistic}
    return {
        headers.get(key, key): None if values[key] != values[key] else values[key]
        for key in keys.split()
        if family.has_residual_variance or key not in ("df", "df2")
    }


def _named(results: Mapping[str, Any], pair: Mapping[str, Any]) -> Rows:
    return [m for m in results["models"] if m["name"] in (pair["first"], pair["second"])]


def _models(results: Mapping[str, Any]) -> Rows:
    models = results["models"]
    rows = []
    against_baseline: Rows = [{}, *results["pairs"]]
    for model, pair in zip(models, against_baseline, strict=False):
        row = {
            "model": model["name"],
            "parameters": model["parameters"],
            "log-likelihood": model["loglik"],
            "AIC": model["aic"],
        }
        if len(models) > 1:
            row |= {"ΔAIC": model["delta_aic"], **_test(pair)}
        for term, effect in model.get("residual_on", {}).items():
            row[f"t of {term} after"] = round(effect["t"], 4) + 0.0
        others = (model.get(key, {}) for key in ("ml_fit", "residual_fit"))
        rows.append(row | {"fit": caution(model, *others)})
    return rows


def _test(pair: Mapping[str, Any]) -> dict[str, Any]:
    if pair.get("nested"):
        return {"χ²": pair["chi2"], "df": pair["df"], "p": pair["p"]}
    return {"χ²": None, "df": None, "p": None}


def _by_term(key: str, keys: str, results: Mapping[str, Any]) -> Rows:
    return [
        {"model": model["name"], "term": name, **_cells(term, keys, results), "fit": caution(model)}
        for model in results["models"]
        for name, term in model.get(key, {}).items()
    ]


def _by_cell(key: str, keys: str, results: Mapping[str, Any]) -> Rows:
    return [
        {"model": model["name"], **_cells(row, f"of by {keys}", results), "fit": caution(model)}
        for model in results["models"]
        for row in model.get(key, ())
    ]


def _random(results: Mapping[str, Any]) -> Rows:
    rows = []
    for model in results["models"]:
        for term in model["random"]:
            for name, variance in term["variance"].items():
                pairs = [pair["r"] for pair in term["correlations"] if pair["terms"][1] == name]
                row = {"model": model["name"], "group": term["group"], "levels": term["levels"]}
                row |= {"term": name, "variance": variance, "SD": term["sd"][name]}
                row["correlations"] = " ".join("NA" if r is None else f"{r:.2f}" for r in pairs)
                rows.append(row | {"fit": caution(model)})
        if (variance := model["residual_variance"]) is not None:
            row = {"model": model["name"], "group": "Residual", "levels": None, "term": None}
            rows.append(row | {"variance": variance, "SD": variance**0.5, "fit": caution(model)})
    return rows


def _pairs(results: Mapping[str, Any]) -> Rows:
    rivals = results["pairs"][len(results["models"]) - 1 :]
    return [
        {"model": pair["second"], "against": pair["first"], "ΔAIC": pair["delta_aic"]}
        | {"nested": pair["nested"], **_test(pair)}
        | {"fit": caution(*(model.get("ml_fit", model) for model in _named(results, pair)))}
        for pair in rivals
    ]


def _held_out(results: Mapping[str, Any]) -> Rows:
    return [
        {
            "model": test["second"],
            "against": test["first"],
            "Δ log-likelihood per word": test["delta_loglik_per_word"],
            **_cells(test, "ci_low ci_high p", results),
            "corrected p": test["p_corrected"],
            "fit": caution(*(model["held_out"] for model in _named(results, test))),
        }
        for test in results.get("held_out", {}).get("tests", ())
    ]


def _t_values(results: Mapping[str, Any]) -> Rows:
    models = results["models"]
    terms = dict.fromkeys(name for model in models for name in model["terms"])
    rows = [
        {"t of": t} | {m["name"]: m["terms"].get(t, {}).get("t") for m in models} for t in terms
    ]
    cautions = {model["name"]: caution(model) or None for model in models}
    return rows + [{"t of": "fit"} | cautions] * any(cautions.values())


def _curves(results: Mapping[str, Any]) -> Rows:
    return [
        {"model": model["name"], "term": name}
        | _cells(dict(zip(smooth["curve"], point, strict=True)), " ".join(smooth["curve"]), results)
        | {"fit": caution(model)}
        for model in results["models"]
        for name, smooth in model["smooths"].items()
        for point in zip(*smooth["curve"].values(), strict=True)
    ]


def _table(make: Callable[[Mapping[str, Any]], Rows], results: Mapping[str, Any]) -> Rows:
    """One table over all the groups, without the optional columns that would be blank."""
    rows: Rows = []
    for group in groups_of(results):
        made = make(group)
        if each := results.get("each"):
            header = f"each {each}" if any(each in row for row in made) else each
            size = {"rows": group["rows"]} if make in (_models, _held_out) else {}
            made = [{header: group["level"]} | size | row for row in made]
        rows += made
    blank = [key for key in ("fit", "by", "correlations") if not any(row.get(key) for row in rows)]
    return [{key: cell for key, cell in row.items() if key not in blank} for row in rows]


_TABLES: dict[str, Callable[[Mapping[str, Any]], Rows]] = {
    "Models": _models,
    "Fixed effects": partial(_by_term, "terms", "estimate se t ci_low ci_high df p"),
    "Random effects": _random,
    "Smooths": partial(_by_term, "smooths", "k edf ref_df F p"),
    "Type III tests": partial(_by_term, "anova", "F df1 df2 p"),
    "Means": partial(_by_cell, "means", "level estimate se df ci_low ci_high"),
    "Contrasts": partial(_by_cell, "contrasts", "contrast estimate se df t p adjustment"),
    "Pairs": _pairs,
    "Held out": _held_out,
}


def comparison_tables(results: Mapping[str, Any]) -> dict[str, Rows]:
    """By title, those that have rows."""
    return {title: rows for title, make in _TABLES.items() if (rows := _table(make, results))}


def t_table(results: Mapping[str, Any]) -> Rows:
    """A row a term and a column a model, as papers give it."""
    return _table(_t_values, results)


def curve_table(results: Mapping[str, Any]) -> Rows:
    """The points of every smooth's curve."""
    return _table(_curves, results)
