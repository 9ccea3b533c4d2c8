"""What `power` returns."""

from textwrap import fill
from typing import TYPE_CHECKING

from featurestore.presentation.figures import figure
from featurestore.presentation.result import Result, ResultTable
from featurestore.statistics.comparisons.notes import fitted_rows, fitting, settings_notes
from featurestore.statistics.comparisons.tables import caution, marked
from featurestore.statistics.sources.row_notes import rows_left_out

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEADERS = {"low": "2.5%", "high": "97.5%", "singular": "singular fits", "failed": "failed fits"}


class Power(Result):
    command = "power"

    @property
    def tables(self) -> list[ResultTable]:
        source = {"fit simulated from": text} if (text := caution(self.results["model"])) else {}
        rows = [
            {f"{group} levels": size for group, size in design["sizes"].items()}
            | {key: design[key] for key in ("rows", "power", *_HEADERS)}
            | source
            for design in self.results["designs"]
        ]
        return [ResultTable("power", "Power", rows, headers=_HEADERS)]

    @property
    def lead(self) -> list[str]:
        return [self.results["model"]["formula"], *fitted_rows(self)]

    @property
    def notes(self) -> list[str]:
        results = self.results
        test = "REML, Satterthwaite's df" if results["method"] == "REML" else "Wald's z"
        estimate = results["model"]["terms"][results["term"]]
        return [
            f"Power is the share of {results['simulations']:,} simulated studies with p < "
            f"{results['alpha']:g} for {results['term']} ({test}), if its effect is "
            f"{results['effect']:.4g}.",
            f"Its estimate is {estimate['estimate']:.4g} (SE {estimate['se']:.4g})."
            + " Power at the observed effect is optimistic." * results["observed_effect"],
            "The interval allows for the number of simulations, not for error in the fitted model.",
            *settings_notes(results),
        ]

    @property
    def methods(self) -> list[str]:
        results, model = self.results, self.results["model"]
        return [
            f"In {self.name}, studies were simulated (seed {results['seed']}) from "
            f"{model['formula']}, {fitting(results, [model])}.",
            *self.notes,
            *rows_left_out(results, self.settings),
        ]

    def draw(self) -> dict[str, "Figure"]:
        """Power against the grouping with most sizes, with a line for each size of the others."""
        results = self.results
        designs = results["designs"]
        counts = {group: len({d["sizes"][group] for d in designs}) for group in designs[0]["sizes"]}
        along = max(counts, key=counts.__getitem__, default="rows")
        lines: dict[str, list[tuple[float, ...]]] = {}
        for design in designs:
            others = ", ".join(f"{k} {n}" for k, n in design["sizes"].items() if k != along)
            x, power = design["sizes"].get(along, design["rows"]), design["power"]
            lines.setdefault(others, []).append(
                (x, power, power - design["low"], design["high"] - power)
            )
        with figure(5.4, 3.6) as drawn:
            axes = drawn.subplots()
            for name, points in lines.items():
                xs, powers, *margins = zip(*sorted(points), strict=True)
                axes.errorbar(xs, powers, margins, fmt="o-", ms=4, linewidth=1, label=name)
            axes.set(
                xlabel=f"Levels of {along}" if counts else "Rows",
                ylabel="Power, with its 95% interval",
                ylim=(0, 1.02),
            )
            effect = f"{'the observed' if results['observed_effect'] else 'an'} effect"
            title = (
                f"{results['term']} at {effect} of {results['effect']:.3g}, simulated from a fit"
            )
            axes.set_title(fill(marked(title, results["model"]), 70), size=9)
            if any(lines):
                axes.legend()
        return {"power": drawn}
