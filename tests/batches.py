"""Running code through the core, in real workers, without a host."""

import inspect
import runpy
import textwrap

from bs4 import BeautifulSoup

from gradviz_core.blocks.block import Block, Module, read_options
from gradviz_core.blocks.examples import METHODS, example_block
from gradviz_core.config.options import Options
from gradviz_core.config.settings import read_settings
from gradviz_core.errors import Place
from gradviz_core.pipeline.batch import build

SETUP = "import torch\nfrom torch import nn"


def block(root, body="", source="", page="index", line=0, **written):
    """A block whose body starts on the line after ``line``."""
    place = Place(str(root / f"{page}.rst"), line)
    options, given, problem = read_options([(k, v, place) for k, v in written.items()], Options())
    body = textwrap.dedent(body).lstrip("\n")
    return Block(place, page, (root / page).parent, source, body, line + 1, options, given, problem)


def run(root, blocks, pictures=True, **settings):
    return build(blocks, read_settings({"setup": SETUP, **settings}, root, root), pictures=pictures)


def run_cases(root, cases, pictures=True, start_method="auto", **options):
    """One batch for a module's cases, each a body or a (body, options) pair, so that torch loads once."""
    pairs = [case if isinstance(case, tuple) else (case, {}) for case in cases.values()]
    blocks = [block(root, body, **{**options, **more}) for body, more in pairs]
    return dict(zip(cases, run(root, blocks, pictures, start_method=start_method).results, strict=True))


def figures_of(root, source, chosen=None, **written):
    """By name, the block and the result of each class and function."""
    (root / "lib.py").write_text(source)
    settings = read_settings(written, root, root)
    blocks = {}
    for name, value in runpy.run_path(str(root / "lib.py"), run_name="lib").items():
        if getattr(value, "__module__", "") == "lib" and name[0] != "_" and name in (chosen or [name]):
            owners = [value, *(vars(value)[method] for method in METHODS if method in vars(value))]
            texts = [inspect.cleandoc(owner.__doc__ or "") for owner in owners]
            blocks[name] = example_block(
                f"lib.{name}", Module("lib"), name, texts, Place(""), "api", settings
            )
    results = build(list(blocks.values()), settings).results
    return dict(zip(blocks, zip(blocks.values(), results, strict=True), strict=True)), settings


def picture(result):
    assert result.problem is None, result.problem.text
    return BeautifulSoup(result.svg, "html.parser")


def named(result, kind):
    assert result.problem is None, result.problem.text
    return sorted(node.name for node in result.graph.nodes if node.kind == kind)
