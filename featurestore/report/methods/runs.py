"""The account of a stored run: all that decided its numbers, and the warnings that it gave."""

from collections.abc import Callable

from featurestore.report.methods.citations import cite
from featurestore.report.methods.wording import (
    Account,
    Settings,
    counted,
    holding,
    joined,
    left_out,
    other_settings,
)
from featurestore.statistics.comparisons.notes import footnotes, settings_notes
from featurestore.statistics.comparisons.tables import groups_of
from featurestore.statistics.power.tables import power_notes
from featurestore.statistics.sources.filters import REASON
from featurestore.store.tables.run_rows import Run
from featurestore.statistics.families import family_named

_MODELS = {
    "mlp": "an ensemble of small feed-forward networks",
    "talep": f"the TALEP network {cite('dary2021')}",
    "linear": "a linear model",
    "mean": "the training mean",
    "gbm": "boosted trees (LightGBM)",
    "bilstm": "a bi-LSTM over the sentence",
    "best": "a blend of networks and boosted trees",
}
_METHODS = {"ML": "maximum likelihood", "REML": "REML", "Laplace": "the Laplace approximation"}
_CRITERIA = {"correlation": "the size of r", "t": "the size of t", "aic": "AIC"}


def _unnamed(run: Run) -> Settings:
    """The results for the notes that the terminal printed, less the one on where they are stored.

    An older run has its filter among its settings alone.
    """
    results = {"where": run.settings.get("where"), **run.results}
    return {key: value for key, value in results.items() if key != "run"}


def _fitting(results: Settings, models: list[Settings]) -> str:
    """Such as "linear mixed models, fitted by REML on 900 rows"."""
    kind = [family_named(results["family"]).adjective]
    kind += ["mixed"] * all(model["random"] for model in models)
    noun = f"{' '.join(kind)} models" if len(models) > 1 else f"a {' '.join(kind)} model"
    noun += " with penalised smooths" * any(model.get("smooths") for model in models)
    method = _METHODS[results["method"]]
    if results["method"] == "Laplace" and not any(m["random"] or m.get("smooths") for m in models):
        method = _METHODS["ML"]
    return f"{noun}, fitted by {method} on {counted(results['rows'], 'row')}"


def _rows(run: Run) -> list[str]:
    across = "Previous and next words were taken across the ends of sentences."
    reasons = run.results.get("left_out", {})
    return [
        *left_out({why.replace(REASON, "not passing the filter"): n for why, n in reasons.items()}),
        *holding({across: run.settings.get("across_sentences")}),
    ]


def _older_notes(run: Run) -> list[str]:
    """A comparison from format version 1 has none of the tests that today's notes describe."""
    settings = run.settings
    coded = [f"{name} has {kind} contrasts." for name, kind in settings["contrasts"].items()]
    held_out = f"Held out: {settings['folds']} folds by {settings['fold_by']}."
    return [*coded, *settings_notes(_unnamed(run)), *holding({held_out: settings["folds"]})]


def _comparison(run: Run) -> list[str]:
    results, settings = _unnamed(run), run.settings
    models = first, *rivals = groups_of(results)[0]["models"]
    each = f", apart for each {results['each']}" if "each" in results else ""
    formulas = "; ".join(model["formula"] for model in rivals)
    return [
        f"The analysis {run.name} used {_fitting(results, models)}{each}.",
        f"The {'baseline' if rivals else 'formula'} was {first['formula']}.",
        *holding(
            {
                f"It was compared by AIC, and if nested by likelihood ratio, with {formulas}.": (
                    rivals
                ),
                "Whole terms had type III tests.": settings.get("anova"),
                f"{settings.get('residual_on')} was then fitted to the response less each model's "
                "fixed effects, with that model's random effects.": settings.get("residual_on"),
            }
        ),
        *(footnotes(results) if "codings" in groups_of(results)[0] else _older_notes(run)),
        *_rows(run),
    ]


def _power(run: Run) -> list[str]:
    results, model = _unnamed(run), run.results["model"]
    return [
        f"In {run.name}, studies were simulated (seed {results['seed']}) from {model['formula']}, "
        f"{_fitting(results, [model])}.",
        *power_notes(results),
        *_rows(run),
    ]


