"""The kinds of array that the numerical code passes around."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pyarrow as pa

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def run_numbers(rows: "pa.Table | pa.RecordBatch", columns: Sequence[str]) -> Integers:
    """A number from 0 that goes up wherever one of those columns changes."""
    changes = np.zeros(len(rows), np.bool_)
    for column in columns:
        values = rows[column].to_numpy(zero_copy_only=False)
        changes[1:] |= values[1:] != values[:-1]
    return np.cumsum(changes)
