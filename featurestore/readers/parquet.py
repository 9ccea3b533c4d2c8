"""Parquet files."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from featurestore import limits
from featurestore.errors import FeaturestoreError
from featurestore.readers.archives import allowed_bytes
from featurestore.readers.layout import PADDING
from featurestore.readers.table import Table, check_width

BATCH_ROWS = 8192
OFFSET_BYTES = 4


def read_parquet(data: bytes, name: str) -> Table:
    """Every column as text. Numbers keep all their digits."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data), arrow_extensions_enabled=False)
        names = file.schema_arrow.names
        check_width(len(names), name)
        left = allowed_bytes(len(data)) - file.metadata.num_rows * len(names) * OFFSET_BYTES
        batches = []
        levels: dict[str, tuple[str, ...]] = {}
        for batch in file.iter_batches(BATCH_ROWS):
            if (left := left - batch.nbytes) < 0:
                raise FeaturestoreError(
                    f"{name} unpacks to more than {limits.ARCHIVE_EXPANSION} times its size, "
                    "which real data doesn't. If you trust it, save it as CSV."
                )
            for title, column in zip(names, batch.columns, strict=True):
                if pa.types.is_dictionary(column.type):
                    known = (*levels.get(title, ()), *level_names(as_text(column.dictionary)))
                    levels[title] = tuple(dict.fromkeys(known))
            batches.append(pa.record_batch(list(map(as_text, batch.columns)), names=names))
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise FeaturestoreError(
            f"{name} is damaged or cut short ({error}). Copy or export it again."
        ) from None
    cells = pa.Table.from_batches(batches, pa.schema([(column, pa.string()) for column in names]))
    lines = np.arange(1, cells.num_rows + 1, dtype=np.int64)
    return Table(name, cells, lines, unit="row", levels=levels)


def level_names(levels: pa.Array) -> tuple[str, ...]:
    """A factor's levels, spelled as its cells will be once they are trimmed."""
    return tuple(dict.fromkeys(pc.utf8_trim(levels.drop_null(), PADDING).to_pylist()))


def as_text(column: pa.Array) -> pa.Array:
    """Values as they would be typed. NaN is missing, and a list is written as JSON."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_nested(column.type):
        values = column.to_pylist()
        written = [
            None if value is None else json.dumps(value, ensure_ascii=False, default=str)
            for value in values
        ]
        return pa.array(written, pa.string())
    return column.cast(pa.string())
