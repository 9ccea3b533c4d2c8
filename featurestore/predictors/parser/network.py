"""The tagger, the morphological tagger and the classifier of transitions.

Both LSTMs run left to right only, so nothing computed at a node depends on a later one.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from featurestore.arrays import Integers
from featurestore.predictors.parser.transitions import NODE_SLOTS, slot_sizes
from featurestore.predictors.parser.vocabulary import END, NOTHING, RESERVED, Vocabulary

FORM_SIZE, AFFIX_SIZE, SHAPE_SIZE, TAG_SIZE = 96, 96, 32, 32
INPUT_SIZE = FORM_SIZE + AFFIX_SIZE + SHAPE_SIZE
STATE_SIZE = 256
NODE_SIZE = 128
DROPOUT = 0.25


class Reading(NamedTuple):
    """What the taggers made of each position, and the vector that the parser sees there."""

    tag_scores: Tensor
    bundle_scores: Tensor  # before the tag has had its say
    tags: Tensor
    bundles: Tensor
    nodes: Tensor


def padded(values: Integers, lengths: Integers, first: int, last: int, rest: int) -> Integers:
    """Sentences laid end to end, as rows: `first`, then a sentence's values, `last` and `rest`."""
    positions = np.arange(int(lengths.max()) + 2)
    rows = np.full((len(lengths), len(positions), *values.shape[1:]), rest, np.int64)
    rows[(positions > 0) & (positions <= lengths[:, None])] = values
    rows[:, 0] = first
    rows[np.arange(len(lengths)), lengths + 1] = last
    return rows


def network_input(encoded: Integers, attached: Integers, lengths: Integers) -> Tensor:
    """A batch of encoded nodes; the last column is 1 where no space came before the node."""
    rows = padded(np.column_stack([encoded, attached]), lengths, NOTHING, END, NOTHING)
    rows[..., -1] = rows[..., -1] == 1
    return torch.from_numpy(rows)


def entropy_bits(scores: Tensor) -> Tensor:
    """H = −Σ p log₂ p, where p is the softmax of the scores."""
    return torch.special.entr(scores.softmax(-1)).sum(-1) / float(np.log(2))


def embedding(rows: int, size: int) -> nn.Embedding:
    """A table of random vectors, or an empty one if its weights are about to be loaded."""
    weights = torch.empty(rows, size)
    # To draw numbers on the meta device, torch imports its compiler, which takes seconds.
    return nn.Embedding.from_pretrained(weights) if weights.is_meta else nn.Embedding(rows, size)


def _small_embedding(rows: int, size: int) -> nn.Embedding:
    table = embedding(rows, size)
    if not table.weight.is_meta:
        nn.init.normal_(table.weight, std=0.1)
    return table


class Network(nn.Module):
    """Scores for the tag, the morphology and the transitions, from the nodes read so far."""

    def __init__(self, vocabulary: Vocabulary, treebanks: int) -> None:
        super().__init__()
        tags, bundles, labels = map(len, (vocabulary.tags, vocabulary.bundles, vocabulary.labels))
        self.form = _small_embedding(RESERVED + len(vocabulary.forms), FORM_SIZE)
        self.affix = _small_embedding(RESERVED + len(vocabulary.affixes), AFFIX_SIZE)
        self.shape = _small_embedding(RESERVED + len(vocabulary.shapes), SHAPE_SIZE)
        self.attached = _small_embedding(2, SHAPE_SIZE)
        # Treebanks of one language disagree on details. Told which it is reading, the network
        # learns from all of them and can still keep to the conventions of one.
        self.treebank = _small_embedding(treebanks, SHAPE_SIZE)
        self.lower = nn.LSTM(INPUT_SIZE, STATE_SIZE, batch_first=True)
        self.tagger = nn.Linear(STATE_SIZE + INPUT_SIZE, STATE_SIZE)
        self.tag_output = nn.Linear(STATE_SIZE, tags)
        self.bundle_output = nn.Linear(STATE_SIZE, bundles)
        self.bundle_given_tag = _small_embedding(tags, bundles)
        self.tag = _small_embedding(tags, TAG_SIZE)
        self.bundle = _small_embedding(bundles, TAG_SIZE)
        self.upper = nn.LSTM(STATE_SIZE + TAG_SIZE, STATE_SIZE, batch_first=True)
        self.node = nn.Linear(2 * STATE_SIZE + TAG_SIZE, NODE_SIZE)
        sizes = slot_sizes(labels)
        self.symbol_starts = np.cumsum([0, *sizes[:-1]])
        self.symbol = _small_embedding(sum(sizes), STATE_SIZE)
        self.configuration = nn.Linear((NODE_SLOTS + 2) * NODE_SIZE, STATE_SIZE)
        self.action_output = nn.Linear(STATE_SIZE, 1 + 2 * labels)

    def drop(self, values: Tensor) -> Tensor:
        """Dropout from random bytes, which on a CPU is several times as fast as torch's own."""
        if not self.training:
            return values
        noise = torch.empty(values.numel() // 8, dtype=torch.int64).random_(-(2**63), None)
        keep = noise.view(torch.uint8).view(values.shape) >= round(256 * DROPOUT)
        return values * keep.view(torch.uint8).to(values.dtype).div_(1 - DROPOUT)

    def read(self, batch: Tensor, treebanks: Tensor) -> Reading:
        """Tag each node greedily, then give it its morphology, then encode it with both."""
        rows, positions, _ = batch.shape
        parts = batch[..., 2:-1].reshape(rows * positions, -1)
        affixes = functional.embedding_bag(parts, self.affix.weight, mode="sum")
        look = self.shape(batch[..., 1]) + self.attached(batch[..., -1])
        look = look + self.treebank(treebanks)[:, None]
        inputs = torch.cat([self.form(batch[..., 0]), affixes.view(rows, positions, -1), look], -1)
        inputs = self.drop(inputs)

        context = self.drop(self.lower(inputs)[0])
        hidden = self.drop(self.tagger(torch.cat([context, inputs.to(context.dtype)], -1)).relu())
        tag_scores, bundle_scores = self.tag_output(hidden), self.bundle_output(hidden)
        with torch.no_grad():
            tags = tag_scores.argmax(-1)
            bundles = (bundle_scores + self.bundle_given_tag(tags)).argmax(-1)

        # Training too uses the taggers' own choices, so the parser learns how far to trust them.
        chosen = (self.tag(tags) + self.bundle(bundles)).to(hidden.dtype)
        local = torch.cat([hidden, chosen], -1)
        state = self.drop(self.upper(local)[0])
        nodes = self.node(torch.cat([state, local], -1))
        return Reading(tag_scores, bundle_scores, tags, bundles, nodes)

    def action_scores(
        self, nodes: Tensor, rows: Integers, positions: Integers, symbols: Integers
    ) -> Tensor:
        """A score for each action in each configuration, whether or not the action is allowed."""
        places = torch.from_numpy(rows[:, None] * nodes.shape[1] + positions)
        seen = nodes.flatten(0, 1).index_select(0, places.flatten()).view(len(rows), -1, NODE_SIZE)
        b, s0, s1 = seen[:, :3].unbind(1)
        # Products let one layer ask whether two words suit each other.
        joined = torch.cat([seen.flatten(1), b * s0, b * s1], -1)
        numbers = torch.from_numpy(symbols + self.symbol_starts)
        hidden = self.configuration(joined)
        hidden = hidden + functional.embedding_bag(numbers, self.symbol.weight, mode="sum")
        return self.action_output(self.drop(hidden.relu()))
