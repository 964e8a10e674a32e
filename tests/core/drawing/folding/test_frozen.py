"""Modules that no gradient reaches, and the counts of frozen parameters."""

import pytest
import torch
from bs4 import BeautifulSoup
from torch import nn
from torch.utils.checkpoint import checkpoint

import geometry
from gradviz_core import draw
from sites import labels, names


def shown(drawing):
    return BeautifulSoup(drawing._repr_svg_(), "html.parser")


def cut_edges(svg):
    """Each as the first lines of its two boxes, and its label."""
    boxes = [box.select_one("text") for box in svg.select(".gradviz-node, .gradviz-dot")]
    ends = ((edge["data-ends"].split(), edge.text) for edge in svg.select(".gradviz-edge-cut"))
    return sorted((*(boxes[int(end)].text for end in pair), text) for pair, text in ends)


def quietly(function, *inputs):
    with torch.no_grad():
        return function(*inputs)


@pytest.fixture
def encoder():
    return nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 2))


@pytest.mark.parametrize(
    ("cut", "why"),
    [
        (lambda encoder, x: encoder(x).detach() * 2, "detach"),
        (lambda encoder, x: quietly(encoder, x), "no_grad"),
        (lambda encoder, x: encoder.requires_grad_(False)(x).relu(), "frozen"),
        (lambda encoder, x: encoder(x).argsort(), "int or bool"),
        (lambda encoder, x: encoder(x) > 0, "int or bool"),
    ],
)
def test_one_grey_box_behind_an_edge_that_says_why(encoder, cut, why):
    w, x = torch.ones(2, requires_grad=True), torch.ones(2)
    svg = shown(draw(lambda: w * cut(encoder, x)))
    assert [lines[:2] for lines in labels(svg, "frozen")] == [["encoder · Sequential", "(2,) 17 params"]]
    assert cut_edges(svg) == [("encoder · Sequential", "MulBackward0", why)]


@pytest.mark.parametrize(
    ("options", "frozen"),
    [
        ({"detail": "full"}, []),
        ({"theme": "classic"}, []),
        ({"show_frozen": False}, []),
        ({"detail": "full", "show_frozen": True}, ["encoder · Sequential"]),
        ({"theme": "classic", "show_frozen": True}, ["encoder · Sequential"]),
        ({"expand": "encoder"}, ["0 · Linear", "1 · ReLU", "2 · Linear"]),
        ({"focus": "encoder"}, ["0 · Linear", "1 · ReLU", "2 · Linear"]),
        ({"depth": 2}, ["Linear", "Linear"]),
    ],
)
def test_options(encoder, options, frozen):
    head, x = nn.Linear(2, 1), torch.ones(1, 2)
    svg = shown(draw(lambda: head(encoder(x).detach()), **options))
    assert names(svg, "frozen") == frozen
    if not frozen:
        assert names(svg, "op") == ["AccumulateGrad", "AccumulateGrad", "AddmmBackward0", "TBackward0"]


def test_a_model_with_no_graph_shows_its_layers(encoder):
    svg = shown(draw(encoder.requires_grad_(False), torch.ones(2), detail="ops"))
    assert cut_edges(svg) == [
        ("0 · Linear", "1 · ReLU", ""),
        ("1 · ReLU", "2 · Linear", ""),
        ("2 · Linear", "output", "frozen"),
    ]


def test_a_frozen_module_between_two_parts_of_the_graph(encoder):
    w = torch.ones(2, requires_grad=True)
    svg = shown(draw(lambda: (h := w.exp()) - quietly(encoder, h)))
    assert cut_edges(svg) == [
        ("ExpBackward0", "encoder · Sequential", ""),
        ("encoder · Sequential", "SubBackward0", "no_grad"),
    ]


def test_a_leaf_that_a_module_computed(encoder):
    svg = shown(draw(lambda: encoder(torch.ones(2)).detach().requires_grad_().sum()))
    assert cut_edges(svg) == [("encoder · Sequential", "leaf", "detach")]


def test_a_checkpointed_module_is_not_frozen(encoder):
    x = torch.ones(2, requires_grad=True)
    assert names(shown(draw(lambda: checkpoint(encoder, x, use_reentrant=True))), "frozen") == []


def test_weights_that_no_gradient_reaches_do_not_count_as_trainable(encoder):
    head = nn.Linear(2, 1)
    svg = shown(draw(lambda: head(quietly(encoder, torch.ones(2))), depth=1))
    assert "20 parameters: 3 trainable, 17 cut off (encoder)." in svg.text


class Adapted(nn.Module):
    def __init__(self):
        super().__init__()
        self.base, self.low = nn.Linear(4, 4).requires_grad_(False), nn.Linear(4, 4, bias=False)
        self.spare = nn.Linear(1, 1)

    def forward(self, x):
        return self.base(x) + self.low(x)


def test_a_box_counts_all_that_its_module_owns():
    net = nn.Sequential(nn.Linear(2, 4), Adapted(), nn.Linear(4, 2).requires_grad_(False))
    svg = shown(draw(net, torch.ones(1, 2), depth=1))
    assert labels(svg, "module") == [
        ["Adapted", "18 of 38 trainable", "net.1"],
        ["Linear", "2→4"],
        ["Linear", "4→2", "frozen"],
    ]
    assert labels(svg, "frozen") == [["Linear", "4→2", "frozen"]]
    assert cut_edges(svg) == []  # the gradient passes through the frozen layer


def test_a_tensor_that_also_makes_a_mask_keeps_its_solid_edge():
    class Masked(nn.Module):
        def forward(self, p, q):
            total = sum(p * q * n for n in range(6))
            return total.masked_fill(torch.isfinite(q) & (p > 0), 2.0)

    p, q = (torch.ones(2, requires_grad=True) for _ in "pq")
    svg = shown(draw(Masked(), p, q, depth=0))
    assert [tail for tail, *_ in geometry.edges(svg, "edge:not(.gradviz-edge-cut)")] == ["Masked", "p", "q"]


def test_the_numbers_of_one_statement_are_listed():
    w = torch.ones(2, requires_grad=True)
    assert names(shown(draw(lambda: (w * 3 + 1) / 2, depth=1, show_inputs=True)), "input") == ["3, 1, 2"]
