"""Run a network's matrix products through oneDNN, in full float32.

PyTorch's default library, MKL, leaves the widest vector instructions of AMD processors unused.
oneDNN ships with PyTorch and uses them on any x86 processor.
"""

from functools import partial

import torch
from torch import Tensor, nn


def use_onednn(network: nn.Module) -> None:
    """Change the network in place, for inference only. Where oneDNN can't help, do nothing."""
    if not _works():
        return
    for module in network.modules():
        kind = type(module).__name__
        if kind == "Conv1D":  # GPT-2's linear layer, which stores its weights transposed
            weight = module.get_parameter("weight")
            weight.data = weight.data.T.contiguous().T
            module.forward = partial(_linear, weight=weight.data.T, bias=module.bias)  # type: ignore[arg-type]
        elif type(module) is nn.Linear:
            module.forward = partial(_linear, weight=module.weight, bias=module.bias)  # type: ignore[method-assign]
        elif kind == "NewGELUActivation":  # the same formula in one pass over memory, not eight
            module.forward = partial(nn.functional.gelu, approximate="tanh")


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if not inputs.numel():  # an expert to which no piece was routed
        return nn.functional.linear(inputs, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def _works() -> bool:
    """The operator is not public, so try it before relying on it."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    inputs, weight = torch.arange(6.0).view(2, 3), torch.arange(12.0).view(4, 3)
    try:
        return torch.equal(_linear(inputs, weight, None), inputs @ weight.T)
    except (AttributeError, RuntimeError, TypeError):
        return False
