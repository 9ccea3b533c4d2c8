"""`--sum-by`: from a row a word to a row a sum."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from featurestore.arrays import Integers
from featurestore.errors import FeaturestoreError
from featurestore.statistics.formula.factors import Factor
from featurestore.statistics.formula.syntax import Name, Node
from featurestore.statistics.formula.values import Matrix, as_factor, evaluate
from featurestore.statistics.sources.sample import Dataset

INCOMPLETE = "another word of the sum is missing or excluded"
WORDS = Name(" words")  # what a row shows, for a plot; no column of a file has this name


def labels(source: Dataset, variables: Sequence[Node]) -> pl.DataFrame:
    """Each row's level of each variable, under the variable's text."""
    found = {}
    for variable in variables:
        if isinstance(value := evaluate(variable, source.columns), Matrix):
            raise FeaturestoreError(f"{variable} has several columns, so it can't group rows.")
        factor = as_factor(value)
        levels = pl.Series([*factor.levels, None], dtype=pl.String)
        found[str(variable)] = levels.gather(factor.codes)
    return pl.DataFrame(found)


def combined(
    source: Dataset,
    keys: pl.DataFrame,
    measures: Sequence[str],
    sizes: pl.Series | None = None,
) -> Dataset:
    """One row for each combination of `keys`, with each measure summed.

    A skipped word adds nothing. If any other has no value, or a group has fewer rows than its
    `sizes`, the whole group is left out: a sum of some of its words would pass for a fast reading.
    """
    values = pl.DataFrame({str(n): _numbers(source, name) for n, name in enumerate(measures)})
    rows = values.fill_nan(None).with_columns(
        group=keys.select(pl.struct(pl.all()).rank("dense")).to_series(),
        row=pl.int_range(source.rows),
        skipped=False if source.skipped is None else pl.Series(source.skipped),
        size=0 if sizes is None else sizes,
        word=labels(source, [WORDS]).to_series(),
    )
    present = pl.all_horizontal(pl.col(values.columns).is_not_null())
    groups = rows.group_by("group", maintain_order=True).agg(
        pl.col("row").first(),
        pl.col("skipped").all(),
        pl.col("word").str.join(" "),
        pl.when(present.any()).then(pl.col(values.columns).sum()),
        words=pl.len(),
        whole=(present | pl.col("skipped")).all() & (pl.len() >= pl.col("size").max()),
        any_value=present.any(),
    )
    kept = groups.filter(pl.col("whole") | ~pl.col("any_value"))
    regions = _take(source, kept["row"].to_numpy())
    regions.columns |= {name: kept[str(n)].to_numpy() for n, name in enumerate(measures)}
    regions.skipped = None if source.skipped is None else kept["skipped"].to_numpy()
    distinct, codes = np.unique(kept["word"].to_numpy(), return_inverse=True)
    regions.columns[WORDS.name] = Factor(codes, tuple(distinct))
    if lost := source.rows - int(kept["words"].sum()):
        regions.left_out[INCOMPLETE] = lost
    return regions


def _numbers(source: Dataset, name: str) -> pl.Series:
    if isinstance(column := source.columns[name], Factor):
        if not column.logical:
            raise FeaturestoreError(f"{name} is a category. Give --measure a column of numbers.")
        return pl.Series(np.where(column.codes < 0, np.nan, column.codes))
    return pl.Series(column)


def _take(source: Dataset, rows: Integers) -> Dataset:
    return replace(source.take(rows), left_out=dict(source.left_out))
