"""Code that works as a script works in a block, and is drawn as its author meant."""

import pytest
import torch

from batches import block, named, picture, run, run_cases
from gradviz_core.execution.worker.tracebacks import describe
from gradviz_core.recording.observers.operands import tensors_among
from sites import labels, names

W = "w = torch.tensor([1.0, 2.0], requires_grad=True)\n"
GROUP = (
    "import tempfile, torch.distributed as dist\n"
    "dist.init_process_group('gloo', init_method=f'file://{tempfile.mkdtemp()}/a', rank=0, world_size=1)\n"
)
NET = (
    "net = nn.Sequential(nn.Linear(2, 3), nn.Sequential(nn.Tanh(), nn.Linear({}, 1)))\nx = torch.ones(4, 2)\n"
)
GRADS = {"show_grads": True}
OUTPUTS = {
    "one line": (W + "h = w.exp()\nsine, cosine = h.sin(), h.cos()\nprint('done')", ["cosine", "sine"]),
    "printed": (W + "h = w.exp()\na = h.sin()\nb = h.cos()\nprint(f'{h} {a.shape} {b.shape}')", ["a", "b"]),
    "object": (
        W + "class Box: pass\nbox = Box()\nbox.data, box.size = w.sin(), torch.ones(1)\nbox",
        ["data"],
    ),
    "slots": (W + "class Box: __slots__ = 'data', 'unset'\nbox = Box()\nbox.data = w.sin()\nbox", ["data"]),
    "distribution": (W + "torch.distributions.Normal(w.sin(), w.exp())", ["loc", "scale"]),
    "beside a tensor": (
        W + "{'policy': torch.distributions.Categorical(logits=w * 2), 'value': w.sum()}",
        ["policy.logits", "value"],
    ),
    "a cache": (
        W + "class Cache: pass\ncache = Cache()\ncache.keys = [w.sin()]\ny = cache.keys[0].sum()\ny, cache",
        ["y"],
    ),
}
CASES = {
    "item": W + "rows, queue = [w.tan(), w.cos()], [1]\nrows[queue.pop()] *= w.exp()",
    "attribute": W + "class Once:\n    total = w.cos()\nqueue = [Once]\nqueue.pop().total += w.exp()",
    "annotated": W + "rows, queue = {}, [1]\nrows[queue.pop()]: object = w.cos() + w.exp()",
    "slice": W + "y = w.cos()\ny[:1] += 1",
    "two passes": (
        W + "v = torch.tensor(1.0, requires_grad=True)\n"
        "a, b = w.sum() * 3, v * 5\na.backward()\nb.backward()\na, b",
        GRADS,
    ),
    "one leaf": (W + "a, b = w.sum() * 3, w.sum() * 5\na.backward()\nb.backward()\na, b", GRADS),
    "their sum": (W + "a, b = w.sum() * 3, w.sum() * 5\na.backward()\nb.backward()\na + b", GRADS),
    "thread": NET.format(3)
    + "import threading\nt = threading.Thread(target=lambda: [net(x) for _ in 'abc'])\n"
    "t.start()\nt.join()\ny = net(x)",
    "from a thread": NET.format(3) + "from concurrent.futures import ThreadPoolExecutor\n"
    "net(x)\nThreadPoolExecutor().submit(net, x).result()",
    "nonlocal": W
    + "import sys, threading\nsys.setswitchinterval(1e-5)\ndef main():\n    total = 0\n    def add():\n"
    "        nonlocal total\n        for _ in range(1_000_000):\n            total += 1\n"
    "    t = threading.Thread(target=add)\n    t.start()\n    while t.is_alive():\n        y = w * 2\n"
    "    assert total == 1_000_000, total\n    return w.sum()\nmain()",
    "traced": (
        "class Net(nn.Linear):\n    def forward(self, x):\n"
        "        y = super().forward(x)\n        return y.tanh()\n"
        "net = torch.jit.trace(Net(2, 2), torch.ones(2))\nassert 'size' not in net.code\nnet(torch.ones(2))",
        {"show_values": True, "show_inputs": True},
    ),
    "distributed": (
        GROUP
        + "net = nn.parallel.DistributedDataParallel(nn.Linear(1, 1, bias=False))\nnet(torch.full([1], 3.0))",
        {**GRADS, "context": "group"},
    ),
    "dtensor": (
        "from torch.distributed import device_mesh, tensor\n"
        "mesh = device_mesh.init_device_mesh('cpu', (1,))\n"
        "w = tensor.distribute_tensor(torch.ones(2, requires_grad=True), mesh,"
        " [tensor.Shard(0)])\n(w * w).sum()",
        {"context": "group"},
    ),
    "subclass": W + "class Logged(torch.Tensor):\n    calls = []\n    @classmethod\n"
    "    def __torch_function__(cls, func, types, args=(), kwargs=None):\n"
    "        cls.calls.append(func.__name__)\n"
    "        return super().__torch_function__(func, types, args, kwargs)\n"
    "y = nn.Tanh()(w.as_subclass(Logged)).sum()\nassert Logged.calls == ['tanh', 'sum'], Logged.calls\ny",
    "moves": ("import os\nos.makedirs('data')\nos.chdir('data')", {"context": "folder", "nofigs": True}),
    "stays": (W + "assert os.getcwd().endswith('data')\nw", {"context": "folder"}),
    "tensor": NET.format(3) + "net(x)",
    "torchviz": NET.format(3)
    + "from torchviz import make_dot\nmake_dot(net(x), dict(net.named_parameters()))",
    "make_dot": NET.format(3) + "from gradviz_core import make_dot\ndot = make_dot(net(x))",
    "given names": W + "import torchviz\ntorchviz.make_dot(w.sin(), {'theta': w})",
    "wrong width": NET.format(5) + "net(x)",
    "full disk": "with open('/dev/full', 'w') as file:\n    file.write('text')",
    "full disk, saving": "torch.save(torch.ones(9999), '/dev/full')",
    "our fault": W + "from gradviz_core.recording.capture import capture\ncapture.History = None\nw.sin()",
    "a note fails": W
    + "from gradviz_core.recording.observers import forward_calls\nforward_calls._writes = None\nw.sin()",
    "all frozen": NET.format(3) + "net.requires_grad_(False)(x)",
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("working"), CASES | {k: v[0] for k, v in OUTPUTS.items()})


