"""Find each row's word in the corpus, and check it against the word that the row names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from featurestore.errors import FeaturestoreError, suggestion
from featurestore.ingest.options import Exceptions, Placing
from featurestore.ingest.placing.claims import Claims
from featurestore.ingest.placing.mismatches import Mismatches
from featurestore.ingest.placing.numbering import best_numbering, counted_positions
from featurestore.ingest.placing.outcomes import Outcome
from featurestore.ingest.placing.records import Records
from featurestore.ingest.placing.tally import Codebook, Coded, Tally
from featurestore.ingest.placing.unaccented import without_accents
from featurestore.ingest.placing.word_matching import Matcher
from featurestore.progress import warn
from featurestore.readers.chunks import Shelf
from featurestore.text.differences import Difference, difference


@dataclass(frozen=True)
class Located:
    """Where the rows went.

    `rows` has a row for each claim: `token_id` (null if left out), `n_words` and `outcome`.
    `records` sums up every row that was not letter for letter its word, and every word that
    `--align words` found no row for: `file`, `line` (the first), `text_id`, `token_id`, `claimed`,
    `word`, `outcome` and `n_rows`. For a large study there are `places` and `record_batches`.
    """

    places: Coded
    record_batches: Sequence[Callable[[], pl.DataFrame]]
    outcomes: dict[str, int]  # the rows of each, in the records

    @property
    def rows(self) -> pl.DataFrame:
        return self.places.at(slice(None))

    @property
    def records(self) -> pl.DataFrame:
        return pl.concat(load() for load in self.record_batches)


def locate(
    claims: Claims | Tally, tokens: pl.DataFrame, placing: Placing, shelf: Shelf | None = None
) -> Located:
    """Place rows on a corpus's words, warn of what differed, and stop at a real mismatch.

    `tokens` is the corpus in reading order, as `corpus_words` gives it.
    """
    by_words = placing.by_words
    tally = claims if isinstance(claims, Tally) else Tally.of(claims)
    distinct = tally.distinct
    if placing.unaccented:
        distinct, tokens = without_accents(distinct, tokens)
    tally = tally.with_distinct(with_known_texts(distinct, tokens))
    _check_roles(tally, tokens, by_words)
    numbering = best_numbering(tally, tokens, placing.number_from)

    def checked(claims: Claims) -> Claims:
        frame = claims.frame.with_columns(at=numbering.indices(claims.frame))
        if not claims.has("word"):
            frame = frame.with_columns(
                word=tokens["word"].gather(frame["at"]), n_words=pl.lit(1, pl.UInt32)
            )
        return claims.with_frame(_accept(compared(frame, tokens), placing.exceptions))

    # A row with only its order to go by is checked in its trial. Any other claim is checked once.
    in_trials = numbering.counts_rows and not tally.has("word_no")
    if numbering.counts_rows and not in_trials:
        tally = tally.with_columns(partial(counted_positions, tally=tally))
    has_words = tally.has("word")
    if not in_trials:
        tally = tally.with_distinct(checked(tally.distinct))
    records = Records(tally, tokens, shelf or Shelf())
    matcher = None
    if by_words and (not tally.has("word_key") or tally.distinct.frame["outcome"].has_nulls()):
        matcher = Matcher(tally.distinct, tokens)
        frame, unread = matcher.shared(tally.distinct)
        tally = tally.with_distinct(tally.distinct.with_frame(frame))
        records.add_unread(unread)

    places, mismatches = Codebook(len(tally)), Mismatches()
    for batch in tally.batches():
        if in_trials:
            batch = checked(batch.with_frame(batch.frame.hstack(counted_positions(batch, tally))))
        frame = batch.frame
        if matcher:
            frame, unread = matcher.own(batch)
            records.add_unread(unread)
        elif mismatches.add(batch):
            continue
        frame = frame.with_columns(token_id=tokens["token_id"].gather(frame["at"]))
        places.add(frame.select("token_id", "n_words", "outcome"), frame["row"].to_numpy())
        records.add(frame)
    if matcher:
        matcher.raise_any_refusal()
    mismatches.raise_any(tokens, has_words)
    return Located(places.finish(), *records.finish())


def _check_roles(tally: Tally, tokens: pl.DataFrame, by_words: bool) -> None:
    if tally.has("word_key") and tokens["own_key"].is_null().all():
        raise FeaturestoreError(
            f"{tally.place(0)}: the rows name their words by a word_key, but the corpus's words "
            "have none.\nIngest the text from a table, with --column word_key=HEADER."
        )
    if not tally.has("word"):
        if by_words:
            raise FeaturestoreError(
                f"{tally.place(0)}: --align words needs the words. Add --column word=HEADER."
            )
        warn(f"{tally.place(0)}: no column holds the words, so their numbers can't be checked.")


def with_known_texts(claims: Claims, tokens: pl.DataFrame) -> Claims:
    """Claims whose text ids are all the corpus's. With one text, the rows needn't name it."""
    known = tokens["text_id"].unique(maintain_order=True).to_list()
    if not claims.has("text_id"):
        if claims.has("word_key"):
            return claims
        if len(known) != 1:
            raise FeaturestoreError(
                f"{claims.place(0)}: no column says which of the corpus's {len(known):,} texts "
                "a row belongs to.\nName it with --column text_id=HEADER."
            )
        return claims.with_frame(claims.frame.with_columns(text_id=pl.lit(known[0])))
    claims = with_corpus_spelling(claims, known)
    strangers = claims.frame.filter(~pl.col("text_id").is_in(known))
    if strangers.height:
        row, text_id = strangers.select("row", "text_id").row(0)
        raise FeaturestoreError(
            f'{claims.place(row)}: the corpus has no text "{text_id}". '
            f"{suggestion(text_id, known)} Nothing was stored.\n"
            f"Ingest that text first, or say which text it is with --text-id {text_id}=NAME."
        )
    return claims


def with_corpus_spelling(claims: Claims, known: Sequence[str]) -> Claims:
    """Spreadsheets save the id `007` as `7`, and people write `Mill.txt` for the text `mill`."""
    used = set(claims.frame["text_id"].unique())
    loose: dict[str, list[str]] = {}
    for text_id in known:
        loose.setdefault(_loosely(text_id), []).append(text_id)
    respelt = {
        text_id: alike[0]
        for text_id in used.difference(known)
        if len(alike := loose.get(_loosely(text_id), [])) == 1 and alike[0] not in used
    }
    if not respelt:
        return claims
    return claims.with_frame(claims.frame.with_columns(pl.col("text_id").replace(respelt)))


def _loosely(text_id: str) -> str:
    return text_id.casefold().removesuffix(".txt").lstrip("0")


def compared(frame: pl.DataFrame, tokens: pl.DataFrame) -> pl.DataFrame:
    """Add `found`, the text's words at the index `at`, and `outcome`, null for a mismatch."""
    frame = frame.with_columns(found=tokens["word"].gather(frame["at"]))
    if (frame["n_words"] > 1).any():
        frame = frame.update(_regions(frame, tokens), on=["at", "n_words"], include_nulls=True)
    pairs = frame.filter(pl.col("word") != pl.col("found")).select("word", "found").unique()
    kinds = [kind and kind.value for kind in map(difference, *pairs.get_columns())]
    pairs = pairs.with_columns(outcome=pl.Series(kinds, dtype=pl.String))
    return frame.join(pairs, on=["word", "found"], how="left", maintain_order="left").with_columns(
        outcome=pl.when(pl.col("word") == pl.col("found"))
        .then(pl.lit(Difference.NONE.value))
        .otherwise("outcome")
    )


