"""A spawned worker runs one context after another, and gives each what a fork would."""

import os
import textwrap

import pytest

from batches import SETUP, block, named
from gradviz_core.blocks.block import Module
from gradviz_core.blocks.examples import example_block
from gradviz_core.config.settings import read_settings
from gradviz_core.errors import Place
from gradviz_core.execution.reruns import Rerun
from gradviz_core.pipeline.batch import build
from messes import MODULE, PUT_BACK, RETIRING, WITNESS, W, cache_of

PID = "import os\ntorch.ones(0, os.getpid(), requires_grad=True)"


def results_of(root, codes, start_method="spawn"):
    root.mkdir(parents=True, exist_ok=True)
    (root / "mine.py").write_text(MODULE)
    settings = read_settings({"setup": SETUP, "jobs": 1, "start_method": start_method}, root, root)
    blocks = [
        block(root, f"copy = {number}\n{code}", show_grads=code is WITNESS)
        for number, code in enumerate(codes)
    ]
    return build(blocks, settings, pictures=False).results


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Run every mess under both start methods.

    After each comes the witness, and then a block that names its process.
    """
    codes = [code for mess in (PUT_BACK | RETIRING).values() for code in (PID, f"{mess}\n{W}", WITNESS)]
    codes.append(PID)
    folder = tmp_path_factory.mktemp("messes")
    by_method = {method: results_of(folder / method / "docs", codes, method) for method in ("auto", "spawn")}
    assert [
        result.problem.text for results in by_method.values() for result in results if result.problem
    ] == []
    return folder, by_method


@pytest.mark.parametrize(("number", "name"), list(enumerate(PUT_BACK | RETIRING)))
def test_the_next_context_finds_nothing(runs, number, name):
    forked, spawned = (results[3 * number : 3 * number + 4] for results in runs[1].values())
    assert spawned[2].graph == forked[2].graph
    before, after = (result.graph.nodes[0].shape for result in spawned[::3])
    assert (before == after) == (name in PUT_BACK)


def test_the_cache_is_the_same(runs):
    forked, spawned = (cache_of(runs[0] / method / "docs") for method in ("auto", "spawn"))
    assert forked.keys() == spawned.keys()
    assert sum(forked[name] != spawned[name] for name in forked) == len(PUT_BACK | RETIRING) + 1  # the pids


def test_the_last_worker_is_reaped(runs):
    with pytest.raises(ChildProcessError):
        os.waitpid(runs[1]["spawn"][-1].graph.nodes[0].shape[1], os.WNOHANG)


def test_a_failure_is_tried_again_in_a_new_worker(tmp_path):
    # Nothing puts back which defaults a function has.
    spoils = "import functools\nfunctools._find_impl.__defaults__ = (1,)\n" + W
    needs = "import functools\nassert not functools._find_impl.__defaults__\n"
    (tmp_path / "lib.py").write_text("def f(x):\n    return x.sin()")
    settings = read_settings({"setup": SETUP, "jobs": 1, "start_method": "spawn"}, tmp_path, tmp_path)
    text = textwrap.indent(f"{needs}f(torch.ones(2))", ">>> ")
    example = example_block("lib.f", Module("lib"), "f", [text], Place("lib.py", 1), "api", settings)
    codes = [spoils, needs + spoils, "print('said')\n1 / 0"]
    blocks = [block(tmp_path, code) for code in codes]
    _, second, documented, last = build([*blocks[:2], example, blocks[2]], settings, pictures=False).results
    assert second.problem is None
    assert "SinBackward0" in named(documented, "op")
    assert last.problem.text.count("said") == 1
    assert second.log == [Rerun.USED_WORKER.said()]


def test_a_failure_that_has_written_is_not_tried_again(tmp_path):
    failed = results_of(tmp_path, [W, "open('log', 'a').write('x')\n1 / 0"])[1]
    assert (failed.problem.kind, (tmp_path / "log").read_text()) == ("ZeroDivisionError", "x")
