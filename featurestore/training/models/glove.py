"""GloVe vectors (Pennington, Socher and Manning 2014) from the training text."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from featurestore.arrays import Integers

WINDOW_WORDS = 10
SATURATION = 10.0  # x_max of the reference implementation's demo, which suits a small text
EPOCHS = 15
BATCH_PAIRS = 4096
MOST_PAIRS = 2_000_000  # drawn in an epoch


def cooccurrences(texts: Iterable[tuple[Integers, Integers]], codes: int) -> sparse.coo_array:
    """X[i, j] = Σ 1/distance over pairs of i and j in a sentence, from (code, sentence) arrays."""
    counts = sparse.csr_array((codes, codes))
    for code, sentence in texts:
        for distance in range(1, WINDOW_WORDS + 1):
            together = sentence[distance:] == sentence[:-distance]
            pairs = (code[:-distance][together], code[distance:][together])
            weights = np.full(together.sum(), 1 / distance)
            counts += sparse.coo_array((weights, pairs), shape=(codes, codes))
    return (counts + counts.T).tocoo()


def glove(counts: sparse.coo_array, width: int) -> Tensor:
    """w + c, where they minimise Σ f(Xij) (wi·cj + bi + bj − log Xij)², f(x) = min(x/10, 1)^¾."""
    codes = counts.shape[0]
    # Word rows, then context rows; the last column holds the biases.
    table = nn.Embedding(2 * codes, width + 1)
    nn.init.uniform_(table.weight, -0.5 / width, 0.5 / width)
    optimizer = torch.optim.Adagrad(table.parameters(), lr=0.05, fused=True)
    words, contexts = torch.tensor(counts.row), torch.tensor(counts.col) + codes
    seen = torch.tensor(counts.data, dtype=torch.float32)
    weights = (seen / SATURATION).clamp(max=1) ** 0.75
    for _ in range(EPOCHS):
        for pairs in torch.randperm(len(seen))[:MOST_PAIRS].split(BATCH_PAIRS):
            word, context = table(words[pairs]), table(contexts[pairs])
            fitted = (word[:, :-1] * context[:, :-1]).sum(1) + word[:, -1] + context[:, -1]
            optimizer.zero_grad()
            (weights[pairs] * (fitted - seen[pairs].log()) ** 2).sum().backward()
            optimizer.step()
    vectors = table.weight.detach()[:, :-1]
    return vectors[:codes] + vectors[codes:]
