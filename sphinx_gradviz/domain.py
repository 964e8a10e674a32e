"""Keeps every page's blocks in the environment, across parallel reads and incremental builds."""

from collections.abc import Set
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, cast

from docutils import nodes
from sphinx import addnodes
from sphinx.domains import Domain
from sphinx.environment import BuildEnvironment

from gradviz_core.blocks.block import Block
from gradviz_core.hashing import hash_own_code
from gradviz_core.pipeline.batch import Result, WorkerPools

from .nodes import gradviz_placeholder

Key = tuple[str, int]  # the page, and the block's number in it


class ListedBlock(NamedTuple):
    block: Block
    conditions: tuple[str, ...]  # of the only:: directives around it


def _conditions(node: nodes.Element) -> tuple[str, ...]:
    found = []
    while (node := node.parent) is not None:
        if isinstance(node, addnodes.only):
            found.append(node["expr"])
    return tuple(found)


def env_version() -> int:
    """Blocks are pickled, so pages are read again whenever the code that makes them changes."""
    core = hash_own_code(["blocks", "config", "errors"])
    host = hash_own_code(
        ["directive", "domain", "examples", "figure", "gallery", "nodes", "origin", "outputs"],
        Path(__file__).parent,
    )
    return int(core + host, 16)


class GradvizDomain(Domain):
    name = "gradviz"
    label = "Autograd graphs"
    initial_data: ClassVar[dict[str, Any]] = {"pages": {}, "documented": {}}

    def __init__(self, env: BuildEnvironment) -> None:
        super().__init__(env)
        # This build's. Only ``data`` is pickled.
        self.workers = WorkerPools()
        self.builder, self.medium = "", "text"
        self.results: dict[Key, Result] = {}
        self.fingerprints: dict[str, str] = {}
        self.stale: set[str] = set()  # the pages that we asked for, and that are not yet written

    @classmethod
    def of(cls, env: BuildEnvironment) -> "GradvizDomain":
        return cast(GradvizDomain, env.get_domain(cls.name))

    @property
    def pages(self) -> dict[str, dict[Key, ListedBlock]]:
        return cast(dict[str, dict[Key, ListedBlock]], self.data["pages"])

    @property
    def documented(self) -> dict[str, list[str]]:
        """The classes and functions of each page, if the "autodoc" setting is on."""
        return cast(dict[str, list[str]], self.data["documented"])

    def process_doc(self, env: BuildEnvironment, docname: str, document: nodes.document) -> None:
        # From the finished tree, because some extensions parse a directive and then throw it away.
        found = [node for node in document.findall(gradviz_placeholder) if "block" in node]
        if found:
            self.pages[docname] = {
                node["key"]: ListedBlock(node["block"], _conditions(node)) for node in found
            }

    def clear_doc(self, docname: str) -> None:
        self.pages.pop(docname, None)
        self.documented.pop(docname, None)

    def merge_domaindata(self, docnames: Set[str], otherdata: dict[str, Any]) -> None:
        for key in self.initial_data:
            self.data[key].update({name: found for name, found in otherdata[key].items() if name in docnames})

    def resolve_any_xref(self, *args: Any, **kwargs: Any) -> list[Any]:
        return []
