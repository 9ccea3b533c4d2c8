"""The number, mean and standard error in each cell of a design."""

from collections.abc import Sequence

import polars as pl

VALUE = pl.col("value")


def cell_means(observed: pl.DataFrame, factors: Sequence[str]) -> pl.DataFrame:
    """`n`, `mean`, `sd` and `se` of the column `value`, taking each row as independent."""
    cells = observed.group_by(factors).agg(n=pl.len(), mean=VALUE.mean(), sd=VALUE.std())
    return cells.select(*factors, "n", "mean", "sd", se=pl.col("sd") / pl.col("n").sqrt()).sort(
        factors
    )


def within_means(observed: pl.DataFrame, factors: Sequence[str]) -> tuple[pl.DataFrame, int]:
    """The same over the means of each `unit`, and the number of units that lack a cell.

    Each unit's own mean is taken from its cell means (Cousineau 2005). That shrinks their variance
    by (M − 1) / M in a design of M cells, which is put back (Morey 2008). A factor that never
    varies within a unit is between units, and doesn't count towards M.
    """
    means = observed.group_by("unit", *factors).agg(VALUE.mean())
    between = [
        factor for factor in factors if means.n_unique(["unit", factor]) == means.n_unique("unit")
    ]
    cells = pl.struct(factors).n_unique()
    means = means.with_columns(cells=cells.over(between) if between else cells)
    size = pl.col("cells")
    normed = (VALUE - VALUE.mean().over("unit")) * (size / (size - 1)).sqrt()
    errors = cell_means(
        means.with_columns(value=pl.when(size > 1).then(normed).otherwise(VALUE)), factors
    )
    incomplete = means.filter(pl.len().over("unit") < size).n_unique("unit")
    return cell_means(means, factors).with_columns(errors["se"]), incomplete
