"""What became of rows that were not letter for letter their word, and how the user hears of it."""

from collections import Counter
from collections.abc import Callable
from enum import StrEnum

import polars as pl

from featurestore.progress import note, warn
from featurestore.text.differences import Difference

NAMED_CELLS = 5


class Outcome(StrEnum):
    """The outcomes that are not a harmless `Difference`."""

    EXCEPTION = "exception"
    MOVED = "moved"
    SPELLING = "spelling"
    MERGED = "merged"
    SPANS = "spans"
    LEFT_OUT = "left out"
    NO_ROW = "no row"


_NOTES: dict[str, str] = {
    Difference.CASE: "differ from the text in case",
    Difference.QUOTES: "differ from the text in their quotes",
    Difference.PUNCTUATION: "differ from the text in punctuation",
    Outcome.EXCEPTION: "are declared exceptions",
    Outcome.MOVED: "were placed by their words, not their numbers",
}
_WARNINGS: dict[str, str] = {
    Difference.SPREADSHEET: "were retyped by a spreadsheet; the text's words are kept",
    Difference.ENCODING: "differ from the text in their encoding; the text's words are kept",
    Difference.BLANK: "name no word, so only their numbers place them",
    Outcome.SPELLING: "were matched to a word that is spelt differently",
    Outcome.MERGED: "hold part of a word, and were merged",
    Outcome.SPANS: "hold several words run together, and count as regions",
    Outcome.LEFT_OUT: "match no word, and were left out",
    Outcome.NO_ROW: "are missing where the text has a word",
}


class Report:
    """Sums up the records of placed rows, which come in the order of the rows."""

    def __init__(self) -> None:
        self.n_rows: Counter[str] = Counter()
        self._firsts: dict[str, list[dict]] = {}

    def add(self, records: pl.DataFrame) -> None:
        for (outcome,), group in records.group_by("outcome", maintain_order=True):
            self.n_rows[outcome] += int(group["n_rows"].cast(pl.Int64).sum())
            firsts = self._firsts.setdefault(outcome, [])
            firsts += group.head(NAMED_CELLS + 1 - len(firsts)).to_dicts()

    def tell(self, place: Callable[[int], str]) -> None:
        """One message for each outcome, with its first cells."""
        for outcome, firsts in self._firsts.items():
            count = f"{self.n_rows[outcome]:,} row(s)"
            if outcome in _NOTES:
                note(f"{count} {_NOTES[outcome]}. The first is {_cell(firsts[0], place)}.")
            else:
                cells = [_cell(record, place) for record in firsts[:NAMED_CELLS]]
                if len(firsts) > NAMED_CELLS:
                    cells.append("The table `alignments` lists them all.")
                warn("\n  ".join([f"{count} {_WARNINGS[outcome]}:", *cells]))


def _cell(record: dict, place: Callable[[int], str]) -> str:
    claimed, word = record["claimed"], record["word"]
    if claimed is None:
        return f'near {place(record["row"])}: "{word}"'
    return f'{place(record["row"])}: "{claimed}"' + (
        f' for "{word}"' if word and word != claimed else ""
    )
