"""Recording and drawing in the caller's own process change nothing that its code can see."""

import contextlib
import copy
import functools
import gc
import random
import subprocess
import sys
import textwrap
import threading
import warnings

import coverage
import numpy
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from fresh import call_in_fresh_process
from gradviz_core import draw, record
from gradviz_core.recording.capture import in_process
from gradviz_core.recording.capture.implicit_backward import Surroundings


class Restless(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout())
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("table", torch.zeros(1))
        self.calls, self.seen, self.numbers = 0, [], random.Random(0)
        self.words, self.key = nn.Embedding(2, 4, max_norm=0.1), nn.Linear(4, 4).requires_grad_(False)

    def forward(self, x):
        self.calls += 1
        self.seen.append(random.random() + numpy.random.rand())
        self.key.weight.data = self.key.weight.data * self.numbers.random()
        self.key.bias.data.mul_(0.5)
        y = self.layers(x + self.words(torch.tensor(0)))
        self.table = torch.ones(len(x))
        self.mean.add_(y.mean())
        return y


def random_state():
    return torch.get_rng_state().tolist(), random.getstate(), numpy.random.get_state()[2]


@pytest.mark.parametrize(
    "call",
    [
        lambda model, x: draw(model, x, show_grads=True),
        lambda model, x: draw(model.forward, x),
        lambda model, x: draw(lambda: model(x)),
        lambda model, x: draw(lambda: model.forward(x)),
        lambda model, x: draw(functools.partial(Restless.forward, model), x),
        lambda model, x: draw(torch.compile(lambda x: model.layers(x), backend="eager"), x),
        lambda model, x: draw(compare=(lambda: model(x), lambda: model(x).sum())),
        lambda model, x: draw(lambda: model(x) @ x, raises=RuntimeError),
    ],
)
def test_draw_leaves_the_model_as_it_was(call):
    model, x = Restless(), torch.randn(8, 4)
    before, state, buffers = copy.deepcopy(model.state_dict()), random_state(), list(model.buffers())
    earlier = (model.layers[0](x) * model.mean).sum()  # its backward pass needs that buffer
    call(model, x)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert list(map(id, model.buffers())) == list(map(id, buffers))
    assert (model.calls, model.seen, model.mean.requires_grad, random_state()) == (0, [], False, state)
    assert {parameter.grad for parameter in model.parameters()} == {None}
    assert model.numbers.random() == random.Random(0).random()
    earlier.backward()


@pytest.mark.filterwarnings("ignore")
def test_a_traced_model_with_odd_buffers():
    model, x = nn.Sequential(nn.BatchNorm1d(4)), torch.randn(8, 4)
    model.register_buffer("expanded", torch.tensor(torch.nan).expand(3))
    model.register_buffer("packed", torch.zeros(2, dtype=torch.uint8).view(torch.float4_e2m1fn_x2))
    draw(model, x)
    if hasattr(torch.jit, "script"):
        traced = torch.jit.trace(model[0], x, check_trace=False)
        before = traced.running_mean.clone()
        draw(traced, x)
        assert traced.running_mean.equal(before)


def test_a_lazy_model_stays_lazy():
    model = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d())
    assert "4→3" in draw(model, torch.ones(2, 4), detail="modules")._repr_svg_()
    assert model(torch.ones(2, 7)).shape == (2, 3)
    assert (type(model[0]), model[0].in_features, int(model[1].num_batches_tracked)) == (nn.Linear, 7, 1)


def test_our_backward_pass_runs_no_hook_here():
    call_in_fresh_process(check_no_hook_runs, True)
    call_in_fresh_process(check_no_hook_runs, False)


def check_no_hook_runs(may_fork):
    in_process.callers_process = lambda: Surroundings(may_fork)
    norm, seen = nn.BatchNorm1d(1), []
    with record():
        hidden = torch.randn(4, 1, requires_grad=True) * 3
        plain, recomputed = hidden.sum(), checkpoint(norm, hidden, use_reentrant=False).sum()
    assert "∂" in draw(plain, show_grads=True)._repr_svg_()
    hidden.register_hook(seen.append)  # after the recording
    for loss in (plain, recomputed):
        with contextlib.nullcontext() if may_fork else pytest.warns(match=r"Call backward\(\)"):
            assert ("∂" in draw(loss, show_grads=True)._repr_svg_()) == may_fork
    assert (seen, int(norm.num_batches_tracked)) == ([], 1)


