"""``record()`` and ``draw(model, *inputs)``."""

import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from bs4 import BeautifulSoup
from torch import nn

from batches import block, run
from gradviz_core import draw, record
from gradviz_core.recording.pytorch import modes
from sites import labels, names


def shown(drawing):
    return BeautifulSoup(drawing._repr_svg_(), "html.parser")


def state_of_the_process():
    patched = torch.autograd._engine_run_backward, torch.utils.weakref, vars(torch.autograd.Function)["apply"]
    return (
        *patched,
        modes.modes(),
        sys.gettrace(),
        sys.getprofile(),
        threading.getprofile(),
        sys._getframe(1).f_trace,
    )


CODE = """
torch.manual_seed(0)
encoder, head = nn.Linear(3, 3), nn.Sequential(nn.Linear(3, 2), nn.Tanh())
x = torch.ones(2, 3)
h = head(encoder(x).detach())
loss = (h * 2).sum()
"""


@pytest.mark.parametrize("ending", ["", "loss.backward()"])
def test_a_recording_draws_what_a_block_does(tmp_path, ending):
    options = dict.fromkeys(["show_inputs", "show_values", "show_grads", "show_saved", "show_memory"], True)
    variables = {"torch": torch, "nn": nn, "draw": draw}
    with record():
        exec(CODE + ending, variables)
    ours = eval(f"draw(loss, **{options})", variables)
    (result,) = run(tmp_path, [block(tmp_path, CODE + ending, **options)]).results
    theirs = BeautifulSoup(result.svg, "html.parser")
    for kind in ("node", "edge", "cluster"):
        assert labels(shown(ours), kind) == labels(theirs, kind)
    assert "encoder · Linear" in names(theirs, "frozen")


def test_gradients_for_a_picture_leave_no_trace():
    w = torch.tensor(3.0, requires_grad=True)
    with record():
        h = w * 2
        h.retain_grad()
        loss = h * h
    assert labels(shown(draw(loss, show_grads=True)), "leaf") == [["w", "scalar", "grad 24"]]
    assert (w.grad, h.grad) == (None, None)
    loss.backward()
    assert w.grad == 24


def test_drawing_a_call():
    net, x = nn.Sequential(nn.Linear(2, 2), nn.ReLU()), torch.ones(1, 2)
    for drawing in (draw(net, x, depth=1), draw(lambda: net(input=x), depth=1)):
        assert names(shown(drawing), "node") == ["Linear", "ReLU", "output", "x"]
    with pytest.raises(ValueError, match="is a module"):
        draw(net)
    with pytest.raises(ValueError, match=r"draw\(\(a, b\)\)"):
        draw(net(x), net(x))
    with pytest.raises(RuntimeError) as raised:
        draw(net, torch.ones(1, 5))
    assert raised.value.__notes__ == [
        'It happened in layer "0" (Linear) of net, whose input has the shape (1, 5).'
    ]


def test_a_model_that_no_variable_holds_names_its_parameters():
    with record():
        y = nn.Linear(2, 2)(torch.ones(2))
    assert names(shown(draw(y)), "leaf") == ["bias", "weight"]


@pytest.mark.parametrize("fails", [False, True])
def test_it_takes_out_all_that_it_put_in(fails):
    net, before = nn.Linear(2, 2), state_of_the_process()
    try:
        with record():
            assert state_of_the_process() != before
            net(torch.ones(2)).sum().backward()
            net(torch.ones(2 + fails))
    except RuntimeError:
        assert fails
    assert state_of_the_process() == before
    assert weakref.getweakrefs(net.weight) == weakref.getweakrefs(net.weight.grad) == []


def test_a_debuggers_trace_function_goes_on():
    lines = []

    def debugger(frame, event, arg):
        if frame.f_code is debugged.__code__:
            lines.append(frame.f_lineno - frame.f_code.co_firstlineno)
            return debugger
        return None

    def debugged():
        with record():
            y = torch.ones(1, requires_grad=True).sin()
        assert sys.gettrace() is debugger
        return y

    theirs = sys.gettrace()
    sys.settrace(debugger)
    try:
        y = debugged()
    finally:
        sys.settrace(theirs)
    assert {3, 4} <= set(lines)
    assert "y = torch.ones" in draw(y)._repr_svg_()


def test_the_default_device_may_change_inside():
    try:
        with record():
            torch.set_default_device("meta")
        assert (len(modes.modes()), torch.ones(1).is_meta) == (1, True)
    finally:
        torch.set_default_device(None)


def test_twice_and_nested():
    first, second, third, x = nn.Linear(2, 2), nn.Linear(2, 2), nn.Linear(2, 2), torch.ones(2)
    before = state_of_the_process()
    with record():
        a = first(x)
    with record():
        with record():
            b = second(a)
        inner = draw(third, b, depth=1)
        c = third(b)
    assert state_of_the_process() == before
    modules = [["Linear", "2→2", name] for name in ("first", "second", "third")]
    assert labels(shown(inner), "module") == labels(shown(draw(c, depth=1)), "module") == modules
    assert "value" in shown(draw(a, show_values=True)).text


def test_what_ran_outside_the_recording_is_said_to_be_missing():
    net = nn.Linear(2, 2)
    early = net(torch.ones(2))
    with record():
        late = early.exp()
    assert "was not recorded" in shown(draw(late)).text
    with pytest.raises(ValueError, match=r"with record\(\)"):
        draw(early, show_values=True)


def test_each_thread_has_its_own_recording():
    def work(width):
        net = nn.Linear(width, 1)
        return [names(shown(draw(net, torch.ones(width), detail="ops")), "node") for _ in range(3)]

    net = nn.Linear(2, 1)
    with ThreadPoolExecutor(1) as threads, record():
        assert threads.submit(work, 3).result() == [work(3)[0]] * 3
        y = net(torch.ones(2))
    assert draw(y)._graph.gaps == ()
