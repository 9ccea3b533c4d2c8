"""A tokenizer's pieces, traced to words by their character offsets."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from featurestore.arrays import Integers

Span = tuple[int, int]


@dataclass(frozen=True)
class Pieces:
    """One text. Word k has the pieces `ids[bounds[k] : bounds[k + 1]]`, which may be none."""

    ids: Integers
    bounds: Integers
    shared: NDArray[np.bool_]
    """For each word, whether a piece holds characters both of it and of another word."""


class Splitter:
    """Cuts texts into pieces. It adds no special piece, and `<s>` in a text is just text."""

    def __init__(self, tokenizer: Any) -> None:
        self.backend = copy.deepcopy(tokenizer.backend_tokenizer)
        self.backend.no_truncation()
        self.backend.no_padding()
        self.backend.encode_special_tokens = True
        self.backend.post_processor = None  # which would trim spaces off the offsets
        self.unknown = tokenizer.unk_token_id
        self.markers = set(tokenizer.all_special_ids) - {self.unknown}

    def split(self, texts: Sequence[Sequence[str]]) -> list[Pieces]:
        """The pieces of each text, whose words are joined by single spaces."""
        joined = [" ".join(words) for words in texts]
        encodings = self.backend.encode_batch(joined, add_special_tokens=False)
        return [
            _trace(words, *self._without_markers(encoding))
            for words, encoding in zip(texts, encodings, strict=True)
        ]

    def _without_markers(self, encoding: Any) -> tuple[list[int], list[Span]]:
        """A unigram vocabulary has `<s>` as an ordinary piece too, so spell it out."""
        if self.markers.isdisjoint(encoding.ids):
            return encoding.ids, encoding.offsets
        ids, offsets = [], []
        for number, piece, span in zip(
            encoding.ids, encoding.tokens, encoding.offsets, strict=True
        ):
            letters = [self.backend.token_to_id(letter) or self.unknown for letter in piece]
            spelt = letters if number in self.markers and None not in letters else [number]
            ids += spelt
            offsets += [span] * len(spelt)
        return ids, offsets


def _trace(words: Sequence[str], ids: list[int], spans: list[Span]) -> Pieces:
    """A word owns the space before it, and a piece belongs to the word in which it starts."""
    ends = np.cumsum([len(word) + 1 for word in words], dtype=np.int64) - 1
    offsets = np.array(spans, dtype=np.int64).reshape(-1, 2)
    owners = np.searchsorted(ends, offsets[:, 0], side="right").clip(max=len(words) - 1)
    owners = np.maximum.accumulate(owners)
    # The word of a piece's last character, if that isn't a space.
    reached = np.searchsorted(ends + 1, offsets[:, 1], side="left")
    shared = np.zeros(len(words), dtype=np.bool_)
    for piece in np.flatnonzero(reached > owners):
        shared[owners[piece] : reached[piece] + 1] = True
    bounds = np.searchsorted(owners, np.arange(len(words) + 1))
    return Pieces(np.array(ids, dtype=np.int64), bounds, shared)
