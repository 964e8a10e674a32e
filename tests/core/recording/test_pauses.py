"""Long loops pause the recorder, and the picture is the one that a short loop gives."""

import sys
from itertools import groupby

import pytest
import torch
from torch import nn

from batches import run_cases
from gradviz_core import draw, record
from gradviz_core.recording.pytorch import modes

# It notes each run, and each step in which nothing was recorded.
START = """
import os
torch.manual_seed(0)
encoder, head = nn.Linear(2, 2).requires_grad_(False), nn.Linear(2, 1)
x, log = torch.ones(1, 2), os.open("{name}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
os.write(log, b"R")
def step():
    os.write(log, [b"p", b"."][torch._C._len_torch_function_stack()])
    global features
    head.zero_grad()
    features = encoder(x)
    return head(features).sum()
n = {steps}
"""
TRAIN = "    loss = step()\n    loss.backward()\n"
WHILE = "i = 0\nwhile (i := i + 1) <= n:\n"
# The code, and whether most of its steps are in a pause.
CASES = {
    "range": (f"for _ in range(n):\n{TRAIN}", True),
    "epochs": (
        "loader = torch.utils.data.DataLoader(range(n))\ndef train(epochs):\n"
        "    for epoch in range(epochs):\n"
        "        for i, batch in enumerate(loader):\n            step().backward()\ntrain(2)",
        True,
    ),
    "epochs that end early": (
        "def epoch(steps):\n    for _ in range(steps):\n        step().backward()\n"
        "for steps in (2 * n, n, n // 2):\n    epoch(steps)\n    if steps == n:\n        break",
        True,
    ),
    "a report": (
        f"for i in range(n):\n{TRAIN}    if i % 9 == 0:\n        print(i, loss)\n        total = 0.0",
        True,
    ),
    "a progress bar": (f"from tqdm import tqdm\nbar = tqdm(range(n))\nfor _ in bar:\n{TRAIN}", True),
    "one more after while": (f"{WHILE}{TRAIN}step()", False),
    "a batch from the loop": (f"{WHILE}    x = torch.ones(1, 2)\n{TRAIN}step()", False),
    "while": (WHILE + TRAIN, False),
    "a generator": (f"for _ in (i for i in range(n)):\n{TRAIN}", False),
    "a dropped loss": (f"{WHILE}    step().backward()", False),
    "a break": (f"for i in range(99 * n):\n{TRAIN}    if i == n:\n        break", False),
    "an exception": (
        "try:\n    for i in range(99 * n):\n        step().backward()\n        1 / (n - i)\n"
        "except ZeroDivisionError:\n    pass\nstep()",
        False,
    ),
    "steps that are left out": (
        "def train(i):\n    if i % 2:\n        return\n    step().backward()\n"
        "for i in range(n):\n    train(i)",
        False,
    ),
    "a loop in a library": (
        "import functools\nbackward = functools.partial(map, torch.Tensor.backward)\n"
        "for _ in range(n // 4):\n    list(backward([step(), step(), step()]))",
        False,
    ),
    "a step in the middle": (
        f"losses = []\nfor _ in range(n):\n{TRAIN}    losses.append(loss)\nmiddle = losses[n // 2]",
        False,
    ),
    "a step that is singled out": (
        f"for i in range(n):\n{TRAIN}    if i == n // 2:\n        kept = loss\nkept",
        False,
    ),
    "the best step": (
        f"best = None\nfor i in range(n):\n{TRAIN}    best = loss if i <= n // 2 else best\nbest",
        False,
    ),
    "a step that a function keeps": (
        "def keep(i, loss):\n    global best\n    if i <= n // 2:\n        best = loss\n"
        f"for i in range(n):\n{TRAIN}    keep(i, loss)\nbest",
        False,
    ),
    "a list that shrinks": (f"todo = [0] * 2 * n\nfor _ in todo:\n{TRAIN}    todo.pop()", False),
    "frozen features from the loop": (f"{WHILE}{TRAIN}head(features).sum()", False),
}
OTHERS = {
    "after data": "total = sum(i for i in range(999))\n"
    "net, images = nn.Linear(2, 1), torch.ones(2)\nnet(images / total)",
    "rare": "net, w = nn.Linear(2, 1).requires_grad_(False), torch.ones(1, requires_grad=True)\n"
    "for i in range(999):\n    x = torch.ones(2)\n    if i == 900:\n        y = net(x)\nw * y",
    "scripted": "net, x = torch.jit.script(nn.Linear(2, 1)), torch.ones(2)\n"
    "for i in range(999):\n    pass\nnet(x)",
    "function": "class Twice(torch.autograd.Function):\n"
    "    forward = staticmethod(lambda ctx, t: t * 2)\n"
    "w = torch.ones(1, requires_grad=True)\nfor i in range(999):\n    pass\nTwice.apply(w)",
    "accumulating": "cell, h = nn.RNNCell(1, 1), torch.ones(1, 1)\nfor _ in range(300):\n    h = cell(h, h)",
}
if not hasattr(torch.jit, "script"):
    del OTHERS["scripted"]


