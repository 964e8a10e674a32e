"""Seeded random models, as the code of a block.

They have splits, masks, skips, tuples, shared and unused weights, in-place layers and nested repeats. Every
part takes and gives a tensor of (2, 6, 8), and a mask for it.
"""

import random

PARTS = """
class Plain(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.net = nn.Sequential(*layers)
    def forward(self, x, mask):
        return self.net(x)
class Chain(nn.Module):
    def __init__(self, parts):
        super().__init__()
        self.parts = nn.ModuleList(parts)
    def forward(self, x, mask):
        for part in self.parts:
            x = part(x, mask)
        return x
class Skip(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.norm, self.inner = nn.LayerNorm(8), inner
    def forward(self, x, mask):
        return x + self.inner(self.norm(x), mask)
class Beside(nn.Module):
    def __init__(self, parts):
        super().__init__()
        self.parts = nn.ModuleList(parts)
    def forward(self, x, mask):
        results = [part(x, mask) for part in self.parts]
        return torch.stack(results).mean(0)
class Again(nn.Module):
    def __init__(self, inner, times):
        super().__init__()
        self.inner, self.times = inner, times
    def forward(self, x, mask):
        for _ in range(self.times):
            x = self.inner(x, mask)
        return x
class Halves(nn.Module):
    def __init__(self, shuffles):
        super().__init__()
        self.branch, self.shuffles = nn.Linear(4, 4), shuffles
    def forward(self, x, mask):
        left, right = x.chunk(2, -1)
        joined = torch.cat([left, self.branch(right)], -1)
        if self.shuffles:
            return joined.view(2, 6, 2, 4).transpose(2, 3).reshape(2, 6, 8)
        return joined
class Attend(nn.Module):
    def __init__(self, heads):
        super().__init__()
        self.fused, self.out, self.heads = nn.Linear(8, 24), nn.Linear(8, 8), heads
    def forward(self, x, mask):
        query, key, value = self.fused(x).view(2, 6, 3, self.heads, -1).permute(2, 0, 3, 1, 4).unbind(0)
        scores = (query @ key.mT).masked_fill(mask[:, None, None], -9.0)
        mixed = scores.softmax(-1) @ value
        return self.out(mixed.transpose(1, 2).flatten(2))
class Causal(nn.Module):
    def __init__(self, kernel):
        super().__init__()
        self.conv, self.kernel = nn.Conv1d(8, 8, kernel), kernel
    def forward(self, x, mask):
        return self.conv(F.pad(x.mT, (self.kernel - 1, 0))).mT
class Two(nn.Module):
    def __init__(self):
        super().__init__()
        self.wide, self.narrow = nn.Linear(8, 8), nn.Linear(8, 1)
    def forward(self, x):
        hidden = self.wide(x)
        weight = self.narrow(x).sigmoid()
        return hidden.tanh(), weight
class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.two = Two()
    def forward(self, x, mask):
        content, gate = self.two(x)
        return content * gate
class Spare(nn.Module):
    def __init__(self, inner, runs):
        super().__init__()
        self.inner, self.spare, self.runs = inner, nn.Linear(8, 30), runs
    def forward(self, x, mask):
        if self.runs:
            self.spare(x)
        return self.inner(x, mask)
class Teacher(nn.Module):
    def __init__(self):
        super().__init__()
        self.teacher, self.student = nn.Linear(8, 8), nn.Linear(8, 8)
    def forward(self, x, mask):
        return self.student(x) - self.teacher(x).detach()
class Net(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.embed, self.body, self.head = nn.Linear(3, 8), body, nn.Linear(8, 5)
    def forward(self, x, mask):
        return self.head(self.body(self.embed(x / 255), mask)[:, 0])
shared = nn.Linear(8, 8)
"""
LAYERS = [
    "nn.Linear(8, 8)",
    "nn.Linear(8, 8), nn.ReLU(inplace=True)",
    "nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 8)",
    "nn.Linear(8, 8), nn.Dropout(0.1, inplace=True), nn.LayerNorm(8)",
    "nn.Flatten(1), nn.Linear(48, 48), nn.Unflatten(1, (6, 8))",
    "nn.Linear(8, 8).requires_grad_(False), nn.Tanh()",
    "shared",
]


def random_model(seed):
    chance = random.Random(seed)
    body = f"Chain([{', '.join(_part(chance, 3) for _ in range(chance.randint(1, 3)))}])"
    return (
        f"{PARTS}model = Net({body}).train({chance.random() < 0.5})\n"
        "pixels, padding = torch.rand(2, 6, 3), torch.rand(2, 6) < 0.3\n"
        "logits = model(pixels, padding)"
    )


def _part(chance, depth):
    if not depth or chance.random() < 0.25:
        return chance.choice(
            [
                f"Plain({chance.choice(LAYERS)})",
                f"Plain({chance.choice(LAYERS)}, {chance.choice(LAYERS)})",
                f"Halves({chance.random() < 0.5})",
                f"Attend({chance.choice([1, 2, 4])})",
                f"Causal({chance.choice([2, 3])})",
                "Gated()",
                "Teacher()",
            ]
        )
    inner, other, count = _part(chance, depth - 1), _part(chance, depth - 1), chance.randint(2, 5)
    return chance.choice(
        [
            f"Skip({inner})",
            f"Skip({inner})",
            f"Chain([{inner} for _ in range({count})])",
            f"Chain([{inner} for _ in range({count})])",
            f"Chain([{other}, *({inner} for _ in range({count}))])",
            f"Chain([{inner} if at % 3 else {other} for at in range({count + 3})])",
            f"Chain([Skip(Attend(heads)) for heads in {chance.choices([1, 2, 4], k=count)}])",
            f"Beside([{inner} for _ in range({count})])",
            f"Again({inner}, {count})",
            f"Spare({inner}, {chance.random() < 0.5})",
        ]
    )
