"""The code that the benchmark's sites draw. Each block ends by binding ``y``."""

_TORCH = "import torch\nfrom torch import nn\n\n"
_FUNCTIONS = ["sin", "tanh", "exp", "sigmoid"]
_ACTIVATIONS = ["ReLU", "Tanh", "GELU"]

_WORDS = "torch.ones(1, 5, dtype=torch.long)"
_TRAINING = """\
inputs, targets = torch.randn(1024, 8), torch.randn(1024, 1)
net = nn.Sequential(nn.Linear(8, {width}), nn.ReLU(), nn.Linear({width}, 1))
optimizer = torch.optim.Adam(net.parameters())
for epoch in range(30):
    for start in range(0, 1024, 32):
        loss = nn.functional.mse_loss(net(inputs[start : start + 32]), targets[start : start + 32])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
y = nn.functional.mse_loss(net(inputs), targets)"""

LARGE_MODEL = """\
import torch
from torch import nn
from torch.nn import functional as F

WIDTH, HIDDEN, HEADS, WORDS = 4096, 11008, 32, 32000

class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.q, self.k, self.v, self.o = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(4))
        self.gate, self.up = (nn.Linear(WIDTH, HIDDEN, bias=False) for _ in range(2))
        self.down = nn.Linear(HIDDEN, WIDTH, bias=False)

    def forward(self, x):
        h = self.norm1(x)
        q, k, v = (f(h).unflatten(-1, (HEADS, -1)).transpose(1, 2) for f in (self.q, self.k, self.v))
        x = x + self.o(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        h = self.norm2(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))

with torch.device("meta"):
    layers = [Layer() for _ in range(34)]
    net = nn.Sequential(nn.Embedding(WORDS, WIDTH), *layers, nn.RMSNorm(WIDTH), nn.Linear(WIDTH, WORDS))
    assert sum(p.numel() for p in net.parameters()) > 7e9
    y = net(torch.zeros(1, 2048, dtype=torch.long))
"""


def tutorial_block(number: int) -> str:
    """Five kinds in turn. No two numbers give the same graph, so nothing is shared through a cache."""
    n, kind = divmod(number, 5)
    size, function, activation = n + 2, _FUNCTIONS[n % 4], _ACTIVATIONS[n % 3]
    kinds = [
        f"w{n} = torch.tensor(2.0, requires_grad=True)\n"
        "b = torch.tensor(-1.0, requires_grad=True)\n"
        f"y = ((w{n} * 3 + b).{function}() - w{n}) ** 2",
        f"net = nn.Sequential(nn.Linear(4, {size}), nn.{activation}(), nn.Linear({size}, 1))\n"
        "y = net(torch.randn(8, 4)).square().mean()",
        f"net = nn.Sequential(nn.Conv2d(3, {size}, 3), nn.BatchNorm2d({size}), nn.{activation}(), "
        "nn.MaxPool2d(2))\ny = net(torch.randn(2, 3, 8, 8))",
        f"net = nn.LSTMCell(4, {size})\ny = net(torch.randn(1, 4))[0]",
        f"net = nn.TransformerEncoderLayer(8, 2, {4 * size}, batch_first=True)\n"
        "y = net(torch.randn(1, 5, 8))",
    ]
    return _TORCH + kinds[kind]


def transformers_block(number: int) -> str:
    """Four models in turn, each with other widths."""
    n, kind = divmod(number, 4)
    width = 16 * (n + 1)
    sizes = f"hidden_size={width}, intermediate_size={2 * width}, num_hidden_layers=2, num_attention_heads=2"
    model, settings, inputs = [
        ("Bert", f"{sizes}, vocab_size=99", _WORDS),
        ("GPT2", f"n_embd={width}, n_layer=2, n_head=2, vocab_size=99", _WORDS),
        ("Llama", f"{sizes}, vocab_size=99", _WORDS),
        ("ViT", f"{sizes}, image_size=32", "torch.ones(1, 3, 32, 32)"),
    ][kind]
    return (
        f"import torch\nfrom transformers import {model}Config, {model}Model\n\n"
        f"net = {model}Model({model}Config({settings}))\ny = net({inputs}).last_hidden_state"
    )


def training_block(number: int) -> str:
    """30 epochs of 32 batches, and then the graph of one more loss."""
    return _TORCH + _TRAINING.format(width=16 + 4 * number)


def torchviz_call(code: str) -> str:
    """The expression with which a user of torchviz draws the block."""
    return "make_dot(y, dict(net.named_parameters()))" if "net =" in code else "make_dot(y)"
