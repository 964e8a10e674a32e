"""Where a wire forks says something too: inside a repeat's frame, it is each step's own input."""

import re

from truth.drawing import box_of
from truth.reader import SVG, TIMES, Picture, parsed
from truth.verdict import drawn_and_witnessed, function_of, verdict_on

NESTED = """
class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)
class Unit(Residual):
    pass
class Group(Residual):
    pass
def group():
    return Group(*(Unit(nn.Linear(4, 4), nn.ReLU()) for _ in range(3)), nn.LayerNorm(4))
model = nn.Sequential(nn.Linear(2, 4), Residual(*(group() for _ in range(4)), nn.Tanh()))
y = model(torch.rand(3, 2))
"""
CROSS = """
class Cross(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)
    def forward(self, first, x):
        return first * self.layer(x) + x
stem, layers = nn.Bilinear(2, 2, 4), nn.ModuleList(Cross() for _ in range(4))
x = start = stem(torch.rand(3, 2), torch.rand(3, 2))
for layer in layers:
    x = layer(start, x)
x
"""
TURNED = """
class Positions(nn.Sequential):
    def forward(self, x):
        return super().forward(x.transpose(1, 2)).transpose(1, 2)
stem = nn.Linear(2, 32)
positions = Positions(nn.Conv1d(32, 32, 1), nn.BatchNorm1d(32), nn.GELU())
x = stem(torch.rand(1, 12, 2))
y = x + positions(x)
"""


def wires(code):
    """Give a picture, and for each of its lines the point at which it starts and the height of its label."""
    svg, run = drawn_and_witnessed(function_of(code, "forks"), detail="modules", depth=5)
    assert verdict_on(svg, run).false == []
    picture, starts, heights = Picture(svg), {}, {}
    groups = (group for group in parsed(svg).findall(f"{SVG}g") if "gradviz-edge" in group.get("class"))
    for line, group in zip(picture.lines, groups, strict=True):
        if line.is_drawn:
            starts[line] = tuple(map(float, re.findall(r"[0-9.]+", group.find(f"{SVG}path").get("d"))[:2]))
            heights[line] = min((float(text.get("y")) for text in group.iter(f"{SVG}text")), default=None)
    return picture, starts, heights


def repeats_around(picture, point):
    x, y = point
    repeats = (outline for outline in picture.outlines if "stacked" in outline.classes)
    return [own for own in repeats if own.extent[0] < x < own.extent[2] and own.extent[1] < y < own.extent[3]]


def test_each_skip_forks_at_its_own_level():
    picture, starts, _ = wires(NESTED)
    skips = [line for line in picture.out_of(box_of(picture, "Linear")) if "sign" in line.head.classes]
    levels = [
        (len(repeats_around(picture, starts[line])), len(repeats_around(picture, line.head.extent[:2])))
        for line in skips
    ]
    assert sorted(levels) == [(0, 0), (1, 1), (2, 2)]


def test_a_tensor_that_begins_a_stack_and_goes_to_every_step_has_two_wires():
    picture, starts, _ = wires(CROSS)
    lines = {line.head.text("heading"): line for line in picture.out_of(box_of(picture, "Bilinear"))}
    assert "to every step" in lines[TIMES].labels
    assert not repeats_around(picture, starts[lines[TIMES]])
    assert repeats_around(picture, starts[lines["+"]])


def test_a_reshape_of_one_branch_is_written_after_the_fork():
    picture, starts, heights = wires(TURNED)
    lines = {line.head.text("heading"): line for line in picture.out_of(box_of(picture, "Linear"))}
    assert "(1, 32, 12)" in " ".join(lines["Conv1d"].labels)
    assert heights[lines["Conv1d"]] > starts[lines["+"]][1]
