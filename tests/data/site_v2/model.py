"""A module whose docstrings may change without a run."""

import torch


def build():
    """Two layers."""
    net = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh())
    return net(torch.ones(1, 3))
