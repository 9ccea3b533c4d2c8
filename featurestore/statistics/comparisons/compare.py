"""Compare predictors by what they add to a mixed model."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from featurestore.options import takes
from featurestore.progress import recorded_warnings
from featurestore.statistics.comparisons.comparison import run_comparison
from featurestore.statistics.comparisons.each import run_each, side_by_side
from featurestore.statistics.comparisons.origin import Origin, model_rows
from featurestore.statistics.comparisons.request import Request
from featurestore.statistics.comparisons.result import Comparison
from featurestore.statistics.formula.syntax import entries

if TYPE_CHECKING:
    from featurestore.statistics.sources.store_source import StoreRows


@dataclass(frozen=True)
class CompareOptions(Origin, Request):
    pass


@takes(CompareOptions)
def compare(options: CompareOptions) -> Comparison:
    """Fit an lme4 formula, and one more model for each entry of `add`, all on the same rows.

    `add` holds terms, or maps the models' names to terms. The rows are a corpus's, and the run is
    stored under `name`; or they are those of the file `table`.
    """
    responses = entries(options.responses)
    found = [
        _compared(replace(options, baseline=options.baseline_of(response), responses=()))
        for response in responses
    ]
    comparison, rows = found[0] if found else _compared(options)
    if len(found) > 1:
        comparison = _by_response(options, dict(zip(responses, (c for c, _ in found), strict=True)))
    if rows:
        features = {k: v for _, own in found if own for k, v in own.inputs["features"].items()}
        inputs = rows.inputs | {"features": rows.inputs["features"] | features}
        comparison.keep(options.db, rows.corpus, options.name, inputs)
    return comparison


def _compared(options: CompareOptions) -> tuple[Comparison, "StoreRows | None"]:
    with recorded_warnings() as warnings:
        source, rows = model_rows(options, options, "compare")
    comparison = (run_each if options.each else run_comparison)(options, source)
    comparison.results["warnings"][:0] = warnings
    return comparison, rows


def _by_response(options: CompareOptions, fitted: dict[str, Comparison]) -> Comparison:
    """Each response has its own rows, and with --each its own levels."""
    parts, left_out, warnings = dict[str, Comparison](), dict[str, int](), []
    for response, comparison in fitted.items():
        own = {f"{response}, {level}": part for level, part in comparison.groups.items()}
        parts |= own or {response: comparison}
        left_out |= {f"{response}: {why}": n for why, n in comparison.results["left_out"].items()}
        warnings += [f"For {response}: {warning}" for warning in comparison.results["warnings"]]
    each = ", ".join(filter(None, ["response", options.each]))
    return side_by_side(options, each, parts, left_out, warnings)
