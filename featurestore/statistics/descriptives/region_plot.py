"""The region plot: regions along x with their words, a line a condition, and error bars."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from featurestore import limits
from featurestore.presentation.figures import COLOURS, figure

MARKERS = "os^Dv"
DASHES = ("-", "--", ":", "-.")
ROWS_OF_WORDS = 6
LETTER_INCHES = 0.068
LINE_POINTS = 10.5
WRAP = 13


def axis_of(results: Mapping[str, Any]) -> str | None:
    """The factor along x, or None if there are too many points or lines to draw."""
    levels = results["levels"]
    x = results["along"] or max(reversed(levels), key=lambda name: len(levels[name]), default=None)
    lines = {tuple(cell[name] for name in levels if name != x) for cell in results["cells"]}
    fits = x and len(lines) <= limits.PLOT_LINES and len(levels[x]) <= limits.PLOT_POINTS
    return x if fits else None


def region_plot(results: Mapping[str, Any], x: str) -> Figure:
    """Draw the `results` of `describe`. The first other factor is the colour, the next the dash."""
    ticks, others = results["levels"][x], [name for name in results["levels"] if name != x]
    points: dict[tuple[Any, ...], Any] = defaultdict(lambda: np.full((2, len(ticks)), np.nan))
    words: dict[tuple[Any, ...], list[str]] = defaultdict(lambda: [""] * len(ticks))
    for number, cell in enumerate(results["cells"]):
        line, place = tuple(cell[name] for name in others), ticks.index(cell[x])
        points[line][:, place] = cell["mean"], cell["se"]
        if results["words"]:
            words[line][place] = fill(results["words"][number] or "", WRAP, break_long_words=False)

    firsts, rests = (list(dict.fromkeys(line[part] for line in points)) for part in np.s_[:1, 1:])
    colours = {line: COLOURS[firsts.index(line[:1]) % len(COLOURS)] for line in points}
    sentences: dict[tuple[str, ...], str] = {}
    for line, sentence in words.items():
        shared = sentences.get(tuple(sentence), colours[line]) != colours[line]
        sentences[tuple(sentence)] = "black" if shared else colours[line]
    rows = dict(list(sentences.items())[:ROWS_OF_WORDS])
    step = _step([[fill(str(tick), 2 * WRAP) for tick in ticks], *rows])
    below = sum(map(_height, rows))

    with figure(max(4.5, 1.2 + step * len(ticks)), 3.6 + below / 72) as drawn:
        axes = drawn.subplots()
        for number, (line, (mean, se)) in enumerate(points.items()):
            # A line goes straight past a region that its condition doesn't have.
            at = np.flatnonzero(np.isfinite(mean))
            axes.errorbar(
                at + (number - (len(points) - 1) / 2) * min(0.05, 0.4 / len(points)),
                mean[at],
                se[at],
                color=colours[line],
                linestyle=DASHES[rests.index(line[1:]) % len(DASHES)],
                marker=MARKERS[number % len(MARKERS)],
                markersize=4,
                linewidth=1.2,
                capsize=2,
            )
        axes.set_xticks(range(len(ticks)), [fill(str(tick), 2 * WRAP) for tick in ticks])
        axes.set_xlim(-0.5, len(ticks) - 0.5)
        axes.set_xlabel(x, labelpad=4 + below)
        _write_words(drawn, axes, rows)
        within = f" within {results['within']}" if results["within"] else ""
        axes.set_ylabel(f"{results['measure']}\nmean ± 1 SE{within}")
        if others:
            names = [", ".join(map(str, line)) for line in points]
            lines: list[Any] = axes.containers
            across = drawn.get_figwidth() // (0.7 + LETTER_INCHES * max(map(len, names)))
            drawn.legend(
                handles=lines,
                labels=names,
                title=", ".join(others),
                loc="outside upper center",
                ncols=max(1, int(across)),
            )
    return drawn


def _step(rows: Sequence[Sequence[str]]) -> float:
    """The inches between regions at which no text runs into the next."""
    letters = [[max(map(len, cell.split("\n"))) for cell in row] for row in rows]
    widest = max(a + b for row in letters for a, b in pairwise([0, *row]))
    return max(0.4, LETTER_INCHES * min(widest / 2 + 1, 2 * WRAP))


def _height(sentence: Sequence[str]) -> float:
    return 3 + LINE_POINTS * max(cell.count("\n") + 1 for cell in sentence)


def _write_words(drawn: Figure, axes: Axes, rows: Mapping[tuple[str, ...], str]) -> None:
    """Each sentence under the ticks, in its line's colour, or black if several share it."""
    down = 20.0
    for sentence, colour in rows.items():
        under = offset_copy(axes.get_xaxis_transform(), drawn, y=-down, units="points")
        for place, text in enumerate(sentence):
            axes.text(place, 0, text, transform=under, ha="center", va="top", size=8, color=colour)
        down += _height(sentence)
