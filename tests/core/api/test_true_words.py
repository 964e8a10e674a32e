"""What a picture says of gradients, memory and values, against what torch has."""

import re

import pytest
import torch
from bs4 import BeautifulSoup
from torch import nn

from batches import block, run
from gradviz_core import draw, make_dot, record
from gradviz_core.drawing.fit import Fitter
from gradviz_core.drawing.inner_pictures import with_inner_pictures
from gradviz_core.drawing.layout.dot.graphviz_client import GraphvizClient
from gradviz_core.drawing.scene.number_format import bytes_text
from gradviz_core.drawing.subject import Subject
from gradviz_core.graph.select import Selector


def rows(drawing, selector="text"):
    return [text.text for text in BeautifulSoup(drawing._repr_svg_(), "html.parser").select(selector)]


def words(drawing):
    return " ".join(rows(drawing))


def scalar():
    return torch.tensor(2.0, requires_grad=True)


def test_a_backward_after_the_recording_shows_what_it_left():
    w = scalar()
    with record():
        loss = (w * 3) ** 2
    loss.backward()
    said = words(draw(loss, show_grads=True))
    assert (f"grad {w.grad:g} " in said, ".grad as it is now" in said, "fail" in said) == (True, True, False)
    w.grad = None
    with pytest.warns(UserWarning, match="No backward pass was recorded.*had been freed"):
        assert "fail" not in words(draw(loss, show_grads=True))


def test_a_step_after_the_recording_is_no_failure_of_the_code():
    w = scalar()
    with record():
        loss = w * w
    loss.backward(retain_graph=True)
    with torch.no_grad():
        w -= w.grad
    with pytest.warns(UserWarning, match="one of ours failed .*inplace operation"):
        assert "fail" not in words(draw(loss, show_grads=True))


def overwritten(w):
    return w.exp().add_(1)


def stepped(w):
    loss = w * w
    with torch.no_grad():
        w -= 1
    return loss


@pytest.mark.parametrize("code", [overwritten, stepped, lambda w: torch.special.zeta(w, 2)])
def test_what_would_stop_any_backward_is_marked(code):
    assert "backward fails here" in words(draw(code, scalar(), show_grads=True))
    with pytest.raises(RuntimeError):
        code(scalar()).backward()


def test_a_failure_of_our_pass_is_a_warning_and_is_not_kept(tmp_path):
    # Our seed of ones is not the one that this code would give.
    code = """
    class Checked(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, grad: grad.view(5) if grad.all() else grad)
    Checked.apply(torch.ones(2, requires_grad=True))
    """
    complex_seed = "torch.linalg.eig(torch.randn(3, 3, dtype=torch.cdouble, requires_grad=True)).eigenvectors"
    blocks = [block(tmp_path, body, show_grads=True) for body in (code, complex_seed)]
    for _ in range(2):
        for result in run(tmp_path, blocks).results:
            assert ("fails" in result.svg, "left out" in result.warning) == (False, True)
            assert result.ran_because


def two_passes(between=lambda w: None, after=lambda w: None):
    w = scalar()
    with record():
        (w * 4).backward()
        between(w)
        loss = w * 5
        loss.backward()
        after(w)
    return w, draw(loss, show_grads=True)


def test_a_leaf_shows_the_pass_and_its_grad_by_name():
    w, drawing = two_passes()
    assert rows(drawing, ".gradviz-leaf text")[-2:] == ["this pass 5", f".grad {w.grad:g}"]
    assert ".grad adds them up" in words(drawing)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"between": lambda w: setattr(w, "grad", None)}, ["grad 5"]),
        ({"between": lambda w: w.grad.data.zero_()}, ["grad 5"]),
        ({"after": lambda w: setattr(w, "grad", None)}, ["grad 5"]),
        ({"after": lambda w: w.grad.clamp_(max=1)}, ["this pass 5", ".grad 1"]),
    ],
)
def test_passes_are_said_to_add_up_only_if_they_did(changes, expected):
    w, drawing = two_passes(**changes)
    assert w.grad is None or w.grad != 4 + 5
    assert rows(drawing, ".gradviz-leaf text")[-len(expected) :] == expected
    assert ("several backward passes" in words(drawing), "adds" in words(drawing)) == (True, False)


def test_only_some_passes_add_up():
    w, drawing = two_passes(between=lambda w: [w.grad.zero_(), (w * 1).backward()])
    assert (w.grad, ".grad 6" in rows(drawing), "adds up some of them" in words(drawing)) == (6, True, True)


def test_a_comparison_sees_a_grad_that_alone_differs():
    def loss_after(earlier):
        w = scalar()
        w.grad = torch.tensor(earlier)
        loss = w * 5
        loss.backward()
        return loss

    with record():
        first, same, other = map(loss_after, (1.0, 1.0, 2.0))
    for second, is_equal in ((same, True), (other, False)):
        said = draw(compare={"a": first, "b": second}, show_grads=True)._repr_html_()
        assert ("No difference" in said) == is_equal


def test_a_layer_shows_both_norms():
    net = nn.Sequential(nn.Linear(3, 3), nn.Tanh())
    with record():
        net(torch.ones(3) * 5).sum().backward()
        loss = net(torch.ones(3)).sum()
        parts = torch.autograd.grad(loss, [*net.parameters()], retain_graph=True)
        loss.backward()
    wholes = [weight.grad for weight in net.parameters()]
    own, held = (torch.cat([part.flatten() for part in each]).norm() for each in (parts, wholes))
    said = rows(draw(loss, show_grads=True, detail="modules"))
    assert {f"this pass, norm {own:.3g}", f".grad norm {held:.3g}"} <= set(said)


