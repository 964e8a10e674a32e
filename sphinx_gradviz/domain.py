"""Every page's blocks, kept in the environment across parallel reads and incremental builds."""

from collections.abc import Set
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, cast

from docutils import nodes
from sphinx import addnodes
from sphinx.builders import Builder
from sphinx.domains import Domain
from sphinx.environment import BuildEnvironment
from sphinx.ext.ifconfig import ifconfig
from sphinx.roles import XRefRole

from gradviz_core.blocks.block import Block
from gradviz_core.hashing import hash_own_code
from gradviz_core.pipeline.batch import Result, WorkerPools

from .links import NodeLinks, PageLink, links_in
from .nodes import Key, gradviz_placeholder


class ListedBlock(NamedTuple):
    block: Block
    conditions: tuple[str, ...]  # of the only:: directives around it
    config_conditions: tuple[str, ...]  # of the ifconfig:: directives
    figure_id: str


def _conditions(node: nodes.Element, kind: type[nodes.Element]) -> tuple[str, ...]:
    conditions = []
    while (node := node.parent) is not None:
        if isinstance(node, kind):
            conditions.append(node["expr"])
    return tuple(conditions)


def _figure_id(node: gradviz_placeholder) -> str:
    """Give the id of a named block's figure.

    Under "nofigs" there is no figure, and the name stands in, so that a link can be told so.
    """
    name: str = node["block"].options.name
    if name and isinstance(node.parent, nodes.figure):
        return next(iter(node.parent["ids"]), "")
    return name


def env_version() -> int:
    """Give a hash of the code that makes blocks.

    They are pickled, so pages are read again whenever that changes.
    """
    core = hash_own_code(["blocks", "config", "errors", "pipeline/links"])
    host = hash_own_code(
        ["directive", "domain", "examples", "figure", "gallery", "links", "nodes", "origin", "outputs"],
        Path(__file__).parent,
    )
    return int(core + host, 16)


class GradvizDomain(Domain):
    name = "gradviz"
    label = "Autograd graphs"
    initial_data: ClassVar[dict[str, Any]] = {"pages": {}, "documented": {}, "links": {}}
    roles = {"node": XRefRole(innernodeclass=nodes.inline)}  # noqa: RUF012 (as in the base class)

    def __init__(self, env: BuildEnvironment) -> None:
        super().__init__(env)
        # This build's. Only ``data`` is pickled.
        self.workers = WorkerPools()
        self.builder, self.medium = "", "text"
        self.results: dict[Key, Result] = {}
        self.links = NodeLinks({}, {})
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
        """Give the classes and functions of each page, if the "autodoc" setting is on."""
        return cast(dict[str, list[str]], self.data["documented"])

    @property
    def written_links(self) -> dict[str, list[PageLink]]:
        return cast(dict[str, list[PageLink]], self.data["links"])

    def process_doc(self, env: BuildEnvironment, docname: str, document: nodes.document) -> None:
        # From the finished tree, because some extensions parse a directive and then throw it away.
        placeholders = [node for node in document.findall(gradviz_placeholder) if "block" in node]
        if placeholders:
            self.pages[docname] = {
                node["key"]: ListedBlock(
                    node["block"],
                    _conditions(node, addnodes.only),
                    _conditions(node, ifconfig),
                    _figure_id(node),
                )
                for node in placeholders
            }
        if links := list(links_in(document)):
            self.written_links[docname] = links

    def gather_links(self) -> None:
        """Match the links with the figures, once all pages are read."""
        listed = (item for page in sorted(self.pages) for item in self.pages[page].items())
        figures = {
            nodes.fully_normalize_name(listed_block.block.options.name): (key, listed_block.figure_id)
            for key, listed_block in listed
            if listed_block.figure_id
        }
        self.links = NodeLinks(self.written_links, figures)

    def clear_doc(self, docname: str) -> None:
        for key in self.initial_data:
            self.data[key].pop(docname, None)

    def merge_domaindata(self, docnames: Set[str], otherdata: dict[str, Any]) -> None:
        for key in self.initial_data:
            self.data[key].update(
                {name: theirs for name, theirs in otherdata[key].items() if name in docnames}
            )

    def resolve_xref(
        self,
        env: BuildEnvironment,
        fromdocname: str,
        builder: Builder,
        typ: str,
        target: str,
        node: addnodes.pending_xref,
        contnode: nodes.Element,
    ) -> nodes.reference | None:
        return self.links.reference(builder, fromdocname, target, contnode, self.medium == "inline")

    def resolve_any_xref(
        self,
        env: BuildEnvironment,
        fromdocname: str,
        builder: Builder,
        target: str,
        node: addnodes.pending_xref,
        contnode: nodes.Element,
    ) -> list[tuple[str, nodes.reference]]:
        """Resolve one of MyST's own links, which it asks for in this way."""
        reference = self.resolve_xref(env, fromdocname, builder, "node", target, node, contnode)
        return [("gradviz:node", reference)] if reference and node["reftype"] == "myst" else []
