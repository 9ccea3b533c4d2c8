import copy

import torch

from featurestore.training.models.adam import Adam


def test_its_steps_are_those_of_torchs_adamw():
    torch.manual_seed(0)
    ours = torch.nn.ModuleList(
        [torch.nn.Linear(3, 2), torch.nn.Linear(2, 1), torch.nn.Linear(1, 1)]
    )
    theirs, rates = copy.deepcopy(ours), [(0.1, 3.0), (0.01, 0.0), (0.1, 1.0)]
    pairs = zip(theirs, rates, strict=True)
    groups = [{"params": m.parameters(), "lr": lr, "weight_decay": w} for m, (lr, w) in pairs]
    optimizers = (
        Adam(*((m.parameters(), *each) for m, each in zip(ours, rates, strict=True))),
        torch.optim.AdamW(groups, fused=True),
    )
    for values in torch.randn(20, 8, 3):
        for module, optimizer in zip((ours, theirs), optimizers, strict=True):
            module.zero_grad()
            module[1](module[0](values)).abs().mean().backward()  # the last layer has no gradient
            optimizer.step()
    assert all(map(torch.equal, ours.parameters(), theirs.parameters()))