def test_hooks_are_mentioned_only_under_the_graph_that_has_them():
    w, v, u = scalar(), scalar(), scalar()
    u.register_hook(lambda grad: grad)
    with record():
        hooked, unhooked, plain = w * 3, w * 4, v * 2
        hooked.register_hook(lambda grad: grad * 2)
        unhooked.register_hook(lambda grad: grad * 2).remove()
        losses = [tensor + 1 for tensor in (hooked, u, unhooked, plain)]
        del hooked
        for loss in losses:
            loss.backward()
    assert ["has hooks" in words(draw(loss, show_grads=True)) for loss in losses] == [1, 1, 0, 0]
    assert "has hooks" not in words(draw(lambda: v * 2, show_grads=True))


class Outer(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(4, 4)

    def forward(self, x):
        return self.inner(x).relu()


def test_the_variable_that_gets_a_drawing_names_nothing_in_it():
    net, x = Outer(), torch.ones(4)
    picture = draw(net, x, detail="modules")
    figure = draw(lambda: net(x).exp(), detail="modules")
    with record():
        sketch = draw(net(x).exp(), detail="modules")
    for drawing in (picture, figure, sketch):
        assert not re.search("picture|figure|sketch", words(drawing))
        assert not any(statement.variables for statement in drawing._graph.forward.statements)


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, forgets):
        ctx.twice, ctx.more, ctx.forgets = 2 * x, {"both": [x, x[:1]]}, forgets
        return x * x

    @staticmethod
    def backward(ctx, grad):
        grad = grad * ctx.twice
        if ctx.forgets:
            del ctx.twice
        return grad, None


@pytest.mark.parametrize("backward", ["none", "keeps", "forgets"])
def test_tensors_on_a_ctx_are_counted(backward):
    x = torch.ones(256, requires_grad=True)
    with record():
        y = Square.apply(x, backward == "forgets")
        size = sum(tensor.untyped_storage().nbytes() for tensor in (y.grad_fn.twice, x))
        if backward != "none":
            y.sum().backward()
    said = words(draw(y, show_memory=True, show_saved=True))
    assert f"Kept for backward: {bytes_text(size)}." in said
    assert ("ctx.twice" in said, "freed" in said) == (True, backward == "forgets")
    assert "twice" not in make_dot(y, show_saved=True).source


class Wave(nn.Module):
    def forward(self, x):
        return x.sin().sigmoid() * x.cos()


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(16), nn.Linear(16, 32), nn.Linear(32, 16)

    def forward(self, x):
        return x + self.down(self.up(self.norm(x)).relu())


@pytest.mark.parametrize(
    "options",
    [
        {"detail": "modules"},
        {"depth": 1},
        {"depth": 1, "show_saved": True},
        {"depth": 1, "hide": "mul"},
    ],
)
def test_a_box_opens_to_the_bytes_that_it_keeps(options):
    layers = (
        nn.Linear(16, 16),
        nn.Tanh(),
        nn.Linear(16, 16),
        Residual(),
        Wave(),
        nn.Linear(16, 16),
        nn.Softmax(1),
    )
    net, x, saved = nn.Sequential(*layers), torch.ones(64, 16, requires_grad=True), {}
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.setdefault(id(t), t), lambda t: t):
        net(x)
    sizes = {t.untyped_storage().data_ptr(): t.untyped_storage().nbytes() for t in saved.values()}
    for weight in net.parameters():
        sizes.pop(weight.data_ptr(), None)

    drawing, graphviz = draw(net, x, show_memory=True, **options), GraphvizClient()
    graph, options = drawing._graph, drawing._options
    main = Fitter(graphviz, options).fit(Subject.of(graph, Selector(graph), options, is_inferred=False))
    main, *inner = pictures = with_inner_pictures([main], options, graphviz, {})

    def total(picture):
        return re.match("Kept for backward: ([^,]*B)", picture.scene.footer[-1].text)[1]

    def kept(box):
        return next((row.text[6:] for row in box.labels if row.text.startswith("keeps ")), "0 B")

    assert total(main) == bytes_text(sum(sizes.values()))
    boxes = [box for picture in pictures for box in picture.scene.boxes if box.inner_picture is not None]
    assert [total(inner[box.inner_picture]) for box in boxes] == list(map(kept, boxes))
    assert len(set(map(kept, boxes))) >= 3


def masked(scores):
    return scores.masked_fill(torch.ones(8, 8).triu(1).bool(), -torch.inf)


def alarms(drawing):
    return rows(drawing, ".gradviz-invalid, .gradviz-fault")


@pytest.mark.parametrize(
    "mask",
    [
        masked,
        lambda s: s + masked(torch.zeros(8, 8)),
        lambda s: nn.functional.pad(s, (0, 1), value=-torch.inf),
    ],
)
def test_an_infinity_that_leaves_the_result_finite_is_no_fault(mask):
    scores = torch.randn(8, 8, requires_grad=True)
    drawing = draw(lambda: mask(scores).softmax(-1), show_values=True, show_inputs=True)
    hidden = mask(scores)
    assert hidden.softmax(-1).isfinite().all()
    assert f"{hidden.isneginf().sum()} of {hidden.numel()} -inf" in rows(drawing)
    assert alarms(drawing) == []


def test_an_infinity_that_reaches_the_result_is_marked():
    w = torch.tensor([-1.0, 1.0] * 8, requires_grad=True)
    drawing = draw(lambda: (w / 0).abs(), show_values=True)
    assert {"16 of 16 ±inf", "16 of 16 inf", "first infinite value"} <= set(alarms(drawing))
