"""Passages to arrays of words, and the places where sentences start."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import repeat
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from featurestore.readers.language.passages import Passage
from featurestore.text.abbreviations import abbreviations
from featurestore.text.sentences import sentence_starts
from featurestore.text.words import WHITE_SPACE

BATCH_CHARACTERS = 6_000_000
MAY_END, SURELY_ENDS, SMALL_INITIAL, CAPITAL_INITIAL = 1, 2, 4, 8
GOES_ON, ENDS, DOUBTFUL = range(3)

_WIDE_SPACES = [space for space in WHITE_SPACE if not space.isascii()]
_USUAL_ENDINGS = {mark + quote for mark in ("", *".,!?", "--") for quote in ("", *"\"'”’»)")}
_OPENERS = "\"'‘“([¿¡—_"


@dataclass(frozen=True)
class Words:
    """Running words, each as an index into `types`."""

    types: list[str]
    """A word is listed once for each kind of white space that follows it."""
    codes: NDArray[np.int32]
    breaks: NDArray[np.bool_]
    """True at the first word of a paragraph, which in unwrapped text is a line."""
    passages: int


def batches(passages: Iterable[Passage]) -> Iterator[list[Passage]]:
    """Passages in groups large enough to be worth one pass over their distinct words."""
    batch: list[Passage] = []
    size = 0
    for passage in passages:
        batch.append(passage)
        size += len(passage.text)
        if size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def split_batch(batch: Sequence[Passage], tokenized: bool) -> Words:
    """Split at white space. In tokenised text only ASCII spaces count, as in KenLM."""
    texts = [passage.text if tokenized else _with_plain_spaces(passage.text) for passage in batch]
    parts = [f"{text}\n\n".encode().lstrip() for text in texts]
    data = np.frombuffer(b"".join(parts), np.uint8)
    is_space = (data == ord(" ")) | (data - ord("\t") <= ord("\r") - ord("\t"))
    starts = np.flatnonzero(np.append(True, is_space) > np.append(is_space, False))
    # With the space that follows them, the words lie end to end and need no copying.
    buffers = pa.py_buffer(starts), pa.py_buffer(data)
    coded = pa.LargeStringArray.from_buffers(len(starts) - 1, *buffers).dictionary_encode()
    codes = coded.indices.to_numpy()

    line_ends = pc.count_substring(coded.dictionary, "\n").to_numpy().clip(max=2).astype(np.int8)
    sizes = np.diff(np.searchsorted(starts, np.cumsum([0, *map(len, parts)])))
    is_wrapped = np.repeat([passage.wrapped for passage in batch], sizes)
    breaks = np.roll(line_ends.take(codes) > is_wrapped, 1)
    types = pc.ascii_rtrim_whitespace(coded.dictionary).to_pylist()
    return Words(types, codes, breaks, len(batch))


def _with_plain_spaces(text: str) -> str:
    if not text.isascii():
        for space in _WIDE_SPACES:
            text = text.replace(space, "\n\n" if space == "\u2029" else " ")
    return text


def boundary_flags(word: str, language: str) -> int:
    """What can be said of a sentence boundary beside a word, without seeing its neighbours."""
    initial = word.lstrip(_OPENERS)[:1]
    flags = SMALL_INITIAL if initial.islower() else CAPITAL_INITIAL if initial.isupper() else 0
    if _may_end_a_sentence(word[-1:], language):
        # Only an abbreviation's own letters matter to the rule, so other words share a verdict.
        ending = word.lstrip(ascii_lowercase)
        stem = word[: len(word) - len(ending)]
        is_plain = (
            len(stem) > 2 and ending in _USUAL_ENDINGS and stem not in _abbreviations(language)
        )
        flags |= MAY_END | SURELY_ENDS * _surely_ends(
            f"xxx{ending}" if is_plain else word, language
        )
    return flags


@cache
def _abbreviations(language: str) -> frozenset[str]:
    known = abbreviations(language)
    return known.titles | known.others | known.before_numbers


@lru_cache(maxsize=2**10)
def _surely_ends(word: str, language: str) -> bool:
    # A name is the capitalised word that is least likely to start a sentence.
    return len(sentence_starts((word, "Name"), language)) > 1


@cache
def _may_end_a_sentence(character: str, language: str) -> bool:
    return len(sentence_starts((f"x!{character}", "Name"), language)) > 1


@lru_cache(maxsize=2**16)
def _verdict(last: str, capitalized: str, language: str) -> int:
    """`1. Go` goes on at the start of a sentence and ends elsewhere, so that pair is doubtful."""
    at_start, later = (
        len(sentence_starts((*before, last, capitalized), language)) > 1 for before in ((), ("x",))
    )
    return DOUBTFUL if at_start != later else ENDS if later else GOES_ON


def find_sentences(words: Words, type_flags: NDArray[np.uint8], language: str) -> NDArray[np.bool_]:
    """True where `sentence_starts` would start a sentence, run on each paragraph.

    Nearly all boundaries follow from the flags of two words. The rule itself is asked about pairs
    such as `Mr. Brown`, and about the whole stretch around the few that a pair can't settle.
    """
    starts = words.breaks.copy()
    flags = type_flags[words.codes]
    after = np.flatnonzero(flags[:-1] & MAY_END) + 1
    after = after[~starts[after] & (flags[after] & SMALL_INITIAL == 0)]
    word_of = words.types.__getitem__
    has_capital = flags[after] & CAPITAL_INITIAL > 0
    verdicts = np.where(has_capital, ENDS, DOUBTFUL)
    asked = np.flatnonzero(has_capital & (flags[after - 1] & SURELY_ENDS == 0))
    last, following = (map(word_of, words.codes[after[asked] - k].tolist()) for k in (1, 0))
    verdicts[asked] = list(map(_verdict, last, following, repeat(language)))
    starts[after[verdicts == ENDS]] = True

    edges = np.append(np.flatnonzero(starts), len(starts))
    doubtful = np.unique(np.searchsorted(edges, after[verdicts == DOUBTFUL]))
    for first, end in zip(edges[doubtful - 1].tolist(), edges[doubtful].tolist(), strict=True):
        runs_on = end < len(starts) and not words.breaks[end]
        stretch = list(map(word_of, words.codes[first : end + runs_on].tolist()))
        for start in sentence_starts(stretch, language):
            starts[first + start] = True
    return starts
