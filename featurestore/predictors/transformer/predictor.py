"""`score lm`: a causal language model as a predictor."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from featurestore.errors import FeaturestoreError, choose
from featurestore.predictors.base import Column, Predictor, passages, run_predictor
from featurestore.predictors.transformer.source import PRECISIONS, ModelSource, find_model
from featurestore.progress import note, warn
from featurestore.store.connection import read
from featurestore.store.corpora import get_corpus
from featurestore.store.location import Db, PathLike
from featurestore.store.steps import Outcome

if TYPE_CHECKING:
    from featurestore.predictors.transformer.surprisal import WordScorer

PUNCTUATION = r"[.,;:!?…。、，！？।؟،።։]\P{L}*$"
WORDS_PER_MARK = 100  # Prose has a mark about every seven words.


def score_lm(
    *,
    name: str,
    model: PathLike,
    revision: str | None = None,
    context: str | int = "text",
    start_token: bool = True,
    window_pieces: int | None = None,
    least_context: int | None = None,
    precision: str = "float32",
    batch_pieces: int | None = None,
    device: str | None = None,
    trust_remote_code: bool = False,
    corpus: str | None = None,
    db: Db = None,
) -> Outcome:
    """Store each word's surprisal under a causal model from the hub or a folder.

    `context` is "text", "sentence", or a number of preceding words.
    """
    options = dict(locals())
    sizes = {
        "window-pieces": window_pieces,
        "least-context": least_context,
        "batch-pieces": batch_pieces,
    }
    for flag, size in sizes.items():
        if size is not None and size < 1:
            raise FeaturestoreError(f"--{flag} is {size}. Give a number of pieces from 1 up.")
    settings = {
        "context": _context(context),
        "start_token": start_token,
        "window_pieces": window_pieces,
        "least_context": least_context,
        "precision": choose("precision", precision, PRECISIONS),
    }
    corpus = _check_punctuation(db, corpus)
    predictor = LanguageModel(
        name, find_model(model, revision), settings, batch_pieces, device, trust_remote_code
    )
    return run_predictor(predictor, corpus=corpus, db=db, options=options)


def _context(context: str | int) -> str | int:
    text = str(context).lower()
    if text in ("text", "sentence"):
        return text
    if text.isdecimal() and len(text) < 10 and int(text) > 0:
        return int(text)
    raise FeaturestoreError(
        f'--context is "{context}". Give text, sentence, or a number of words from 1 up.'
    )


def _check_punctuation(db: Db, corpus: str | None) -> str:
    with read(db) as connection:
        corpus = get_corpus(connection, corpus).corpus
        [(words, marked)] = connection.execute(
            "SELECT count(*), count(*) FILTER (regexp_matches(word, ?)) "
            "FROM tokens WHERE corpus = ?",
            [PUNCTUATION, corpus],
        ).fetchall()
    if marked * WORDS_PER_MARK < words:
        warn(
            f"{corpus} has {'almost no' if marked else 'no'} punctuation ({marked:,} of {words:,} "
            "words end in a mark). Language models expect it, so surprisal will be too high, most "
            "of all where a sentence starts. If you can, ingest the text as the readers saw it."
        )
    return corpus


class LanguageModel(Predictor):
    command = "score lm"
    packages = ("transformers", "tokenizers", "torch")
    batch_words = 8000

    def __init__(
        self,
        name: str,
        source: ModelSource,
        settings: dict[str, Any],
        batch_pieces: int | None,
        device: str | None,
        trust_remote_code: bool,
    ) -> None:
        self.name, self.source = name, source
        self.batch_pieces, self.device = batch_pieces, device
        self.trust_remote_code = trust_remote_code
        # A folder is known by its checksum alone, so that moving it changes nothing.
        known_as = None if source.is_folder else source.name
        self.settings = {"model": known_as, "revision": source.revision, **settings}

        def column(suffix: str, unit: str, description: str, additive: bool = False) -> Column:
            return Column(f"{name}_{suffix}", "number", unit, name, description, additive=additive)

        self.columns = [
            column("surprisal_bits", "bits", "Surprisal, corrected for word boundaries.", True),
            column("uncorrected_surprisal_bits", "bits", "Its pieces' surprisals, summed.", True),
            column("entropy_bits", "bits", "Entropy of the next piece, before the word."),
            column("rank", "rank", "Rank of its first piece among all pieces; 1 is likeliest."),
            column("pieces", "pieces", "How many pieces the model's tokenizer gives it.", True),
        ]

    @cached_property
    def scorer(self) -> "WordScorer":
        from featurestore.predictors.transformer.loading import load_pretrained
        from featurestore.predictors.transformer.surprisal import WordScorer

        settings = self.settings
        model = load_pretrained(
            self.source,
            device=self.device,
            precision=settings["precision"],
            trust_remote_code=self.trust_remote_code,
        )
        scorer = WordScorer(
            model,
            start_token=settings["start_token"],
            context_words=settings["context"] if isinstance(settings["context"], int) else None,
            window_pieces=settings["window_pieces"],
            least_context=settings["least_context"],
            batch_pieces=self.batch_pieces,
        )
        if settings["start_token"] and not len(scorer.start):
            note(f"{self.source.name} has no start token, so first words get no surprisal.")
        if scorer.expectations.boundaries is None:
            warn(
                f"The pieces of {self.source.name} don't show where words start, so only "
                f"{self.name}_uncorrected_surprisal_bits has a surprisal."
            )
        return scorer

    def predict(self, words: pa.RecordBatch) -> pa.Table:
        scores = self.scorer.score(passages(words, self.settings["context"]))
        if unknown := self.scorer.take_unknown_words():
            warn(
                f'{len(unknown):,} of {len(words):,} words, such as "{unknown[0]}", have '
                f"characters that {self.source.name} lacks. Its unknown piece stands in for them."
            )
        arrays = [pa.array(values, mask=np.isnan(values)) for values in scores.T]
        arrays[-2:] = [counts.cast(pa.int32()) for counts in arrays[-2:]]
        names = [column.name for column in self.columns]
        return pa.table([words["token_id"], *arrays], names=["token_id", *names])

    def summary(self, values: pa.Table) -> dict[str, Any]:
        summary: dict[str, Any] = {"model": self.source.name, "revision": self.source.revision}
        if scorer := vars(self).get("scorer"):  # not loaded if every batch had a checkpoint
            summary |= {"window_pieces": scorer.window, "least_context": scorer.least_context}
        return summary
