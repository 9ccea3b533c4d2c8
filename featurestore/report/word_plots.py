"""Plots of a corpus's predictors: how they spread, agree, and relate to reading time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from featurestore.report.comparison_figures import binned_means
from featurestore.report.figures import COLOURS, figure
from featurestore.report.words import CorpusWords, correlation

ACROSS = 5
BINS = 10
LABELLED_CELLS = 30  # in a larger matrix the numbers would overlap


def _size(panels: int) -> tuple[float, float]:
    return 2.0 * min(panels, ACROSS), 1.6 * math.ceil(panels / ACROSS) + 0.3


def _panels(
    drawn: Figure, names: Sequence[str], share_y: bool = False
) -> Iterator[tuple[str, Axes]]:
    first = None
    for number, name in enumerate(names, 1):
        shape = math.ceil(len(names) / ACROSS), min(len(names), ACROSS)
        axes = drawn.add_subplot(*shape, number, sharey=first if share_y else None)
        first = first or axes
        axes.set_xlabel(name)
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(3))
        yield name, axes


def _title(drawn: Figure, words: CorpusWords, title: str) -> None:
    simulated = " (simulated data)" if words.corpus.simulated else ""
    drawn.suptitle(f"{words.corpus.corpus}: {title}{simulated}", x=0.01, ha="left")


def distributions(words: CorpusWords) -> Figure:
    """A histogram of each predictor and measure."""
    names = [*words.predictors, *words.measures]
    with figure(*_size(len(names))) as drawn:
        for name, axes in _panels(drawn, names):
            values = words.frame[name].drop_nulls().to_numpy()
            low, high = values.min(), values.max()
            whole = high - low <= 30 and (values == values.round()).all()
            counts, edges = np.histogram(values, np.arange(low - 0.5, high + 1) if whole else 30)
            axes.stairs(counts, edges, fill=True, color=COLOURS[name in words.measures])
        _title(drawn, words, "number of words by value")
    return drawn


def correlations(words: CorpusWords) -> Figure:
    """Pearson's r between each two predictors."""
    names = words.predictors
    r = np.array(correlation(words.frame, names, names), dtype=float)
    side = min(2.5 + 0.3 * len(names), 14)
    with figure(side + 0.8, side) as drawn:
        axes = drawn.add_subplot()
        drawn.colorbar(axes.imshow(r, cmap="RdBu_r", vmin=-1, vmax=1), shrink=0.5, label="r")
        axes.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        if len(names) <= LABELLED_CELLS:
            for row, column in np.argwhere(np.tril(np.abs(np.nan_to_num(r)) >= 0.3, -1)):
                value = r[row, column]
                colour = "white" if abs(value) > 0.6 else "black"
                label = f"{value:.2f}".replace("0.", ".")
                axes.text(
                    column,
                    row,
                    label,
                    ha="center",
                    va="center",
                    size=6,
                    color=colour,
                    in_layout=False,
                )
        _title(drawn, words, "correlations between predictors")
    return drawn


def against_measure(words: CorpusWords, measure: str) -> Figure:
    """The measure's mean, with its 95% interval over words, in each tenth of each predictor."""
    with figure(*_size(len(words.predictors))) as drawn:
        for name, axes in _panels(drawn, words.predictors, share_y=True):
            both = words.frame.select(x=pl.col(name), y=pl.col(measure)).drop_nulls()
            if len(both):
                x, mean, se = binned_means(both["x"].to_numpy(), both["y"].to_numpy(), BINS)
                axes.errorbar(x, mean, 1.96 * se, marker="o", markersize=3, linewidth=1)
        _title(drawn, words, f"mean {measure} in each tenth of each predictor, with 95% intervals")
    return drawn
