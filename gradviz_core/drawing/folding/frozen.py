"""Adding the module calls that fed the output but are not in its autograd graph.

Each outermost such call becomes one node, marked "frozen". Going through the forward pass in order, every
tensor gets its sources: the frozen calls, nodes and inputs that it came from, each with the reason why no
gradient goes back there. Loose operations only pass their sources on. Where such a tensor enters the graph or
a frozen call, there is an edge from each source.
"""

from collections import defaultdict
from collections.abc import Iterator, Set
from typing import Literal

from msgspec.structs import replace

from ...config.options import Options
from ...graph.model import Cut, Edge, ForwardPass, Graph, Node
from ...graph.op_names import is_shape_only
from ...graph.patterns import matching_calls
from .excerpt import without_inputs
from .hidden import without_hidden

_Source = tuple[Literal["call", "node", "input"], int]  # an index into the calls, the nodes or the tensors


def for_drawing(graph: Graph, options: Options) -> Graph:
    """As nodes alone, with the inputs and the frozen calls that the options ask for."""
    graph = graph if options.show_inputs else without_inputs(graph)
    if graph.forward and options.shows_frozen:
        graph = _Frozen(graph, graph.forward, options).graph()
    return without_hidden(without_forward_pass(graph), options.hide)


def without_forward_pass(graph: Graph) -> Graph:
    """Which would only tell equal layers apart."""
    if not graph.forward:
        return graph
    nodes = (node if node.forward_call is None else replace(node, forward_call=None) for node in graph.nodes)
    calls = (replace(call, module=None, inputs=(), outputs=()) for call in graph.calls or ())
    return replace(graph, nodes=tuple(nodes), calls=tuple(calls), forward=None, names=())


def _opened(graph: Graph, options: Options) -> set[int | None]:
    """The calls that get no frozen box: they have nodes, or the options ask for the modules in them."""
    calls = graph.calls or ()
    callers = {call.caller for call in calls}
    opened = {node.call for node in graph.nodes}
    for pattern in filter(None, (*options.expand, options.focus, *options.picked)):
        matches = matching_calls(pattern, calls)
        opened |= {calls[match].caller for match in matches}
        if pattern not in options.picked:
            opened |= matches & callers
    # A model with no graph at all would be a single box.
    has_operations = any(node.kind == "op" for node in graph.nodes)
    depth = options.depth if options.depth is not None else 0 if has_operations else 1
    # The only outermost module is the model, at level 0.
    levels: dict[int | None, int] = {None: -1 if sum(call.caller is None for call in calls) == 1 else 0}
    for index, call in enumerate(calls):
        levels[index] = levels[call.caller] + 1
        if levels[index] < depth and index in callers:
            opened.add(index)
    for index in reversed(range(len(calls))):
        if index in opened:
            opened.add(calls[index].caller)
    return opened


def _boxes(graph: Graph, opened: Set[int | None]) -> dict[int | None, int | None]:
    """For each call, the frozen call that holds it."""
    boxes: dict[int | None, int | None] = {None: None}
    for index, call in enumerate(graph.calls or ()):
        outer = boxes[call.caller]
        boxes[index] = outer if outer is not None or index in opened or call.gradient else index
    return boxes


