"""Claims about code that the autograd graph does not show, against a real backward()."""

import random
from collections import Counter

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from batches import run_cases
from fresh import call_in_fresh_process
from gradviz_core import draw, record
from gradviz_core.errors import GradvizError
from gradviz_core.graph import claims, serialize
from gradviz_core.recording.capture.in_process import graph_of
from gradviz_core.recording.pytorch import compiled

pytestmark = pytest.mark.filterwarnings("ignore")
OUTCOMES = {"is false": False, "can't be checked": None}


class Stop(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, grad: None)


class Through(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.round())
    backward = staticmethod(lambda ctx, grad: grad)


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, factor, x, y):
        return factor * x + y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, grad):
        to_x = to_y = None
        if ctx.needs_input_grad[1]:
            to_x = grad.clone()
            to_x *= 2
        return None, to_x, to_y


class Ask(torch.autograd.Function):
    """Its source does not tell whether it stops the gradient."""

    @staticmethod
    def forward(ctx, x, answer):
        ctx.answer = answer
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return ctx.answer(grad), None


class Rerun(torch.autograd.Function):
    """As a reversible layer does, it finds its layer's gradients by a pass of its own, if it is asked to."""

    @staticmethod
    def forward(ctx, x, layer, trains):
        ctx.layer, ctx.trains = layer, trains
        ctx.save_for_backward(x)
        return layer(x)

    @staticmethod
    def backward(ctx, grad):
        if not ctx.trains:
            return grad, None, None
        x = ctx.saved_tensors[0].detach().requires_grad_()
        with torch.enable_grad():
            (ctx.layer(x) + 0 * x).backward(grad)
        return x.grad, None, None


def quietly(layer, x):
    with torch.no_grad():
        return layer(x)


def switched_off(layer, x):
    with torch.set_grad_enabled(False):
        return layer(x)


def reentrant(function, *inputs):
    return checkpoint(function, *inputs, use_reentrant=True)


def captured(layer, other, x):
    aside = other(torch.ones(2))
    return reentrant(lambda t: layer(t) * aside, x)


def answers(graph, *patterns):
    """Give True or False for each, or None if it can't be checked. A claim and its denial must agree."""
    graph = serialize.loads(serialize.dumps(graph))

    def outcome(claim):
        try:
            claims.check(graph, [claim])
        except GradvizError as error:
            (answer,) = (answer for words, answer in OUTCOMES.items() if words in str(error))
            return answer
        return True

    pairs = [(outcome(pattern), outcome(f"not {pattern}")) for pattern in patterns]
    assert set(pairs) <= {(True, False), (False, True), (None, None)}
    return [plain for plain, _ in pairs]


def message(graph, claim):
    with pytest.raises(GradvizError) as caught:
        claims.check(graph, [claim])
    return str(caught.value)


# Each is a step of a model, from two layers and a tensor. The forward pass tells where their gradients go.
TOLD = [
    lambda a, b, x: b(a(x)),
    lambda a, b, x: b(a(x).detach()) + x,
    lambda a, b, x: b(x.detach()),
    lambda a, b, x: b(quietly(a, x)) + x,
    lambda a, b, x: torch.cat([a(x), b(x)]).chunk(2)[0],
    lambda a, b, x: torch.broadcast_tensors(a(x), b(x))[0],
    lambda a, b, x: b(x) * (a(x) > 0),
    lambda a, b, x: b(Through.apply(a(x))),
    lambda a, b, x: checkpoint(lambda t: b(a(t).detach()) + t, x, use_reentrant=False),
    lambda a, b, x: reentrant(lambda t: b(a(t)), x),
    lambda a, b, x: reentrant(lambda t: b(a(t).detach() + t), x),
    lambda a, b, x: reentrant(lambda t: b(quietly(a, t)) + t, x),
    lambda a, b, x: reentrant(lambda t: b(t) + t * (a(t) > 0), x),
    lambda a, b, x: reentrant(lambda t, u: t + u.data, a(x), b(x)),
    lambda a, b, x: reentrant(lambda t: reentrant(lambda u: b(u) + a(u).detach(), t * 2), x),
    lambda a, b, x: reentrant(lambda t, u: (b(t), u), x, a(x))[1],
    captured,
    lambda a, b, x: torch._foreach_mul([a(x), b(x)], 2)[0],
    lambda a, b, x: torch._foreach_exp(torch._foreach_add([x, a(x)], [b(x), x]))[1],
]
# Only the backward pass tells.
UNTOLD = [
    lambda a, b, x: Rerun.apply(a(x), b, True),
    lambda a, b, x: Rerun.apply(a(x), b, False),
    lambda a, b, x: reentrant(lambda t: b(switched_off(a, t)) + t, x),
    lambda a, b, x: reentrant(lambda t: b(Stop.apply(a(t))) + t, x),
    lambda a, b, x: reentrant(lambda t: Rerun.apply(a(t), b, True), x),
]
STOPS = [
    lambda a, b, x: b(Stop.apply(a(x))),
    lambda a, b, x: b(Stop.apply(a(x))) + x,
    lambda a, b, x: Scale.apply(2, a(x), b(x)),
    lambda a, b, x: b(Ask.apply(a(x), lambda grad: None)),
    lambda a, b, x: b(Ask.apply(a(x), lambda grad: grad)),
]


