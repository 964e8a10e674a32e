"""A library of one model and one loss."""

import torch
from torch import nn


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(10, 4).requires_grad_(False)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.head, self.spare = nn.Linear(4, 3), nn.Linear(4, 1)

    def forward(self, tokens):
        x = self.embed(tokens)
        mean, log_var = self.attention(x, x, x, need_weights=False)[0].chunk(2, dim=1)
        z = mean + torch.exp(log_var / 2)
        return self.head(z)


def hinge(score, target):
    """Zero once the score is beyond the margin.

    >>> hinge(torch.tensor([0.5, -2.0]), torch.ones(2))  # xdoctest: +IGNORE_WANT
    """
    return (1 - score * target).relu().mean()
