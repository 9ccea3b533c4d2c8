"""Adam, by torch's own function for a step.

The classes of `torch.optim` import torch's compiler, which takes longer than a small fit.
"""

from collections.abc import Iterable
from typing import Protocol

import torch
from torch import Tensor
from torch.optim.adam import adam


class Optimizer(Protocol):
    """What the training loop needs of one."""

    def step(self) -> object:
        """Move the weights against their gradients."""


class Adam:
    """AdamW with torch's defaults. Each group is its weights, learning rate and weight decay."""

    def __init__(self, *groups: tuple[Iterable[Tensor], float, float]) -> None:
        self.groups = [(list(map(_state, weights)), rate, decay) for weights, rate, decay in groups]

    @torch.no_grad()
    def step(self) -> None:
        for states, learning_rate, weight_decay in self.groups:
            used = [(w, w.grad, *rest) for w, *rest in states if w.grad is not None]
            if not used:
                continue
            weights, gradients, means, squares, steps = map(list, zip(*used, strict=True))
            adam(
                *(weights, gradients, means, squares, [], steps),
                lr=learning_rate,
                weight_decay=weight_decay,
                decoupled_weight_decay=True,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                fused=True,
                amsgrad=False,
                maximize=False,
            )


def _state(weight: Tensor) -> tuple[Tensor, ...]:
    """With the moving means of its gradient and of its square, and its count of steps."""
    steps = torch.zeros((), dtype=torch.float32, device=weight.device)
    return weight, torch.zeros_like(weight), torch.zeros_like(weight), steps
