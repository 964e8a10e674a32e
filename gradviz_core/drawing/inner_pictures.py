"""The pictures that folded boxes open, down to single operations.

A block of a model picture opens into a model picture. A layer is cut out as a graph of its own, stripped of
its path and its place in the run, and fitted like any other. Equal layers then give equal graphs, which share
one picture. Small ones are kept for the next figure too, since a site draws the same layers again and again.
"""

from collections.abc import Callable, Hashable

from msgspec.structs import replace

from ..config.options import Options
from ..graph.model import Call, Graph
from .fit import Fitted, Fitter
from .folding.excerpt import Excerpts
from .folding.frozen import without_forward_pass
from .folding.naming import shared_start
from .folding.regions import has_modules
from .folding.spans import Span
from .folding.stubs import Stub
from .layout.dot.graphviz_client import GraphvizClient, LayoutError
from .models.folding.detail import ModelChoice
from .models.folding.units import ModelUnits
from .scene.parts import Box

# In all the inner pictures of a figure. The outer ones come first, so the smallest boxes stay shut.
_MOST_BOXES = 1200
_MOST_OPERATIONS = 60  # a layer with more nodes opens into its forward calls first
_OUTER_ONLY = ("detail", "depth", "expand", "focus", "highlight", "notes", "expect", "legend")
_MOST_NODES_KEPT, _MOST_PICTURES_KEPT = 200, 100

# By the graph's repr, which unlike its equality tells 0.0 from -0.0.
Kept = dict[tuple[str, Options], Fitted]


def with_inner_pictures(main: Fitted, options: Options, graphviz: GraphvizClient, kept: Kept) -> list[Fitted]:
    """The main picture and then the inner ones, with each box that opens pointing at its own."""
    return _Pictures(main, Fitter(graphviz, _for_inner_pictures(options)), kept).all()


class _Pictures:
    def __init__(self, main: Fitted, fitter: Fitter, kept: Kept) -> None:
        self._found, self._fitter, self._kept, self._spent = [main], fitter, kept, 0
        self._numbers: dict[Hashable, int | None] = {}
        self._excerpts: dict[int, Excerpts] = {}  # by the id of a graph that a picture keeps alive

    def all(self) -> list[Fitted]:
        for number, fitted in enumerate(self._found):
            boxes = list(fitted.scene.boxes)
            for position, box in enumerate(boxes):
                if box.node is not None and box.role == "node" and box.kind in ("module", "op"):
                    boxes[position] = replace(
                        box, inner_picture=self._of_box(fitted, box, is_main=not number)
                    )
            self._found[number] = replace(fitted, scene=replace(fitted.scene, boxes=tuple(boxes)))
        return self._found

    def _of_box(self, fitted: Fitted, box: Box, *, is_main: bool) -> int | None:
        assert box.node is not None
        if not isinstance(fitted.choice, ModelChoice):
            folded = fitted.choice.folded
            members = [index for item in folded.nodes[box.node].items for index in item.steps[-1]]
            return self._of_nodes(folded.full, members, is_main) if box.kind == "module" else None
        folding, units, region = (
            fitted.folding,
            fitted.choice.folded.units,
            fitted.choice.folded.boxes[box.node].region,
        )
        assert folding
        assert region
        span = region.shown_step
        span = span.children[0] if span.kind == "step" and len(span.children) == 1 else span
        members = units.nodes_of(span)
        is_small = len(members) <= _MOST_OPERATIONS and not has_modules(span)
        if span.size > 1 and span is not fitted.choice.folded.root.shown and not (is_small and members):
            return self._added(self._key(units, span), lambda: self._fitter.inside(folding, span))
        is_several = sum(units.graph.nodes[index].kind in ("op", "leaf") for index in members) > 1
        opens = is_several or (box.kind == "module" and members)
        return self._of_nodes(units.graph, members, is_main) if opens else None

    def _key(self, units: ModelUnits, span: Span) -> Hashable:
        """Equal for blocks that would give the same picture."""
        options = self._fitter.options
        if options.show_values or options.show_grads or options.show_memory or options.show_flags:
            return span
        forward, inside = units.graph.forward, units.within(span)
        lines = (
            forward.statements[one.statement].line for one in inside if forward and one.statement is not None
        )
        shown = (unit for unit in inside if not unit.left_out)
        looks = (
            (u.shape, u.is_reached, u.variable, *((one.shape, one.cut) for one in u.inputs)) for u in shown
        )
        return span.token, span.variant, frozenset(lines), tuple(looks)

    def _of_nodes(self, graph: Graph, members: list[int], is_main: bool) -> int | None:
        if not is_main and len(members) >= sum(not isinstance(node, Stub) for node in graph.nodes):
            return None
        if self._spent > _MOST_BOXES and len(members) > 100:  # too costly even to look up
            return None
        if id(graph) not in self._excerpts:
            self._excerpts[id(graph)] = Excerpts(without_forward_pass(graph))
        part = _anonymous(self._excerpts[id(graph)].of(members, lambda _, enters: "in" if enters else "out"))
        if not self._fitter.options.shows_variables:  # they would only tell equal layers apart
            part = replace(part, nodes=tuple(replace(node, variables=()) for node in part.nodes))
        return self._added(part, lambda: self._opened(part))

    def _added(self, key: Hashable, draw: Callable[[], Fitted | None]) -> int | None:
        if key not in self._numbers:
            try:
                inner = draw() if self._spent <= _MOST_BOXES else None
            except LayoutError:
                inner = None
            self._numbers[key] = len(self._found) - 1 if inner else None
            if inner:
                self._spent += len(inner.scene.boxes)
                self._found.append(inner)
        return self._numbers[key]

    def _opened(self, graph: Graph) -> Fitted | None:
        key = (repr(graph), self._fitter.options) if len(graph.nodes) <= _MOST_NODES_KEPT else None
        inner = (key and self._kept.get(key)) or self._fitter.fit(graph)
        if len(self._kept) > _MOST_PICTURES_KEPT:
            self._kept.clear()
        if key:
            self._kept[key] = inner
        folds = [box for box in inner.scene.boxes if box.kind in ("op", "module")]
        return inner if len(folds) != 1 or folds[0].kind == "op" or inner.scene.outlines else None


