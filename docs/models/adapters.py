import torch
from torch import nn


class LoRALinear(nn.Module):
    def __init__(self, width, rank=8):
        super().__init__()
        self.base = nn.Linear(width, width).requires_grad_(False)
        self.down = nn.Linear(width, rank, bias=False)
        self.up = nn.Linear(rank, width, bias=False)

    def forward(self, x):
        return self.base(x) + self.up(self.down(x))


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width).requires_grad_(False)
        self.project = LoRALinear(width)

    def forward(self, x):
        return x + self.project(self.norm(x)).relu()


class Classifier(nn.Module):
    def __init__(self, width=256):
        super().__init__()
        self.embed = nn.Embedding(8000, width).requires_grad_(False)
        self.blocks = nn.Sequential(*(Block(width) for _ in range(12)))
        self.head = nn.Linear(width, 2)

    def forward(self, tokens):
        return self.head(self.blocks(self.embed(tokens)).mean(1))


def fine_tuning():
    model = Classifier()
    tokens, labels = torch.randint(8000, (4, 16)), torch.tensor([0, 1, 1, 0])
    loss = nn.functional.cross_entropy(model(tokens), labels)
    return loss