def random_run(seed, steps, *, has_backward):
    """Give the answers about each weight and each layer that learns, and whether they got a gradient."""
    chance = random.Random(seed)
    layers = nn.ModuleList(nn.Linear(2, 2).requires_grad_(chance.random() < 0.8) for _ in range(8))
    x, w = torch.ones(3, 2, requires_grad=True), torch.ones(2, requires_grad=True)
    with record():
        h = x
        for first in (0, 2, 4):
            h = chance.choice(steps)(layers[first], layers[first + 1], h) * w
        loss = layers[chance.choice([0, 6])](h).sum()
        if has_backward:
            loss.backward()
    graph = graph_of(loss, {"layers": layers, "x": x}, False)
    if not has_backward:
        loss.backward()
    leaves = {"x": x, **{f"layers.{name}": weight for name, weight in layers.named_parameters()}}
    leaves |= {f"layers.{at}": layer.weight for at, layer in enumerate(layers) if layer.weight.requires_grad}
    return answers(graph, *leaves), [leaf.grad is not None for leaf in leaves.values()]


@pytest.mark.parametrize(
    ("steps", "has_backward", "may_not_know"),
    [(TOLD, False, False), (TOLD + UNTOLD + STOPS, True, False), (TOLD + UNTOLD + STOPS, False, True)],
    ids=["told by the forward pass", "with a backward pass", "without one"],
)
def test_claims_on_random_models_agree_with_backward(steps, has_backward, may_not_know):
    counts = Counter()
    for seed in range(60):
        said, true = random_run(seed, steps, has_backward=has_backward)
        allowed = [(real, None) if may_not_know else (real,) for real in true]
        assert all(answer in fits for answer, fits in zip(said, allowed, strict=True)), (seed, said, true)
        counts.update(said)
    assert min(counts[True], counts[False]) > 200
    assert (counts[None] > 0) == may_not_know


def test_a_function_is_taken_to_give_a_gradient_only_if_its_source_is_sure_to():
    a, b, c, d, e = (torch.ones(2, requires_grad=True) for _ in range(5))
    with record():
        y = Scale.apply(2, a, b) + Stop.apply(c) + Through.apply(d) + Ask.apply(e, lambda grad: None)
    graph = graph_of(y, locals(), False)
    assert answers(graph, *"abcde") == [True, False, False, True, None]
    assert message(graph, "e").endswith("in a custom Function. Call backward() in the code.")
    y.sum().backward()
    assert [leaf.grad is not None for leaf in (a, b, c, d, e)] == [True, False, False, True, False]


def test_a_checkpoint_says_where_it_cuts():
    a, b, relu, x = nn.Linear(2, 2), nn.Linear(2, 2), nn.ReLU(), torch.ones(2, requires_grad=True)
    with record():
        y = reentrant(lambda t: b(relu(quietly(a, t))).tanh() + t, x)
    graph = graph_of(y, locals(), False)
    assert answers(graph, "a", "b", "relu", "tanh", "exp", "TanhBackward0") == [0, 1, 0, 1, 0, None]
    assert 'cut at "return layer(x)": it ran under no_grad()' in message(graph, "a.weight")


