"""The elements of an operation picture, with their traits."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter

from msgspec.structs import replace

from ...config.options import Options
from ...graph.alignment import Element
from ...graph.model import Edge, Graph, Node
from ...graph.op_names import is_shape_only
from ...graph.selection import with_inner_calls
from ...graph.traits import Traits
from ..facts.graph_index import GraphIndex
from ..folding.derived import origins_of
from .computation import Computation
from .module_traits import classes_of, modules_around, paths_of, setup_of, without_variable
from .node_traits import NodeTraits

_STAGES = {"leaf": 0, "input": 0, "saved": 0, "op": 2, "base": 3, "output": 3}  # an AccumulateGrad is 1


def telling_inputs(graphs: Sequence[Graph]) -> list[set[int]]:
    """Give the input nodes of each graph that not all the others have."""

    def key(node: Node) -> Hashable:
        return (
            without_variable(node.name),
            node.shape,
            node.marks,
            node.shape is None and node.values,
        )

    keys = [
        {at: key(node) for at, node in enumerate(graph.nodes) if node.kind == "input"} for graph in graphs
    ]
    common = set[Hashable].intersection(*(set(own.values()) for own in keys))
    return [{at for at in own if own[at] not in common} for own in keys]


def of_nodes(drawn: Graph, stored: Graph, options: Options) -> Computation:
    """Give an element for each node that is drawn.

    An AccumulateGrad counts as its leaf, and a saved tensor as none. The ``stored`` graph has what the drawn
    one leaves out, such as the numbers that an operation took.
    """
    reader = _Reader(drawn, stored, options)
    for index in _in_order(drawn, reader.index.into):
        reader.add(index)
    return reader.computation


class _Reader:
    def __init__(self, drawn: Graph, stored: Graph, options: Options) -> None:
        self.computation, self.index = Computation([], [], {}), GraphIndex(drawn)
        self._nodes, self._stored, self._origins = drawn.nodes, stored, origins_of(drawn)
        # An input that is not shown may still be there as a saved tensor.
        kinds = (node.kind for node in drawn.nodes)
        self._drawn_origins = {
            origin
            for origin, kind in zip(self._origins, kinds, strict=True)
            if isinstance(origin, int) and kind != "saved"
        }
        self._options = options
        self._node_traits, self._calls = NodeTraits(stored, options), stored.calls or ()
        self._paths, self._classes = paths_of(self._calls), classes_of(self._calls)
        self._modules = modules_around(stored)
        tensors = stored.forward.tensors if stored.forward else ()
        self._dtypes = {
            tensor.maker: tensor.dtype for tensor in reversed(tensors) if tensor.maker is not None
        }

    def add(self, index: int) -> None:
        node, (elements, traits, places) = self._nodes[index], self.computation
        edges = _in_argument_order(self.index.into[index])
        inputs = tuple(places[edge.tail] for edge in edges if edge.tail in places)
        if node.name == "AccumulateGrad" and inputs:
            places[index] = inputs[0]
        elif node.kind != "saved":
            places[index] = len(elements)
            elements.append(self._element(node, inputs))
            traits.append(self._traits(index))

    def _element(self, node: Node, inputs: tuple[int, ...]) -> Element:
        if node.kind in ("leaf", "input"):
            return Element("", (), node.name, None if node.shape is None else (node.kind, node.shape))
        class_name = "" if node.call is None else self._calls[node.call].kind
        return Element(
            node.name if node.kind == "op" else node.kind, inputs, self._paths[node.call], class_name
        )

    def _traits(self, index: int) -> Traits:
        node, origin = self._nodes[index], self._origins[index]
        is_frozen = (node.kind == "input" and node.shape is not None) or "no-graph" in node.marks
        is_source = node.kind in ("leaf", "input")
        traits = replace(
            self._node_traits.of([origin], origin) if isinstance(origin, int) else Traits(),
            shape=self._shape(index),
            dtype=self._dtype(index),
            modules=self._modules[node.call] if node.kind == "op" else (),
            names=without_variable(node.name)
            if is_source
            else (self._paths[node.call], self._classes[node.call]),
            arguments=self._arguments(index),
            frozen={0} if is_frozen else set(),
        )
        if self._options.show_grads:  # the box quotes the small factors of its rules
            factors = {name: value for name, value in node.factors if value.whole}
            traits = replace(traits, values={**traits.values, **factors})
        if "frozen" in node.marks and node.call is not None:
            return self._with_contents(traits, node.call)
        return traits

    def _shape(self, index: int) -> Hashable:
        """Give a node's shape. An operation's is on the edges that leave it."""
        node = self._nodes[index]
        if node.kind != "op" or "frozen" in node.marks:
            return node.shape
        return frozenset(edge.shape for edge in self.index.out[index])

    def _dtype(self, index: int) -> str:
        """Give a tensor's type, or that of the first result of the call that made an operation."""
        node, origin = self._nodes[index], self._origins[index]
        if node.kind != "op":
            return node.flags.dtype if node.flags else ""
        if not isinstance(origin, int) or is_shape_only(node.name):  # which may be that of an argument
            return ""
        call = self._stored.nodes[origin].forward_call
        return "" if call is None else self._dtypes.get(call, "")

    def _arguments(self, index: int) -> list[int | None]:
        """Give a node's arguments, with a None at the place of each input that is not drawn."""
        places, origin, edges = self.computation.places, self._origins[index], list(self.index.into[index])
        if isinstance(origin, int):
            stored = self._node_traits.index.into[origin]
            undrawn = (
                edge for edge in stored if edge.place is not None and edge.tail not in self._drawn_origins
            )
            edges += (replace(edge, tail=-1) for edge in undrawn)
        return [places.get(edge.tail) for edge in _in_argument_order(edges)]

    def _with_contents(self, traits: Traits, call: int) -> Traits:
        """Give the traits of a frozen call's box with the weights and the settings of all that is in it."""
        stored, calls = self._stored, self._calls
        inside = sorted(with_inner_calls(calls, {call}) - {call})
        weights = [stored.parameters[number].shape for number in calls[call].parameters]
        return replace(
            traits,
            shape=(traits.shape, *weights),
            operations={f"{place} {calls[at].kind}" for place, at in enumerate(inside)},
            attributes={
                (calls[at].name.removeprefix(calls[call].name), name): value
                for at in inside
                for name, value in setup_of(stored, calls[at]).settings
            },
        )


def _in_order(graph: Graph, flows: Mapping[int, list[Edge]]) -> Iterable[int]:
    """Give the nodes in the order of the run.

    An export has none, so there any will do that follows the edges.
    """
    nodes = graph.nodes
    ran = sorted(range(len(nodes)), key=lambda at: (nodes[at].kind != "op", nodes[at].order or 0))
    if all(node.order is not None or node.kind != "op" or node.name == "AccumulateGrad" for node in nodes):
        return sorted(
            ran, key=lambda at: 1 if nodes[at].name == "AccumulateGrad" else _STAGES[nodes[at].kind]
        )
    return TopologicalSorter({at: [edge.tail for edge in flows[at]] for at in ran}).static_order()


def _in_argument_order(edges: Sequence[Edge]) -> list[Edge]:
    ordered = [edge for edge in edges if edge.place is None]
    for edge in reversed(edges):
        if edge.place is not None:
            ordered.insert(edge.place, edge)
    return ordered
