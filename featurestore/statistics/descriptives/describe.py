"""`describe`: means and errors by condition, from a corpus or a table, and their plot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from featurestore import limits
from featurestore.errors import FeaturestoreError
from featurestore.options import Option, PathLike, takes
from featurestore.presentation.citations import cite
from featurestore.presentation.figures import format_of, save_figure
from featurestore.presentation.result import Result, ResultTable
from featurestore.presentation.wording import counted, holding
from featurestore.progress import note, recorded_warnings
from featurestore.statistics.comparisons.origin import Origin
from featurestore.statistics.descriptives.description import description
from featurestore.statistics.descriptives.observations import store_observations, table_observations
from featurestore.statistics.descriptives.request import Describing
from featurestore.statistics.sources.filters import rows_left_out

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True)
class DescribeOptions(Origin, Describing):
    plot: Annotated[PathLike | None, Option("Draw the cells in a .png, .svg or .pdf.")] = None


class Description(Result):
    command = "describe"

    @property
    def tables(self) -> list[ResultTable]:
        shown = rows = self.results["cells"]
        if words := self.results["words"]:
            shown = [row | {"such as": example} for row, example in zip(rows, words, strict=True)]
        digits = 1 if min(abs(row["mean"]) for row in rows) >= 100 else 3
        title = f"Mean {self.results['measure']}"
        return [ResultTable("cells", title, rows, shown=shown, digits=digits)]

    @property
    def lead(self) -> list[str]:
        results, left_out, within = self.results, self.results["left_out"], self.results["within"]
        what = f"{results['combined']}s over words" if results["combined"] else "rows"
        return [
            f"{results['measure']} in {results['rows']:,} {what}{self.of_corpus}; "
            f"{sum(left_out.values()):,} rows left out.",
            *(f"  {count:>9,}  {reason}" for reason, count in left_out.items()),
            *holding({f"Means of each {within}'s means, with Cousineau-Morey errors.": within}),
        ]

    @property
    def methods(self) -> list[str]:
        settings, combined = self.settings, self.results["combined"]
        within = settings["within"]
        clauses = {
            f" in the rows where {settings['where']}": settings["where"],
            f", as a {combined} over the words of a region,": combined and not settings["sum_by"],
            f", as a {combined} for each {', '.join(settings['sum_by'])},": settings["sum_by"],
            " was averaged": True,
            f" by {' and '.join(settings['by'])}": settings["by"],
            f", first for each {within}": within,
        }
        values = counted(self.results["rows"], "value")
        errors = f"Standard errors treat the {values} as independent."
        if within:
            errors = (
                f"The means rest on {values}. Standard errors are normed by {within} "
                f"{cite('cousineau2005')} and corrected {cite('morey2008')}."
            )
        return [
            f"In {self.name}, {settings['measure']}{''.join(holding(clauses))}.",
            errors,
            *rows_left_out(self.results, settings),
        ]

    def draw(self) -> dict[str, "Figure"]:
        from featurestore.statistics.descriptives.region_plot import axis_of, region_plot

        return {"means": region_plot(self.results, x)} if (x := axis_of(self.results)) else {}


@takes(DescribeOptions)
@recorded_warnings()
def describe(options: DescribeOptions) -> Description:
    """The number, mean and standard error of a measure in each combination of some factors.

    On a corpus, the run is stored under `name`.
    """
    if options.plot:
        format_of(options.plot)
    if options.table is None:
        observed, rows = store_observations(options, options.corpus_for("describe"), options.db)
    else:
        observed, rows = table_observations(options, options.cells(options.table)), None
    result = Description(description(options, observed), options.settings)
    if rows:
        result.keep(options.db, rows.corpus, options.name, rows.inputs)
    if options.plot:
        if not result.figures:
            raise FeaturestoreError(
                f"A plot needs a factor with up to {limits.PLOT_POINTS} levels along x, and others "
                f"that make up to {limits.PLOT_LINES} lines. "
                "Change --by, or choose rows with --where."
            )
        save_figure(result.figures["means"], options.plot)
        note(f"The plot is in {options.plot}.")
    return result