@pytest.mark.parametrize("case", OUTPUTS)
def test_outputs(results, case):
    assert named(results[case], "output") == OUTPUTS[case][1]


@pytest.mark.parametrize(
    ("case", "operations"),
    [
        ("item", "Cos Exp Mul"),
        ("attribute", "Add Cos Exp"),
        ("annotated", "Add Cos Exp"),
        ("slice", "CopySlices CopySlices Cos"),
        ("nonlocal", "Sum"),
        ("traced", "Addmm T Tanh View"),
        ("dtensor", "Mul Sum"),
        ("subclass", "Alias Sum Tanh"),
        ("stays", ""),
    ],
)
def test_it_runs_as_a_script_does(results, case, operations):
    if case == "traced" and not hasattr(torch.jit, "trace"):
        pytest.skip("this PyTorch has no TorchScript")
    drawn = {name.partition("Backward")[0] for name in named(results[case], "op")}
    assert drawn - {"AccumulateGrad", "AsStrided"} == set(operations.split())


@pytest.mark.parametrize(
    ("case", "totals"),
    [
        ("two passes", ["grad 5", "grad [3, 3]"]),
        ("one leaf", [".grad [8, 8]"]),
        ("their sum", ["grad [8, 8]"]),
        ("distributed", ["grad [[3]]"]),
    ],
)
def test_a_leaf_that_has_a_gradient_shows_it(results, case, totals):
    assert [lines[-1] for lines in labels(picture(results[case]), "leaf")] == totals
    assert ("several backward passes" in results[case].picture.footer) == (case == "one leaf")
    assert "fail" not in results[case].picture.footer + results[case].svg


def test_modules_are_known_after_a_thread_and_missed_in_one(results):
    graph = results["thread"].graph
    assert {graph.lines[node.line].text for node in graph.nodes if node.order is not None} == {"y = net(x)"}
    assert [call.name for call in graph.calls] == ["net", "net.0", "net.1", "net.1.0", "net.1.1"]
    assert (results["from a thread"].graph.calls, results["from a thread"].graph.gaps) == ((), ("forward",))


def test_make_dot_draws_as_its_tensor_does(results):
    for kind in ("node", "edge", "cluster"):
        drawn = [labels(picture(results[case]), kind) for case in ("tensor", "torchviz", "make_dot")]
        assert drawn[0] == drawn[1] == drawn[2] != []
    assert names(picture(results["given names"]), "leaf") == ["theta"]


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (
            "wrong width",
            'in layer "1.1" (Linear) of net, whose input has the shape (4, 3).\nCorrect the code',
        ),
        ("full disk", "the disk is full"),
        ("full disk, saving", "the disk is full"),
        ("our fault", "a fault in gradviz-docs, not in your code"),
        ("all frozen", "the weights that it was computed with are frozen"),
    ],
)
def test_an_error_says_whose_it_is(results, case, words):
    message = results[case].problem.message
    assert words in message
    assert ("Correct the code" in message) == (case == "wrong width")


def test_an_error_in_the_recorder_is_not_blamed_on_the_code(results):
    assert "was not recorded" in results["a note fails"].picture.footer
    with pytest.raises(TypeError) as raised:
        tensors_among(None)
    assert (
        "a fault in gradviz-docs" in describe(raised.value, __file__.__eq__, None, "", has_run=False).message
    )


def test_a_file_runs_in_its_own_folder_wherever_the_context_has_moved(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "here.py").write_text("assert os.path.exists('here.py')")
    bodies = [("import os\nos.chdir('data')", ""), ("assert os.getcwd().endswith('data')", "here.py")]
    blocks = [block(tmp_path, body, source, context=True, nofigs=True) for body, source in bodies]
    assert [result.problem for result in run(tmp_path, blocks).results] == [None, None]