def test_a_picture_shows_the_cut_inside_a_checkpoint():
    a, b, x = nn.Linear(2, 2), nn.Linear(2, 2), torch.ones(2, requires_grad=True)
    svg = draw(lambda: reentrant(lambda t: b(a(t).detach() + t), x), detail="modules")._repr_svg_()
    assert ">detach<" in svg


def test_a_function_that_may_run_a_pass_asks_for_backward():
    layer, teacher, x = nn.Linear(2, 2), nn.Linear(2, 2), torch.ones(2, requires_grad=True)
    with record():
        y = Rerun.apply(x, layer, True).sum() + teacher(x).detach().sum()
    graph = graph_of(y, locals(), False)
    assert answers(graph, "layer", "layer.weight", "x", "teacher") == [None, None, None, False]
    assert message(graph, "not layer").endswith("in a custom Function. Call backward() in the code.")


def test_our_own_pass_tells_as_well_as_the_codes():
    call_in_fresh_process(check_our_own_pass)


def check_our_own_pass():
    layer, x = nn.Linear(2, 2), torch.ones(2, requires_grad=True)
    with record():
        y = Rerun.apply(x, layer, True).sum()
    assert answers(graph_of(y, locals(), False, ["grads"]), "layer", "layer.weight") == [True, True]
    assert layer.weight.grad is None


def test_without_a_recording_nothing_is_known_of_what_a_checkpoint_ran():
    layer, still, x = (
        nn.Linear(2, 2),
        nn.Linear(2, 2).requires_grad_(False),
        torch.ones(2, requires_grad=True),
    )
    graph = graph_of(still(reentrant(layer, x)), locals(), False)
    assert answers(graph, "layer.weight", "still", "still.weight", "relu") == [None, None, False, None]
    assert "record()" in message(graph, "not layer.weight")


@pytest.mark.parametrize("source", ["traced", "heard", "neither"])
def test_compiled_code(source, monkeypatch):
    enc, head, spare, relu = nn.Linear(2, 2), nn.Linear(2, 1), nn.Linear(2, 1), nn.ReLU()
    if source != "traced":
        monkeypatch.setattr(compiled, "_are_results_given", lambda code: ())
    with record():
        y = torch.compile(lambda t: head(relu(enc(t).detach())), backend="aot_eager")(torch.ones(2))
        if source == "heard":
            y.backward()
    said = answers(graph_of(y, locals(), False), "enc", "head", "spare", "relu", "ReLU", "tanh")
    if source != "heard":
        y.backward()
    true = [layer.weight.grad is not None for layer in (enc, head, spare)]
    assert true == [False, True, False]
    # From 2.16, a call that can't be seen into runs inside, so nothing is sure of the spare layer either.
    unheard = [None, None, None if torch.__version__ >= "2.16" else False]
    assert said == [*(unheard if source == "neither" else true), None, None, None]


SPLIT = """
def halves(w):
    first, second = (w * 2).chunk(2)
    most, place = first.max(0)
    return most * place
w = torch.ones(4, requires_grad=True)
a, b, c, d = w.exp().unbind()
inner, aside = halves(w), w.sin()[:2]
loss = a + c.detach() + torch.utils.checkpoint.checkpoint(lambda t: t.detach() + w[0], d, use_reentrant=True)
loss = loss + inner
"""
STOPPED = """
class Stop(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, grad: None)
enc, head = nn.Linear(2, 2), nn.Linear(2, 1)
hidden = enc(torch.ones(2))
y = head(Stop.apply(hidden))
y.backward()
assert enc.weight.grad is None
y
"""


def test_in_blocks_with_no_option(tmp_path):
    cases = {"split": "import torch.utils.checkpoint\n" + SPLIT, "stopped": STOPPED}
    cases["unheard"] = STOPPED.replace("y.backward()", "")
    split, stopped, unheard = (result.graph for result in run_cases(tmp_path, cases, pictures=False).values())
    assert answers(split, *"abcd", "first", "second", "most", "place") == [1, 0, 0, 0, 1, 0, 1, 0]
    assert answers(split, "inner", "aside") == [True, False]
    assert "The output does not depend on it" in message(split, "b")
    assert answers(stopped, "enc", "hidden", "head", "Stop") == [False, False, True, True]
    assert answers(unheard, "enc", "head") == [False, True]
    assert 'cut inside "y = head(Stop.apply(hidden))"' in message(stopped, "enc")
