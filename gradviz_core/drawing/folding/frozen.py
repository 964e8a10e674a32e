"""Adding the module calls that fed the output but are not in its autograd graph.

Each outermost such call becomes one node, marked "frozen". Going through the forward pass in order, every
tensor gets its sources: the frozen calls, nodes and inputs that it came from, each with the reason why no
gradient goes back there. Loose operations only pass their sources on. Where such a tensor enters the graph or
a frozen call, there is an edge from each source.
"""

from collections import defaultdict
from collections.abc import Iterator, Set
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ...config.options import Options
from ...graph.model import Cut, Edge, ForwardPass, Graph, Node
from ...graph.op_names import is_shape_only
from ...graph.selection import Selection
from ..flops.sums import added
from .cuts import cuts_of, nearer_cut
from .derived import Origin, origins_of, with_origins
from .excerpt import without_forward_pass, without_inputs
from .hidden import without_hidden
from .picks import Picks
from .the_model import model_call


class _Source(NamedTuple):
    kind: Literal["call", "node", "input"]
    number: int  # among the module calls, the nodes or the tensors


def as_nodes(graph: Graph, options: Options, picks: Picks) -> Graph:
    """Give the graph as nodes alone, with the inputs and the frozen calls that the options ask for."""
    if not options.show_inputs:
        graph = without_inputs(graph)
    if graph.forward and options.shows_frozen:
        frozen_call_of = _frozen_calls(graph, _opened(graph, options.depth, picks))
        graph = _Frozen(graph, graph.forward, frozen_call_of, options.show_inputs).graph()
    return without_hidden(without_forward_pass(graph), picks.hidden)


def _opened(graph: Graph, depth: int | None, picks: Picks) -> set[int | None]:
    """Give the calls that get no frozen box: they have nodes, or the options ask for the modules in them."""
    calls = graph.calls or ()
    callers = {call.caller for call in calls}
    opened = {node.call for node in graph.nodes}
    opened |= {calls[index].caller for index in (*picks.expanded, *picks.focused, *picks.picked.calls)}
    opened |= callers & {*picks.expanded, *picks.focused}
    if depth is None:
        # A model with no graph at all would be a single box.
        depth = 0 if any(node.kind == "op" for node in graph.nodes) else 1
    levels: dict[int | None, int] = {None: 0}
    model = model_call(calls)
    for index, call in enumerate(calls):
        levels[index] = 0 if index == model else levels[call.caller] + 1
        if levels[index] < depth and index in callers:
            opened.add(index)
    for index in reversed(range(len(calls))):
        if index in opened:
            opened.add(calls[index].caller)
    return opened


def _frozen_calls(graph: Graph, opened: Set[int | None]) -> dict[int | None, int | None]:
    """Give for each module call the frozen call that holds it, or None."""
    holders: dict[int | None, int | None] = {None: None}
    for index, call in enumerate(graph.calls or ()):
        outer = holders[call.caller]
        holders[index] = outer if outer is not None or index in opened or call.gradient else index
    return holders


