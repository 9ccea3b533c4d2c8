"""Putting the units of each screen on the corpus's words, as `ingest readings` puts its rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import polars as pl

from featurestore.ingest.fixations.areas import Screens
from featurestore.ingest.fixations.scanpaths import Scanpaths
from featurestore.ingest.fixations.tables import first_row
from featurestore.ingest.fixations.units import label
from featurestore.ingest.options import Rewrites
from featurestore.ingest.placing.locate import Located
from featurestore.ingest.readings.storage import Storage
from featurestore.ingest.readings.tables import Columns
from featurestore.ingest.readings.texts import rows_on_texts
from featurestore.ingest.readings.values import Values
from featurestore.readers.table import Table


@dataclass(frozen=True)
class _Units(Table):
    """A table of words whose rows are in several files."""

    place_of: Callable[[int], str] = field(default=str)

    def place(self, row: int) -> str:
        return self.place_of(row)


def on_words(
    storage: Storage, paths: Scanpaths, screens: Screens, values: Values
) -> tuple[pl.DataFrame, Located]:
    """The boxes, with the `token_id` and `region_words` of their units."""
    firsts = screens.trials.unique("screen", keep="first").select(
        "screen", "key", "file", "text_id", "page", "condition"
    )
    units = (
        screens.boxes.group_by("unit", maintain_order=True)
        .agg(pl.col("screen", "number", "row", "line").first(), word=label())
        .join(firsts, on="screen", maintain_order="left")
    )
    units = _numbered_through(units)

    def place(row: int) -> str:
        return f"{screens.place(units['row'][row])} ({paths.name(units['key'][row])})"

    roles = {"trial": "screen", "word_no": "area", "word": "word"}
    roles |= {} if units["text_id"].has_nulls() else {"text_id": "text_id"}
    cells = units.rename({"number": "area"}).select(
        pl.col(*roles.values(), "condition").cast(pl.String)
    )
    table = _Units.of(
        storage.sources[0].name, cells.to_arrow(), units["line"].to_numpy(), place_of=place
    )
    columns = Columns(roles, [], [], {})
    rows = rows_on_texts([table], [columns], Rewrites(), storage.tokens, storage.may_add)
    tally = rows.tally.with_columns(lambda batch: units.select("file")[batch.frame["row"]])
    located = storage.place(replace(rows, tally=tally), values)
    placed = located.rows.select("token_id", region_words="n_words").with_columns(
        unit=units["unit"]
    )
    boxes = screens.boxes.join(placed, on="unit", maintain_order="left")
    unplaced = boxes.filter(pl.col("token_id").is_null().all().over("screen"))["screen"]
    if row := first_row(screens.trials, pl.col("screen").is_in(unplaced.implode())):
        raise paths.error(
            row, "none of the trial's areas is a word of its text", "Check --column text_id."
        )
    return boxes, located


def _numbered_through(units: pl.DataFrame) -> pl.DataFrame:
    """Where each page of a text numbers its words from the start, they follow the page before."""
    text, number = ("text_id", "condition"), pl.col("number")
    pages = units.group_by(*text, "page", maintain_order=True).agg(
        low=number.min(), high=number.max()
    )
    in_order = pl.col("page").str.extract(r"(\d+)\D*$").cast(pl.Float64)
    size = pl.col("high") - pl.col("low") + 1
    restarts = (pl.col("low") <= pl.col("high").shift()).any()
    pages = pages.sort(in_order, maintain_order=True).with_columns(
        before=pl.when(restarts.over(text)).then((size.cum_sum() - size).over(text)).otherwise(0)
    )
    found = units.join(pages, on=[*text, "page"], nulls_equal=True, maintain_order="left")
    return units.with_columns(number + found["before"])
