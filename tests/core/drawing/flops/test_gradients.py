"""The FLOPs of a gradient that the forward pass itself takes, against torch's counter on the meta device."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import grad
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

from gradviz_core import draw
from gradviz_core.drawing.flops.counting import total_of, with_flops
from gradviz_core.graph import serialize
from gradviz_core.graph.model import Flops

pytestmark = pytest.mark.filterwarnings("ignore")


def ours(function):
    graph = draw(lambda: function(), allow_empty=True)._graph
    return total_of(with_flops(serialize.loads(serialize.dumps(graph)))).flops


def torchs(function):
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        counter.mod_tracker.__exit__()  # Its hooks on modules make grad() refuse a leaf.
        function()
    return counter.get_total_flops()


def leaf(*shape):
    return torch.rand(shape, requires_grad=True)


def mlp(activation=nn.Tanh):
    return nn.Sequential(nn.Linear(2, 5), activation(), nn.Linear(5, 7), activation(), nn.Linear(7, 1))


def physics(activation=nn.Tanh):
    x, t = leaf(11, 1), leaf(11, 1)
    u = mlp(activation)(torch.cat([x, t], 1))
    u_x, u_t = grad(u.sum(), (x, t), create_graph=True)
    (u_xx,) = grad(u_x.sum(), x, create_graph=True)
    return (u_t + u * u_x - u_xx).square().mean()


def only_the_second_derivative():
    x = leaf(11, 2)
    (slope,) = grad(mlp()(x).sum(), x, create_graph=True)
    return grad(slope.square().sum(), x, create_graph=True)[0]


def inner_steps(create_graph=True, names=None):
    net = mlp(nn.ReLU)
    fast = dict(net.named_parameters())
    for _ in range(3):
        error = F.mse_loss(torch.func.functional_call(net, fast, torch.rand(3, 2)), torch.rand(3, 1))
        slopes = grad(error, [fast[name] for name in names or fast], create_graph=create_graph)
        fast |= {name: fast[name] - 0.1 * slope for name, slope in zip(names or fast, slopes, strict=True)}
    return torch.func.functional_call(net, fast, torch.rand(3, 2)).sum()


def slope_of(function, *shapes, of=None):
    """Give a function that takes a gradient for each of the tensors, or for those at some places."""

    def slope():
        tensors = [leaf(*shape) for shape in shapes]
        wanted = tensors if of is None else [tensors[place] for place in of]
        return grad(function(*tensors).square().sum(), wanted, create_graph=True)[0]

    return slope


def accumulated():
    x = leaf(3, 2)
    mlp()(x).sum().backward(create_graph=True)
    return x.grad.sum()


def transformed():
    net = mlp()
    return torch.func.grad(lambda x: net(x).sum())(torch.rand(3, 2))


def seeded(seed, create_graph):
    x = leaf(3, 3)
    y = x @ x
    return grad(y, x, seed(y), create_graph=create_graph)[0]


EXACT = {
    "a seed of ones": lambda: seeded(torch.ones_like, create_graph=False),
    "a seed with a graph": lambda: seeded(lambda y: y @ y, create_graph=True),
    "physics": physics,
    "physics with SiLU": lambda: physics(nn.SiLU),
    "physics with ReLU": lambda: physics(nn.ReLU),
    "only the second derivative": only_the_second_derivative,
    "inner steps": inner_steps,
    "first order": lambda: inner_steps(create_graph=False),
    "only the head": lambda: inner_steps(names=["4.weight", "4.bias"]),
    "backward": accumulated,
    "torch.func": transformed,
    "an unused gradient": slope_of(torch.mm, (3, 5), (5, 7)),
    "right factor": slope_of(torch.mm, (3, 5), (5, 7), of=[1]),
    "only the bias": slope_of(F.linear, (3, 5), (7, 5), (7,), of=[2]),
    "one tensor twice": slope_of(lambda a: a @ a, (3, 3)),
    "broadcast": slope_of(torch.matmul, (2, 1, 3, 5), (4, 5, 7)),
    "baddbmm": slope_of(torch.baddbmm, (7,), (2, 3, 5), (2, 5, 7)),
    "einsum": slope_of(lambda a, b: torch.einsum("bij,bkj->bik", a, b), (2, 3, 5), (2, 7, 5)),
    "conv1d": slope_of(F.conv1d, (3, 9), (5, 3, 2), (5,)),
    "conv2d": slope_of(lambda x, w: F.conv2d(x, w, stride=2, padding=1), (2, 3, 9, 8), (5, 3, 3, 2)),
    "conv2d, weight": slope_of(lambda w, x: F.conv2d(weight=w, input=x), (5, 3, 3, 2), (2, 3, 9, 8), of=[0]),
    "grouped, input": slope_of(lambda x, w: F.conv2d(x, w, groups=3), (2, 3, 9, 8), (6, 1, 3, 2), of=[0]),
    "transposed": slope_of(lambda x, w: F.conv_transpose2d(x, w, stride=2), (2, 3, 4, 5), (3, 7, 3, 2)),
    "GRU": slope_of(lambda x: nn.GRU(3, 5)(x)[0], (4, 2, 3)),
    "norm": slope_of(lambda x: F.layer_norm(nn.Linear(3, 5)(x), (5,)).softmax(-1), (2, 3)),
}


@pytest.mark.parametrize("name", EXACT)
def test_against_torchs_counter(name):
    expected = Flops(torchs(EXACT[name]))
    assert ours(EXACT[name]) == expected
    if name != "torch.func":
        with torch.device("meta"):
            assert ours(EXACT[name]) == expected


@pytest.mark.parametrize(
    ("slope", "multiply_adds"),
    [
        (slope_of(torch.mv, (3, 5), (5,)), 2 * 15),  # The matrix's gradient is an outer product.
        (slope_of(torch.addmv, (3,), (3, 5), (5,), of=[1]), 15),
        (slope_of(torch.dot, (5,), (5,)), 5),
        (slope_of(torch.addbmm, (3, 7), (2, 3, 5), (2, 5, 7)), 3 * 2 * 3 * 5 * 7),
        (slope_of(lambda x, w: F.conv1d(x, w, groups=3), (1, 3, 9), (3, 1, 2)), 3 * 3 * 8 * 2),
        (slope_of(torch.sin, (3,)), 0),
    ],
)
def test_what_torchs_counter_misses_or_overstates(slope, multiply_adds):
    assert ours(slope) == Flops(2 * multiply_adds)


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, gradient):
        return gradient @ (2 * torch.eye(3))


def hooked(x):
    x.register_hook(lambda gradient: gradient @ torch.eye(3))
    return x


def in_a_view(x):
    whole = torch.zeros(4, 3)
    whole[:3].addmm_(x, x)
    return whole


def batched():
    x = leaf(3, 3)
    return grad(x @ x, x, torch.ones(5, 3, 3), is_grads_batched=True, create_graph=True)[0]


def second_of_a_convolution():
    x = leaf(1, 2, 5)
    (slope,) = grad(nn.Conv1d(2, 3, 2)(x).tanh().sum(), x, create_graph=True)
    return grad(slope.sum(), x, create_graph=True)[0]


UNSURE = [
    ("grad_outputs", lambda: seeded(lambda y: y @ y, create_graph=False)),
    ("Twice", slope_of(Twice.apply, (3, 3))),
    ("a hook", slope_of(lambda x: hooked(x.sin()), (3, 3))),
    ("a hook", slope_of(hooked, (3, 3))),
    ("checkpoint", slope_of(lambda x: checkpoint(lambda y: (y @ y).sin(), x, use_reentrant=False), (3, 3))),
    (
        "scaled_dot_product_attention",
        slope_of(lambda x: F.scaled_dot_product_attention(x, x, x), (1, 1, 3, 4)),
    ),
    ("bilinear", slope_of(F.bilinear, (2, 3), (2, 4), (5, 3, 4))),
    ("mm", slope_of(lambda x: torch.mm(torch.eye(3).to_sparse(), x), (3, 3))),
    ("addmm", slope_of(in_a_view, (3, 3))),
    ("matmul", batched),
    ("matmul", lambda: torch.func.jacrev(lambda x: x @ x)(leaf(3, 3))),
    ("convolution", second_of_a_convolution),
]


@pytest.mark.parametrize(("name", "function"), UNSURE)
def test_a_gradient_that_cannot_be_counted_is_named(name, function):
    assert any(said.startswith(f"the gradient through {name}") for said in ours(function).uncounted)


class Field(nn.Module):
    def __init__(self, gives_force):
        super().__init__()
        self.energy, self.gives_force = mlp(), gives_force

    def forward(self, x):
        energy = self.energy(x)
        (force,) = grad(energy, x, torch.ones_like(energy), create_graph=True)
        return force if self.gives_force else energy


def field():
    return Field(gives_force=True)(leaf(11, 2))


def test_a_gradient_in_a_module_that_leads_to_no_output_is_named():
    assert ours(lambda: Field(gives_force=False)(leaf(11, 2))) == Flops(torchs(field) // 2, ("grad",))


@pytest.mark.parametrize("function", [field, physics, inner_steps])
@pytest.mark.parametrize("options", [{}, {"detail": "modules"}, {"detail": "modules", "depth": 3}])
def test_the_picture_and_the_table_have_the_total(function, options, tmp_path):
    drawing = draw(lambda: function(), show_flops=True, **options)
    drawing.save(tmp_path / "layers.csv")
    drawing.save(tmp_path / "picture.svg")
    *rows, total = (row.rpartition(",")[2] for row in (tmp_path / "layers.csv").read_text().splitlines()[1:])
    assert sum(int(count or 0) for count in rows) == int(total) == torchs(function)
    picture = (tmp_path / "picture.svg").read_text("utf-8")
    assert f"{int(total) / 1000:.3g} kFLOPs" in picture
    assert "at least" not in picture
