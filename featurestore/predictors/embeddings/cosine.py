"""The cosine between each word and the words before it, for one window or many at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from featurestore.arrays import Floats, Integers

CONTEXTS = ("mean", "resultant")
CHUNK_WORDS = 4096  # whose running sums are in memory at a time
BLOCK_WORDS = 64  # whose products with those sums are one matrix product


def window_cosines(
    vectors: NDArray[np.float32],
    rows: Integers,
    starts_text: NDArray[np.bool_],
    fills_window: NDArray[np.bool_],
    windows: Sequence[int],
    context: str,
) -> Floats:
    """A row a word and a column a window; NaN for a word with no vector or no context.

    Word i has the vector v_i = `vectors[rows[i]]`, all zeros if it has none. Its window W is the
    last w words before it in its text for which `fills_window` holds.

        mean:       Σ_{j∈W} cos(v_i, v_j) / |{j∈W with a vector}|
        resultant:  cos(v_i, Σ_{j∈W} v_j)

    Both need only the sum over W, which is the difference of two running sums, whatever w is.
    """
    wide = vectors.astype(np.float64)
    lengths = np.linalg.norm(wide, axis=1)
    known = lengths > 0
    units = wide / np.where(known, lengths, 1)[:, None]
    summed = units if context == "mean" else wide

    members = rows[fills_window]
    ends: Integers = np.cumsum(fills_window) - fills_window
    floors = np.maximum.accumulate(np.where(starts_text, ends, 0))
    known_before = np.concatenate([[0], np.cumsum(known[members])])
    sizes = np.array([min(window, len(rows)) for window in windows], dtype=np.int64)

    cosines = np.full((len(rows), len(sizes)), np.nan)
    step = max(CHUNK_WORDS, int(sizes.max()))
    for start in range(0, len(rows), step):
        stop = min(start + step, len(rows))
        first = max(ends[start] - sizes.max(), floors[start])
        sums = np.zeros((ends[stop - 1] - first + 1, vectors.shape[1]))
        np.cumsum(summed[members[first : ends[stop - 1]]], axis=0, out=sums[1:])
        for at in range(start, stop, BLOCK_WORDS):
            block = slice(at, min(at + BLOCK_WORDS, stop))
            high = ends[block]
            low = np.maximum(high[:, None] - sizes, floors[block, None])
            counts = known_before[high, None] - known_before[low]
            dots, norms = _against_sums(
                units[rows[block]], sums, high - first, low - first, context == "resultant"
            )
            divisors = counts if norms is None else norms
            defined = (counts > 0) & (divisors > 0) & known[rows[block], None]
            np.divide(dots, divisors, out=cosines[block], where=defined)
    return np.clip(cosines, -1, 1, out=cosines)


def _against_sums(
    targets: Floats, sums: Floats, high: Integers, low: Integers, with_norms: bool
) -> tuple[Floats, Floats | None]:
    """t·(S_high − S_low) for each target t and each of its lows, and |S_high − S_low|."""
    offset = low.min()
    used = np.zeros(low.max() - offset + 1, dtype=np.bool_)
    used[low - offset] = True
    columns = (np.cumsum(used) - 1)[low - offset]
    # Measuring from a nearby sum keeps the squares small, and so their difference precise.
    origin = sums[high[0]]
    upper, lower = sums[high] - origin, sums[offset + np.flatnonzero(used)] - origin

    dots = np.vecdot(targets, upper)[:, None] - np.take_along_axis(targets @ lower.T, columns, 1)
    if not with_norms:
        return dots, None
    squares = np.vecdot(upper, upper)[:, None] + np.vecdot(lower, lower)[columns]
    squared_norms = squares - 2 * np.take_along_axis(upper @ lower.T, columns, 1)
    cancelled = squared_norms <= 1e-14 * squares
    return dots, np.sqrt(np.where(cancelled, 0, squared_norms))
