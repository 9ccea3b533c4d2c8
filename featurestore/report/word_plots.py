"""The plots of a corpus's predictors as figures, for files."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from featurestore.arrays import Floats
from featurestore.presentation.figures import COLOURS, figure
from featurestore.report.panels import Panel

ACROSS = 5
PANEL_INCHES = 2.0, 1.6
TITLE_INCHES = 0.3
LABELLED_CELLS = 30  # in a larger matrix the numbers would overlap
NAMED_ROWS = 90  # and so would the names


def panels_figure(title: str, panels: Sequence[Panel]) -> Figure:
    """A grid of them. Each has a fixed place, as solving for a layout takes quadratic time."""
    wide, tall = PANEL_INCHES
    width = wide * max(min(len(panels), ACROSS), 3)
    height = tall * math.ceil(len(panels) / ACROSS) + TITLE_INCHES
    with figure(width, height) as drawn:
        drawn.set_layout_engine("none")
        for number, panel in enumerate(panels):
            row, column = divmod(number, ACROSS)
            left, bottom = wide * column + 0.55, height - TITLE_INCHES - tall * (row + 1) + 0.5
            axes = drawn.add_axes((left / width, bottom / height, 1.35 / width, 1.0 / height))
            if panel.margin is None:
                axes.stairs(panel.y, panel.x, fill=True, color=COLOURS[panel.is_measure])
            else:
                axes.errorbar(panel.x, panel.y, panel.margin, marker="o", ms=3, linewidth=1)
            axes.set(xlabel=panel.name, ylim=panel.y_range)
            axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
            axes.yaxis.set_major_locator(MaxNLocator(3))
        drawn.suptitle(title, x=0.01, y=1 - 0.05 / height, ha="left", size=9)
    return drawn


def matrix_figure(title: str, names: Sequence[str], r: Floats) -> Figure:
    """Pearson's r between each two predictors."""
    side = min(2.5 + 0.3 * len(names), 14)
    named = range(0, len(names), math.ceil(len(names) / NAMED_ROWS))
    labels = [names[place] for place in named]
    with figure(side + 0.8, side) as drawn:
        axes = drawn.add_subplot()
        drawn.colorbar(axes.imshow(r, cmap="RdBu_r", vmin=-1, vmax=1), shrink=0.5, label="r")
        axes.set_xticks(named, labels, rotation=60, ha="right", rotation_mode="anchor")
        axes.set_yticks(named, labels)
        if len(names) <= LABELLED_CELLS:
            for row, column in np.argwhere(np.tril(np.abs(np.nan_to_num(r)) >= 0.3, -1)):
                value = r[row, column]
                colour = "white" if abs(value) > 0.6 else "black"
                label = f"{value:.2f}".replace("0.", ".")
                text = axes.text(column, row, label, ha="center", va="center", size=6, color=colour)
                text.set_in_layout(False)
        drawn.suptitle(title, x=0.01, ha="left")
    return drawn
