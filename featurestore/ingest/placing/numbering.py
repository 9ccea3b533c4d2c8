"""What a file's word numbers mean. Labs count from 0 or 1, by text, by sentence or by region."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from featurestore.ingest.placing.claims import Claims
from featurestore.ingest.placing.tally import Tally

SAMPLE_ROWS = 5_000

Keys = dict[str, pl.Expr]  # a column of the tokens: the same value, as a row gives it


@dataclass(frozen=True)
class Numbering:
    """One way to read the rows' numbers."""

    tokens: pl.DataFrame
    keys: Keys | None  # None if there is no way

    @property
    def counts_rows(self) -> bool:
        """Whether it needs `counted`, which `counted_positions` gives."""
        return any("counted" in key.meta.root_names() for key in (self.keys or {}).values())

    def indices(self, frame: pl.DataFrame) -> pl.Series:
        """For each row, the index in `tokens` of the word that it points to, or null."""
        if self.keys is None:
            return pl.repeat(None, frame.height, dtype=pl.UInt32, eager=True)
        return _look_up(frame, self.tokens, self.keys)


def best_numbering(tally: Tally, tokens: pl.DataFrame, number_from: int | None) -> Numbering:
    """Where the numbers can be read in several ways, the way that fits most words."""
    frame = tally.distinct.frame
    tokens = tokens.with_row_index("at").with_columns(
        in_sentence=pl.int_range(1, pl.len() + 1).over("text_id", "sentence_no")
    )
    readings = [keys for keys in _readings(frame, tokens, number_from) if _identifies(keys, tokens)]
    if len(readings) > 1:
        sample = _sample(tally)
        readings = [max(readings, key=lambda keys: _fit(sample, tokens, keys))]
    return Numbering(tokens, readings[0] if readings else None)


def _sample(tally: Tally) -> pl.DataFrame:
    rows = pl.int_range(len(tally), dtype=pl.UInt32, eager=True)
    rows = rows.sample(min(len(tally), SAMPLE_ROWS), seed=0)
    if not _may_count(tally.distinct.frame):
        return tally.at(rows.to_numpy().astype(np.int64)).frame
    return pl.concat(
        batch.frame.hstack(counted_positions(batch, tally)).filter(
            pl.col("row").is_in(rows.implode())
        )
        for batch in tally.batches()
    )


def _may_count(frame: pl.DataFrame) -> bool:
    """Whether the numbers can't say where the rows are: there are none, or they count regions."""
    return "word_no" not in frame.columns or (
        "word" in frame.columns and (frame["n_words"] > 1).any()
    )


def counted_positions(batch: Claims, tally: Tally) -> pl.DataFrame:
    """`counted`: where each row starts if its run has every word once."""
    frame = batch.frame
    size = pl.col("n_words") if batch.has("word") else pl.col("row").is_not_null()
    start = (size.cum_sum() - size).cast(pl.Int64).over(batch.run) + 1
    if not batch.has("word_no"):
        return frame.select(counted=start)
    order = ["word_no"]
    if batch.has("sentence_no"):
        opens = tally.distinct.frame.select(pl.col("row").min().over("text_id", "sentence_no"))
        frame = frame.with_columns(opens=opens["row"].gather(frame["claim"]))
        order = ["opens", "word_no"]
    keys = [*batch.run, *order]
    regions = frame.unique(keys, keep="first").sort(order).select(*keys, counted=start)
    return frame.join(regions, on=keys, how="left", maintain_order="left").select("counted")


def _readings(frame: pl.DataFrame, tokens: pl.DataFrame, number_from: int | None) -> Iterator[Keys]:
    """The ways to read the file's numbers, likeliest first."""
    text: Keys = {"text_id": pl.col("text_id")} if "text_id" in frame.columns else {}
    if "word_key" in frame.columns:
        yield {"own_key": pl.col("word_key"), **text}
        return
    if "word_no" in frame.columns:
        number, sentence = pl.col("word_no"), pl.col("sentence_no")
        has_sentences = "sentence_no" in frame.columns
        if number_from is None and tokens["own_number"].is_not_null().any():
            if has_sentences:
                yield {**text, "own_sentence": sentence, "own_number": number}
            yield {**text, "own_number": number}
        first = number_from if number_from is not None else 1 - (frame["word_no"] == 0).any()
        if has_sentences:
            sentence = sentence.cast(pl.Int64, strict=False)
            from_zero = int((frame["sentence_no"] == "0").any())
            yield {**text, "sentence_no": sentence + from_zero, "in_sentence": number - first + 1}
        yield {**text, "word_no": number - first + 1}
    if _may_count(frame):
        yield {**text, "word_no": pl.col("counted")}


def _identifies(keys: Keys, tokens: pl.DataFrame) -> bool:
    """The corpus's own numbers may start again in each sentence, and then can't stand alone."""
    if "own_number" not in keys or "own_sentence" in keys:
        return True
    number = pl.col("own_number")
    return not tokens.select(
        ((number < number.shift()) & (pl.col("text_id") == pl.col("text_id").shift())).any()
    ).item()


def _look_up(frame: pl.DataFrame, tokens: pl.DataFrame, keys: Keys) -> pl.Series:
    wanted = frame.select(
        value.cast(tokens[name].dtype, strict=False).alias(name) for name, value in keys.items()
    )
    # The words of a region share its number, which points to the first of them.
    known = tokens.select(*keys, "at").unique(list(keys), keep="first")
    return wanted.join(known, on=list(keys), how="left", maintain_order="left")["at"]


def _fit(sample: pl.DataFrame, tokens: pl.DataFrame, keys: Keys) -> tuple[int, int]:
    """How many rows point to the word that they name, and how many to any word."""
    at = _look_up(sample, tokens, keys)
    found = len(at) - at.null_count()
    if "word" not in sample.columns:
        return 0, found
    claimed = sample["word"].str.extract("^([^ ]*)")
    left, right = (
        words.str.to_lowercase().str.replace_all(r"\W", "")
        for words in (claimed, tokens["word"].gather(at))
    )
    return int((left == right).sum()), found
