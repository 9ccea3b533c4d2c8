"""Compare predictors by what they add to a mixed model."""

from dataclasses import dataclass

from featurestore.options import takes
from featurestore.progress import recorded_warnings
from featurestore.statistics.comparisons.comparison import run_comparison
from featurestore.statistics.comparisons.each import run_each
from featurestore.statistics.comparisons.origin import Origin, model_rows
from featurestore.statistics.comparisons.request import Request
from featurestore.statistics.comparisons.result import Comparison


@dataclass(frozen=True)
class CompareOptions(Origin, Request):
    pass


@takes(CompareOptions)
def compare(options: CompareOptions) -> Comparison:
    """Fit an lme4 formula, and one more model for each entry of `add`, all on the same rows.

    `add` holds terms, or maps the models' names to terms. The rows are a corpus's, and the run is
    stored under `name`; or they are those of the file `table`.
    """
    with recorded_warnings() as warnings:
        source, rows = model_rows(options, options, "compare")
    comparison = (run_each if options.each else run_comparison)(options, source)
    comparison.results["warnings"][:0] = warnings
    if rows:
        comparison.keep(options.db, rows.corpus, options.name, rows.inputs)
    return comparison
