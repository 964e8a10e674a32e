"""The "raises" and "show-output" options, and the tracebacks of examples."""

import pytest

from batches import block, picture, run, run_cases
from sites import labels

X = "x = torch.ones(3, requires_grad=True)\n"
RUNTIME = {"raises": "RuntimeError"}
NET = "net = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), %s)\ny = net(torch.ones(4, 8))"
CASES = {
    "in place": (X + "y = x.exp()\ny += 1\nloss = y.sum()\nloss.backward()", RUNTIME),
    "twice": (X + "loss = x.sin().sum()\nloss.backward()\nloss.backward()", RUNTIME),
    "grad": (X + "y = x.sin().sum()\ny.backward()\ntorch.autograd.grad(y, x)", RUNTIME),
    "shape": (X + "y = x.exp() @ torch.ones(4, 2)", RUNTIME),
    "layer": (NET % "nn.Linear(32, 2)", RUNTIME | {"detail": "modules"}),
    "refused": (NET % "nn.BatchNorm2d(16)", {"raises": "ValueError", "detail": "modules"}),
    "no scalar": (X + "x.exp().backward()", RUNTIME),
    "no graph": ("torch.ones(2).sum().backward()", RUNTIME),
    "own": (X + "y = x.exp()\nassert y.sum() < 0, '<b>no</b> /some/folder/file.py'", {"raises": "Exception"}),
    "nothing": (X + "x.exp()", RUNTIME),
    "other": (X + "1 / 0", RUNTIME),
    "printing": (X + "print('a\\rb', '<i>')\nprint('\\x1b[1mc')\nx.exp()", {"show-output": ""}),
    "beneath": (
        X + "import os, subprocess, sys\nprint(1)\nsys.stdout.buffer.write('θ\\n'.encode())\n"
        "subprocess.run([sys.executable, '-c', 'print(3)'])\nos.write(2, b'no')\nprint(4)\nx.exp()",
        {"show-output": ""},
    ),
    "crash": ("import os\nprint('last words')\nos._exit(3)", {"show-output": ""}),
    "flood": (X + "print('a' * 10**5)\nx.exp()", {"show-output": ""}),
    "silent": X + "print(1)\nx.exp()",
    "example": ">>> " + X + ">>> 1 / 0\nTraceback (most recent call last):\nZeroDivisionError: no\n"
    ">>> x.sum().backward()\nTraceback (most recent call last):\nRuntimeError: no\n>>> x.exp()",
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("raises"), CASES)


@pytest.mark.parametrize(
    ("name", "faults", "words"),
    [
        ("in place", [["ExpBackward0", "backward fails here"]], "modified by an inplace operation"),
        ("twice", [["SinBackward0", "backward fails here"]], "backward through the graph a second time"),
        ("grad", [["SinBackward0", "backward fails here"]], "backward through the graph a second time"),
        ("shape", [["RuntimeError"], ["matmul", "given (3,), (4, 2)", "fails here"]], "(1x3 and 4x2)"),
        (
            "no scalar",
            [["RuntimeError"], ["backward", "given (3,)", "fails here"]],
            "only for scalar outputs",
        ),
        ("no graph", [["RuntimeError"]], "does not require grad"),
        (
            "own",
            [["AssertionError"], ["raise", "given (3,)", "fails here"]],
            "AssertionError: <b>no</b> file.py",
        ),
    ],
)
def test_the_place_and_the_message(results, name, faults, words):
    assert labels(picture(results[name]), "fault") == faults
    assert words in results[name].picture.message


@pytest.mark.parametrize(("name", "kind"), [("layer", "Linear"), ("refused", "BatchNorm2d")])
def test_a_model_is_drawn_as_far_as_the_layer_that_failed(results, name, kind):
    drawn = picture(results[name])
    assert [box.find("text").get_text() for box in drawn.select(".gradviz-layer")] == ["Linear", "ReLU", kind]
    assert [lines[0] for lines in labels(drawn, "fault") if "fails here" in lines] == [kind]
    assert (
        f'It happened in layer "2" ({kind}) of net, whose input has the shape (4, 16).'
        in results[name].picture.message
    )


def test_no_error_or_another_fails_the_block(results):
    assert "expects RuntimeError, but the code raised nothing" in results["nothing"].problem.message
    assert "expects RuntimeError, not ZeroDivisionError" in results["other"].problem.message
    assert results["other"].problem.place.line == 2


def test_it_is_cached_and_its_context_goes_on(tmp_path):
    blocks = [
        block(
            tmp_path,
            X + "y = x.exp()\nprint('before')\ny @ torch.ones(2)",
            context="a",
            show_output="",
            **RUNTIME,
        ),
        block(tmp_path, "y.sum()", context="a", line=9),
        block(tmp_path, CASES["example"], context="a", line=19),
    ]
    first, second = run(tmp_path, blocks), run(tmp_path, blocks, execute="never")
    assert second.summary == "0 ran, 3 from the cache, 0 failed"
    assert [(result.picture, result.printed, result.remark) for result in first.results] == [
        (result.picture, result.printed, result.remark) for result in second.results
    ]
    assert second.results[0].printed == "before"
    assert "fails" not in second.results[1].svg


def test_what_was_printed(results):
    assert results["beneath"].printed == "1\nθ\n3\n4"
    assert "last words" in results["crash"].problem.details
    assert results["printing"].printed == "b <i>\nc"
    assert results["flood"].printed == "a" * 10_000 + "\n[...]"
    assert results["silent"].printed == ""


def test_a_traceback_that_never_happens_gets_a_remark(results):
    result = results["example"]
    assert result.remark == 'The example "x.sum().backward()" shows a traceback, but raised no RuntimeError.'
    assert (result.problem, result.warning) == (None, "")