class _Frozen:
    def __init__(self, graph: Graph, forward: ForwardPass, options: Options) -> None:
        self._graph, self._forward, self._nodes = graph, forward, list(graph.nodes)
        self._added: dict[_Source, int] = {}
        self._places: dict[tuple[int, int], int] = {}  # of a tensor among a node's arguments
        self._made: dict[int, list[int]] = defaultdict(list)  # by forward call: its nodes, in order
        for index in sorted(range(len(graph.nodes)), key=lambda index: graph.nodes[index].order or 0):
            if (number := graph.nodes[index].forward_call) is not None:
                self._made[number].append(index)
        # Without show-inputs, the node of an input is that of a saved tensor.
        ends = ((index, tensor.node) for index, tensor in enumerate(forward.tensors))
        self._node_of = {
            index: node for index, node in ends if node is not None and graph.nodes[node].kind != "saved"
        }
        self._box_of = _boxes(graph, _opened(graph, options))
        self._inside: dict[int, list[int]] = defaultdict(
            list
        )  # by frozen call: its forward calls, last first
        hidden = set[int]()  # in a node, such as a checkpoint's
        for index, call in reversed(list(enumerate(forward.calls))):
            if call.inside in hidden or call.inside in self._made:
                hidden.add(index)
            elif index not in self._made and (box := self._box_of[call.call]) is not None:
                self._inside[box].append(index)
        self._sources = self._find_sources(hidden, options.show_inputs)

    def _find_sources(self, hidden: Set[int], with_inputs: bool) -> list[dict[_Source, Cut]]:
        tensors, calls = self._forward.tensors, self._forward.calls
        sources: list[dict[_Source, Cut]] = [{} for _ in tensors]
        cuts = [tensor.cut for tensor in tensors]  # the nearest, at the tensor or further back
        for index, tensor in sorted(
            enumerate(tensors), key=lambda item: (not item[1].role, item[1].maker or 0)
        ):
            if tensor.maker is None:
                if index in self._node_of and tensor.parameter is None:
                    sources[index] = {("node", self._node_of[index]): ""}
                elif tensor.role == "input" and with_inputs:
                    sources[index] = {("input", index): ""}
            elif tensor.maker in self._made:
                sources[index] = {("node", self._made[tensor.maker][-1]): tensor.cut}
            elif tensor.maker not in hidden:
                call = calls[tensor.maker]
                earlier = [cuts[one] for one in call.inputs if cuts[one] and not tensors[one].requires_grad]
                cuts[index] = tensor.cut or min(earlier, key=lambda cut: cut == "integer", default="")
                if (box := self._box_of[call.call]) is not None:
                    sources[index] = {("call", box): cuts[index]}
                else:
                    sources[index] = _passed_on([sources[one] for one in call.inputs], tensor.cut)
        return sources

    def graph(self) -> Graph:
        edges: dict[tuple[int, int], Edge] = {}
        pending = list(self._entries())
        for tensor, head in pending:
            for source, cut in self._sources[tensor].items():
                if source[0] != "call" and "frozen" not in self._nodes[head].marks:
                    continue  # no module lies between, so that is for show-inputs to draw
                is_new = source not in self._added
                if (tail := self._node_for(source)) == head:
                    continue
                if is_new and source[0] == "call":
                    inside = (self._forward.calls[index] for index in self._inside[source[1]])
                    pending += [(one, tail) for call in inside for one in call.inputs]
                # A leaf or an input goes with the operation that uses it, wherever it came from.
                is_detached = self._nodes[head].kind in ("leaf", "input")
                shape = self._forward.tensors[tensor].shape
                edge = Edge(tail, head, "detach" if is_detached else "flow", shape, cut=cut or "constant")
                edges.setdefault((tail, head), replace(edge, place=self._places.get((tensor, head))))
        if not edges:
            return self._graph
        return replace(self._graph, nodes=self._in_order(), edges=(*self._graph.edges, *edges.values()))

    def _entries(self) -> Iterator[tuple[int, int]]:
        """Each tensor that enters the graph from outside, with the node that takes it."""
        tensors = self._forward.tensors
        for call, nodes in self._made.items():
            # Of a call with several operations, all that is sure is that its inputs reach the last.
            working = [node for node in nodes if not is_shape_only(self._nodes[node].name)]
            head, inputs = working[0] if len(working) == 1 else nodes[-1], self._forward.calls[call].inputs
            for at, index in enumerate(inputs):
                if not tensors[index].requires_grad and index not in self._node_of:
                    # linear() takes its bias last, and the node that it makes takes it first.
                    before = (
                        inputs[2:] if self._nodes[head].name.startswith("Addmm") and not at else inputs[:at]
                    )
                    self._places[index, head] = sum(tensors[one].requires_grad for one in before)
                    yield index, head
        yield from (end for end in self._node_of.items() if tensors[end[0]].maker not in self._made)

    def _node_for(self, source: _Source) -> int:
        (kind, index), forward = source, self._forward
        if kind != "node" and source not in self._added:
            self._added[source] = len(self._nodes)
            if kind == "input":
                self._nodes.append(Node("input", forward.tensors[index].name, forward.tensors[index].shape))
            else:
                call, last = (self._graph.calls or ())[index], self._inside[index][0]
                shape = forward.tensors[call.outputs[0]].shape if len(call.outputs) == 1 else None
                statement = forward.calls[last].statement
                line = None if statement is None else forward.statements[statement].line
                self._nodes.append(
                    Node("op", call.kind, shape, (), ("frozen",), index, 0, line, forward_call=last)
                )
        return self._added.get(source, index)

    def _in_order(self) -> tuple[Node, ...]:
        """With the frozen nodes numbered among the operations, by when their calls ended."""
        nodes, times, latest = self._nodes, {}, 0
        ran = [index for index, node in enumerate(self._graph.nodes) if node.order is not None]
        for index in sorted(ran, key=lambda index: nodes[index].order or 0):
            latest = times[index] = max(latest, nodes[index].forward_call or 0)
        times |= {
            index: nodes[index].forward_call or 0
            for index in self._added.values()
            if nodes[index].kind == "op"
        }
        order = {index: number for number, index in enumerate(sorted(times, key=times.__getitem__))}
        return tuple(replace(node, order=order[i]) if i in order else node for i, node in enumerate(nodes))


def _passed_on(inputs: list[dict[_Source, Cut]], cut: Cut) -> dict[_Source, Cut]:
    """A detach() or the like is nearer than any earlier reason. Frozen weights only add one."""
    found = [sources for sources in inputs if sources]
    if len(found) == 1 and not cut:
        return found[0]
    return {
        source: earlier if not cut or (cut == "frozen" and earlier) else cut
        for sources in found
        for source, earlier in sources.items()
    }
