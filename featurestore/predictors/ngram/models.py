"""What an n-gram model offers, and the model that smooths the counts of a store."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import Any

from featurestore.arrays import run_numbers
from featurestore.counts.pieces import Pieces, Words, split_study
from featurestore.counts.sources import counts_digest, open_counts, scan_settings
from featurestore.errors import FeaturestoreError
from featurestore.predictors.ngram.cache import History, reading_history
from featurestore.predictors.ngram.probabilities import Scores, score_pieces
from featurestore.predictors.ngram.smoothing import CountsOptions, Smoothing
from featurestore.store.reading import read
from featurestore.text.tokenization import Tokenization


class Model(ABC):
    """Gives probabilities to the words of a study."""

    tokenization: Tokenization
    identity: dict[str, Any]
    """All that decides its probabilities."""

    @property
    @abstractmethod
    def vocabulary(self) -> int:
        """How many tokens it can predict, `</s>` and `<unk>` among them."""

    @abstractmethod
    def score_pieces(self, pieces: Pieces) -> Scores:
        """Score each piece given those before it in its sentence."""

    def score(
        self, words: Words, punctuation: bool = True, tokenized: bool | None = None
    ) -> Scores:
        """Score words in reading order, given with their text_id and sentence_no."""
        pieces = split_study(words, self.tokenization, tokenized)
        return self.score_pieces(pieces).by_word(pieces, punctuation)

    def history(self, words: Words, tokenized: bool | None = None) -> History:
        """What a cache holds at each of those words."""
        pieces = split_study(words, self.tokenization, tokenized)
        return reading_history(pieces, run_numbers(words, ["text_id"]))


class CountsModel(Model):
    """Smoothed counts. It opens the store only while it scores."""

    def __init__(self, options: CountsOptions) -> None:
        self.db, self.counts = options.db, options.counts
        with read(self.db) as study, open_counts(study, self.counts) as (holder, source):
            self.source, self.is_local = source, holder is study
            self.digest = counts_digest(holder, source.source)
        self.smoothing = Smoothing.of(source, options)
        self.tokenization = source.conventions
        settings = {key: value for key, value in asdict(self.smoothing).items() if value}
        settings["smoothing"] = settings.pop("method")
        self.identity = {"counts": source.source, "counts_digest": self.digest[:12], **settings}

    @property
    def vocabulary(self) -> int:
        return self.source.types + 2

    def score_pieces(self, pieces: Pieces) -> Scores:
        with (
            read(self.db, settings=scan_settings(self.db) if self.is_local else None) as study,
            open_counts(study, self.counts) as (holder, source),
        ):
            if counts_digest(holder, source.source) != self.digest:
                raise FeaturestoreError(f"{source.source} was just counted again. Score once more.")
            return score_pieces(holder, source, self.smoothing, pieces)
