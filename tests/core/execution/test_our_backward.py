"""Our own backward pass changes nothing that later code sees, with fork and without."""

import ctypes

import pytest

from batches import block, run
from recordings import totals

W = "w = torch.tensor([1.0, 2.0], requires_grad=True)\n"
HOOKED = W + "seen = []\nh = w * 3\nh.register_hook({})\ndel w\nloss = h.sum()"
CHECKPOINT = """
from torch.utils.checkpoint import checkpoint
norm = nn.BatchNorm1d(1)
w = torch.tensor([1.0, 2.0], requires_grad=True)
loss = checkpoint(norm, w[:, None], use_reentrant={}).sum()
"""
FUNCTION = """
seen = []
class Triple(torch.autograd.Function):
    @staticmethod
    def forward(ctx, t):
        ctx.mark_dirty(t)
        return t.mul_(3)
    @staticmethod
    def backward(ctx, g):
        seen.append(g)
        return g * 3
"""
# The code, what a later block asserts, and whether the gradients are shown with fork and without.
CASES = {
    "plain": (
        W + "w.grad = old = torch.ones(2)\nheld = [w * 3]\nheld[0].retain_grad()\nloss = held[0].sum()",
        "w.grad is old and old.tolist() == [1, 1] and held[0].grad is None and loss.backward() is None",
        (True, True),
    ),
    "forward hooks": (
        W + "net = nn.Identity()\nh = w * 3\nnet.register_forward_hook(lambda *_: None)\nnet(h).sum()",
        "w.grad is None",
        (True, True),
    ),
    "a hook": (HOOKED.format("seen.append"), "not seen", (True, False)),
    "a hook on a tensor that is gone": (
        HOOKED.format("seen.append") + "\ndel h\nloss",
        "not seen",
        (True, False),
    ),
    "a hook on a leaf": (
        W + "seen = []\nw.register_hook(seen.append)\n(w * 3).sum()",
        "not seen",
        (True, False),
    ),
    "an optimizer in a hook": (
        W + "w.register_post_accumulate_grad_hook(lambda w: [w.data.sub_(1), None][1])\n(w * 3).sum()",
        "w.tolist() == [1, 2]",
        (True, False),
    ),
    "a hook on a leaf's node": (
        W + "seen = []\nnode = w.view(2).grad_fn.next_functions[0][0]\n"
        "node.register_hook(lambda *_: seen.append(1))\n(w * 3).sum()",
        "not seen",
        (True, False),
    ),
    "a Function": (FUNCTION + W + "Triple.apply(w * 1).sum()", "not seen", (True, False)),
    "a Function on a view": (
        FUNCTION + W + "h = w * 1\nTriple.apply(h[:])\nh.sum()",
        "not seen",
        (True, False),
    ),
    "a checkpoint": (CHECKPOINT.format(False), "norm.num_batches_tracked == 1", (True, False)),
    "a reentrant one": (CHECKPOINT.format(True), "norm.num_batches_tracked == 1", (True, False)),
    "an open file": (
        "log = open('open.log', 'w')\n" + HOOKED.format("lambda g: print(g, file=log, flush=True)"),
        "not log.flush() and not open('open.log').read()",
        (True, False),
    ),
    "a new file": (
        HOOKED.format("lambda g: open('new.log', 'a').close()"),
        "not __import__('os').path.exists('new.log')",
        (False, False),
    ),
    "torch.save": (
        HOOKED.format("lambda g: torch.save(g, 'grad.pt')"),
        "not __import__('os').path.exists('grad.pt')",
        (False, False),
    ),
    "a database": (
        "import sqlite3\nrows = sqlite3.connect('rows.db', isolation_level=None)\n"
        "rows.execute('create table t (x)')\n"
        + HOOKED.format("lambda g: rows.execute('insert into t values (1)').close()"),
        "not rows.execute('select * from t').fetchall()",
        (False, False),
    ),
    "an error": (HOOKED.format("lambda g: {}['FAKE-SECRET']"), "True", (False, False)),
    "shared memory": (
        "count = torch.zeros(()).share_memory_()\n" + HOOKED.format("lambda g: [count.add_(1), None][1]"),
        "count == 0",
        (False, False),
    ),
}
CRASH = HOOKED.format("lambda g: __import__('os').abort()")
LAST = {
    "a hook": HOOKED.format("seen.append"),
    "a file": HOOKED.format("lambda g: open('last.log', 'a').close()"),
    "a handler": HOOKED.format("seen.append")
    + "\nimport atexit\natexit.register(lambda: open('seen.log', 'w').write(str(seen)))\nloss",
    "a mapped file": "import numpy\nmapped = numpy.memmap('mapped', mode='w+', shape=1)\n"
    + HOOKED.format("lambda g: mapped.fill(7)"),
    "a crash": CRASH,
}


