"""Runs that are hard to follow get true pictures, and a lie about them is still caught."""

import re

from truth.drawing import box_of, drawn
from truth.random_models import PARTS
from truth.reader import Picture
from truth.verdict import drawn_and_witnessed, function_of, verdict_on

LENDER = """
class Prompt(nn.Module):
    def __init__(self):
        super().__init__()
        self.points, self.blank = nn.Linear(2, 4), nn.Embedding(1, 4)
    def forward(self, x):
        return self.points(x), self.blank.weight.reshape(1, 1, 4).expand(3, 5, 4)
class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = nn.Linear(2, 4), nn.Linear(4, 4)
    def forward(self, x, blank):
        return self.right(self.left(x) + blank)
prompt, decoder, x = Prompt(), Decoder(), torch.rand(3, 5, 2)
points, blank = prompt(x)
y = decoder(x, blank) * points
"""


def test_a_weight_that_a_module_only_hands_on_comes_from_its_own_box():
    svg, run = drawn_and_witnessed(function_of(PARTS + LENDER, "lender"), depth=1)
    assert verdict_on(svg, run).false == []
    (weight,) = (box for box in Picture(svg).boxes if "leaf" in box.classes)
    cut = re.sub(rf'(?m)^.*data-ends="{weight.number} .*\n', "", svg)
    assert "each_flow_has_an_edge" in {rule for rule, _ in verdict_on(cut, run).false}


def test_a_mask_is_followed_through_vmap():
    picture = drawn(
        "class Masked(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.attend = Attend(2)\n    def forward(self, x, lengths):\n"
        "        return self.attend(x, torch.vmap(lambda length: torch.arange(6) >= length)(lengths))\n"
        "model, x, lengths = Masked(), torch.rand(2, 6, 8), torch.tensor([3, 4])\ny = model(x, lengths)",
        depth=1,
    )
    assert {line.tail.text("heading") for line in picture.into(box_of(picture, "Attend"))} == {"x", "lengths"}


def test_a_split_whose_other_part_is_empty_is_a_reshape():
    picture = drawn(
        "first, second = nn.Linear(2, 4), nn.Linear(2, 2)\n"
        "whole, rest = first(torch.rand(3, 2)).tensor_split([3])\ny = second(whole.view(3, 2, 2))",
        depth=1,
    )
    assert sum(box.computes for box in picture.boxes) == 2


def test_a_module_with_lent_weights_has_the_inset_of_its_own():
    drawn(
        "net = nn.Sequential(nn.Linear(1, 4), nn.ReLU(), nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 1))\n"
        "y = net(torch.rand(5, 1))\nlent = {name: weight * 2 for name, weight in net.named_parameters()}\n"
        "z = torch.func.functional_call(net, lent, y.sin())",
        insets="net",
    )
