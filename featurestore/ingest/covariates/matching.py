"""Naming the keys of covariates that match nothing, and those of the corpus that get no values."""

from collections.abc import Sequence

import polars as pl

from featurestore.errors import FeaturestoreError
from featurestore.ingest.covariates.tables import Covariates
from featurestore.progress import warn
from featurestore.store.base.connection import Connection, arrow, column_types
from featurestore.store.base.quoting import literal
from featurestore.store.tables.design import DESIGN_VIEW
from featurestore.store.tables.levels import KEY_LEVELS
from featurestore.store.views.corpus_rows import CorpusRows

NAMED = 8  # keys in a message


def check_keys(connection: Connection, corpus: str, tables: Sequence[Covariates]) -> dict[str, int]:
    """Returns the numbers of both. A key that matches nothing is kept, for later data."""
    given = pl.concat(table.keys for table in tables).unique(maintain_order=True)
    keys, name = given.columns, tables[0].table.name
    known = _known(connection, corpus, keys, name)
    unmatched = given.join(known, on=keys, how="anti", maintain_order="left")
    by = " and ".join(keys)
    if unmatched.height == given.height:
        raise FeaturestoreError(
            f"{name}: no {by} of it is in {corpus}. Nothing was stored.\nThe file has "
            f"{_listed(given)}. The corpus has {_listed(known)}.\nName the right column with "
            f"--column {keys[0]}=HEADER, or a part of it with --extract {keys[0]}=PATTERN."
        )
    if unmatched.height:
        warn(
            f"{name}: {unmatched.height:,} row(s) match no {by} of {corpus}: {_listed(unmatched)}."
        )
    lacking = known.join(given, on=keys, how="anti", maintain_order="left")
    if all(set(table.kinds.values()) == {"list"} for table in tables):
        lacking = lacking.clear()
    if lacking.height:
        warn(
            f"{name} has no row for {lacking.height:,} of {corpus}'s, by {by}: {_listed(lacking)}."
        )
    return {"unmatched": unmatched.height, "lacking": lacking.height}


def _known(connection: Connection, corpus: str, keys: Sequence[str], name: str) -> pl.DataFrame:
    """The combinations of the keys among the readings and on the words."""
    texts = f"(SELECT token_id, text_id FROM tokens WHERE corpus = {literal(corpus)})"
    rows = CorpusRows(connection, corpus)
    found, usable = [], set[str]()
    for relation in [DESIGN_VIEW, *([rows.query()] if rows.own else [])]:
        joined = f"(FROM {texts} LEFT JOIN {relation} USING (token_id))"
        present = sorted(KEY_LEVELS.keys() & set(map(str.lower, column_types(connection, joined))))
        counts = ", ".join(f"count({key})" for key in present)
        [filled] = connection.execute(f"SELECT {counts} FROM {joined}").fetchall()
        own = {key: key for key, count in zip(present, filled, strict=True) if count}
        own.setdefault("item", "text_id")
        usable |= own.keys()
        if own.keys() >= set(keys):
            listed = ", ".join(f"{own[key]}::VARCHAR AS {key}" for key in keys)
            query = f"SELECT DISTINCT {listed} FROM {joined} ORDER BY ALL"
            found.append((own["item"] == "item", pl.DataFrame(arrow(connection, query))))
    if not found:
        lacked = next((key for key in keys if key not in usable), keys[-1])
        raise FeaturestoreError(
            f"{name} can't be joined by {lacked}, which {corpus} lacks. It has "
            f"{', '.join(sorted(usable))}.\nChoose among those with --by, or first ingest the "
            "readings or stimuli that have it."
        )
    has_items = "item" in keys and any(real for real, _ in found)
    frames = [frame for real, frame in found if real or not has_items]
    return pl.concat(frames).drop_nulls().unique(maintain_order=True)


def _listed(keys: pl.DataFrame) -> str:
    named = ['"' + '" "'.join(row) + '"' for row in keys.head(NAMED).rows()]
    return ", ".join(named) + ", …" * (keys.height > NAMED)
