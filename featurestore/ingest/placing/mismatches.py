"""The error for a row that names another word than the one its number points to."""

import polars as pl

from featurestore.errors import FeaturestoreError
from featurestore.ingest.placing.claims import Claims
from featurestore.text.differences import match_key

ROWS_TO_SEE_A_DRIFT = 4
DRIFTS = (1, -1, 2, -2, 3, -3)


class Mismatches:
    """Counts the rows with no outcome, and keeps the run of the first."""

    def __init__(self) -> None:
        self._first: tuple[int, Claims] | None = None
        self._n_bad = self._n_rows = 0

    def add(self, batch: Claims) -> bool:
        """Returns whether there has been any."""
        self._n_rows += batch.frame.height
        if (bad := batch.frame.filter(pl.col("outcome").is_null())).height:
            self._n_bad += bad.height
            row = bad.row(0, named=True)
            if self._first is None or row["row"] < self._first[0]:
                self._first = row["row"], batch.with_frame(_same_run(batch, batch.frame, row))
        return self._first is not None

    def raise_any(self, tokens: pl.DataFrame, has_words: bool) -> None:
        """Without `has_words`, the rows' words are only those that their numbers point to."""
        if self._first:
            raise _error(self._first[1], tokens, self._n_bad, self._n_rows, has_words)


def _error(
    claims: Claims, tokens: pl.DataFrame, n_bad: int, n_rows: int, has_words: bool
) -> FeaturestoreError:
    """Name the first bad row, what follows from it, and the ways out. `claims` has its run."""
    frame = claims.frame
    row = frame.filter(pl.col("outcome").is_null()).row(0, named=True)
    unit = "region" if row["n_words"] > 1 else "word"
    if claims.has("word_key"):
        which = f"{unit} {row['word_key']}"
    elif claims.has("word_no"):
        which = f"{unit} {row['word_no']}"
    else:
        which = f"{unit} {_same_run(claims, frame, row).filter(pl.col('row') <= row['row']).height}"
    if claims.has("text_id"):
        which += f" of text {row['text_id']}"

    if row["found"] is not None:
        problem = f'{which} is "{row["word"]}", but the corpus has "{row["found"]}".'
    else:
        named = f' ("{row["word"]}")' if row["word"] else ""
        problem = f"{which}{named} is not in the corpus."
        if claims.has("text_id"):
            length = (tokens["text_id"] == row["text_id"]).sum()
            problem += f" That text has {length:,} words."

    drift = _drift(_same_run(claims, frame, row).filter(pl.col("row") >= row["row"]), tokens)
    if drift:
        amount = "one word" if abs(drift) == 1 else f"{abs(drift)} words"
        extent = f"From there on the file runs {amount} {'ahead' if drift > 0 else 'behind'}."
    else:
        extent = f"{n_bad:,} of {n_rows:,} rows do not match."
    fix = "Correct the row, or give the number of a text's first word with --number-from."
    if has_words:
        fix = "Match rows by their words, not their numbers, with --align words."
        if not drift and row["found"] and claims.has("word_no") and claims.has("text_id"):
            fix += (
                " If it is the same word, accept it with "
                f'--except "{row["text_id"]}:{row["word_no"]}:{row["word"]}".'
            )
    if not claims.has("word_no") and not claims.has("word_key"):
        fix += " If a column numbers the words, name it with --column word_no=HEADER."
    return FeaturestoreError(
        f"{claims.place(row['row'])}: {problem}\n{extent} Nothing was stored.\n{fix}"
    )


def _same_run(claims: Claims, frame: pl.DataFrame, row: dict) -> pl.DataFrame:
    return frame.filter(pl.col(column) == row[column] for column in claims.run)


def _drift(rows: pl.DataFrame, tokens: pl.DataFrame) -> int:
    """The shift that would put the next rows on their words, or 0."""
    pairs = rows.select("at", "word").drop_nulls().unique(maintain_order=True)
    ahead = pairs.head(ROWS_TO_SEE_A_DRIFT).rows()
    if len(ahead) < 2:
        return 0
    for drift in DRIFTS:
        # The first bad row may be an extra one, which fits nowhere.
        checked = [(at + drift, word) for at, word in ahead[drift < 0 :]]
        inside = [(at, word) for at, word in checked if 0 <= at < tokens.height]
        if inside and all(match_key(tokens["word"][at]) == match_key(word) for at, word in inside):
            return drift
    return 0
