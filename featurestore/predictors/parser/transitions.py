"""The arc-hybrid transition system, run on many sentences at once.

With `s0` and `s1` on top of the stack and `b` the node just read:

    SHIFT   push b, and read on
    LEFT    s0 depends on b; pop it
    RIGHT   s0 depends on s1; pop it

The oracle is lazy: it takes RIGHT only when `b` must reach something deeper in the stack. So in
"ate pizza with a fork" nothing is decided at "with", and "pizza" leaves the stack at "fork". That
waiting is what stands in for look-ahead.

Nodes count from 1. Position 0 means "none", and position n + 1 is the end of a sentence of n nodes.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from featurestore.arrays import Integers

SHIFT, LEFT, RIGHT = 0, 1, 2
NODE_SLOTS = 7
LABEL_SLOTS = 7
COUNT_SLOTS = 3
COUNT_EDGES = np.array([1, 2, 3, 4, 5, 6, 8, 11, 16, 25])


def action_kinds(labels: int) -> Integers:
    """The kind of each action: SHIFT, then a LEFT for each label, then a RIGHT for each."""
    return np.repeat([SHIFT, LEFT, RIGHT], [1, labels, labels])


def slot_sizes(labels: int) -> list[int]:
    """How many values each symbolic feature of a configuration can take."""
    return [labels + 1] * LABEL_SLOTS + [len(COUNT_EDGES) + 1] * COUNT_SLOTS


class Configurations:
    """The stacks and arcs of a batch of sentences. Methods act on the sentences in `rows`."""

    def __init__(self, lengths: Integers, labels: int) -> None:
        shape = (len(lengths), int(lengths.max()) + 2)
        self.lengths = lengths
        self.labels = labels
        self.top = np.zeros(len(lengths), np.int64)
        self.size = np.zeros(len(lengths), np.int64)
        self.current = np.ones(len(lengths), np.int64)
        # The stack is a linked list: `below` gives the node under each stacked node.
        self.below, self.head, self.label, self.leftmost, self.next_leftmost, self.rightmost = (
            np.zeros(shape, np.int64) for _ in range(6)
        )

    def unfinished(self) -> Integers:
        """The sentences with a decision left. The last node on the stack is the root."""
        return np.flatnonzero((self.current <= self.lengths) | (self.size > 1))

    def allowed(self, rows: Integers) -> NDArray[np.bool_]:
        """Whether SHIFT, LEFT and RIGHT are possible, in three columns."""
        reading = self.current[rows] <= self.lengths[rows]
        size = self.size[rows]
        return np.stack([reading, reading & (size > 0), size > 1], axis=1)

    def features(self, rows: Integers) -> tuple[Integers, Integers]:
        """The nodes that the classifier looks at, none later than `b`, and the symbols it sees."""
        b, s0 = self.current[rows], self.top[rows]
        s1 = self.below[rows, s0]
        s2 = self.below[rows, s1]
        left_of_b, left_of_s0 = self.leftmost[rows, b], self.leftmost[rows, s0]
        nodes = [b, s0, s1, s2, np.where(s0 > 0, s0 + 1, 0), left_of_b, left_of_s0]
        children = [
            left_of_b,
            self.next_leftmost[rows, b],
            left_of_s0,
            self.next_leftmost[rows, s0],
            self.rightmost[rows, s0],
            self.leftmost[rows, s1],
            self.rightmost[rows, s1],
        ]
        counts = [np.where(s0 > 0, b - s0, 0), np.where(s1 > 0, s0 - s1, 0), self.size[rows]]
        symbols = [self.label[rows, child] for child in children]
        symbols += [np.searchsorted(COUNT_EDGES, count, side="right") for count in counts]
        return np.stack(nodes, axis=1), np.stack(symbols, axis=1)

    def apply(self, rows: Integers, actions: Integers) -> None:
        """Take one action in each sentence. An arc stores its label's number plus one."""
        shifting = rows[actions == SHIFT]
        self.below[shifting, self.current[shifting]] = self.top[shifting]
        self.top[shifting] = self.current[shifting]
        self.current[shifting] += 1
        self.size[shifting] += 1

        rows, actions = rows[actions != SHIFT], actions[actions != SHIFT]
        left = actions <= self.labels
        child = self.top[rows]
        head = np.where(left, self.current[rows], self.below[rows, child])
        self.head[rows, child] = head
        self.label[rows, child] = np.where(left, actions, actions - self.labels)
        self.top[rows] = self.below[rows, child]
        self.size[rows] -= 1
        self.rightmost[rows[~left], head[~left]] = child[~left]
        rows, head = rows[left], head[left]
        self.next_leftmost[rows, head] = self.leftmost[rows, head]
        self.leftmost[rows, head] = child[left]


class Oracle:
    """The right actions for projective trees, given as padded rows that start at position 0."""

    def __init__(self, heads: Integers, labels: Integers) -> None:
        self.heads = heads
        self.labels = labels
        # The earliest node that each node is joined to, as head or as dependent.
        positions = np.broadcast_to(np.arange(heads.shape[1]), heads.shape)
        self.reach = np.where(heads > 0, np.minimum(heads, positions), positions)
        rows, children = np.nonzero(heads)
        np.minimum.at(self.reach, (rows, heads[rows, children]), children)

    def actions(self, state: Configurations, rows: Integers) -> Integers:
        b, s0 = state.current[rows], state.top[rows]
        label = self.labels[rows, s0] + 1
        must_pop = (b > state.lengths[rows]) | (self.reach[rows, b] < s0)
        otherwise = np.where(must_pop, label + state.labels, SHIFT)
        return np.where(self.heads[rows, s0] == b, label, otherwise)


def projectivize(heads: Sequence[int]) -> list[int]:
    """Lift crossing arcs to the grandparent, shortest first, until none crosses.

    The tree must have one root. A stack can build no other kind of tree.
    """
    lifted = np.array([0, *heads])
    nodes = np.arange(len(lifted))
    while True:
        left, right = np.minimum(nodes, lifted), np.maximum(nodes, lifted)
        crosses = (left[:, None] < left) & (left < right[:, None]) & (right[:, None] < right)
        crossing = np.flatnonzero(crosses.any(axis=0) | crosses.any(axis=1))
        if not len(crossing):
            return [int(head) for head in lifted[1:]]
        node = min(
            (n for n in crossing.tolist() if not _spans_only_descendants(lifted, n)),
            key=lambda n: right[n] - left[n],
        )
        lifted[node] = lifted[lifted[node]]


def _spans_only_descendants(heads: Integers, node: int) -> bool:
    head = heads[node]
    for between in range(min(node, head) + 1, max(node, head)):
        while between not in (0, head):
            between = heads[between]
        if between != head:
            return False
    return True
