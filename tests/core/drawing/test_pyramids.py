"""The block that a model is known for gets its place: in columns, or turned on its side."""

import functools
import random
import re

import pytest

from geometry import against_the_flow, faults, parsed
from truth.figures import Figure
from truth.reader import TIMES
from truth.verdict import drawn_and_witnessed, function_of, verdict_on

PARTS = """
def up(x, like):
    return F.interpolate(x, size=like.shape[2:])
class Encoder(nn.Module):
    def __init__(self, levels):
        super().__init__()
        self.downs = nn.ModuleList(nn.Conv2d(2 + n, 3 + n, 3, 2, 1) for n in range(levels))
    def forward(self, x):
        return [x := down(x).relu() for down in self.downs]
class TopDown(nn.Module):
    def __init__(self):
        super().__init__()
        self.sides = nn.ModuleList(nn.Conv2d(3 + n, 8, 1) for n in range(4))
        self.ends = nn.ModuleList(nn.Conv2d(8, 8, 3, padding=1) for n in range(4))
    def forward(self, maps):
        total = self.sides[3](maps[3])
        results = [self.ends[3](total)]
        for n in (2, 1, 0):
            total = self.sides[n](maps[n]) + F.interpolate(total, scale_factor=2)
            results.append(self.ends[n](total))
        return results
class Fusion(nn.Module):
    def __init__(self):
        super().__init__()
        self.own = nn.ModuleList(nn.Conv2d(3 + n, 4, 1) for n in range(3))
        sizes = [(i, j) for i in range(3) for j in range(3) if i != j]
        self.cross = nn.ModuleDict({f"{i}{j}": nn.Upsample(16 >> j) for i, j in sizes})
    def forward(self, maps):
        maps, results = [own(x) for own, x in zip(self.own, maps)], []
        for j, total in enumerate(maps):
            for i in range(3):
                if i != j:
                    total = total + self.cross[f"{i}{j}"](maps[i])
            results.append(total)
        return results
class Pooled(nn.Module):
    def forward(self, maps):
        return torch.cat([x.mean((2, 3)) for x in maps], 1)
class Detector(nn.Module):
    def __init__(self, neck, levels):
        super().__init__()
        self.encoder, self.neck, self.pooled = Encoder(levels), neck, Pooled()
    def forward(self, x):
        return self.pooled(self.neck(self.encoder(x)))
class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.value = nn.Linear(32, 32), nn.Linear(32, 32)
        self.rest = nn.ModuleList(nn.Linear(n, n - 6) for n in range(32, 2, -6))
    def forward(self, x):
        x = self.gate(x) * self.value(x)
        for layer in self.rest:
            x = layer(x)
        return x
class Headed(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = Detector(TopDown(), 4), Head()
    def forward(self, image, first_offset, second_offset, third_offset):
        return self.head(self.body(image) + first_offset + second_offset + third_offset)
class Cell(nn.Module):
    def __init__(self, far):
        super().__init__()
        self.near, self.far = nn.Conv2d(16, 4, 1), nn.Conv2d(far, 4, 1)
        for n, name in enumerate("abcdefgh"):
            conv = nn.Conv2d(4, 4, 1 + n % 3 * 2, padding="same")
            self.add_module(name, conv if n % 4 else nn.MaxPool2d(3, 1, 1))
    def forward(self, x, before):
        x, y = self.near(x), self.far(before)
        sums = self.a(x) + self.b(y), self.c(y) + self.d(y), self.f(x) + self.e(y), self.g(x) + self.h(x)
        return torch.cat(sums, 1)
class Searched(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(2, 5, 1), nn.Conv2d(5, 16, 1)
        self.cells = nn.ModuleList(Cell(16 if n else 5) for n in range(5))
    def forward(self, x):
        before = self.first(x)
        x = self.second(before)
        for cell in self.cells:
            x, before = cell(x, before), x
        return x
class Tapped(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = Encoder(7)
        self.taps = nn.ModuleList(nn.Conv2d(3 + n, 2, 1) for n in range(7))
        self.pooled = Pooled()
    def forward(self, x):
        return self.pooled([tap(own) for tap, own in zip(self.taps, self.encoder(x))])
class Stage(nn.Module):
    def __init__(self, count):
        super().__init__()
        self.own = nn.ModuleList(nn.Linear(40, 40) for _ in range(count))
    def forward(self, xs):
        total = sum(xs)
        return [own(total) for own in self.own]
class Growing(nn.Module):
    def __init__(self):
        super().__init__()
        self.early, self.new, self.late = Stage(2), nn.Linear(40, 1), Stage(3)
    def forward(self, x):
        xs = self.early([x])
        return sum(self.late([*xs, self.new(xs[-1])]))
"""
IMAGE = "(torch.ones(1, 2, 32, 32))"
RUNS = {
    "top-down": f"y = Detector(TopDown(), 4){IMAGE}",
    "headed": "y = Headed()(torch.ones(1, 2, 32, 32), *(torch.ones(1, 32) for _ in range(3)))",
    "fusion": f"y = Detector(Fusion(), 3){IMAGE}",
    "searched": f"y = Searched(){IMAGE}",
    "tapped": f"y = Tapped(){IMAGE}",
    "growing": "y = Growing()(torch.ones(40))",
}


