"""The traits that autograd's nodes give an element, in either kind of picture."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from ...config.options import Options
from ...graph.model import Edge, Graph, Node, Summary
from ...graph.op_names import is_shape_only
from ...graph.traits import Traits
from ..facts.attributes import is_bookkeeping, is_placeholder
from ..facts.graph_index import GraphIndex
from ..flops.sums import of_nodes


def number_of(node: Node) -> str:
    """Give the number that an input is, or nothing for any other node."""
    is_number = node.kind == "input" and node.shape is None
    return "".join(value.text for value in node.values if value) if is_number else ""


class NodeTraits:
    def __init__(self, graph: Graph, options: Options) -> None:
        self.index, self._nodes, self._options = GraphIndex(graph), graph.nodes, options

    def of(self, members: Sequence[int], face: int | None) -> Traits:
        """Give the traits of the element that has these nodes. The ``face`` gives its result."""
        nodes, options = self._nodes, self._options
        operations = [at for at in members if nodes[at].kind == "op" and nodes[at].name != "AccumulateGrad"]
        operations.sort(key=lambda at: nodes[at].order or 0)
        entering = [edge for at in operations for edge in self.index.into[at]]
        traits = Traits(
            results=tuple(edge.output_nr for edge in entering if edge.output_nr is not None),
            numbers=tuple(filter(None, (number_of(nodes[edge.tail]) for edge in entering))),
            operations={nodes[at].name for at in operations if not is_shape_only(nodes[at].name)},
            attributes=self._attributes(operations),
            saved=self._saved(edge for at in members for edge in self.index.saved_by[at]),
            kept_bytes=self.index.kept_bytes(members) if options.show_memory else 0,
            flops=of_nodes(map(nodes.__getitem__, members)).total if options.show_flops else 0,
        )
        if face is None:
            return traits
        node = nodes[face]
        return replace(
            traits,
            own_number=number_of(node),
            values=_known(enumerate(node.values)) if options.show_values and not number_of(node) else {},
            gradients=_known(self._gradients(members, face)) if options.show_grads else {},
            flags=node.flags if options.show_flags else None,
        )

    def _attributes(self, operations: Sequence[int]) -> dict[tuple[str, str], str]:
        """Give the attributes of these nodes.

        Of several with one name, only the last counts, since a frozen weight leaves out some of the first.
        A reshape counts only where there is nothing else.
        """
        nodes = [self._nodes[at] for at in operations]
        working = [node for node in nodes if not is_shape_only(node.name)]
        return {
            (node.name, name): value
            for node in working or nodes
            for name, value in node.attrs
            if not is_placeholder(value) and (self._options.show_attrs or not is_bookkeeping(name))
        }

    def _saved(self, edges: Iterable[Edge]) -> Hashable:
        """Give what stays in memory. A checkpoint leaves that to a hook."""
        if self._options.show_saved:
            return frozenset((edge.slot, edge.state) for edge in edges)
        return frozenset((edge.slot, edge.state == "hooked") for edge in edges)

    def _gradients(self, members: Sequence[int], face: int) -> Iterator[tuple[Hashable, Summary | None]]:
        """Give the gradients of an element's results and of its weights, each with its role."""
        yield "total", _as_shown(self._nodes[face].grad)
        yield ".grad", _as_shown(self._nodes[face].held or self._nodes[face].grad)
        uses = self.index.out[face]
        for place, edge in enumerate(uses):
            yield (
                (len(uses), edge.output_nr, 0 if edge.output_nr is not None else place),
                _as_shown(edge.grad),
            )
        for leaf in self.index.leaves(at for at in members if at != face):
            yield (leaf.name.rpartition(".")[2], leaf.shape), _as_shown(leaf.grad)
            yield (leaf.name.rpartition(".")[2], leaf.shape, ".grad"), _as_shown(leaf.held or leaf.grad)


def _as_shown(gradient: Summary | None) -> Summary | None:
    """Give a large gradient as its norm alone. Its mean is not shown, and is often only rounding."""
    return gradient if not gradient or gradient.whole else replace(gradient, text="")


def _known(summaries: Iterable[tuple[Hashable, Summary | None]]) -> dict[Hashable, Summary]:
    return {role: summary for role, summary in summaries if summary}