class _Frozen:
    def __init__(
        self,
        graph: Graph,
        forward: ForwardPass,
        frozen_call_of: dict[int | None, int | None],
        with_inputs: bool,
    ) -> None:
        self._graph, self._forward, self._frozen_call_of = graph, forward, frozen_call_of
        self._nodes, self._origins = list(graph.nodes), list[Origin](origins_of(graph))
        self._added: dict[_Source, int] = {}
        self._places: dict[tuple[int, int], int] = {}  # of a tensor among a node's arguments
        self._made: dict[int, list[int]] = defaultdict(list)  # by forward call: its nodes, in order
        for index in sorted(range(len(graph.nodes)), key=lambda index: graph.nodes[index].order or 0):
            if (number := graph.nodes[index].forward_call) is not None:
                self._made[number].append(index)
        # Without show-inputs, the node of an input is that of a saved tensor.
        self._node_of = {
            index: tensor.node
            for index, tensor in enumerate(forward.tensors)
            if tensor.node is not None and graph.nodes[tensor.node].kind != "saved"
        }
        # By frozen call: its forward calls, the last first.
        self._inside: dict[int, list[int]] = defaultdict(list)
        in_nodes = set[int]()  # the forward calls that a node holds, as a checkpoint's does
        for index, call in reversed(list(enumerate(forward.calls))):
            if call.inside in in_nodes or call.inside in self._made:
                in_nodes.add(index)
            elif index not in self._made and (frozen_call := frozen_call_of[call.call]) is not None:
                self._inside[frozen_call].append(index)
        self._sources = self._find_sources(in_nodes, with_inputs) if self._inside else []

    def graph(self) -> Graph:
        """Give the graph with a node for each frozen call that leads to it."""
        if not self._inside:
            return self._graph
        edges: dict[tuple[int, int], Edge] = {}
        pending = list(self._entries())
        for tensor, head in pending:
            for source, cut in self._sources[tensor].items():
                if source.kind != "call" and "frozen" not in self._nodes[head].marks:
                    continue  # no module lies between, so that is for show-inputs to draw
                is_new = source not in self._added
                if (tail := self._node_for(source)) == head:
                    continue
                if is_new and source.kind == "call":
                    inside = (self._forward.calls[index] for index in self._inside[source.number])
                    pending += [(taken, tail) for call in inside for taken in call.inputs]
                # A leaf or an input goes with the operation that uses it, wherever it came from.
                is_detached = self._nodes[head].kind in ("leaf", "input")
                shape = self._forward.tensors[tensor].shape
                edge = Edge(tail, head, "detach" if is_detached else "flow", shape, cut=cut or "constant")
                edges.setdefault((tail, head), replace(edge, place=self._places.get((tensor, head))))
        if not edges:
            return self._graph
        graph = replace(self._graph, nodes=self._in_order(), edges=(*self._graph.edges, *edges.values()))
        return with_origins(graph, self._origins)

    def _find_sources(self, in_nodes: Set[int], with_inputs: bool) -> list[dict[_Source, Cut]]:
        tensors, calls, cuts = self._forward.tensors, self._forward.calls, cuts_of(self._forward)
        sources: list[dict[_Source, Cut]] = [{} for _ in tensors]
        for index in sorted(
            range(len(tensors)), key=lambda at: (not tensors[at].role, tensors[at].maker or 0)
        ):
            tensor = tensors[index]
            if tensor.maker is None:
                if index in self._node_of and tensor.parameter is None:
                    sources[index] = {_Source("node", self._node_of[index]): ""}
                elif tensor.role == "input" and with_inputs:
                    sources[index] = {_Source("input", index): ""}
            elif tensor.maker in self._made:
                sources[index] = {_Source("node", self._made[tensor.maker][-1]): tensor.cut}
            elif tensor.maker not in in_nodes:
                call = calls[tensor.maker]
                if (frozen_call := self._frozen_call_of[call.call]) is not None:
                    sources[index] = {_Source("call", frozen_call): cuts[index]}
                else:
                    sources[index] = _passed_on([sources[taken] for taken in call.inputs], tensor.cut)
        return sources

    def _entries(self) -> Iterator[tuple[int, int]]:
        """Give each tensor that enters the graph from outside, with the node that takes it."""
        tensors = self._forward.tensors
        for call, nodes in self._made.items():
            # Of a call with several operations, all that is sure is that its inputs reach the last.
            working = [node for node in nodes if not is_shape_only(self._nodes[node].name)]
            head, inputs = working[0] if len(working) == 1 else nodes[-1], self._forward.calls[call].inputs
            for place, index in enumerate(inputs):
                if not tensors[index].requires_grad and index not in self._node_of:
                    # linear() takes its bias last, and the node that it makes takes it first.
                    is_after_bias = place == 0 and self._nodes[head].name.startswith("Addmm")
                    before = inputs[2:] if is_after_bias else inputs[:place]
                    self._places[index, head] = sum(tensors[other].requires_grad for other in before)
                    yield index, head
        for index, node in self._node_of.items():
            if tensors[index].maker not in self._made:
                yield index, node

    def _node_for(self, source: _Source) -> int:
        """Give the node of a source. One for an input or a frozen call is added when it is first needed."""
        if source.kind == "node":
            return source.number
        if source not in self._added:
            self._added[source] = len(self._nodes)
            if source.kind == "input":
                tensor = self._forward.tensors[source.number]
                self._nodes.append(Node("input", tensor.name, tensor.shape))
                self._origins.append(Selection(tensors={source.number}))
            else:
                self._add_frozen_call(source.number)
        return self._added[source]

    def _add_frozen_call(self, index: int) -> None:
        forward, call, last = self._forward, (self._graph.calls or ())[index], self._inside[index][0]
        shape = forward.tensors[call.outputs[0]].shape if len(call.outputs) == 1 else None
        statement = forward.calls[last].statement
        line = None if statement is None else forward.statements[statement].line
        node = Node("op", call.kind, shape, (), ("frozen",), index, 0, line, forward_call=last)
        if costs := [flops for at in self._inside[index] if (flops := forward.calls[at].flops)]:
            node = replace(node, flops=added(costs))
        self._nodes.append(node)
        self._origins.append(
            Selection(forward_calls=set(self._inside[index]), parameters=set(call.parameters))
        )

    def _in_order(self) -> tuple[Node, ...]:
        """Give the nodes with the frozen ones numbered among the operations, by when their calls ended."""
        nodes, times, latest = self._nodes, {}, 0
        ran = [index for index, node in enumerate(self._graph.nodes) if node.order is not None]
        for index in sorted(ran, key=lambda index: nodes[index].order or 0):
            latest = times[index] = max(latest, nodes[index].forward_call or 0)
        for index in self._added.values():
            if nodes[index].kind == "op":
                times[index] = nodes[index].forward_call or 0
        order = {index: number for number, index in enumerate(sorted(times, key=times.__getitem__))}
        return tuple(replace(node, order=order[at]) if at in order else node for at, node in enumerate(nodes))


def _passed_on(inputs: list[dict[_Source, Cut]], cut: Cut) -> dict[_Source, Cut]:
    """Give the sources of a loose operation's result, from those of its inputs."""
    fed = [sources for sources in inputs if sources]
    if len(fed) == 1 and not cut:
        return fed[0]
    return {source: nearer_cut(cut, earlier) for sources in fed for source, earlier in sources.items()}
