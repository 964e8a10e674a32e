"""The options ``notes``, ``hide`` and ``footer``."""

import pytest
import torch
from torch import nn

from batches import block, picture, run
from geometry import box, edges, extent, faults, middle, parsed, rows, words
from gradviz_core import draw, record
from gradviz_core.pipeline.links import with_links
from sites import labels, names


def shown(drawing):
    return parsed(drawing._repr_svg_())


def numbers_on(svg, *texts):
    left, top, right, _ = extent(box(svg, *texts))
    near = (one for one in svg.select(".gradviz-number") if abs(middle(one)[1] - top) < 13)
    return [one.text for one in near if min(abs(middle(one)[0] - x) for x in (left, right)) < 16]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.fc = nn.LayerNorm(4), nn.Linear(4, 4)

    def forward(self, x):
        update = self.fc(self.norm(x)).sin() * 2
        return x + update


@pytest.fixture
def net():
    return nn.Sequential(*(Block() for _ in range(8)))


def test_a_note_numbers_its_box_and_writes_a_variable_there():
    w = torch.ones(2, requires_grad=True)
    grown = w.exp()
    svg = shown(draw((grown * 3).sum(), notes={"grown": "First", "w": "Second", "exp": "Third <b>"}))
    assert numbers_on(svg, "ExpBackward0", "grown") == ["1,3"]
    assert numbers_on(svg, "w") == ["2"]
    assert not svg.select(".gradviz-highlight")
    assert "3. Third <b>" in words(svg)


def test_a_note_opens_the_way_to_one_layer_of_a_repeat(net):
    svg = shown(draw(net, torch.ones(4), notes="5.fc: This one"))
    assert box(svg, "net.5 · Block")
    assert numbers_on(svg, "Linear", "fc") == ["1"]
    assert len(svg.select(".gradviz-number")) == 1


def test_a_highlight_names_a_variable_that_has_gone(net):
    with record():
        y = net(torch.ones(4))
    svg = shown(draw(y, highlight="update"))
    assert ["update" in words(one).split() for one in svg.select(".gradviz-highlight")] == [True]


@pytest.mark.parametrize("option", [{"notes": "sinn: Lost"}, {"hide": "sinn"}])
def test_a_pattern_that_names_nothing_is_a_warning(option):
    with pytest.warns(UserWarning, match='names "sinn", .* Near names: SinBackward0'):
        assert names(shown(draw(torch.ones(1, requires_grad=True).sin(), **option)), "output") == ["output"]


def test_a_note_needs_its_pattern():
    with pytest.raises(ValueError, match="a line for each note"):
        draw(torch.ones(1, requires_grad=True).sin(), notes="Only some text")


def test_edges_pass_through_what_is_hidden():
    a, b = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    y = (a.sin() * b).cos()
    svg = shown(draw(y, hide="AccumulateGrad, mul", show_saved=True))
    assert [pair[:2] for pair in edges(svg, "edge:not(.gradviz-edge-saved)")] == [
        ("CosBackward0", "y"),
        ("SinBackward0", "CosBackward0"),
        ("a", "SinBackward0"),
        ("b", "CosBackward0"),
    ]
    assert len(labels(svg, "saved")) == 1  # that of cos
    assert "Hidden: AccumulateGrad, mul." in words(svg)


def test_a_hidden_module_takes_its_weights_with_it(net):
    svg = shown(draw(net[0], torch.ones(4), hide="LayerNorm", detail="full"))
    assert names(svg, "leaf") == ["bias", "weight"]
    assert "NativeLayerNormBackward0" not in names(svg, "op")


def test_hiding_in_a_model_picture(net):
    svg = shown(draw(net, torch.ones(4), hide="norm, sin"))
    assert rows(svg)[1:-1] == ["Linear 4→4 fc", "update = 2 · …", "+"]
    assert [fault for fault in faults(svg) if fault[0] != "off the page"] == []


def test_the_footer_can_be_left_out(net):
    assert "parameters" in words(shown(draw(net, torch.ones(4))))
    assert "parameters" not in words(shown(draw(net, torch.ones(4), footer=False)))


def test_a_link_changes_a_picture_only_to_give_its_node_a_box(tmp_path):
    code = "net = nn.Sequential(*(nn.Linear(4, 4) for _ in range(30)))\nh = net(torch.ones(1, 4))\n"
    plain = block(tmp_path, f"{code}loss = h.flatten().sum()")
    blocks = [plain, *(with_links(plain, [pattern]) for pattern in ("net.7.weight", "view", "h"))]
    whole, to_weight, to_reshape, to_variable = map(picture, run(tmp_path, blocks).results)
    assert to_weight == whole
    for word, linked in (("flatten", to_reshape), ("h", to_variable)):
        assert [bool(svg.find("text", string=word)) for svg in (whole, linked)] == [False, True]
