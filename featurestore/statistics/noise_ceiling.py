"""How much of a mean reading measure any predictor could explain, given the readers' noise."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

SPLITS = 100


def noise_ceilings(
    readings: pl.DataFrame, measures: Sequence[str], seed: int = 0
) -> list[dict[str, Any]]:
    """The split-half reliability of each measure's word means, where there are several readers.

    The readers are halved at random; r is the mean correlation between the halves' word means.
    By Spearman and Brown, the mean of all readers has reliability 2r / (1 + r). That is the most
    variance that a predictor can explain, and its square root the highest correlation.
    """
    rows = []
    for measure in measures:
        known = readings.select("token_id", "reader", measure).drop_nulls()
        readers = known["reader"].n_unique()
        if readers < 2:
            continue
        cells = tuple(known[key].rank("dense").to_numpy() - 1 for key in ("token_id", "reader"))
        sums = sparse.csr_array((known[measure].to_numpy(), cells))
        counts = sparse.csr_array((np.ones(len(known)), cells))
        chance = np.random.default_rng(seed)
        halves = (chance.permutation(readers) < readers // 2 for _ in range(SPLITS))
        found = [r for half in halves if (r := _between_halves(sums, counts, half)) is not None]
        if found:
            r = float(np.mean(found))
            reliability = 2 * r / (1 + r) if r > 0 else 0.0
            rows.append(
                {
                    "measure": measure,
                    "readers": readers,
                    "split-half r": r,
                    "ceiling R²": reliability,
                    "ceiling r": reliability**0.5,
                }
            )
    return rows


def _between_halves(
    sums: sparse.csr_array, counts: sparse.csr_array, half: np.ndarray
) -> float | None:
    sides = np.column_stack([half, ~half]).astype(float)
    n = counts @ sides
    in_both = (n > 0).all(axis=1)
    means = (sums @ sides)[in_both] / n[in_both]
    if len(means) < 3 or not means.std(axis=0).all():
        return None
    return float(np.corrcoef(means.T)[0, 1])
