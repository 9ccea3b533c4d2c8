"""Parquet files."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from featurestore import limits
from featurestore.errors import FeaturestoreError
from featurestore.readers.layout import PADDING
from featurestore.readers.table import Table, check_width

BATCH_ROWS = 8192


def read_parquet(data: bytes, name: str) -> Table:
    """Every column as text. Numbers keep all their digits."""
    try:
        file = open_parquet(data, name)
        names = file.schema_arrow.names
        batches = []
        levels: dict[str, tuple[str, ...]] = {}
        for batch in file.iter_batches(BATCH_ROWS):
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


def open_parquet(data: bytes, name: str) -> pq.ParquetFile:
    """A file that is known not to unpack past the limit."""
    file = pq.ParquetFile(pa.BufferReader(data), arrow_extensions_enabled=False)
    check_width(len(file.schema_arrow), name)
    left = limits.unpacked_bytes(len(data))
    for size in _unpacked_sizes(data, file):
        if (left := left - size) < 0:
            raise FeaturestoreError(
                f"{name} unpacks to more than {limits.ARCHIVE_EXPANSION} times its size, "
                "which real data doesn't. If you trust it, save it as CSV."
            )
    return file


def _unpacked_sizes(data: bytes, file: pq.ParquetFile) -> Iterator[int]:
    """The sizes of a file's parts, each known before that part is unpacked."""
    groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    for group in groups:
        yield max(group.num_rows * group.num_columns * limits.CELL_BYTES, group.total_byte_size)
    if lists := [at for at, column in enumerate(file.schema) if column.max_repetition_level]:
        # This raises an error on the damage that would make `group.column` abort the process.
        file.scan_contents()
        for group in groups:
            yield sum(group.column(at).num_values for at in lists) * limits.CELL_BYTES
    # A long text is stored once however many cells have it, so they are counted as codes.
    texts = [column.path for column in file.schema if column.physical_type == "BYTE_ARRAY"]
    coded = pq.ParquetFile(
        pa.BufferReader(data), read_dictionary=texts, arrow_extensions_enabled=False
    )
    for path in texts:
        for group in range(coded.num_row_groups):
            for column in coded.read_row_group(group, [path]).columns:
                yield sum(map(_text_bytes, column.chunks))


def _text_bytes(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        return pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
    if pa.types.is_struct(column.type):
        return sum(map(_text_bytes, column.flatten()))
    return _text_bytes(column.values) if pa.types.is_nested(column.type) else column.nbytes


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
