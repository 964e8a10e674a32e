import torch
from torch import nn


class FocalLoss(nn.Module):
    """A cross entropy that gives easy samples less weight.

    >>> criterion = FocalLoss(gamma=2.0)
    >>> loss = criterion(torch.randn(8, 5), torch.randint(5, (8,)))
    """

    def __init__(self, gamma=2.0):
        super().__init__()
        self.gamma = gamma

    def forward(self, logits, target):
        error = nn.functional.cross_entropy(logits, target, reduction="none")
        weight = (1 - torch.exp(-error)) ** self.gamma
        return (weight * error).mean()
