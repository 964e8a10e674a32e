"""Tensors are followed through torch.func, and a cut is where a real backward() finds one."""

import re

import pytest
import torch
from bs4 import BeautifulSoup
from torch import func, nn
from torch.autograd import forward_ad

from gradviz_core import draw

pytestmark = pytest.mark.filterwarnings("ignore")
X = torch.linspace(-1, 1, 12).view(3, 4)


class Cube(torch.autograd.Function):
    generate_vmap_rule = True
    forward = staticmethod(lambda t: t**3)
    setup_context = staticmethod(lambda ctx, inputs, _: ctx.save_for_backward(*inputs))
    backward = staticmethod(lambda ctx, grad: 3 * grad * ctx.saved_tensors[0] ** 2)


def dual(enc, h):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(enc(forward_ad.make_dual(h, X))).tangent


def ensemble(enc, h):
    weights = {name: torch.stack([weight, weight]) for name, weight in enc.named_parameters()}
    return func.vmap(lambda own: func.functional_call(enc, own, (h,)))(weights)


def written(enc, h):
    whole = enc(h) * 1
    whole[:1].add_(1)
    return whole


def grad_under_no_grad(enc, h):
    with torch.no_grad():
        return func.grad(lambda t: enc(t).sum())(h)


# What stands between two layers, and the reason that it gives if the first gets no gradient.
CASES = {
    "vmap": (lambda enc, h: func.vmap(enc)(h), ""),
    "other dimensions": (lambda enc, h: func.vmap(enc, 1, 1)(h.T).T, ""),
    "nested": (lambda enc, h: func.vmap(func.vmap(enc))(h[None]), ""),
    "chunks": (lambda enc, h: func.vmap(enc, chunk_size=2)(h), ""),
    "in place": (lambda enc, h: func.vmap(lambda t: written(enc, t))(h), ""),
    "a Function": (lambda enc, h: func.vmap(lambda t: Cube.apply(enc(t)))(h), ""),
    "an ensemble": (ensemble, ""),
    "jvp": (lambda enc, h: func.jvp(enc, (h,), (X,))[0], ""),
    "its tangent": (lambda enc, h: func.jvp(enc, (h,), (X,))[1], ""),
    "only the tangent learns": (lambda enc, h: func.jvp(enc.requires_grad_(False), (X,), (h,))[1], ""),
    "dual tensors": (dual, ""),
    "grad": (lambda enc, h: func.grad(lambda t: enc(t).sum())(h), ""),
    "vjp": (lambda enc, h: func.vjp(enc, h)[1](X)[0], ""),
    "per sample": (lambda enc, h: func.vmap(func.grad(lambda t: enc(t).sum()))(h), ""),
    "jacrev": (lambda enc, h: func.jacrev(enc)(h[0]), ""),
    "jacfwd": (lambda enc, h: func.jacfwd(enc)(h[0]), ""),
    "hessian": (lambda enc, h: func.hessian(lambda t: enc(t).sum())(h[0]), ""),
    "functionalize": (lambda enc, h: func.functionalize(enc)(h), ""),
    "detached": (lambda enc, h: func.vmap(lambda t: enc(t).detach())(h), "detach"),
    "no_grad outside": (grad_under_no_grad, "no_grad"),
}


class Net(nn.Module):
    def __init__(self, middle):
        super().__init__()
        self.pre, self.head, self.middle = nn.Linear(4, 4), nn.Linear(4, 2), middle
        self.enc = nn.Sequential(nn.Linear(4, 4), nn.Tanh())

    def forward(self, x):
        return self.head(self.middle(self.enc, self.pre(x)))


def behind(graph, module):
    """Give the modules and the cuts on the way back from a module's result."""
    forward, modules, cuts = graph.forward, set(), set()
    pending = [at for call in graph.calls if call.name == module for at in call.outputs]
    for index in pending:
        if (tensor := forward.tensors[index]).maker is not None:
            call = forward.calls[tensor.maker]
            modules.add(graph.calls[call.call].name)
            cuts.add(tensor.cut)
            pending += [at for at in call.inputs if at not in pending]
    return modules, cuts - {"", "frozen"}


@pytest.mark.parametrize("values", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_layers_stay_joined(case, values):
    middle, cut = CASES[case]
    net = Net(middle)
    graph = draw(net, X, show_values=values, show_inputs=values)._graph
    modules, cuts = behind(graph, "net.head")
    assert (graph.gaps, cuts) == ((), {cut} - {""})
    assert modules >= {"net.pre", "net.enc.0", "net.enc.1"}
    net(X).sum().backward()
    assert (net.pre.weight.grad is None) == bool(cut)


def test_the_picture_is_one_chain_with_the_whole_batch():
    net = Net(lambda enc, h: func.vmap(enc)(h))
    picture = BeautifulSoup(draw(net, X, detail="modules")._repr_svg_(), "html.parser")
    assert len(picture.select(".gradviz-edge")) == len(picture.select(".gradviz-node")) - 1
    assert not re.search(r"differentiable|\(4,\)", picture.text)


def test_a_write_under_functionalize_is_said_to_be_unrecorded():
    net = Net(lambda enc, h: func.functionalize(lambda t: written(enc, t))(h))
    drawing = draw(net, X, detail="modules")
    assert (drawing._graph.gaps, "not differentiable" in drawing._repr_svg_()) == (("forward",), False)


def test_a_module_that_was_lent_weights_gets_its_own_back():
    layers = [nn.Linear(4, 4)]
    weight = layers[0].weight
    draw(lambda: ensemble(layers[0], X))
    assert layers[0].weight is weight
