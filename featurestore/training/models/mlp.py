"""The default model: a few small networks trained side by side and averaged."""

from torch import Tensor, nn
from torch.optim import AdamW

from featurestore.training.encoding import Encoding
from featurestore.training.models.layers import Members, WordModule, shrinking_optimizer
from featurestore.training.models.network import Network, Tensors

MEMBERS = 4
HIDDEN = 96
PROJECTION = 32
DROPOUT = 0.1


class MlpModule(WordModule):
    """It sees only the columns of each feature's span, so an ablation means what it says."""

    def __init__(self, encoding: Encoding):
        super().__init__(encoding, PROJECTION)
        self.layers = nn.Sequential(
            Members(MEMBERS, self.width, HIDDEN),
            nn.ReLU(),
            nn.Dropout(DROPOUT),
            Members(MEMBERS, HIDDEN, HIDDEN),
            nn.ReLU(),
            Members(MEMBERS, HIDDEN, encoding.outputs),
        )

    def forward(self, words: Tensors) -> Tensor:
        return self.layers(self.inputs(words))


class Mlp(Network):
    epochs = 100
    patience = 4
    averaging_epochs = 2

    def build(self) -> nn.Module:
        return MlpModule(self.encoding)

    def optimizer(self, module: nn.Module) -> AdamW:
        return shrinking_optimizer(module, weight_decay=0.1)
