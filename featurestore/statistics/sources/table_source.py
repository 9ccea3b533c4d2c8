"""The columns of a plain table, for `compare --table`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featurestore.arrays import Mask
from featurestore.errors import FeaturestoreError
from featurestore.readers import values
from featurestore.readers.table import Contrasts, Table
from featurestore.statistics.formula.factors import Factor
from featurestore.statistics.sources import filters
from featurestore.statistics.sources.arrow_columns import floats, to_column
from featurestore.statistics.sources.sample import SKIP_FLAGS, Dataset

TRUTHS = {"TRUE", "FALSE", "True", "False", "true", "false"}


def _mostly_numbers(cells: pa.Array) -> bool:
    numeric = pc.match_substring_regex(cells, r"^[-+]?[0-9.,]+([eE][-+]?[0-9]+)?$").true_count
    return 2 * numeric > len(cells) - cells.null_count


def _labels(cells: pa.Array) -> pa.Array:
    """R writes a missing category as NA. `None`, `null` and `.` may well be words."""
    return pc.if_else(pc.equal(cells, "NA"), None, cells)


def _typed(table: Table, name: str, strict: bool = True) -> pa.Array:
    """Numbers, truth values or text. One typing slip must not make numbers into categories."""
    cells = table.column(name)
    if name in table.levels:
        return cells
    try:
        return values.numbers(table, name)
    except values.NotANumberError as error:
        if strict and _mostly_numbers(cells):
            raise FeaturestoreError(
                f"{error} If these are categories, write factor({name})."
            ) from None
    labels = _labels(cells)
    if set(labels.drop_null().unique().to_pylist()) <= TRUTHS:
        return values.booleans(table, name)
    return labels


def _passing(table: Table, where: str) -> Mask:
    import duckdb

    from featurestore.store.base.connection import CLOSED_OFF, SETTINGS

    by_lower_case = {name.lower(): name for name in table.columns}
    named = {
        name.lower(): name if name in table.columns else by_lower_case[name.lower()]
        for name in filters.names_in(where)
        if name.lower() in by_lower_case
    }
    columns: dict[str, Any] = {name: _typed(table, name, strict=False) for name in named.values()}
    test = filters.condition(where, table.columns)
    with duckdb.connect(config=SETTINGS | CLOSED_OFF) as connection:
        connection.register("cells", pa.table(columns | {" row": np.arange(len(table))}))
        try:
            found = connection.execute(f'SELECT " row" FROM cells WHERE {test}')
            rows = found.fetchnumpy()[" row"]
        except duckdb.Error as error:
            raise filters.faulty(where, error) from None
    passing = np.zeros(len(table), dtype=bool)
    passing[np.asarray(rows)] = True
    return passing


def _skipped(table: Table) -> Mask | None:
    flags = []
    for name in SKIP_FLAGS:
        if name in table.columns:
            try:
                flags.append(floats(values.booleans(table, name)) == 1)
            except FeaturestoreError:
                continue  # a share of readers, say, which marks no row as unread
    return np.any(flags, axis=0) if flags else None


def _coded(factor: Factor, contrasts: Contrasts) -> Factor:
    name = contrasts.name.removeprefix("contr.")
    fits = len(contrasts.matrix) == len(factor.levels)
    stored = (contrasts.columns, np.array(contrasts.matrix)) if fits else None
    return replace(factor, contrast=name, ordered=contrasts.ordered, stored=stored)


def table_source(
    table: Table, names: Sequence[str], categorical: Collection[str], where: str | None
) -> Dataset:
    """The named columns. Those in `categorical` keep their labels, so 007 and 7 stay apart."""
    left_out = {}
    if where:
        passing = _passing(table, where)
        if not passing.all():
            left_out[filters.REASON] = int((~passing).sum())
        table = table.filter(passing)
    columns = {}
    for name in names:
        levels = table.levels.get(name, ())
        as_labels = name in categorical and not levels
        array = _labels(table.column(name)) if as_labels else _typed(table, name)
        columns[name] = column = to_column(name, array, levels)
        if isinstance(column, Factor) and name in table.contrasts:
            columns[name] = _coded(column, table.contrasts[name])
    return Dataset(columns, len(table), left_out, _skipped(table))
