"""Imports run one way: hosts -> build -> the rest -> graph."""

import ast
import graphlib
import importlib.util

import gradviz_core
from gradviz_core.drawing.palette import light_colours
from gradviz_core.options import OPTIONS
from gradviz_core.settings import SETTINGS
from sites import REPOSITORY

FILES = {
    ".".join(path.relative_to(REPOSITORY).with_suffix("").parts): path
    for package in ("gradviz_core", "mkdocs_gradviz", "sphinx_gradviz")
    for path in (REPOSITORY / package).rglob("*.py")
}
HOSTS = ("mkdocs_gradviz.", "sphinx_gradviz.")


def imports_of(module):
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name(
                "." * node.level + (node.module or ""), module.rpartition(".")[0]
            )
            yield from (f"{base}.{a.name}" if f"{base}.{a.name}" in FILES else base for a in node.names)


IMPORTS = {module: set(imports_of(module)) for module in FILES}


def importers(prefix):
    return {m for m, found in IMPORTS.items() if any(f"{name}.".startswith(f"{prefix}.") for name in found)}


def outside(modules, package):
    return {module for module in modules if not module.startswith(package)}


def test_there_is_no_cycle():
    order = list(graphlib.TopologicalSorter(IMPORTS).static_order())
    assert (
        order.index("gradviz_core.graph")
        < order.index("gradviz_core.build")
        < order.index("sphinx_gradviz.batch")
    )


def test_the_graph_depends_on_nothing():
    assert IMPORTS["gradviz_core.graph"] == {"dataclasses", "typing"}


def test_only_the_worker_imports_torch():
    assert importers("torch")
    assert outside(importers("torch"), "gradviz_core.worker.") == set()
    # These two run in a process that has torch already.
    live = {"gradviz_core.digraph", "gradviz_core.interactive"}
    assert outside(importers("gradviz_core.worker"), "gradviz_core.worker.") == live


def test_the_core_knows_no_host():
    for host in ("sphinx", "docutils", "sphinx_gradviz"):
        assert outside(importers(host), "sphinx_gradviz.") == set()
    for host in ("markdown", "mkdocs_gradviz"):
        assert outside(importers(host), "mkdocs_gradviz.") == set()
    assert importers("mkdocs") == {"mkdocs_gradviz.plugin"}  # Zensical comes without it


def test_hosts_come_in_through_build():
    assert outside(importers("gradviz_core.build"), HOSTS) == {"gradviz_core.cli"}
    used = {name for m, found in IMPORTS.items() if m.startswith(HOSTS) for name in found}
    allowed = {"build", "hashing", "markup", "options", "problem", "settings", "snippet", "textfile"}
    assert {name.split(".", 1)[1] for name in used if name.startswith("gradviz_core.")} <= allowed


def test_the_public_surface():
    """Names may be added here, never taken away."""
    assert gradviz_core.__all__ == ["draw", "make_dot"]
    assert " ".join(SETTINGS) == "setup defaults path execute cache_dir jobs memory_limit dot"
    assert " ".join(OPTIONS) == (
        "output context seed timeout depends start-after end-before allow-empty "
        "include-source nofigs caption name alt align width class "
        "show-attrs show-saved max-attr-chars show-inputs show-values show-grads show-flags show-memory "
        "detail depth expand focus direction arrows labels highlight legend theme"
    )


def test_the_manual_lists_every_colour():
    manual = (REPOSITORY / "docs/styling.rst").read_text()
    assert [name for name in light_colours() if f"``--gradviz-{name}``" not in manual] == []
