"""The records of rows that were not letter for letter their word, and of words with no row."""

from collections.abc import Callable
from functools import partial

import polars as pl

from featurestore.ingest.placing.outcomes import Outcome, Report
from featurestore.ingest.placing.tally import Tally
from featurestore.readers.chunks import Load, Shelf
from featurestore.text.differences import Difference

_KEY = ("file", "text_id", "token_id", "claimed", "word", "outcome")


class Records:
    """A file may have one for every row, so each file's go on a shelf once it has been placed."""

    def __init__(self, tally: Tally, tokens: pl.DataFrame, shelf: Shelf) -> None:
        self._tally, self._tokens, self._shelf = tally, tokens, shelf
        self._open: list[pl.DataFrame] = []
        self._shelved: list[Callable[[], pl.DataFrame]] = []
        self._report = Report()

    def add_unread(self, unread: pl.DataFrame) -> None:
        """Words `at` these indices have no row, and each would stand near this `row`."""
        if unread.height:
            near = self._tally.at(unread["row"].to_numpy()).frame.select("row", "file", "line")
            words = self._tokens.select("text_id", "token_id", "word")[unread["at"]]
            outcome = pl.lit(Outcome.NO_ROW.value)
            self._note(
                near.hstack(words).with_columns(claimed=pl.lit(None, pl.String), outcome=outcome)
            )

    def add(self, placed: pl.DataFrame) -> None:
        """A batch of placed rows."""
        odd = placed.filter(pl.col("outcome") != Difference.NONE.value)
        if "text_id" not in odd.columns:
            odd = odd.with_columns(text_id=self._tokens["text_id"].gather(odd["at"]))
        self._note(odd.rename({"word": "claimed", "found": "word"}))
        records = self._summed()
        is_whole = pl.col("file") < placed["file"].max()
        self._open = [records.filter(~is_whole)]
        self._shelve(records.filter(is_whole))

    def finish(self) -> tuple[list[Callable[[], pl.DataFrame]], dict[str, int]]:
        """Tell the user. Returns what fetches each batch, and the rows of each outcome."""
        self._shelve(self._open[0])
        self._report.tell(self._tally.place)
        return self._shelved, dict(sorted(self._report.n_rows.items()))

    def _note(self, rows: pl.DataFrame) -> None:
        self._open.append(rows.select(*_KEY, "row", "line", n_rows=pl.lit(1, pl.UInt32)))

    def _summed(self) -> pl.DataFrame:
        sums = pl.col("row", "line").min(), pl.col("n_rows").sum()
        return pl.concat(self._open, how="vertical_relaxed").group_by(_KEY).agg(*sums)

    def _shelve(self, records: pl.DataFrame) -> None:
        if records.height or not self._shelved:
            records = records.sort("row", "token_id", "outcome")
            self._report.add(records)
            packed = records.drop("row").to_struct().to_arrow()
            self._shelved.append(partial(_unpacked, self._shelf.put(packed)))


def _unpacked(load: Load) -> pl.DataFrame:
    return pl.Series(load()).struct.unnest()
