"""The item, condition and region that a table of stimuli gives each word."""

import re
from collections.abc import Sequence

import polars as pl

from featurestore.ingest.design import design_labels
from featurestore.ingest.options import Rewrites
from featurestore.ingest.placing.claims import Claims, cells
from featurestore.ingest.placing.roles import Roles
from featurestore.ingest.texts import word_tables
from featurestore.ingest.texts.stimuli import Stimuli
from featurestore.readers.values import integers
from featurestore.store.base.connection import Connection, registered
from featurestore.store.tables.design import WORD_DESIGN

_FROM_ZERO = re.compile(r"0[_ -]?(idx|index|based)", re.IGNORECASE)


def version_id(stimuli: Stimuli, roles: Roles, claims: Claims) -> str | None:
    """Item and condition, if a table's words differ between the conditions of an item."""
    item, condition = roles["text_id"], stimuli.design.get("condition")
    if not condition or item != stimuli.design.get("item"):
        return None
    if claims.has("word_no"):
        differ = word_tables.disagree(*word_tables.with_slots(claims), strictly=True)
    else:
        versions = cells(stimuli.table, f"{item}+{condition}")
        differ = versions.n_unique() > claims.frame["text_id"].n_unique()
    return f"{item}+{condition}" if differ else None


def row_design(stimuli: Stimuli, rewrites: Rewrites) -> pl.DataFrame:
    """Each row's design. `critical` is the number of its text's critical word, from 1."""
    table, design = stimuli.table, stimuli.design
    if not design.keys() - {"item"}:
        return pl.DataFrame()
    columns = {n: design_labels(table, design, n, rewrites) for n in WORD_DESIGN if n in design}
    if header := design.get("critical"):
        columns["critical"] = pl.Series(integers(table, header)) + bool(_FROM_ZERO.search(header))
    return pl.DataFrame(columns)


def of_texts(rows: pl.DataFrame, text_ids: pl.Series) -> pl.DataFrame:
    """What all the rows of each text agree on."""
    names = [name for name in rows.columns if name != "region"]
    agreed = (pl.when(pl.col(n).n_unique() == 1).then(pl.col(n).first()).alias(n) for n in names)
    return rows.with_columns(text_id=text_ids).group_by("text_id").agg(agreed)


def store_design(
    connection: Connection, corpus: str, words: pl.DataFrame, texts: Sequence[pl.DataFrame]
) -> None:
    """Add the design of words just stored. `words` may have a `region`, and `texts` have the rest.

    With no regions, a word's region is its distance from the critical word, or else its number.
    """
    connection.execute("UPDATE reading_columns SET level = NULL WHERE corpus = ?", [corpus])
    if not texts:
        return
    empty = pl.DataFrame(schema=dict.fromkeys(("text_id", "item", "condition"), pl.String))
    designed = pl.concat([empty, *texts], how="diagonal")
    frame = words.select("text_id", "word_no", pl.col("^region$")).join(designed, on="text_id")
    if "region" not in frame.columns:
        origin = pl.col("critical") if "critical" in frame.columns else 0
        frame = frame.with_columns(
            region=(pl.col("word_no").cast(pl.Int64) - origin).cast(pl.String)
        )
    with registered(connection, "designed", frame.to_arrow()):
        connection.execute(
            """
            INSERT INTO stimulus_design SELECT token_id, item, condition, region
            FROM designed JOIN tokens USING (text_id, word_no) WHERE corpus = ?
            """,
            [corpus],
        )
