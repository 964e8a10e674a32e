"""Seeded random networks, as the code of a block."""

import random

PRELUDE = """
class Block(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)
    def forward(self, x):
        return self.function(x, *self.parts)
def loop(count, step):
    def run(x, *parts):
        states = [x]
        for _ in range(count):
            states.append(step(states, *parts))
        return states[-1] if count % 2 else torch.stack(states).sum(0)
    return run
shared, scale = nn.Linear(2, 2), torch.ones(2, requires_grad=True)
def tied():
    layer = nn.Linear(2, 2)
    layer.weight = shared.weight
    return layer
"""
LAYERS = ["nn.Linear(2, 2)", "nn.Linear(2, 2)", "nn.Tanh()", "nn.LayerNorm(2)", "shared", "tied()"]
LAYERS += [
    "Block(lambda x: x * scale)",
    "Block(lambda x: x.t().t().clone().sin_())",
    "Block(lambda x: x + x.detach())",
]
STEPS = [
    "a(s[-1])",
    "a(s[-1]) * s[0]",
    "a(s[-1]) + s[max(len(s) - 2, 0)]",
    "a(torch.stack(s).sum(0))",
    "s[-1] + a(s[0])",
]


def _module(rng, depth):
    if not depth:
        return rng.choice(LAYERS)
    a, b, count = _module(rng, depth - 1), _module(rng, rng.randrange(depth)), rng.randint(2, 6)
    return rng.choice(
        [
            f"nn.Sequential({a}, {b})",
            f"nn.Sequential(*[{a} for _ in range({count})], {b})",
            f"Block(lambda x, a: x + a(x), {a})",
            f"Block(lambda x, a, b: a(x) * b.forward(x).cos(), {a}, {b})",
            f"Block(lambda x, *hs: torch.stack([h(x) for h in hs]).mean(0), *[{a} for _ in range({count})])",
            f"Block(loop({count}, lambda s, a: {rng.choice(STEPS)}), {a})",
        ]
    )


def network(seed):
    rng = random.Random(seed)
    ending = rng.choice(
        [
            "y",
            "y, y.exp()[0]",
            "[y * n for n in range(5)]",
            "torch.autograd.grad((y * y).sum(), x, create_graph=True), y",
        ]
    )
    net = _module(rng, rng.randint(1, 3))
    return f"{PRELUDE}net = {net}\nx = torch.randn(3, 2, requires_grad=True)\ny = net(x)\n{ending}"