@functools.cache
def case(name, **options):
    return drawn_and_witnessed(function_of(PARTS + RUNS[name], f"pyramid-{name}"), **options)


def figure(name, **options):
    svg, run = case(name, **options)
    assert verdict_on(svg, run).false == []
    return Figure(svg, run)


def middle(box):
    left, top, right, bottom = box.extent
    return (left + right) / 2, (top + bottom) / 2


def named(picture, text):
    return [box for box in picture.boxes if text in box.text("heading") + box.text("name")]


@pytest.mark.parametrize("name", ["top-down", "fusion"])
def test_a_pyramid_is_in_order_in_its_own_picture(name):
    svg = parsed(case(name, focus="neck")[0])
    assert (faults(svg), against_the_flow(svg)) == ([], [])


def test_each_scale_of_a_pyramid_has_a_column_and_the_way_between_them_runs_across():
    (inset,) = figure("top-down").insets
    sides, ends = (
        [middle(*named(inset.picture, f"{part}.{n}")) for n in (3, 2, 1, 0)] for part in ("sides", "ends")
    )
    assert [x for x, _ in sides] == [x for x, _ in ends] == sorted({x for x, _ in sides})
    assert len({y for _, y in sides}) == len({y for _, y in ends}) == 1
    sums = sorted(map(middle, named(inset.picture, "total")))
    assert [x for x, _ in sums] == [x for x, _ in sides[1:]]
    assert len({y for _, y in sums}) == 1


def test_what_streams_hand_to_each_other_stands_beside_the_sum_that_takes_it():
    (inset,) = figure("fusion").insets
    columns = {middle(box)[0] for box in named(inset.picture, "own.")}
    assert len(columns) == 3
    assert {middle(box)[0] for box in named(inset.picture, "+")} == columns
    assert [middle(box)[0] in columns for box in named(inset.picture, "Upsample")] == [False] * 6


def test_a_cell_that_is_too_wide_is_turned_on_its_side():
    (inset,) = figure("searched").insets
    branches = [box for box in inset.picture.boxes if box.text("name") in set("abcdefgh")]
    assert len(branches) == len({middle(box)[1] for box in branches}) == 8
    (join,) = named(inset.picture, "cat")
    assert all(box.extent[2] < join.extent[0] for box in branches)


def test_a_first_cell_belongs_to_its_repeat_though_it_reads_another_width_two_back():
    assert [box.text("heading") for box in named(figure("searched").overview, "Cell")] == [f"Cell {TIMES}5"]


def test_a_long_list_of_layers_side_by_side_is_one_box_whatever_their_widths():
    (taps,) = named(figure("tapped").overview, "taps")
    assert (taps.text("heading"), taps.text("setting")) == (f"Conv2d {TIMES}7", f"1{TIMES}1")


def test_a_bundle_runs_straight_on_and_the_layer_that_adds_to_it_stands_aside():
    overview = figure("growing", depth=1).overview
    (early,), (new,) = named(overview, "early"), named(overview, "new")
    assert middle(early)[0] < new.extent[0]


def test_a_block_whose_inset_has_no_room_opens_in_the_overview():
    tall, short = (figure("headed", direction="up", height=height) for height in ("860pt", "715pt"))
    assert "Head" in [inset.name for inset in tall.insets]
    assert [inset.name for inset in short.insets] == ["TopDown"]
    assert (len(named(tall.overview, "gate")), len(named(short.overview, "gate"))) == (0, 1)


def random_pyramid(seed):
    """Give a module that convolves, resizes and joins three or four scales at random."""
    chance = random.Random(seed)
    levels, lines = chance.choice([3, 4]), []
    for step in range(chance.randint(3, 8)):
        own, other = chance.sample(range(levels), 2)
        resized = f"self.resize[{own}](m[{other}])"
        joins = [f"m[{own}] + {resized}", f"self.narrow[{step}](torch.cat([m[{own}], {resized}], 1))"]
        lines.append(f"m[{own}] = {chance.choice([*joins, f'self.convs[{step}](m[{own}])'])}")
    return f"""
class Neck(nn.Module):
    def __init__(self):
        super().__init__()
        self.resize = nn.ModuleList(nn.Upsample(16 >> n) for n in range(4))
        self.first = nn.ModuleList(nn.Conv2d(1 + n, 2, 1) for n in range(4))
        self.convs = nn.ModuleList(nn.Conv2d(2, 2, 1) for _ in range(8))
        self.narrow = nn.ModuleList(nn.Conv2d(4, 2, 1) for _ in range(8))
    def forward(self, maps):
        m = [first(x) for first, x in zip(self.first, maps)]
        {(chr(10) + " " * 8).join(lines)}
        return m
neck = Neck()
y = neck([torch.ones(1, 1 + n, 16 >> n, 16 >> n) for n in range({levels})])"""


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 80), marks=pytest.mark.long)])
def test_random_pyramids_are_true_and_tidy(seeds):
    for seed in seeds:
        svg, run = drawn_and_witnessed(function_of(random_pyramid(seed), f"pyramid{seed}"), depth=1)
        picture = parsed(re.sub("<style>.*</style>", "", svg))
        assert (verdict_on(svg, run).false, faults(picture), against_the_flow(picture)) == ([], [], []), seed
