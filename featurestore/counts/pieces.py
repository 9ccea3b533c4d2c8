"""A study's words as the pieces that a source counted."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from featurestore.arrays import Integers, run_numbers
from featurestore.counts.vocabulary import Ids
from featurestore.store.base.connection import Connection, registered
from featurestore.store.tables.ngrams import CountsSource
from featurestore.text.tokenization import (
    Tokenization,
    escape_marker,
    is_punctuation,
    looks_tokenized,
)
from featurestore.text.words import split_words

Words: TypeAlias = pa.Table | pa.RecordBatch


@dataclass(frozen=True)
class Pieces:
    """The pieces of words in reading order. A word can have none, if punctuation is dropped."""

    types: list[str]
    codes: Integers
    """Each piece's place in `types`."""
    word: Integers
    """The row of each piece's word."""
    sentence: Integers
    is_core: NDArray[np.bool_]
    """False for punctuation, unless its word has nothing else."""
    words: int

    @property
    def position(self) -> Integers:
        """How many pieces come before each in its sentence."""
        return np.arange(len(self.sentence)) - np.searchsorted(self.sentence, self.sentence)

    def by_word(
        self, ufunc: np.ufunc, values: NDArray[Any], chosen: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """Combine the values of each word's chosen pieces; NaN for a word with none."""
        rows, firsts = np.unique(self.word[chosen], return_index=True)
        combined = np.full(self.words, np.nan)
        combined[rows] = ufunc.reduceat(values[chosen], firsts)
        return combined


def split_study(words: Words, tokenization: Tokenization, tokenized: bool | None = None) -> Pieces:
    """Split words, given in reading order with their text_id and sentence_no.

    Words that are `tokenized` already are only normalised. None judges by their punctuation.
    """
    spellings: list[str] = words["word"].to_pylist()
    if tokenized is None:
        tokenized = tokenization.punctuation == "split" and looks_tokenized(spellings)

    places: dict[str, int] = {}
    known: dict[str, list[tuple[int, bool]]] = {}
    for spelling in dict.fromkeys(spellings):
        whole = [tokenization.normalize(tokenization.spelling(spelling))] if spelling else []
        parts = whole if tokenized else _pieces(spelling, tokenization)
        marks = [is_punctuation(part) for part in parts]
        known[spelling] = [
            (places.setdefault(escape_marker(part), len(places)), all(marks) or not mark)
            for part, mark in zip(parts, marks, strict=True)
        ]
    flat = np.array([pair for spelling in spellings for pair in known[spelling]], np.int64)
    codes, is_core = flat.reshape(-1, 2).T
    word = np.repeat(np.arange(len(spellings)), [len(known[spelling]) for spelling in spellings])
    sentences = run_numbers(words, ("text_id", "sentence_no"))
    return Pieces(list(places), codes, word, sentences[word], is_core > 0, len(spellings))


def _pieces(spelling: str, tokenization: Tokenization) -> list[str]:
    # A corpus's own word can be a region with spaces in it.
    return [piece for word in split_words(spelling) for piece in tokenization.pieces(word)]


def without_stops(piece: str) -> str:
    """A source without punctuation may lack `mr.` and `u.s.`, and have `mr` and `us`."""
    return piece if any(map(str.isdigit, piece)) else piece.replace(".", "")


def look_up_loosely(
    connection: Connection, source: CountsSource, pieces: Pieces
) -> tuple[Ids, Integers]:
    """As `look_up`, but an unseen abbreviation is tried without its stops."""
    ids, n = look_up(connection, source, pieces)
    bare = replace(pieces, types=list(map(without_stops, pieces.types)))
    bare_ids, bare_n = look_up(connection, source, bare)
    return np.where(n > 0, ids, bare_ids), np.where(n > 0, n, bare_n)


def look_up(connection: Connection, source: CountsSource, pieces: Pieces) -> tuple[Ids, Integers]:
    """Each piece's id and count; both are 0 if the source lacks it."""
    types = pa.table(
        {"place": np.arange(len(pieces.types)), "word": pa.array(pieces.types, pa.string())}
    )
    with registered(connection, "study_types", types):
        found = connection.execute(f"""
            SELECT coalesce(w1, 0) AS id, coalesce(n, 0) AS n
            FROM study_types LEFT JOIN {source.table(1)} USING (word) ORDER BY place
        """).fetchnumpy()
    return np.asarray(found["id"], np.int32)[pieces.codes], np.asarray(found["n"], np.int64)[
        pieces.codes
    ]
