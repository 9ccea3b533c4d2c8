"""Small plots, one a column: their numbers, and their shapes for the page's own SVG.

The page draws these itself, so they flow to fit a window and hundreds cost next to nothing.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, log10
from typing import Any

import numpy as np

from featurestore.arrays import Floats
from featurestore.presentation.figures import binned_means

BARS = 30
BINS = 10
Z_95 = 1.96
LEFT, RIGHT, TOP, BOTTOM = 42, 188, 8, 92  # of the axes, in a drawing of 200 by 110

Range = tuple[float, float]


@dataclass(frozen=True)
class Panel:
    """Points with a `margin` either way or, without one, bars between the edges `x`."""

    name: str
    x: Floats
    y: Floats
    y_range: Range
    margin: Floats | None = None
    is_measure: bool = False


def histograms(columns: Mapping[str, Floats], measures: Collection[str]) -> list[Panel]:
    """The number of words by value. A few whole numbers get a bar each."""
    panels = []
    for name, column in columns.items():
        values = column[np.isfinite(column)]
        low, high = values.min(), values.max()
        whole = high - low <= BARS and (values == values.round()).all()
        counts, edges = np.histogram(values, np.arange(low - 0.5, high + 1) if whole else BARS)
        y_range = 0, 1.05 * counts.max()
        panels.append(Panel(name, edges, counts.astype(float), y_range, None, name in measures))
    return panels


def trends(columns: Mapping[str, Floats], measure: Floats) -> list[Panel]:
    """The measure's mean and 95% interval in each tenth of each column, all on one scale."""
    panels, ends = [], []
    for name, column in columns.items():
        if (both := np.isfinite(column) & np.isfinite(measure)).any():
            x, mean, se = binned_means(column[both], measure[both], BINS)
            panels.append(Panel(name, x, mean, (0, 0), Z_95 * se))
            ends += [*(mean - Z_95 * se), *(mean + Z_95 * se)]
    shared = _padded(ends or [0])
    return [replace(panel, y_range=shared) for panel in panels]


def _padded(values: Sequence[float] | Floats) -> Range:
    low, high = float(min(values)), float(max(values))
    pad = max(0.05 * (high - low), 1e-9 * abs(high)) if high > low else max(0.5, 0.05 * abs(high))
    return low - pad, high + pad


def ticks(low: float, high: float) -> list[float]:
    """From two to four round numbers in the range."""
    unit = 10.0 ** floor(log10((high - low) / 4))
    for step in (unit, 2 * unit, 2.5 * unit, 5 * unit, 10 * unit):
        multiples = range(ceil(low / step), floor(high / step) + 1)
        if len(multiples) <= 4:
            break
    return [multiple * step for multiple in multiples]


def shapes(panel: Panel) -> dict[str, Any]:
    """The panel in the coordinates of its drawing: paths, dots, and ticks with their labels."""
    x_range = _padded(panel.x)

    def across(values: Sequence[float] | Floats) -> Floats:
        return np.interp(values, x_range, (LEFT, RIGHT)).round(1)

    def up(values: Sequence[float] | Floats) -> Floats:
        return np.interp(values, panel.y_range, (BOTTOM, TOP)).round(1)

    xs, ys, dots = across(panel.x), up(panel.y), []
    if panel.margin is None:
        steps = "".join(f"V{y}H{x}" for x, y in zip(xs[1:], ys, strict=True))
        path = f"M{xs[0]} {BOTTOM}{steps}V{BOTTOM}Z"
    else:
        dots = list(zip(xs, ys, strict=True))
        bars = zip(xs, up(panel.y - panel.margin), up(panel.y + panel.margin), strict=True)
        path = "M" + "L".join(f"{x} {y}" for x, y in dots)
        path += "".join(f"M{x} {low}V{high}" for x, low, high in bars)
    x_ticks, y_ticks = ticks(*x_range), ticks(*panel.y_range)
    return {
        "axes": f"M{LEFT} {TOP}V{BOTTOM}H{RIGHT}",
        "corner": (LEFT, BOTTOM),
        "path": path,
        "dots": dots,
        "x_ticks": zip(across(x_ticks), map(_label, x_ticks), strict=True),
        "y_ticks": zip(up(y_ticks), map(_label, y_ticks), strict=True),
    }


def _label(tick: float) -> str:
    return f"{tick:g}".replace("-", "−")
