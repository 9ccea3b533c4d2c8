"""Correlations with bootstrap intervals, and the split-half reliability of cloze."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featurestore.arrays import Floats, Integers

COVERAGE = (0.025, 0.975)
FEWEST_WORDS = 3
FEWEST_CLUSTERS = 10  # With fewer, a bootstrap's interval is far too narrow.


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. Each is NaN where the data can't give it."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


def correlations(columns: Floats, target: Floats) -> Floats:
    """Pearson's r of each of `columns[k]` with the target; NaN for one that never varies."""
    y = target - target.mean()
    sums = (len(y), columns.sum(axis=1), y.sum(), np.vecdot(columns, columns), y @ y, columns @ y)
    return _from_sums(np.stack(np.broadcast_arrays(*sums), axis=-1))


def _from_sums(sums: Floats) -> Floats:
    """r = (nΣxy − ΣxΣy) / √((nΣx² − (Σx)²)(nΣy² − (Σy)²))."""
    n, x, y, xx, yy, xy = np.moveaxis(sums, -1, 0)
    spread_x, spread_y = n * xx - x * x, n * yy - y * y
    varies = (n >= FEWEST_WORDS) & (spread_x > 1e-12 * n * xx) & (spread_y > 1e-12 * n * yy)
    scale = np.sqrt(np.where(varies, spread_x * spread_y, np.nan))
    return np.clip((n * xy - x * y) / scale, -1, 1)


def _cluster_sums(x: Floats, y: Floats, clusters: Integers) -> Floats:
    x, y = x - x.mean(), y - y.mean()
    terms = (np.ones_like(x), x, y, x * x, y * y, x * y)
    return np.column_stack([np.bincount(clusters, term) for term in terms])


def _resampled(sums: Floats, generator: np.random.Generator) -> Floats:
    drawn = generator.integers(len(sums), size=len(sums))
    return np.bincount(drawn, minlength=len(sums)) @ sums


def _estimate(value: float, resampled: Floats, clusters: int) -> Estimate:
    defined = resampled[np.isfinite(resampled)]
    if clusters < FEWEST_CLUSTERS or not len(defined) or np.isnan(value):
        return Estimate(value)
    return Estimate(value, *map(float, np.quantile(defined, COVERAGE)))


def pearson(x: Floats, y: Floats, clusters: Integers, resamples: int, seed: int) -> Estimate:
    """r, with a percentile interval from resampling whole clusters, such as sentences."""
    if len(x) < FEWEST_WORDS:
        return Estimate()
    sums = _cluster_sums(x, y, np.unique(clusters, return_inverse=True)[1])
    generator = np.random.default_rng(seed)
    resampled = _from_sums(np.array([_resampled(sums, generator) for _ in range(resamples)]))
    return _estimate(float(_from_sums(sums.sum(axis=0))), resampled, len(sums))


def spearman(x: Floats, y: Floats, clusters: Integers, resamples: int, seed: int) -> Estimate:
    """ρ, the r of mid-ranks. Each word keeps its rank in the whole sample when it is resampled."""
    return pearson(_ranks(x), _ranks(y), clusters, resamples, seed)


def _ranks(values: Floats) -> Floats:
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - (ties - 1) / 2)[places]


def split_half(
    right: Integers,
    answers: Integers,
    scale: Callable[[Integers, Integers], Floats],
    clusters: Integers,
    splits: int,
    seed: int,
) -> tuple[Estimate, Estimate]:
    """The r between random halves of each word's answers, and Spearman-Brown's 2r / (1 + r).

    `scale` turns right answers and all answers into a value. The estimate is the mean over splits;
    for the interval, each split also resamples the clusters.
    """
    enough = answers >= 2
    right, answers = right[enough], answers[enough]
    if len(answers) < FEWEST_WORDS:
        return Estimate(), Estimate()
    numbers = np.unique(clusters[enough], return_inverse=True)[1]
    generator = np.random.default_rng(seed)
    half = answers // 2
    whole, resampled = [], []
    for _ in range(splits):
        first = generator.hypergeometric(right, answers - right, half)
        sums = _cluster_sums(scale(first, half), scale(right - first, answers - half), numbers)
        whole.append(sums.sum(axis=0))
        resampled.append(_resampled(sums, generator))
    values = _from_sums(np.array(whole))
    if np.isnan(values).all():
        return Estimate(), Estimate()
    r = _estimate(float(np.nanmean(values)), _from_sums(np.array(resampled)), numbers.max() + 1)
    return r, Estimate(*(2 * v / (1 + v) if v > -1 else np.nan for v in (r.value, r.low, r.high)))
