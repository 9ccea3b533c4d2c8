"""A part of a corpus (training, dev or held out), as batches that a model can take."""

from collections.abc import Iterator

import numpy as np

from featurestore.arrays import Mask
from featurestore.training.encoding import Batch, Encoding
from featurestore.training.examples import Chunks, Words


class Part:
    """The masked sentences, encoded once if the features are in memory and else on every pass."""

    def __init__(self, chunks: Chunks, words: Words, encoding: Encoding, rows: Mask):
        self.chunks, self.words, self.encoding, self.rows = chunks, words, encoding, rows
        self._encoded: dict[int, Batch] = {}

    def __len__(self) -> int:
        return int(self.rows.sum())

    def __or__(self, other: "Part") -> "Part":
        return Part(self.chunks, self.words, self.encoding, self.rows | other.rows)

    def batches(self, shuffle: np.random.Generator | None = None) -> Iterator[Batch]:
        """A batch for each chunk, in reading order unless shuffled."""
        indexes = [i for i, rows in enumerate(self.chunks.rows) if self.rows[rows].any()]
        if shuffle is not None:
            shuffle.shuffle(indexes)
        for index in indexes:
            yield self._encoded.get(index) or self._encode(index)

    def _encode(self, index: int) -> Batch:
        rows = self.chunks.rows[index]
        chosen = self.rows[rows]
        table = self.chunks[index].select(self.encoding.columns).filter(chosen)
        batch = self.encoding.encode(
            table, self.words.sentence[rows][chosen], self.words.targets[rows][chosen]
        )
        if not self.chunks.streamed:
            self._encoded[index] = batch
        return batch
