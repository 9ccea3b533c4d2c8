"""Correcting p-values for their number."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def holm(values: ArrayLike) -> NDArray[np.float64]:
    """Holm's correction: the i-th smallest of m becomes max over j ≤ i of (m − j + 1) p(j).

    NaN is no test: it stays NaN and doesn't count towards m.
    """
    p = np.asarray(values, dtype=float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected
