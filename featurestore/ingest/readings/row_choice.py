"""`--where` of an ingest: which rows of a file are data, by the file's own columns."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from featurestore.errors import FeaturestoreError
from featurestore.ingest.readings.values import typed_column
from featurestore.progress import note
from featurestore.readers.table import Table
from featurestore.store.base import conditions

T = TypeVar("T", bound=Table)


def rows_where(table: T, where: str | None, missing: Sequence[str]) -> T:
    """The rows keep their cells and their line numbers."""
    if where is None:
        return table

    def typed(header: str) -> pa.Array:
        return pl.concat(typed_column(table, header, missing)).to_arrow()

    try:
        passes = conditions.passing(where, table.columns, typed, len(table))
    except FeaturestoreError as error:
        raise FeaturestoreError(
            f"{table.name}: {error}\nThe file's columns are {', '.join(table.columns[:30])}."
        ) from None
    if not passes.any():
        raise FeaturestoreError(
            f'{table.name}: no row passes --where "{where}". Nothing was stored.\n'
            "Check its spelling: text is compared with its letter case."
        )
    note(f"{table.name}: {(~passes).sum():,} of its {len(table):,} rows fail --where.")
    return table.without(np.flatnonzero(~passes))
