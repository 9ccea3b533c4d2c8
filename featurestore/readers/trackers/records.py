"""From the records that a parser found to a table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from featurestore.readers.table import Table, check_width

Record = dict[str, str]


def table_of(name: str, records: Sequence[tuple[int, Record]]) -> Table:
    """A row for each record, which comes with its line. A field that one lacks is null."""
    names = dict.fromkeys(field for _, record in records for field in record)
    check_width(len(names), name)
    columns = {n: pa.array([r.get(n) or None for _, r in records], pa.string()) for n in names}
    return Table.of(name, pa.table(columns), np.array([line for line, _ in records], np.int64))
