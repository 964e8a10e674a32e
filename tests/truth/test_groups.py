"""Pictures with random groups and other words of the author's are true, and nothing in them overlaps."""

import random
import re
import warnings
from collections import Counter

import pytest

import geometry
from gradviz_core import draw
from gradviz_core.api.draw import Drawing
from gradviz_core.errors import GradvizError
from truth.drawing import caught
from truth.random_models import PARTS, random_model
from truth.reader import Picture
from truth.verdict import drawn_and_witnessed, function_of, seeded, verdict_on
from truth.witness import witness

DIRECTIONS = ["down", "up", "right", "left"]


def pattern_for(box):
    """A name for a box: the end of its module's path, its class, its variable or its operation."""
    name = box.tooltip.get("module", "").rpartition(".")[2]
    word = re.fullmatch(r"[A-Za-z]\w+", box.tooltip.get("operation") or box.text("heading"))
    return name if name.isidentifier() else word and word[0]


def random_words(chance, picture):
    """Groups of boxes that are joined in the picture, some of them inside others."""
    lines = [line for line in picture.lines if line.tail.computes and line.head.computes]
    groups = {}
    for number, line in enumerate(chance.sample(lines, min(3, len(lines)))):
        further = [other.head for other in picture.out_of(line.head) if other.head.computes]
        patterns = map(pattern_for, [line.tail, line.head, *further[: chance.randint(0, 1)]])
        if joined := ", ".join(dict.fromkeys(filter(None, patterns))):
            groups[joined] = f"part {'abc'[number]}"
    options = {"group": groups, "rename": chance.choice([{}, {"Linear": "dense"}, {"parts.1": "second"}])}
    return options | (
        {"expand": chance.choice(list(groups.values()))} if groups and chance.random() < 0.2 else {}
    )


def svg_of(drawing, folder, **options):
    Drawing(drawing._graph, options).save(folder / "picture.svg")
    return (folder / "picture.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("seeds", [range(16), pytest.param(range(16, 100), marks=pytest.mark.long)], ids=str)
def test_random_groups_give_true_and_tidy_pictures(seeds, tmp_path):
    counts, false = Counter(), []
    for seed in seeds:
        chance, function = random.Random(seed), function_of(random_model(seed), f"seed{seed}")
        drawing, direction = draw(seeded(function)), DIRECTIONS[seed % 4]
        options = random_words(chance, Picture(svg_of(drawing, tmp_path, depth=6)))
        options |= chance.choice([{}, {"depth": 4}]) | {"direction": direction}
        try:
            with warnings.catch_warnings(action="ignore"):  # Its boxes may be in different modules.
                svg = svg_of(drawing, tmp_path, **options)
        except GradvizError as error:
            assert "would make a cycle" in str(error)  # noqa: PT017
            continue
        verdict, parsed = verdict_on(svg, witness(seeded(function)), options["rename"]), geometry.parsed(svg)
        false += (f"seed {seed}, {options}: {sentence}" for _, sentence in verdict.false)
        if not geometry.has_curves(parsed):
            body = geometry.parsed(re.sub("<style>.*</style>", "", svg))
            false += (f"seed {seed}, {options}: {fault}" for fault in geometry.faults(body, direction))
        counts += verdict.checked + Counter({direction: "holds: " in svg})
    assert false == []
    assert min(counts[direction] for direction in DIRECTIONS) >= len(seeds) // 16
    assert counts["a_group_holds_what_its_card_says"] > len(seeds)


CODE = """
model = Net(Plain(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 8), nn.Tanh()))
logits = model(torch.rand(2, 6, 3), torch.rand(2, 6) < 0.3)
"""


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (("holds: Linear, GELU", "holds: Linear"), "a_group_holds_what_its_card_says"),
        (("holds: Linear, GELU", "holds: Linear, GELU, Tanh"), "a_group_holds_what_its_card_says"),
        (("class: Tanh", "class: GELU"), "a_renamed_box_gives_its_class"),
    ],
)
def test_a_false_card_is_caught(change, rule):
    options = {"depth": 4, "group": "Linear, GELU: hidden", "rename": "Tanh: squash"}
    assert caught(CODE, **options) == set()
    assert caught(CODE, change, **options) == {rule}


def by_the_key(svg):
    """Give the picture with the number for each name, as the footer's key has it."""
    for name, size in re.findall(r"\b(Z[A-Z])=([0-9]+)", svg):
        svg = re.sub(rf"\b{name}\b(?!=)", size, svg)
    return svg


def test_named_sizes_are_true_by_their_key():
    svg, run = drawn_and_witnessed(
        function_of(PARTS + CODE, "named"), depth=4, dims="ZB=2, ZT=6, ZC=8, ZH=16"
    )
    assert "ZC→ZH" in svg
    assert verdict_on(by_the_key(svg), run).false == []
    assert verdict_on(by_the_key(svg.replace("ZH=16", "ZH=12")), run).false != []
