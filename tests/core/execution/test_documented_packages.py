"""The examples of the "autodoc" setting in the core: how their package is loaded, and what is drawn of it."""

from contextlib import closing

import pytest

from batches import picture
from gradviz_core.blocks.block import Module
from gradviz_core.blocks.examples import example_block
from gradviz_core.config.settings import read_settings
from gradviz_core.errors import Place
from gradviz_core.pipeline.batch import WorkerPools, build
from gradviz_core.processes import pool
from sites import is_running, wait_for

pytestmark = pytest.mark.skipif(not pool.FORK, reason="needs fork")

MINE = """
import os, torch
from .sizes import WIDTH
loaded_by, depth, calls = os.getpid(), int(os.getenv("DEPTH", 1)), []

def probe(x):
    calls.append(x)
    return x.expand(0, WIDTH, len(calls), depth, loaded_by)
"""
RELEASED = """
import torch

def swirl(x):
    turned = x.sin().cos().tan().exp()
    flat = turned.log().abs().neg().sqrt()
    return flat.erf().ceil().sinh().cosh()

class Swirl(torch.nn.Module):
    def forward(self, x):
        return swirl(x)
"""


@pytest.fixture(scope="module")
def workers():
    with closing(WorkerPools()) as pools:
        yield pools


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name, text in {
        "docs/index.rst": "",
        "src/mine/__init__.py": "",
        "src/mine/probes.py": MINE,
        "src/mine/sizes.py": "WIDTH = 2",
        "site-packages/released/__init__.py": RELEASED,
        "site-packages/released-1.dist-info/RECORD": "released/__init__.py,,\n",
        "site-packages/released-1.dist-info/METADATA": "Name: released\nVersion: 1\n",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "docs"


def results(root, workers, module, examples, **written):
    settings = read_settings({"path": ["src", "site-packages"], **written}, root, root.parent)
    blocks = [
        example_block(f"{module}.{name}", Module(module), name, [f">>> {code}"], Place(""), "index", settings)
        for name, code in examples
    ]
    return build(blocks, settings, workers=workers).results


def probed(root, workers, **written):
    """Give the width, the number of calls, the depth and the importing process that each example saw."""
    examples = [("probe", f"probe(torch.ones(1, requires_grad=True))  # {n}") for n in range(3)]
    built = results(root, workers, "mine.probes", examples, **written)
    return [result.graph.nodes[0].shape[1:] for result in built]


def test_the_authors_package_is_imported_once_and_again_after_an_edit(root, workers):
    first = probed(root, workers)
    server = first[0][-1]
    assert first == [(2, 1, 1, server)] * 3

    (root.parent / "src/mine/sizes.py").write_text("WIDTH = 3")
    second = probed(root, workers)
    assert second == [(3, 1, 1, second[0][-1])] * 3
    wait_for(lambda: not is_running(server))


def test_a_setup_that_could_change_the_import_runs_before_it(root, workers):
    shapes = probed(root, workers, setup="import os\nos.environ['DEPTH'] = '4'")
    assert [shape[2] for shape in shapes] == [4] * 3
    assert len({shape[-1] for shape in shapes}) == 3


def test_a_long_graph_is_folded_by_the_statements_of_an_installed_package(root, workers):
    examples = [("swirl", "swirl(torch.ones(2))"), ("Swirl", "Swirl()(torch.ones(2))")]
    for result in results(root, workers, "released", examples):
        boxes = picture(result).select(".gradviz-node:is(.gradviz-op, .gradviz-module)")
        assert [box.find("text").text for box in boxes][:2] == ["turned", "flat"]
