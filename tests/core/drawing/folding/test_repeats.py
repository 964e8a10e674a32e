"""What is called a repeat, and what is not."""

import pytest

from batches import picture, run_cases

TIMES, DASH = "\N{MULTIPLICATION SIGN}", "\N{EN DASH}"
LEAF = "x = torch.ones(1, 4, requires_grad=True)\n"
MODULE = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(4, 4) for _ in range(3))
        self.heads = nn.ModuleList(nn.Linear(4, 4) for _ in range(6))
    def forward(self, x):
        return {}
Net()(torch.ones(1, 4, requires_grad=True))
"""
CELL = "cell, h, hs = nn.RNNCell(4, 4), torch.zeros(1, 4), []\n"
CELLS = [f"RNNCell {TIMES}9", "same weights"]
# For each: the code, and every text of its picture that counts steps.
CASES = {
    "chain": (LEAF + "for _ in range(30):\n    x = x.sin()\nx", [f"sin {TIMES}30"]),
    "first step lacks an input": (
        CELL + "for x in torch.ones(9, 1, 4):\n    h = cell(x, h)\nh",
        CELLS,
    ),
    "slices by index": (
        CELL + "xs = nn.Linear(4, 4)(torch.ones(9, 1, 4))\nfor t in range(9):\n    h = cell(xs[t], h)\nh",
        [f"{TIMES}9", "same weights"],  # open, since a step is a slice and the cell
    ),
    "slices by iteration": (
        CELL + "for x in nn.Linear(4, 4)(torch.ones(9, 1, 4)):\n    h = cell(x, h)\nh",
        CELLS,
    ),
    "slices made first": (
        CELL + LEAF + "for x in [x * t for t in range(9)]:\n    h = cell(x, h)\nh",
        [f"(x · …) {TIMES}9", "side by side", *CELLS],
    ),
    "an output from every step": (
        CELL + "for x in torch.ones(9, 1, 4):\n    hs.append(h := cell(x, h))\ntorch.stack(hs)",
        [*CELLS, "from every step"],
    ),
    "an output from one step": (
        LEAF + "ys = []\nfor _ in range(30):\n    x = x.sin()\n    ys.append(x)\nys[4] * x",
        [f"sin {TIMES}30", "from 2 steps"],
    ),
    "two cells": (
        LEAF + "a, b, s, t = nn.LSTMCell(4, 4), nn.LSTMCell(4, 4), (x, x), (x, x)\n"
        "for x in torch.ones(9, 1, 4):\n    s = a(x, s)\n    t = b(s[0], t)\nt[0]",
        None,
    ),
    "a loop in a loop": (
        LEAF + "for _ in range(5):\n    for _ in range(7):\n        x = x.sin()\n    x = x * x.exp()\nx",
        [f"sin {TIMES}7", f"{TIMES}5"],
    ),
    "the two steps before": (
        LEAF + "a, b = x.sin(), x.cos()\nfor _ in range(40):\n    a, b = b, a * b\nb",
        [f"(a · b) {TIMES}40"],
    ),
    "layers and activations": (
        "nn.Sequential(*[m for _ in range(5) for m in (nn.Linear(4, 4), nn.Tanh())])(torch.ones(1, 4))",
        [f"{TIMES}5"],
    ),
    "other shapes": (
        "nn.Sequential(*[nn.Linear(n, n + 1) for n in range(1, 5)])(torch.ones(1, 1))",
        [],
    ),
    "many other shapes": (
        "nn.Sequential(*[nn.Linear(n, n + 1) for n in range(1, 21)])(torch.ones(1, 1))",
        [f"Linear {TIMES}20", "sizes differ"],
    ),
    "other wiring": (
        LEAF + "ys = [x] * 3\nfor n in (1, 2, 1, 1, 3, 2, 2, 1, 3):\n    ys.append(ys[-1] * ys[-n])\nys[-1]",
        None,
    ),
    "query, key, value": (MODULE.format("torch.stack([self.query(x), self.key(x), self.value(x)])"), []),
    "query, key, value in a sum": (MODULE.format("x + self.query(x) + self.key(x) + self.value(x)"), []),
    "each reads all earlier": (
        LEAF + "xs = [x]\nfor layer in nn.ModuleList(nn.Linear(4 * n, 4) for n in range(1, 9)):\n"
        "    xs.append(layer(torch.cat(xs, 1)))\nxs[-1]",
        None,
    ),
    "heads": (
        MODULE.format("torch.cat([head(x) for head in self.heads])"),
        [f"Linear {TIMES}6", "side by side"],
    ),
}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    results = run_cases(
        tmp_path_factory.mktemp("repeats"), {k: code for k, (code, _) in CASES.items()}, depth=1
    )
    return {case: picture(result) for case, result in results.items()}


def counts(svg):
    words = TIMES, "step", "side by side", "same weights", "differ"
    texts = (text.text for text in svg.select("text") if text.text != TIMES)  # alone, it is a product
    return sorted(text for text in texts if any(word in text for word in words))


@pytest.mark.parametrize("case", [case for case, (_, expected) in CASES.items() if expected is not None])
def test_counts(pictures, case):
    assert counts(pictures[case]) == sorted(CASES[case][1])


def test_an_open_repeat_has_one_dot_and_one_arrow_back_for_each_carried_value(pictures):
    for case, values in (("a loop in a loop", 1), ("two cells", 2), ("layers and activations", 0)):
        assert [len(pictures[case].select(f".gradviz-{name}")) for name in ("dot", "edge-loop")] == [
            values
        ] * 2


def test_equal_operations_that_are_wired_otherwise_are_no_repeat(pictures):
    assert not any(
        f"{TIMES}{count}" in text for text in counts(pictures["other wiring"]) for count in range(4, 10)
    )


def test_a_closed_series_has_its_last_shape_and_all_its_parameters(pictures):
    tooltip = pictures["many other shapes"].select_one(".gradviz-module title").text
    assert tooltip.splitlines() == [f"module: 0{DASH}19", "parameters: 3,310", "shape: (1, 21)"]


def test_layers_that_read_all_earlier_ones_say_so(pictures):
    assert "each reads all earlier" in pictures["each reads all earlier"].text
