"""Rows that name a text and a region but no words, and the blank texts that hold their place."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from featurestore.errors import FeaturestoreError
from featurestore.progress import note
from featurestore.store.base.connection import Connection, arrow, registered
from featurestore.store.base.quoting import literal
from featurestore.store.tables.design import BLANK
from featurestore.store.tables.file_rows import drop_texts
from featurestore.store.tables.observations import has_readings, observations_table

CLAIM = ("item", "condition", "region")  # `item` is whatever names the text; the others may be null


def text_names(claims: pl.DataFrame, known: Sequence[str]) -> pl.Series:
    """The text of the item in its condition, unless the corpus has one text for all conditions."""
    version = pl.concat_str("item", "condition", separator="_", ignore_nulls=True)
    is_shared = pl.col("item").is_in(known) & ~version.is_in(known)
    return claims.select(text_id=pl.when(is_shared).then("item").otherwise(version)).to_series()


def spans_of(connection: Connection, corpus: str, claims: pl.DataFrame) -> pl.DataFrame:
    """Each distinct `text_id` and `region`, with its `token_id` and `region_words`.

    `claims` come in the order of reading. A row with no region is on the whole text.
    """
    query = """
        SELECT text_id, region, min(token_id) AS first, count(*) AS size, max(token_id) AS last
        FROM tokens LEFT JOIN stimulus_design USING (token_id)
        WHERE corpus = ? GROUP BY ALL ORDER BY first
    """
    texts = pl.DataFrame(arrow(connection, query, [corpus])).partition_by("text_id", as_dict=True)
    found = []
    distinct = claims.select("text_id", "region").unique(maintain_order=True)
    for text_id, named in distinct.group_by("text_id", maintain_order=True).agg("region").rows():
        regions = texts[(text_id,)].drop("text_id").rows()
        spans = _matched(text_id, [name for name in named if name is not None], regions)
        spans[None] = (regions[0][1], sum(size for _, _, size, _ in regions))
        found += [(text_id, name, *spans[name]) for name in named]
    schema = {"text_id": str, "region": str, "token_id": pl.Int64, "region_words": pl.Int32}
    return pl.DataFrame(found, schema, orient="row")


def _matched(
    text_id: str, named: Sequence[str], regions: Sequence[tuple[str | None, int, int, int]]
) -> dict[str | None, tuple[int, int]]:
    """By their names, or else by their order if both have as many. Numbers may count words."""
    own = {str(name).lower(): (first, size) for name, first, size, last in regions if name}
    are_whole = all(last - first + 1 == size for name, first, size, last in regions if name)
    # Stimuli with no regions marked have a region for each word, which says nothing of the file's.
    is_marked = any(size > 1 or not name.lstrip("-").isdigit() for name, (_, size) in own.items())
    if are_whole and (is_marked or len(named) == len(own)):
        if own.keys() >= set(map(str.lower, named)):
            return {name: own[name.lower()] for name in named}
        if len(named) == len(own) and own.keys().isdisjoint(
            n.lower() for n in named if not n.isdigit()
        ):
            return dict(zip(named, own.values(), strict=True))
    words = range(regions[0][1], max(last for *_, last in regions) + 1)
    if len(named) == len(words) and all(map(str.isdigit, named)):
        return {name: (token_id, 1) for name, token_id in zip(named, words, strict=True)}
    if not named:
        return {}
    raise FeaturestoreError(
        f"Text {text_id} has readings of the regions {', '.join(named)}, but its own are "
        f"{', '.join(own) or 'not marked'}. Nothing was stored.\nGive both the same regions, by "
        "name or in number: part the stimuli with |, and ingest such readings all together."
    )


@contextmanager
def filling_blanks(connection: Connection, corpus: str) -> Iterator[None]:
    """The rows on blank texts move to the texts that are added in this block, where they fit."""
    theirs = f"corpus = {literal(corpus)}"
    query = f"SELECT DISTINCT text_id FROM tokens WHERE {theirs} AND word = {literal(BLANK)}"
    blank = [text_id for (text_id,) in connection.execute(query).fetchall()]
    for table in ("tokens", "text_sources") if blank else ():
        update = f"UPDATE {table} SET text_id = ? || text_id WHERE {theirs} AND text_id IN ?"
        connection.execute(update, [BLANK, blank])
    yield
    if blank and has_readings(connection, corpus):
        _move_rows(connection, corpus)
    for table in ("tokens", "text_sources") if blank else ():
        update = f"UPDATE {table} SET text_id = text_id[2:] WHERE {theirs} AND text_id ^@ ?"
        connection.execute(update, [BLANK])


def _move_rows(connection: Connection, corpus: str) -> None:
    table = observations_table(corpus)
    query = f"""
        SELECT DISTINCT token_id AS old_id, region_words AS old_words, text_id AS old_text,
            words.item, words.condition, if(region_words = 1, words.region, NULL) AS region
        FROM (SELECT token_id, region_words FROM {table})
        JOIN tokens USING (token_id) JOIN stimulus_design AS words USING (token_id)
        WHERE word = {literal(BLANK)} ORDER BY old_id
    """
    claims = pl.DataFrame(arrow(connection, query))
    query = "SELECT DISTINCT text_id FROM tokens WHERE corpus = ? AND word <> ?"
    known = [text_id for (text_id,) in connection.execute(query, [corpus, BLANK]).fetchall()]
    claims = claims.with_columns(text_names(claims, known)).filter(pl.col("text_id").is_in(known))
    moves = claims.join(
        spans_of(connection, corpus, claims), ["text_id", "region"], nulls_equal=True
    )
    with registered(connection, "moves", moves.to_arrow()):
        connection.execute(f"""
            UPDATE {table} AS rows SET token_id = moves.token_id, region_words = moves.region_words
            FROM moves WHERE rows.token_id = old_id AND rows.region_words = old_words;
            UPDATE question_responses AS asked SET text_id = moves.text_id
            FROM (SELECT DISTINCT old_text, text_id FROM moves) AS moves
            WHERE corpus = {literal(corpus)} AND asked.text_id = old_text[2:]
        """)
    drop_texts(connection, corpus, filled := moves["old_text"].unique().to_list())
    if filled:
        note(f"The readings of {len(filled):,} text(s) had no words, and are now on these.")
