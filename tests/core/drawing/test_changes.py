"""What ``autograd-graph diff`` says of two graphs."""

import json

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from gradviz_core import draw, record
from gradviz_core.config.options import Options
from gradviz_core.drawing.comparison.changes import changes_between
from gradviz_core.graph import serialize


class Merge(nn.Module):
    def __init__(self, merge, act):
        super().__init__()
        self.lateral, self.act, self.merge = nn.Linear(4, 4), act(), merge

    def forward(self, x):
        return self.merge(x, self.act(self.lateral(x)))


class Decoder(nn.Module):
    def __init__(self, p3=torch.add, p4=torch.add, act=nn.ReLU, extra=False):
        super().__init__()
        self.p3, self.p4 = Merge(p3, act), Merge(p4, act)
        self.p5 = Merge(torch.add, act) if extra else None

    def forward(self, x):
        x = self.p4(self.p3(x))
        return self.p5(x) if self.p5 else x


class Net(nn.Module):
    def __init__(self, eps=1e-5, **decoder):
        super().__init__()
        self.stem, self.norm, self.decoder = nn.Linear(4, 4), nn.LayerNorm(4, eps), Decoder(**decoder)

    def forward(self, x):
        return self.decoder(self.norm(self.stem(x)))


def graph_of(rows=2, frozen="", grad=True, seed=0, **settings):
    torch.manual_seed(seed)
    with record(), torch.set_grad_enabled(grad):
        net, x = Net(**settings), torch.randn(rows, 4)
        if frozen:
            net.get_submodule(frozen).requires_grad_(False)
        y = net(x)
    return draw(y, allow_empty=True, show_values=True)._graph


def dropped(p):
    return lambda a, b: a + F.dropout(b, p)


CASES = [
    ({}, {"seed": 1}, []),
    ({}, {"p4": lambda a, b: a + b}, []),
    ({"p4": lambda a, b: a + b.sum(0)}, {"p4": lambda a, b: a + b.sum(dim=0)}, []),
    ({}, {"p4": torch.mul}, ["in decoder.p4, add became mul"]),
    ({}, {"p3": torch.mul, "p4": torch.mul}, ["in decoder.p3 and decoder.p4, add became mul"]),
    ({}, {"p4": lambda a, b: a + b.tanh()}, ["in decoder.p4, tanh was added"]),
    (
        {"p4": lambda a, b: (a + b.exp()).sin().cos()},
        {"p4": lambda a, b: (a + b).sin().cos().exp()},
        ["in decoder.p4, exp moved"],
    ),
    ({}, {"act": nn.GELU}, ["in decoder.p3.act and decoder.p4.act, ReLU became GELU"]),
    ({}, {"extra": True}, ["in decoder.p5, Merge was added"]),
    ({"extra": True}, {}, ["in decoder.p5, Merge was removed"]),
    ({}, {"eps": 0.1}, ["in norm, eps went from 1e-05 to 0.1"]),
    ({}, {"frozen": "norm"}, ["in norm, layer_norm is now frozen or cut off"]),
    ({}, {"rows": 3}, ["in stem and 7 more, shapes differ"]),
    (
        {"p4": torch.sub},
        {"p4": lambda a, b: b - a},
        ["in decoder.p4, the order of arguments differs at sub"],
    ),
    (
        {"p4": dropped(0.1)},
        {"p4": dropped(0.2)},
        ["in decoder.p4, an argument went from p=0.1 to p=0.2 at dropout"],
    ),
    (
        {"p4": lambda a, b: a + b + 1, "grad": False},
        {"p4": lambda a, b: a + b + 2, "grad": False},
        ["in decoder.p4, an argument went from 1 to 2 at add"],
    ),
]


@pytest.mark.parametrize(("old", "new", "expected"), CASES)
def test_the_words_for_a_change(old, new, expected):
    assert changes_between(graph_of(**old), graph_of(**new), Options()) == expected


def test_values_count_where_they_are_shown():
    assert changes_between(graph_of(), graph_of(seed=1), Options(show_values=True)) == [
        "in stem and 7 more, values differ"
    ]


def test_a_target_with_no_name_is_itself():
    with record():
        loss = F.cross_entropy(Net()(torch.randn(2, 4)), torch.tensor([0, 1]))
    assert changes_between(draw(loss)._graph, draw(loss)._graph, Options()) == []


def test_an_input_that_format_3_took_for_a_weight_is_no_change():
    with record():
        w, y = torch.ones(3, requires_grad=True), torch.zeros(3)
        y[1:] = w[1:].exp()
    new = draw(y)._graph
    data = json.loads(serialize.dumps(without(new, "arguments")))
    (tensor,) = (tensor for tensor in data["forward"]["tensors"] if tensor.get("name") == "y")
    tensor["requires_grad"] = True
    assert changes_between(serialize.from_data(data), new, Options()) == []


def without(graph, *fields):
    def kept(item):
        if isinstance(item, dict):
            return {key: kept(value) for key, value in item.items() if key not in fields}
        return list(map(kept, item)) if isinstance(item, list) else item

    return serialize.from_data(kept(json.loads(serialize.dumps(graph))))


NO_FORWARD = ("forward", "forward_call", "module", "inputs", "outputs", "parameter", "parameters", "names")


@pytest.mark.parametrize("fields", [("arguments", "defined_in"), NO_FORWARD, (*NO_FORWARD, "calls", "call")])
def test_a_field_that_an_earlier_format_lacks_is_no_change(fields):
    old = without(graph_of(p3=dropped(0.1)), *fields)
    assert changes_between(old, graph_of(p3=dropped(0.1)), Options()) == []
    (change,) = changes_between(old, graph_of(p3=dropped(0.1), p4=torch.mul), Options())
    assert change.endswith("add became mul")
