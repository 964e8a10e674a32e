"""Long loops pause the recorder, and the picture is the one that a short loop gives."""

import sys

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
    os.write(log, b"." if torch._C._len_torch_function_stack() else b"p")
    global features
    features = encoder(x)
    return head(features).sum()
n = {steps}
"""
TRAIN = "    loss = step()\n    loss.backward()\n"
WHILE = "i = 0\nwhile (i := i + 1) <= n:\n"
# The code, and how often it runs.
CASES = {
    "range": (f"for _ in range(n):\n{TRAIN}", 1),
    "epochs": (
        "loader = torch.utils.data.DataLoader(range(n // 2))\ndef train(epochs):\n"
        "    for epoch in range(epochs):\n"
        "        for i, batch in enumerate(loader):\n            step().backward()\ntrain(2)",
        1,
    ),
    "a break that is not taken": (f"for _ in range(n):\n{TRAIN}    if loss > 1e9:\n        break", 1),
    "one more after while": (f"{WHILE}{TRAIN}step()", 1),
    "a batch from the loop": (f"{WHILE}    x = torch.ones(1, 2)\n{TRAIN}step()", 1),
    "while": (WHILE + TRAIN, 2),
    "a dropped loss": (f"{WHILE}    step().backward()", 2),
    "a break": (f"for i in range(99 * n):\n{TRAIN}    if i == n:\n        break", 2),
    "an exception": (
        "try:\n    for i in range(99 * n):\n        step().backward()\n        1 / (n - i)\n"
        "except ZeroDivisionError:\n    pass\nstep()",
        2,
    ),
    "a step in the middle": (
        f"losses = []\nfor _ in range(n):\n{TRAIN}    losses.append(loss)\nmiddle = losses[n // 2]",
        2,
    ),
    "frozen features from the loop": (f"{WHILE}{TRAIN}head(features).sum()", 2),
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
    "unrepeatable": "import os\nos.mkdir('once')\n" + START.format(name="once", steps=40) + WHILE + TRAIN,
    "accumulating": "cell, h = nn.RNNCell(1, 1), torch.ones(1, 1)\nfor _ in range(300):\n    h = cell(h, h)",
}
if not hasattr(torch.jit, "script"):
    del OTHERS["scripted"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("pauses")
    cases = {
        (name, steps): START.format(name=f"{name} {steps}", steps=steps) + code
        for name, (code, _) in CASES.items()
        for steps in (4, 60)
    }
    results = run_cases(root, cases | OTHERS, show_values=True, show_grads=True)
    assert [result.problem.text for result in results.values() if result.problem] == []
    return root, results


@pytest.mark.parametrize("case", CASES)
def test_a_long_loop_gives_the_picture_of_a_short_one(runs, case):
    root, results = runs
    short, long = (results[case, steps] for steps in (4, 60))
    assert "encoder · Linear" in short.svg
    assert (long.svg, long.graph.gaps) == (short.svg, ())
    log = (root / f"{case} 60.log").read_text()
    assert (log.count("R"), "p" * 30 in log) == (CASES[case][1], True)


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


def test_what_a_second_run_cannot_record_is_said_to_be_missing(runs):
    assert "Part of the forward pass was not recorded" in runs[1]["unrepeatable"].picture.footer


def test_without_a_second_run_only_a_loop_of_known_length_is_paused():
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
    assert recorded == [True] * 6 + [False] * 32 + [True] * 42
    assert [draw(loss)._graph.gaps for loss in (first, second)] == [(), ()]


def test_plain_python_is_not_traced_for_long():
    with record():
        traced = [sys.gettrace() is not None for _ in range(1000)]
    assert 0 < sum(traced) < 50