def _description(run: Run) -> list[str]:
    settings, combined = run.settings, run.results["combined"]
    within = settings["within"]
    clauses = {
        f" in the rows where {settings['where']}": settings["where"],
        f", as a {combined} over the words of a region,": combined and not settings["sum_by"],
        f", as a {combined} for each {', '.join(settings['sum_by'])},": settings["sum_by"],
        " was averaged": True,
        f" by {' and '.join(settings['by'])}": settings["by"],
        f", first for each {within}": within,
    }
    values = counted(run.results["rows"], "value")
    errors = f"Standard errors treat the {values} as independent."
    if within:
        errors = (
            f"The means rest on {values}. Standard errors are normed by {within} "
            f"{cite('cousineau2005')} and corrected {cite('morey2008')}."
        )
    return [
        f"In {run.name}, {settings['measure']}{''.join(holding(clauses))}.",
        errors,
        *_rows(run),
    ]


def _training(run: Run) -> list[str]:
    settings, words = run.settings, run.results["words"]
    split = f"a held-out 15% of the {settings['split_by']}s"
    if settings["folds"]:
        split = f"{settings['folds']} folds of {settings['split_by']}s"
    elif settings["holdout"]:
        split = f"the words where {settings['holdout']}"
    seeds, ablations = settings["seeds"], settings["ablate"]
    return [
        f"In {run.name}, each word's mean {joined(settings['target'])} was predicted from "
        f"{settings['features']} by {_MODELS[settings['model']]}, and scored by mean absolute "
        f"error (MAE) on {split} (seed {settings['seed']}).",
        f"There were {words['train']:,} training and {words['dev']:,} development words"
        f"{' in the first fold' * bool(settings['folds'])}, and {words['held_out']:,} were scored.",
        *holding(
            {
                f"Scores are the mean ± SD over {seeds} seeds.": seeds > 1,
                "The individual ablation adds each feature to frequency and length.": (
                    "individual" in ablations
                ),
                f"The {' and '.join(ablations)} ablation used paired t-tests over sentences, with "
                "Holm's correction; a star marks p < 0.05.": ablations,
                "After scoring, the model was refitted on all the training data.": settings[
                    "final"
                ],
            }
        ),
        *(f"{feature} {reason}." for feature, reason in run.results["unused"].items()),
    ]


def _agreement(run: Run) -> list[str]:
    settings, predictors = run.settings, run.results["predictors"]
    words = f" over the words where {settings['where']}" if settings["where"] else ""
    reliability = run.results["reliability"]
    return holding(
        {
            f"In {run.name}, agreement with {settings['against']}{words} was measured by Pearson's "
            "r and Spearman's rho.": predictors,
            "Only the words that have every feature were used.": settings["same_words"],
            "Each feature was taken over the words that have it.": (
                len(predictors) > 1 and not settings["same_words"]
            ),
            f"In {run.name}, the reliability of {settings['against']}{words} was estimated from "
            "random halves of each word's answers, for words with at least six.": reliability,
            f"Intervals are 95%, from {settings['resamples']:,} bootstrap resamples of sentences "
            f"(seed {settings['seed']}).": any(row["r_low"] is not None for row in predictors)
            or (reliability and reliability["reliability_low"] is not None),
        }
    )


def _sweep(run: Run) -> list[str]:
    settings, results = run.settings, run.results
    goal, said = f"with {settings['against']}", ["family", "center"]
    if settings["baseline"]:
        goal, said = f"as an addition to {settings['baseline']}", []
    said += ["by", "against", "baseline", "where", "grid", "counts_digest"]
    where = f" where {settings['where']}" if settings["where"] else ""
    varied = [key.replace("_", " ") for key, tried in results["grid"].items() if len(tried) > 1]
    best = {key: results["best"][key] for key in results["grid"]}
    return [
        f"In {run.name}, {counted(len(results['curve']), 'setting')}"
        f"{' of ' + joined(varied) if varied else ''}{other_settings(settings, *said)} were ranked "
        f"by {_CRITERIA[settings['by']]} {goal}, on {counted(results['rows'], 'row')}{where}.",
        f"The best{other_settings(best)} was chosen on these same data.",
        *_rows(run),
    ]


_STATEMENTS: dict[str, Callable[[Run], list[str]]] = {
    "compare": _comparison,
    "describe": _description,
    "agreement": _agreement,
    "power": _power,
    "sweep": _sweep,
    "train": _training,
    "ablation": _training,
}


def run_account(run: Run, outdated: str | None = None) -> Account:
    """`outdated` is the warning that the store no longer has the run's data."""
    warnings = run.results.get("warnings")
    if warnings is None:  # An older comparison has only those of its models.
        models = run.results.get("models", ())
        warnings = [f'In "{m["name"]}", {said}' for m in models for said in m["warnings"]]
    statements = _STATEMENTS[run.kind](run) if run.kind in _STATEMENTS else []
    return Account(statements, [*dict.fromkeys(warnings), *filter(None, [outdated])])
