"""Texts for a corpus that has none of its own: they are built from the words of its readings."""

from collections.abc import Callable, Sequence

import polars as pl

from featurestore.arrays import Integers
from featurestore.ingest.placing.claims import Claims
from featurestore.ingest.placing.tally import Tally
from featurestore.ingest.texts import word_tables
from featurestore.store.base.connection import Connection
from featurestore.store.tables.observations import has_readings, observations_table
from featurestore.text.differences import difference


def builds_texts(connection: Connection, corpus: str) -> bool:
    """Whether readings may add texts: not once the corpus has one that came in as a text."""
    query = """
        SELECT text_id FROM texts WHERE corpus = $1
        EXCEPT SELECT text_id FROM text_sources WHERE corpus = $1 AND from_readings
    """
    return not connection.execute(query, [corpus]).fetchall()


def own_texts(connection: Connection, corpus: str, keys: Sequence[str]) -> list[str]:
    """The texts that these files built and that no other file's readings are on."""
    if not has_readings(connection, corpus):
        return []
    query = f"""
        SELECT text_id FROM text_sources WHERE corpus = $1 AND from_readings AND source IN $2
        EXCEPT
        SELECT text_id FROM tokens JOIN {observations_table(corpus)} USING (token_id)
        WHERE source NOT IN $2
    """
    return [text_id for (text_id,) in connection.execute(query, [corpus, list(keys)]).fetchall()]


def with_own_numbers(tally: Tally) -> Tally:
    """So that its distinct claims have slots, though only their order numbers the rows."""
    if tally.has("word_no") or tally.has("word_key"):
        return tally
    return tally.with_columns(lambda b: b.frame.select(own_number=word_tables.place_in_run(b)))


def build_texts(
    tally: Tally,
    layout: Callable[[Integers], pl.DataFrame],
    settled: pl.DataFrame,
    *,
    language: str,
    whole: bool,
    align: str,
) -> pl.DataFrame:
    """The words of texts that are new, and of `settled` texts that these rows make longer.

    `layout` gives the details of rows, in rising order.
    """
    is_settled = pl.col("text_id").is_in(settled["text_id"].unique().implode())
    tally = with_own_numbers(tally)
    distinct = tally.distinct.frame
    voters = tally.at(distinct["row"].to_numpy()).frame.with_columns(distinct["n_rows"])
    counts = ~is_settled
    if align == "words":
        # Where numbers drift, a vote on each number would mix two versions. Take one whole trial.
        frame, slot = word_tables.with_slots(tally.distinct.with_frame(distinct.filter(counts)))
        torn = frame.filter(pl.col("word").n_unique().over(slot) > 1)["text_id"].unique()
        if len(torn):
            is_torn = pl.col("text_id").is_in(torn.implode())
            chosen = _most_common_runs(tally, is_torn).with_columns(n_rows=pl.lit(1, pl.UInt32))
            voters = pl.concat([voters.filter(~is_torn), chosen]).sort("row")
            counts &= ~is_torn | pl.col("row").is_in(chosen["row"].implode())
    details = layout(voters["row"].to_numpy())
    if tally.has("own_number"):
        batches = (batch.with_frame(batch.frame.filter(counts)) for batch in tally.batches())
        word_tables.refuse_a_text_that_returns(batches)
    claims = Claims(
        voters.drop("row").with_row_index("row"), lambda n: tally.place(voters["row"][n])
    )
    frames = [
        word_tables.words_of_rows(claims.with_frame(claims.frame.filter(~is_settled)), details)
    ]
    if align == "numbers" and claims.has("word_no") and settled.height:
        frames += _extended(claims.with_frame(claims.frame.filter(is_settled)), details, settled)
    return pl.concat(
        [word_tables.numbered(words, language, whole) for words in frames], how="diagonal_relaxed"
    )


def _most_common_runs(tally: Tally, is_torn: pl.Expr) -> pl.DataFrame:
    """For each of those texts, the rows of the first trial that has its most common words."""
    order = "word_no" if tally.has("word_no") else "row"
    words = pl.col("word").sort_by(order, "row").str.join(" ")
    versions = pl.concat(
        batch.frame.filter(is_torn)
        .group_by(batch.run)
        .agg(pl.col("row").min(), words=words)
        .group_by("text_id", pl.col("words").hash())
        .agg(pl.col("row").min(), votes=pl.len())
        for batch in tally.batches()
    )
    starts = (
        versions.group_by("text_id", "words")
        .agg(pl.col("row").min(), pl.col("votes").sum())
        .sort("votes", "row", descending=[True, False])
        .unique("text_id", keep="first")["row"]
    )
    best = tally.at(starts.to_numpy()).frame
    rows = [batch.frame.join(best, on=batch.run, how="semi")["row"] for batch in tally.batches()]
    return tally.at(pl.concat(rows).to_numpy()).frame


def _extended(claims: Claims, details: pl.DataFrame, settled: pl.DataFrame) -> list[pl.DataFrame]:
    """Earlier readers may have had no row for some words. Add those, if the rest agree."""
    settled = settled.filter(pl.col("own_number").is_not_null().all().over("text_id"))
    restarts = settled.select((pl.col("own_number").diff().over("text_id") < 0).any()).item()
    if restarts and not claims.has("sentence_no"):
        return []
    slot = ["text_id", "own_number", *(["own_sentence"] if restarts else [])]
    frame = claims.frame.with_columns(own_number="word_no")
    frame = frame.with_columns(own_sentence="sentence_no") if restarts else frame
    known = settled.group_by(slot).agg(found=pl.col("word").str.join(" "))
    rows = frame.join(known, on=slot, how="left", maintain_order="left")
    differing = rows.filter(pl.col("word") != pl.col("found")).select("word", "found").unique()
    if not all(difference(*pair) for pair in differing.rows()):
        return []
    added = rows.filter(
        pl.col("found").is_null() & pl.col("text_id").is_in(known["text_id"].unique().implode())
    )
    if added.is_empty():
        return []
    words = word_tables.words_of_rows(claims.with_frame(added), details, complete=False)
    old = settled.filter(pl.col("text_id").is_in(added["text_id"].unique().implode()))
    old = old.drop("token_id", "sentence_no", "word_no").with_columns(file=words["file"][0])
    both = pl.concat([old, words], how="diagonal_relaxed")
    return [word_tables.in_reading_order(both, restarts)]