@pytest.fixture(scope="module", params=["auto", "spawn"])
def runs(tmp_path_factory, request):
    root = tmp_path_factory.mktemp("pauses")
    cases = {
        (name, steps): START.format(name=f"{name} {steps}", steps=steps) + code
        for name, (code, _) in CASES.items()
        for steps in (4, 60)
    }
    results = run_cases(root, cases | OTHERS, start_method=request.param, show_values=True, show_grads=True)
    assert [result.problem.text for result in results.values() if result.problem] == []
    return root, results


@pytest.mark.parametrize("case", CASES)
def test_a_long_loop_gives_the_picture_of_a_short_one(runs, case):
    root, results = runs
    short, long = (results[case, steps] for steps in (4, 60))
    assert "encoder · Linear" in short.svg
    assert (long.svg, long.graph.gaps) == (short.svg, ())
    log = (root / f"{case} 60.log").read_text()
    assert (log.count("R"), "p" * 30 in log) == (1, CASES[case][1])


@pytest.mark.parametrize(
    ("case", "modules", "calls"),
    [
        ("after data", ["net"], ["div", "linear"]),
        ("rare", ["net"], ["linear", "mul"]),
        ("scripted", ["net"], ["forward"]),
        ("function", [], ["mul", "Twice"]),
        ("accumulating", ["cell"] * 300, ["rnn_tanh_cell"] * 300),
    ],
)
def test_a_loop_without_backward_loses_nothing(runs, case, modules, calls):
    if case not in OTHERS:
        pytest.skip("this PyTorch has no TorchScript")
    graph = runs[1][case].graph
    assert ([call.name for call in graph.calls], [call.name for call in graph.forward.calls]) == (
        modules,
        calls,
    )
    assert graph.gaps == ()


def test_compiled_code_is_heard_after_a_loop_about_data():
    net, square = nn.Linear(2, 2).requires_grad_(False), torch.compile(lambda x: x @ x, backend="eager")

    def run():
        hidden = net(torch.ones(2, 2))
        for _ in range(200):
            pass
        return square(hidden)

    for _ in range(2):  # The second time, nothing is compiled.
        calls = draw(run, allow_empty=True)._graph.forward.calls
        assert [call.name for call in calls if call.inside is None] == ["linear", "compiled"]


def test_a_long_while_loop_is_not_paused_for_its_size(monkeypatch):
    monkeypatch.setattr("gradviz_core.recording.observers.mode.MOST_CALLS", 20)
    net, steps = nn.Linear(2, 1), 0
    with record():
        while (steps := steps + 1) < 50:
            loss = net(torch.ones(2)).sum()
            loss.backward()
    assert draw(loss)._graph.gaps == ()


def test_only_a_loop_of_known_length_is_paused():
    net, x, recorded = nn.Linear(2, 1), torch.ones(2), []
    with record():
        for _ in range(40):
            recorded.append(bool(modes.modes()))
            first = net(x).sum()
            first.backward()
        while len(recorded) < 80:
            recorded.append(bool(modes.modes()))
            second = net(x).sum()
            second.backward()
    of_known_length, of_unknown_length = recorded[:40], recorded[40:]
    assert [is_recorded for is_recorded, _ in groupby(of_known_length)] == [True, False, True]
    assert of_known_length[-3:] == [False, True, True]  # the manual promises the last two steps
    assert all(of_unknown_length)
    assert [draw(loss)._graph.gaps for loss in (first, second)] == [(), ()]


def test_plain_python_is_not_traced_for_long():
    def turns_traced(turns):
        with record():
            traced = [sys.gettrace() is not None for _ in range(turns)]
        return sum(traced)

    assert 0 < turns_traced(1000) == turns_traced(10_000) < 1000