def _for_inner_pictures(options: Options) -> Options:
    kept = {name: value for name, value in options.changed("drawing").items() if name not in _OUTER_ONLY}
    return Options(
        timeout=options.timeout, include_source=options.include_source, show_frozen=options.shows_frozen
    ).updated(kept)


def _anonymous(graph: Graph) -> Graph:
    """Without what tells one of several equal blocks from another: its path, and its place in the run."""
    calls = graph.calls or ()

    def path(call: int | None) -> list[int]:
        found = []
        while call is not None:
            found.append(call)
            call = calls[call].caller
        return found[::-1]

    paths = [
        path(call)
        for call in dict.fromkeys(n.call for n in graph.nodes if n.call is not None or n.order is not None)
    ]
    shared = shared_start(paths)
    prefix = f"{calls[shared[-1]].name}." if shared else ""
    gradient = calls[shared[-1]].gradient if shared else 0
    # A backward pass stays as the outermost call, so that its operations are still set apart.
    kept = shared[-1:] * bool(gradient) + sorted({call for found in paths for call in found[len(shared) :]})
    call_nr: dict[int | None, int] = {old: new for new, old in enumerate(kept)}
    order = {old: new for new, old in enumerate(sorted(n.order for n in graph.nodes if n.order is not None))}
    lines = list(dict.fromkeys(node.line for node in graph.nodes if node.line is not None))
    storages = list(dict.fromkeys(edge.storage for edge in graph.edges if edge.storage is not None))
    used = [node.parameter for node in graph.nodes if node.parameter is not None]
    parameters = list(dict.fromkeys([*used, *(number for call in kept for number in calls[call].parameters)]))
    line_nr, storage_nr, parameter_nr = (
        {old: new for new, old in enumerate(table)} for table in (lines, storages, parameters)
    )
    nodes = (
        replace(
            node,
            name=node.name if node.kind == "op" else node.name.removeprefix(prefix),
            call=call_nr.get(node.call),
            order=None if node.order is None else order[node.order],
            line=None if node.line is None else line_nr[node.line],
            parameter=None if node.parameter is None else parameter_nr[node.parameter],
        )
        for node in graph.nodes
    )
    edges = (
        edge if edge.storage is None else replace(edge, storage=storage_nr[edge.storage])
        for edge in graph.edges
    )
    inner = (
        Call("", gradient=1)
        if shared and old == shared[-1]
        else replace(
            calls[old],
            name=calls[old].name.removeprefix(prefix),
            caller=call_nr.get(calls[old].caller),
            parameters=tuple(parameter_nr[number] for number in calls[old].parameters),
        )
        for old in kept
    )
    return replace(
        graph,
        nodes=tuple(nodes),
        edges=tuple(edges),
        calls=tuple(inner),
        lines=tuple(graph.lines[old] for old in lines),
        storages=tuple(graph.storages[old] for old in storages),
        parameters=tuple(replace(graph.parameters[old], name="") for old in parameters),
        seed="",
    )