@pytest.fixture(scope="module", params=["auto", "spawn"])
def built(tmp_path_factory, request):
    root = tmp_path_factory.mktemp("backward")
    blocks = {(name, "last"): block(root, code, show_grads=True) for name, code in LAST.items()}
    for name, (code, check, _) in CASES.items():
        start = f"with open({name!r}, 'a') as runs:\n    runs.write('x')\n"
        blocks[name, "drawn"] = block(root, start + code, context=name, show_grads=True)
        blocks[name, "later"] = block(root, f"assert {check}", context=name, nofigs=True)
    results = run(root, list(blocks.values()), start_method=request.param).results
    return root, request.param, dict(zip(blocks, results, strict=True))


@pytest.mark.parametrize("name", CASES)
def test_later_code_sees_nothing(built, name):
    root, method, results = built
    drawn, later = results[name, "drawn"], results[name, "later"]
    assert (drawn.problem, later.problem, (root / name).read_text()) == (None, None, "x")
    if CASES[name][2][method == "spawn"]:
        assert (None not in totals(drawn.graph).values(), drawn.warning) == (True, "")
    else:
        assert drawn.warning.endswith("Call backward() in the code.")
        assert ("grad" in drawn.svg.replace("gradviz", "").lower().replace("accumulategrad", "")) is False
        assert "Gradients are not shown" in drawn.picture.footer


def test_the_last_block_gets_gradients_without_fork_too(built):
    root, method, results = built
    assert totals(results["a hook", "last"].graph) == {"w": "[3, 3]"}
    assert "would write a file" in results["a file", "last"].warning
    assert (not (root / "last.log").exists(), (root / "mapped").read_bytes()) == (True, b"\0")
    assert "FAKE" not in results["an error", "drawn"].packed.text
    assert ((root / "seen.log").read_text(), bool(results["a handler", "last"].warning)) == (
        "[]",
        method == "spawn",
    )


def test_a_crash_costs_only_the_gradients_and_is_not_kept(built):
    root, method, results = built
    assert "SumBackward0" in results["a crash", "last"].svg
    assert results["a crash", "last"].warning.endswith("Call backward() in the code.")
    assert run(root, [block(root, CRASH, show_grads=True)], start_method=method).results[0].ran_because


def test_running_out_of_memory_is_no_failure_of_the_code(tmp_path):
    blocks = [block(tmp_path, "nn.Linear(5000, 5000)(torch.ones(1, 5000)).sum()", show_grads=True)]
    (limited,) = run(tmp_path, blocks, memory_limit=150).results
    assert ('"memory_limit"' in limited.warning, "fails here" in limited.svg) == (True, False)
    assert "grad norm" in run(tmp_path, blocks).results[0].svg


def test_native_code_writes_no_file_in_a_copy(tmp_path):
    if ctypes.CDLL(None).syscall(444, None, ctypes.c_size_t(0), 1) < 1:
        pytest.skip("this kernel has no Landlock")
    code = "from safetensors.torch import save_file\n" + HOOKED.format(
        "lambda g: save_file({'g': g + 0}, 'g.st')"
    )
    (result,) = run(tmp_path, [block(tmp_path, code, show_grads=True)]).results
    assert ("Call backward()" in result.warning, (tmp_path / "g.st").exists()) == (True, False)
