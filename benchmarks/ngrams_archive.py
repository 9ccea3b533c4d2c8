"""Simulated text in the layout of the One Billion Word Benchmark.

Each word is a Zipfian draw that is fixed by its context and by a second Zipfian draw, so that a
context has a few favourite successors and a long tail. In 10M tokens, 22% of the bigrams, 60% of
the trigrams and 87% of the 4-grams are distinct; in as much of Gutenberg, 16%, 50% and 80% are.
"""

import gzip
import io
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa

ROOT = "1-billion-word-language-modeling-benchmark-r13output"
SHARDS = 99
SENTENCES_AT_ONCE = 20_000
MEAN_WORDS = 25.4
TYPES = 6_000_000
HEAD_TYPES, TAIL_SHARE, TAIL_EXPONENT = 8_000, 0.09, 0.8
CONTEXT_SHARES = (0.03, 0.80, 0.12, 0.05)  # how often a word depends on 0, 1, 2 and 3 before it
CHOICE_EXPONENT = (0.01, 0.25, 0.7, 0.9)
STOP = 1


def spellings() -> pa.Array:
    """A distinct word for each rank, longer the rarer it is, with the space after it."""
    rank = np.arange(TYPES, dtype=np.uint64)
    length = np.clip(np.log(rank + 1.0) * 0.62 + 1.6, 2, 10).astype(np.int64)
    code = rank * np.uint64(25_214_903_917) % np.uint64(26) ** length.astype(np.uint64)
    letters = np.full((TYPES, 11), ord(" "), np.uint8)
    for place in range(10):
        code, digit = np.divmod(code, np.uint64(26))
        letters[:, place] = np.where(place < length, digit + ord("a"), ord(" "))
    letters[STOP, :2], length[STOP] = list(b".\n"), 1
    letters[0, :2], length[0] = list(b", "), 1
    offsets = np.concatenate([[0], np.cumsum(length + 1)]).astype(np.int32)
    text = letters[np.arange(11) <= length[:, None]]
    return pa.Array.from_buffers(pa.binary(), TYPES, [None, *map(pa.py_buffer, (offsets, text))])


def zipf_ranks(uniform: np.ndarray) -> np.ndarray:
    """Zipf's law for the common words, and a steeper one for the rest."""
    head = 2 * (HEAD_TYPES / 2) ** np.minimum((1 - uniform) / (1 - TAIL_SHARE), 1) - 2
    ranks = head.astype(np.int64)
    rare = np.flatnonzero(uniform < TAIL_SHARE)
    tail = HEAD_TYPES * (uniform[rare] / TAIL_SHARE + 1e-9) ** (-1 / TAIL_EXPONENT)
    ranks[rare] = tail.astype(np.int64) % TYPES
    return np.where(ranks == STOP, 0, ranks)


def mixed(values: np.ndarray) -> np.ndarray:
    values = (values + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (values ^ (values >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


def sentences(random: np.random.Generator, count: int) -> np.ndarray:
    """The ranks of the words of some sentences, end to end."""
    lengths = np.minimum(2 + random.gamma(3.5, (MEAN_WORDS - 1.5) / 3.5, count), 120).astype(int)
    starts = np.cumsum(lengths) - lengths
    words = np.full(lengths.sum(), STOP, np.int32)
    longest_first = np.argsort(-lengths)
    starts, lengths = starts[longest_first], lengths[longest_first]
    depths = np.repeat(np.arange(4), (np.array(CONTEXT_SHARES) * 100).round().astype(int))
    powers = -1 / np.array(CHOICE_EXPONENT, np.float32)
    contexts = np.zeros((4, count), np.uint64)
    for place in range(lengths[0] - 1):
        alive = int((lengths > place + 1).sum())
        depth = depths[random.integers(100, size=alive)]
        uniform = 1 - random.random(alive)
        choice = np.floor(uniform ** np.maximum(powers[depth], -19)).view(np.uint64)
        key = mixed(mixed(choice) + contexts[depth, np.arange(alive)])
        ranks = zipf_ranks((key >> np.uint64(11)) * 2.0**-53)
        words[starts[:alive] + place] = ranks
        contexts[1:, :alive] = mixed(contexts[:3, :alive] + ranks.view(np.uint64))
    return words


def write_archive(path: Path, words: float) -> list[tuple[int, int]]:
    """Write about that many training words. Gives each shard's words and sentences.

    The gzip layer stores the text as it is, since compressing it takes longer than counting it.
    """
    random, spelled = np.random.default_rng(0), spellings()
    per_shard = round(words / SHARDS / MEAN_WORDS)
    training = "training-monolingual.tokenized.shuffled/news.en-{:05}-of-00100"
    names = ["heldout-monolingual.tokenized.shuffled/news.en-00000-of-00100"]
    names += [training.format(number) for number in range(1, SHARDS + 1)]
    written = []
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        gzip.open(path, "wb", 0) as packed,
        tarfile.open(fileobj=packed, mode="w", copybufsize=2**20) as archive,
    ):
        for name in names:
            sizes = np.diff([*range(0, per_shard, SENTENCES_AT_ONCE), per_shard])
            ranks = np.concatenate([sentences(random, size) for size in sizes])
            _, offsets, text = spelled.take(ranks).buffers()
            member = tarfile.TarInfo(f"{ROOT}/{name}")
            member.size = int(np.frombuffer(offsets, np.int32)[len(ranks)])
            archive.addfile(member, io.BytesIO(text))
            written.append(len(ranks))
    return [(size, per_shard) for size in written[1:]]