def _regions(frame: pl.DataFrame, tokens: pl.DataFrame) -> pl.DataFrame:
    """The words that each region would cover, or null if it runs past the end of its text."""
    spans = frame.filter(pl.col("n_words") > 1).select("at", "n_words").drop_nulls().unique()
    words, texts = tokens["word"].to_list(), tokens["text_id"].to_list()
    found = [
        " ".join(words[at : at + n]) if texts[at + n - 1 : at + n] == [texts[at]] else None
        for at, n in spans.rows()
    ]
    return spans.with_columns(found=pl.Series(found, dtype=pl.String))


def _accept(frame: pl.DataFrame, exceptions: Exceptions) -> pl.DataFrame:
    for exception in exceptions:
        text_id, number, word = _parsed(exception)
        declared = pl.col("outcome").is_null() & pl.col("found").is_not_null()
        for role, value in (("text_id", text_id), ("word_no", number), ("word", word)):
            if role in frame.columns:
                declared &= pl.col(role).cast(pl.String) == value
        frame = frame.with_columns(
            outcome=pl.when(declared).then(pl.lit(Outcome.EXCEPTION.value)).otherwise("outcome")
        )
    return frame


def _parsed(exception: str | Mapping[str, str | int]) -> list[str]:
    if isinstance(exception, str):
        fields = exception.split(":", 2)
    else:
        fields = [str(exception[key]) for key in ("text_id", "word_no", "word") if key in exception]
    if len(fields) != 3:
        raise FeaturestoreError(
            f"The exception {exception} needs a text_id, a word_no and the word as the file has "
            "it, as in --except 2:14:mill."
        )
    return fields
