"""Edges for the flows that are easy to mistake: templates, caches, lookups, and steps that lack a branch."""

import torch
from torch import nn

from gradviz_core import draw
from truth.drawing import drawn
from truth.reader import DASH, Picture


def test_a_tensor_does_not_flow_into_one_that_only_takes_its_type():
    picture = drawn(
        "first, second = nn.Linear(2, 2), nn.Linear(2, 2)\nh = first(torch.ones(2))\n"
        "y = second(h) * h.new_tensor(3.0)",
        depth=1,
    )
    assert [line.head.text("name") for line in picture.out_of(picture.boxes[0])] == ["second"]


class Table(nn.Module):
    def forward(self, x):
        if not hasattr(self, "cached"):
            self.cached = torch.arange(float(len(x)))
        return self.cached


def test_a_cached_table_does_not_come_from_its_modules_input():
    first, table, second = nn.Linear(2, 2), Table(), nn.Linear(2, 2)
    table(torch.ones(2))
    picture = Picture(draw(lambda: second((h := first(torch.ones(2))) + table(h)), depth=1)._repr_svg_())
    assert "Table" not in [box.text("heading") for box in picture.boxes]


def test_a_last_step_that_lacks_a_branch_keeps_its_calls_in_their_own_boxes():
    picture = drawn(
        "class Both(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.cross, self.left, self.right = nn.Bilinear(2, 2, 2), nn.Linear(2, 2), nn.Linear(2, 2)\n"
        "    def forward(self, a, b):\n        a, b = self.cross(a, b), self.cross(b, a)\n"
        "        return self.left(a), self.right(b)\n"
        "layers, a, b = nn.ModuleList(Both() for _ in range(5)), torch.ones(2), torch.zeros(2)\n"
        "for layer in layers:\n    a, b = layer(a, b)\na",
        depth=2,
    )
    crossing = [box.tooltip["module"] for box in picture.boxes if box.text("heading") == "Bilinear"]
    assert crossing == [f"layers.0{DASH}4.cross", f"layers.0{DASH}3.cross"]


def test_a_lookup_in_a_buffer_is_a_layer_and_no_reshape():
    picture = drawn(
        "class Codebook(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.register_buffer('table', torch.rand(5, 3))\n"
        "    def forward(self, x):\n        return F.embedding(x.argmax(1), self.table)\n"
        "model = nn.Sequential(nn.Linear(2, 5), Codebook(), nn.Linear(3, 1))\ny = model(torch.ones(4, 2))",
        depth=1,
    )
    (line,) = picture.into(picture.boxes[2])
    assert line.labels[0] == "(4, 3)"
    assert "embedding" in line.tail.classes


def test_a_last_block_is_like_the_others_though_a_variable_takes_its_result():
    picture = drawn(
        "class Block(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.norm, self.fc = nn.LayerNorm(4), nn.Linear(4, 4)\n"
        "    def forward(self, x):\n        return x + self.fc(self.norm(x)).relu()\n"
        "first, blocks = nn.Linear(3, 4), nn.Sequential(Block(), Block())\n"
        "features = blocks(first(torch.ones(3)))\ny = features.sum()",
        depth=3,
    )
    assert [box.text() for box in picture.boxes if "sign" in box.classes] == ["+"]
    assert not any("step" in label for line in picture.lines for label in line.labels)


def test_a_loop_among_other_operations_of_one_run_counts_all_its_steps():
    picture = drawn(
        "class Scan(nn.Module):\n    def forward(self, x):\n"
        "        gates, state = x.exp(), 1\n"
        "        return torch.stack([(state := gates[at] * state + 1).sin() for at in range(6)]).cos()\n"
        "model = nn.Sequential(nn.Linear(3, 4), Scan())\ny = model(torch.ones(6, 3))",
        depth=1,
    )
    assert "loop of 6 steps" in picture.boxes[1].text()
