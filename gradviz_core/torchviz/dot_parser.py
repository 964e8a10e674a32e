"""The statements of a DOT ``digraph``, which is not trusted.

Graphviz's own parser can crash, prints to stderr and is not thread-safe, and it forgets the order of the
edges and all but a node's last label. This one takes linear time and no recursion.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?:[\s;\u200b\ufeff]++|//[^\n]*+|\#[^\n]*+|/\*.*?\*/)*+
    (?: (?P<word>-?(?:[\w.]++|[^\x00-\x7f\s\u200b\ufeff…])++)  # an ellipsis marks a gap
      | (?P<sign>->|[][{}=,:+])
      | "(?P<quoted>(?:[^"\\]++|\\.)*+)"
      | (?P<html><(?:[^<>]++|<[^<>]*+>)*+>)
      | (?P<stray>.)
      | (?P<end>\Z) )""",
    re.VERBOSE | re.DOTALL,
)
_KEPT = {"label", "fillcolor", "dir", "style"}
_MAX_DEPTH = 100
_ENDS_EARLY = 'the graph is cut short: it ends before its closing "}"'


class DotError(Exception):
    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(cause)
        self.offset = offset


class DotStatement(NamedTuple):
    """A node, or an edge if it has a head."""

    name: str
    head: str | None
    attributes: dict[str, str]
    defaults: dict[str, str]
    offset: int


@dataclass(slots=True)
class _Scope:
    """The graph or a subgraph."""

    defaults: dict[str, dict[str, str]]
    nodes: dict[str, None]  # of a subgraph, which stands for all of them at the end of an edge
    ends: list[Collection[str]] = field(default_factory=list)  # of the edges of the statement under way
    offset: int = 0  # of that statement


class Parser:
    """A reader of the statements after the graph's opening brace.

    In the end, ``offset`` is that of the closing brace.
    """

    def __init__(self, text: str, start: int) -> None:
        self._matches = _TOKEN.finditer(text, start)
        self._kind = self._text = ""
        self.offset = start
        self._advance()

    def statements(self) -> Iterator[DotStatement]:
        scopes = [_Scope({"graph": {}, "node": {}, "edge": {}}, {})]
        named: dict[str, dict[str, None]] = {}  # a subgraph can be opened again
        while self._kind != "}" or len(scopes) > 1 or scopes[0].ends:
            scope = scopes[-1]
            keyword = self._text.lower() if self._kind == "word" else ""
            if not scope.ends:
                scope.offset = self.offset
            if keyword in scope.defaults and not scope.ends:
                self._advance()
                scope.defaults[keyword] = scope.defaults[keyword] | self._attributes()
            elif keyword == "subgraph" or self._kind == "{":
                if len(scopes) > _MAX_DEPTH:
                    raise DotError(f"subgraphs are nested over {_MAX_DEPTH} levels deep", self.offset)
                name = self._subgraph_name()
                scopes.append(_Scope(dict(scope.defaults), named.setdefault(name, {}) if name else {}))
            elif self._kind == "}" and not scope.ends:
                self._advance()
                scopes.pop()
                yield from self._after_end(scopes[-1], scope.nodes, is_subgraph=True)
            else:
                names = [self._node()]
                if not scope.ends and self._accept("="):  # an attribute of the graph
                    self._name()
                    continue
                while self._accept(","):
                    names.append(self._node())
                for outer in scopes[1:]:
                    outer.nodes.update(dict.fromkeys(names))
                yield from self._after_end(scope, names, is_subgraph=False)

    def _subgraph_name(self) -> str:
        name = ""
        if self._kind != "{":
            self._advance()
            name = "" if self._kind == "{" else self._name()
        if not self._accept("{"):
            raise self._unexpected('"{"')
        return name

    def _after_end(self, scope: _Scope, names: Collection[str], is_subgraph: bool) -> Iterator[DotStatement]:
        """Note one end of an edge, and give the statement's nodes or edges unless an arrow carries it on."""
        scope.ends.append(names)
        if self._accept("->"):
            return
        attributes = self._attributes()
        ends, scope.ends = scope.ends, []
        if len(ends) == 1 and not is_subgraph:
            for name in names:
                yield DotStatement(name, None, attributes, scope.defaults["node"], scope.offset)
        for tails, heads in pairwise(ends):
            if not heads:  # there are no edges, however many tails a subgraph has
                continue
            for tail in tails:
                for head in heads:
                    yield DotStatement(tail, head, attributes, scope.defaults["edge"], scope.offset)

    def _node(self) -> str:
        name = self._name()
        while self._accept(":"):  # a port
            self._name()
        return name

    def _attributes(self) -> dict[str, str]:
        attributes = {}
        while self._accept("["):
            while not self._accept("]"):
                key = self._name()
                if not self._accept("="):
                    raise self._unexpected('"="')
                value = self._name()
                if key in _KEPT:
                    attributes[key] = value
                self._accept(",")
        return attributes

    def _name(self) -> str:
        kind, text = self._kind, self._text
        if kind not in ("word", "quoted", "html"):
            raise self._unexpected("a name")
        self._advance()
        if kind != "quoted":
            return text
        parts = [text]
        while self._accept("+"):
            if self._kind != "quoted":
                raise self._unexpected("text in quotes")
            parts.append(self._text)
            self._advance()
        # The other escapes belong to labels. Splitting keeps "\\" from escaping what follows it.
        pieces = "".join(parts).split("\\\\")
        return "\\\\".join(piece.replace("\\\n", "").replace('\\"', '"') for piece in pieces)

    def _accept(self, sign: str) -> bool:
        if self._kind != sign:
            return False
        self._advance()
        return True

    def _advance(self) -> None:
        match = next(self._matches)
        group = match.lastgroup or ""
        self._text, self.offset = match[group], match.start(group)
        self._kind = self._text if group == "sign" else group
        if group == "end":
            raise DotError(_ENDS_EARLY, match.start())
        if group == "stray" and self._text == '"':
            raise DotError("the graph is cut short: a quotation mark is never closed", self.offset)

    def _unexpected(self, wanted: str) -> DotError:
        return DotError(
            f"the DOT is damaged: it has {quoted(self._text)} where {wanted} should be", self.offset
        )


def quoted(text: str) -> str:
    """Quote the text so that it is fit for a message in a terminal, whatever the file holds."""
    return f'"{repr(text[:40])[1:-1]}"'
