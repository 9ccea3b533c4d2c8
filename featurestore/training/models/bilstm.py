"""A small bi-LSTM that reads the whole sentence, whatever the spans of the features."""

import torch
from torch import Tensor, nn
from torch.optim import AdamW

from featurestore.training.encoding import Encoding
from featurestore.training.models.layers import WordModule, shrinking_optimizer
from featurestore.training.models.network import Network, Tensors

PROJECTION = 64
WIDTH = 128
LSTM = 48
DROPOUT = 0.15


class BilstmModule(WordModule):
    def __init__(self, encoding: Encoding):
        super().__init__(encoding, PROJECTION)
        self.word = nn.Sequential(nn.Linear(self.width, WIDTH), nn.GELU(), nn.Dropout(DROPOUT))
        self.rightward = nn.LSTM(WIDTH, LSTM, batch_first=True)
        self.leftward = nn.LSTM(WIDTH, LSTM, batch_first=True)
        self.head = nn.Sequential(
            nn.Linear(WIDTH + 2 * LSTM, WIDTH),
            nn.GELU(),
            nn.Dropout(DROPOUT),
            nn.Linear(WIDTH, encoding.outputs),
        )

    def forward(self, words: Tensors) -> Tensor:
        alone = self.word(self.inputs(words))

        _, row, lengths = words.sentence.unique_consecutive(return_inverse=True, return_counts=True)
        from_end = lengths.cumsum(0)[row] - 1 - torch.arange(len(row), device=row.device)
        # Each direction has its own LSTM with the padding last, where it changes nothing.
        # That is several times faster on a CPU than a packed sequence.
        read = [alone]
        for lstm, step in (
            (self.rightward, lengths[row] - 1 - from_end),
            (self.leftward, from_end),
        ):
            padded = alone.new_zeros(len(lengths), int(lengths.max()), WIDTH)
            read.append(lstm(padded.index_put((row, step), alone))[0][row, step])
        return self.head(torch.cat(read, 1))


class Bilstm(Network):
    epochs = 60
    patience = 4
    batch_words = 256
    averaging_epochs = 3
    whole_sentences = True

    def build(self) -> nn.Module:
        return BilstmModule(self.encoding)

    def optimizer(self, module: nn.Module) -> AdamW:
        return shrinking_optimizer(module, weight_decay=0.7)