COMPREHENSIONS = """
from gradviz_core import record

x = 100
with record():
    doubled = [
        2 * x
        for x in (1, 2, 3)
    ]
print(doubled)

def outer():
    def inner():
        return x
    x = 7
    squares = [
        (y := x * x)
        for x in (1.5, 2.5)
    ]
    return squares, inner()

with record():
    print(outer())
"""


def test_comprehensions_keep_their_variables(tmp_path):
    """Check for a fault that shows only on 3.12.0 to 3.12.9 and early 3.13, which ``make versions`` has."""
    (tmp_path / "script.py").write_text(COMPREHENSIONS)
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True)
    assert printed == "[2, 4, 6]\n([2.25, 6.25], 7)\n"


def warned(around):
    x = torch.ones(2, 2, requires_grad=True)
    with around, warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("default")
        for _ in range(2):
            torch.tensor(x)
            torch.tensor(x + 1)
            nn.functional.softmax(x)
            nn.Softmax()(x)
            nn.functional.mse_loss(x, torch.ones(2))
            nn.MSELoss()(x, torch.ones(2))
            warnings.warn("mine", stacklevel=1)
    return [(warning.filename, warning.lineno, str(warning.message)) for warning in seen]


def test_warnings_name_the_lines_that_they_would():
    filters, plain = list(warnings.filters), warned(contextlib.nullcontext())
    assert (warned(record()), len(plain)) == (plain, 7)
    assert warnings.filters == filters


def test_coverage_goes_on(tmp_path):
    code = """
        def f():
            draw(nn.Linear(2, 2), torch.ones(2))
            with record():
                pass
            return 1
        f()
        g = 2
    """
    path = tmp_path / "covered.py"
    path.write_text(textwrap.dedent(code))
    measure = coverage.Coverage(data_file=None, include=[str(path)], config_file=False)
    with measure.collect():
        exec(compile(path.read_text(), str(path), "exec"), dict(globals()))
    assert {3, 4, 6, 8} <= set(measure.get_data().lines(str(path)))


def test_overlapping_threads_leave_no_patch():
    def patches():
        return torch.autograd._engine_run_backward, torch.utils.weakref, threading.getprofile()

    before, began, ended, drawn = patches(), threading.Event(), threading.Event(), []

    def work():
        with record():
            began.set()
            ended.wait()
            loss = (torch.ones(1, requires_grad=True) * 3).sum()
            loss.backward()
        drawn.append(draw(loss, show_grads=True)._graph.backward)

    with record():
        (thread := threading.Thread(target=work)).start()
        began.wait()
    ended.set()
    thread.join()
    assert (patches(), drawn) == (before, ["snippet"])


def test_the_profiler_lists_nothing_of_ours():
    def events(around):
        net = nn.Sequential(nn.Linear(8, 64), nn.LayerNorm(64), nn.ReLU())
        with around, torch.profiler.profile() as profile:
            net(torch.ones(4, 8)).exp().sum().backward()
        return sorted(event.name for event in profile.events())

    assert events(record()) == events(contextlib.nullcontext())


def drawn(model):
    draw(model, torch.ones(2, 8), show_values=True, show_grads=True)


def recorded(model):
    with record():
        model(torch.ones(2, 8))


@pytest.mark.parametrize("work", [drawn, recorded])
def test_repeated_drawing_leaks_nothing(work):
    model, counts = nn.Sequential(*(nn.Linear(8, 8) for _ in range(20))), []
    with record():
        kept = model(torch.ones(1, 8))
    loss = kept.sum()
    del kept
    for _ in range(3):
        for _ in range(10):
            work(model)
        gc.collect()
        counts.append(len(gc.get_objects()))
    assert counts[2] - counts[1] < 100
    assert len(draw(loss)._graph.calls) == 21  # a graph that lives keeps what was recorded of it
