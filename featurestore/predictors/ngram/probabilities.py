"""The probabilities of a study's own pieces and words, without the rest of the model."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from featurestore.arrays import Floats, Integers
from featurestore.counts.pieces import Pieces, look_up, look_up_loosely
from featurestore.counts.vocabulary import Ids
from featurestore.predictors.ngram.estimation import Estimator
from featurestore.predictors.ngram.smoothing import Smoothing
from featurestore.store.base.connection import Connection
from featurestore.store.tables.ngrams import START_ID, UNKNOWN_ID, CountsSource, id_columns

NO_WORD = -1  # before the start of a sentence


@dataclass(frozen=True)
class Scores:
    """A value for each piece, or for each word. A word with no pieces has NaN."""

    log10_p: Floats
    order: Floats
    """The length of the n-gram that was found."""
    unknown: Floats
    """1 where the model lacks it, and 0 elsewhere."""

    def by_word(self, pieces: Pieces, punctuation: bool) -> "Scores":
        """A word's probability is the product over its pieces; its order is that of the weakest.

        Marks attached to a word are always context, and count in the product if `punctuation`.
        """
        return Scores(
            pieces.by_word(np.add, self.log10_p, pieces.is_core | punctuation),
            pieces.by_word(np.minimum, self.order, pieces.is_core),
            pieces.by_word(np.maximum, self.unknown, pieces.is_core | punctuation),
        )


def score_pieces(
    connection: Connection, source: CountsSource, smoothing: Smoothing, pieces: Pieces
) -> Scores:
    """Score each piece given those before it in its sentence."""
    find = look_up_loosely if source.conventions.punctuation == "drop" else look_up
    ids, _ = find(connection, source, pieces)
    return score_windows(
        connection, source, smoothing, _windows(ids, pieces.position, smoothing.order)
    )


def _windows(ids: Ids, position: Integers, order: int) -> Ids:
    columns = [
        np.where(
            position >= back, np.roll(ids, back), np.where(position == back - 1, START_ID, NO_WORD)
        )
        for back in range(order - 1, -1, -1)
    ]
    return np.stack(columns, axis=1).astype(np.int32)


def score_windows(
    connection: Connection, source: CountsSource, smoothing: Smoothing, windows: Ids
) -> Scores:
    """Score the last id of each row, given the others."""
    orders = range(1, smoothing.order + 1)
    for order in orders:
        columns = {f"w{k}": windows[:, k - order - 1] for k in range(1, order + 1)}
        connection.register(
            "study_windows", pa.table({"place": np.arange(len(windows)), **columns})
        )
        connection.execute(
            f"CREATE OR REPLACE TEMP TABLE wanted_{order} AS "
            f"FROM study_windows WHERE w1 <> {NO_WORD}"
        )
    connection.unregister("study_windows")
    Estimator(connection, source, smoothing, only_wanted=True).run()

    def values(table: str, column: str, order: int, keys: int) -> tuple[Integers, Floats]:
        found = connection.execute(
            f"SELECT place, log10({column}) AS value "
            f"FROM {table}_{order} JOIN wanted_{order} USING ({id_columns(keys)})"
        ).fetchnumpy()
        return np.asarray(found["place"]), np.asarray(found["value"])

    log10_p, matched = np.zeros(len(windows)), np.zeros(len(windows))
    for order in orders:
        if order > 1:
            places, weights = values("weights", "weight", order, order - 1)
            log10_p[places] += weights
        places, listed = values("probabilities", "p", order, order)
        log10_p[places], matched[places] = listed, order
    return Scores(log10_p, matched, (windows[:, -1] == UNKNOWN_ID).astype(np.float64))
