"""The frequency of a study's words, and the counts of the bigrams around them."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from featurestore.arrays import Integers
from featurestore.counts.pieces import look_up_loosely, split_study
from featurestore.counts.sources import open_counts
from featurestore.counts.vocabulary import Ids
from featurestore.store.base.connection import Connection, registered, scalar
from featurestore.store.tables.ngrams import (
    END_ID,
    FIRST_WORD_ID,
    START_ID,
    UNKNOWN_ID,
    CountsSource,
)


def count_tokens(connection: Connection, words: pa.Table, counts: str) -> pa.Table:
    """token_id, per_million, bigram_before, bigram_after and known, for words of one corpus.

    `words` has token_id, text_id, sentence_no, word_no and word. `counts` is `NAME` or
    `NAME@FILE`.

    - A word's punctuation is left out of its frequency. Its other pieces combine as in wordfreq:
      1/f = Σ 1/fᵢ. An unseen piece counts as half the source's rarest word, and
      an unseen abbreviation is looked up without its stops.
    - `bigram_before` counts the word's first piece with the piece before it, and `bigram_after`
      its last with the piece after. The neighbour is a punctuation mark if the source counts
      those, and `<s>` or `</s>` at the edge of a sentence.
    - An unseen bigram has 0. One that the source couldn't have seen is NULL: it has no bigrams,
      or not that marker, or the word is only punctuation and the source drops that.
    """
    words = words.sort_by([("text_id", "ascending"), ("word_no", "ascending")])
    with open_counts(connection, counts) as (holder, source):
        pieces = split_study(words, source.conventions)
        ids, n = look_up_loosely(holder, source, pieces)
        rarest = f"SELECT min(n) FROM {source.table(1)} WHERE n > 0 AND w1 >= {FIRST_WORD_ID}"
        unseen = (scalar(holder, rarest) or 1) / 2
        is_first = pieces.position == 0
        before = _bigrams(holder, source, np.where(is_first, START_ID, np.roll(ids, 1)), ids)
        is_last = np.roll(is_first, -1)
        after = _bigrams(holder, source, ids, np.where(is_last, END_ID, np.roll(ids, -1)))

    count = 1 / pieces.by_word(np.add, 1 / np.where(n > 0, n, unseen), pieces.is_core)

    def at_edge(values: NDArray[np.float64], end: np.ufunc) -> pa.Array:
        places = pieces.by_word(end, np.arange(len(ids)), pieces.is_core)
        chosen = np.append(values, np.nan)[np.nan_to_num(places, nan=-1).astype(np.int64)]
        return pa.array(chosen, from_pandas=True).cast(pa.int64())

    return pa.table(
        {
            "token_id": words["token_id"],
            "per_million": np.nan_to_num(count, nan=unseen) * 1e6 / source.tokens,
            "bigram_before": at_edge(before, np.minimum),
            "bigram_after": at_edge(after, np.maximum),
            "known": pieces.by_word(np.minimum, n, pieces.is_core) > 0,
        }
    )


def _bigrams(
    connection: Connection, source: CountsSource, first: Ids | Integers, second: Ids | Integers
) -> NDArray[np.float64]:
    if source.max_order < 2:
        return np.full(len(first), np.nan)
    table = source.table(2)
    pairs = pa.table({"place": np.arange(len(first)), "w1": first, "w2": second})
    with registered(connection, "study_pairs", pairs):
        found = connection.execute(
            f"SELECT place, n FROM {table} JOIN study_pairs USING (w1, w2) "
            f"WHERE {UNKNOWN_ID} NOT IN (w1, w2)"
        ).fetchnumpy()
    n = np.zeros(len(first))
    n[found["place"]] = found["n"]
    for column, ids, marker in (("w1", first, START_ID), ("w2", second, END_ID)):
        if scalar(connection, f"SELECT 1 FROM {table} WHERE {column} = {marker} LIMIT 1") is None:
            n[ids == marker] = np.nan
    return n
