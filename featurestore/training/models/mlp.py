"""The default model: a few small networks trained side by side and averaged."""

import torch
from torch import Tensor, nn

from featurestore.training.encoding import Encoding
from featurestore.training.models.layers import (
    Embeddings,
    Members,
    Projection,
    Ramps,
    shrinking_optimizer,
)
from featurestore.training.models.network import Network, Tensors

MEMBERS = 4
HIDDEN = 96
EMBEDDING = 8
FORGET = 0.3
PROJECTION = 32
DROPOUT = 0.1


class MlpModule(nn.Module):
    """It sees only the columns of each feature's span, so an ablation means what it says."""

    def __init__(self, encoding: Encoding):
        super().__init__()
        self.ramps = Ramps()
        self.embeddings = Embeddings(encoding, EMBEDDING, FORGET)
        self.projection = Projection(encoding, PROJECTION, dropout=0.3)
        inputs = encoding.size("number") * Ramps.width + encoding.size("category") * EMBEDDING
        self.layers = nn.Sequential(
            Members(MEMBERS, inputs + PROJECTION, HIDDEN),
            nn.ReLU(),
            nn.Dropout(DROPOUT),
            Members(MEMBERS, HIDDEN, HIDDEN),
            nn.ReLU(),
            Members(MEMBERS, HIDDEN, encoding.outputs),
        )

    def forward(self, words: Tensors) -> Tensor:
        categories = self.embeddings(words.categories).flatten(1)
        vectors = self.projection(words.vectors)
        return self.layers(torch.cat([self.ramps(words.numbers), categories, vectors], 1))


class Mlp(Network):
    epochs = 100
    patience = 4
    averaging_epochs = 2

    def build(self) -> nn.Module:
        return MlpModule(self.encoding)

    def optimizer(self, module: nn.Module) -> torch.optim.Optimizer:
        return shrinking_optimizer(module, weight_decay=0.1)
