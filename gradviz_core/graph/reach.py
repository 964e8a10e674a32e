"""Where a gradient from the outputs goes: for certain, perhaps, or not.

torch's own operations pass it along every edge, but those on lists only from a result to its own inputs. A
custom Function may return None, unless its source shows that it does not, and compiled code has an edge for
what it detaches as well. A reentrant checkpoint has no node for what it ran, so the gradient is followed
through its forward calls. Any other Function that ran a module, or used a weight that it was not given, may
or may not run a pass of its own. What a backward pass was heard to do comes before all that.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cached_property
from typing import Literal

from .model import Edge, ForwardPass, Graph, Node
from .op_names import is_on_lists

# The forward calls whose insides are not recorded: compiled code, and a TorchScript module.
_UNSEEN = ("compiled", "flex_attention", "forward")
# A result is that of a node, with its number. A tensor is one that was reached by a call with no node.
_Place = tuple[Literal["node", "call", "tensor"], int] | tuple[Literal["result"], int, int]


class Reached(IntEnum):
    NO = 0
    PERHAPS = 1
    YES = 2


def most(answers: Iterable[Reached]) -> Reached:
    return max(answers, default=Reached.NO)


class Reach:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._forward = graph, graph.forward or ForwardPass()
        self._into: dict[int, list[Edge]] = defaultdict(list)
        for edge in graph.edges:
            if edge.kind == "flow" and graph.nodes[edge.tail].kind != "input":
                self._into[edge.head].append(edge)
        self._functions = [index for index, node in enumerate(graph.nodes) if "custom" in node.marks]
        edges = [edge for index in self._functions for edge in self._into[index]]
        self.is_known = bool(edges) and all(edge.carried is not None for edge in edges)
        self.reached_inside = frozenset(graph.reached_inside or ())  # the names of leaves
        self._made: dict[int, list[int]] = defaultdict(list)  # by call, with the nodes of those inside it
        for index, node in enumerate(graph.nodes):
            for call in self._around(node.forward_call):
                self._made[call].append(index)
        self._answers: dict[_Place, Reached] = {}
        self._spread()

    def node(self, index: int) -> Reached:
        return self._answers.get(("node", index), Reached.NO)

    def result(self, node: int, number: int) -> Reached:
        return self._answers.get(("result", node, number), Reached.NO)

    def call(self, index: int) -> Reached:
        """Give the answer for a forward call."""
        return self._answers.get(("call", index), Reached.NO)

    def module_call(self, index: int) -> Reached:
        return self._module_calls.get(index, Reached.NO)

    def past_the_graph(self, tensor: int) -> Reached:
        """Give the answer for a tensor of the forward pass, by way of calls that have no node."""
        return self._answers.get(("tensor", tensor), Reached.NO)

    def through_nodes(self, index: int) -> Reached:
        """Give the best answer among the calls with nodes that took a tensor of the forward pass."""
        tensor = self._forward.tensors[index]
        if not tensor.requires_grad:
            return Reached.NO
        calls = self._forward.calls
        users = (at for at in self._made if index in calls[at].inputs and not self._is_followed(at))
        return most([*map(self.call, users), Reached.NO if tensor.node is None else self.node(tensor.node)])

    @cached_property
    def hides_operations(self) -> bool:
        """Say whether the gradient may pass through code of which no calls are recorded."""
        hiding = ("compiled",) if self._graph.forward else ("compiled", "checkpoint")
        marks = (mark for at in self._functions if self.node(at) for mark in self._graph.nodes[at].marks)
        return any(mark in hiding for mark in marks) or any(map(self.call, self._unseen))

    @cached_property
    def hides_leaves(self) -> bool:
        """Say whether a pass inside a Function may reach leaves of which the graph knows nothing."""
        if self.is_known:
            return False
        nodes = self._graph.nodes
        unrecorded = (at for at in self._functions if nodes[at].forward_call is None)
        return any(self.node(at) and "compiled" not in nodes[at].marks for at in unrecorded) or any(
            self.call(at) for at in self._unseen if at not in self._made
        )

    @cached_property
    def has_calls_without_nodes(self) -> bool:
        return any(place[0] == "call" and place[1] not in self._made for place in self._answers)

    @cached_property
    def _unseen(self) -> list[int]:
        return [index for index, call in enumerate(self._forward.calls) if call.name in _UNSEEN]

    @cached_property
    def _module_calls(self) -> dict[int, Reached]:
        graph, answers = self._graph, dict[int, Reached]()
        innermost = [(node.call, self.node(at)) for at, node in enumerate(graph.nodes) if node.kind == "op"]
        innermost += [(call.call, self.call(at)) for at, call in enumerate(self._forward.calls)]
        for call, answer in innermost:
            while call is not None and answers.get(call, Reached.NO) < answer:
                answers[call] = answer
                call = (graph.calls or ())[call].caller
        return answers

    def _spread(self) -> None:
        """Follow the certain ways first, and then the others from wherever those led."""
        pending: dict[Reached, list[_Place]] = {Reached.YES: list(self._starts()), Reached.PERHAPS: []}
        # A Function that gets no gradient is given zeros, unless it has asked not to be.
        if not self.is_known:
            pending[Reached.PERHAPS] += (("node", index) for index in self._functions)
        for answer, places in pending.items():
            while places:
                if (place := places.pop()) not in self._answers:
                    self._answers[place] = answer
                    for further, way in self._ways_from(place):
                        pending[min(answer, way)].append(further)

    def _starts(self) -> Iterator[_Place]:
        nodes = self._graph.nodes
        used = {edge.tail for edges in self._into.values() for edge in edges}
        for index, node in enumerate(nodes):
            if _is_end(node, index in used) or (node.kind == "leaf" and node.name in self.reached_inside):
                yield "node", index
        # A Function that gets no gradient is given zeros, and passes those on.
        for index in self._functions:
            for edge in self._into[index]:
                if edge.carried:
                    yield _result(edge)
                    if (call := nodes[index].forward_call) is not None:
                        yield "call", call

    def _ways_from(self, place: _Place) -> Iterable[tuple[_Place, Reached]]:
        if place[0] == "result":
            own = (edge for edge in self._into.get(place[1], ()) if edge.for_result == place[2])
            return ((further, Reached.YES) for further in (("node", place[1]), *map(_result, own)))
        if place[0] == "node":
            return self._from_node(place[1])
        if place[0] == "call":
            return self._from_call(place[1])
        ways = [(further, Reached.YES) for further in self._from_tensor(place[1])]
        # It is not known which of a node's results the tensor is.
        edges = (
            edge for further, _ in ways if further[0] == "node" for edge in self._into.get(further[1], ())
        )
        return ways + [(_result(edge), Reached.PERHAPS) for edge in edges if edge.for_result is not None]

    def _from_node(self, index: int) -> Iterator[tuple[_Place, Reached]]:
        node = self._graph.nodes[index]
        for call in self._around(node.forward_call):
            yield ("call", call), Reached.YES
        is_followed = node.forward_call is not None and self._is_followed(node.forward_call)
        is_sure = not {"custom", "compiled", "checkpoint"} & set(node.marks) and not is_on_lists(node.name)
        for edge in self._into.get(index, ()):
            is_settled = edge.carried is not None or edge.returned is False or edge.for_result is not None
            if not is_settled and not (is_followed and edge in self._argument_edges):
                yield _result(edge), Reached.YES if is_sure or edge.returned else Reached.PERHAPS

    def _from_call(self, index: int) -> Iterator[tuple[_Place, Reached]]:
        call = self._forward.calls[index]
        inputs = [tensor for tensor in call.inputs if self.learns[tensor]]
        results = [tensor for tensor in inputs if self._is_made_inside(tensor, index)]
        if self._is_followed(index):
            yield from ((("tensor", tensor), Reached.YES) for tensor in results)
            return
        if self._may_run_a_pass(index):
            yield from ((("tensor", tensor), Reached.PERHAPS) for tensor in results)
        if index not in self._made:
            way = Reached.PERHAPS if call.kind or call.name in _UNSEEN else Reached.YES
            yield from ((("tensor", tensor), way) for tensor in inputs if tensor not in results)

    def _from_tensor(self, index: int) -> Iterator[_Place]:
        tensor = self._forward.tensors[index]
        if tensor.maker is not None and tensor.maker not in self._made:
            if tensor.cut not in ("detach", "no_grad") and not self._was_passed_over(tensor.maker):
                yield "call", tensor.maker
        elif self.is_known:  # the edges and the names of leaves tell the rest
            return
        elif edges := self._edges_of_arguments.get(index):
            yield from map(_result, edges)
        elif tensor.maker is not None:
            yield "node", max(self._made[tensor.maker], key=lambda at: self._graph.nodes[at].order or 0)
        elif tensor.node is not None:
            yield "node", tensor.node

    def _is_followed(self, call: int) -> bool:
        return self._forward.calls[call].kind == "checkpoint"

    def _may_run_a_pass(self, call: int) -> bool:
        has_run_none = self.is_known and self._graph.reached_inside is None
        return not has_run_none and call in self._functions_with_more

    def _was_passed_over(self, call: int) -> bool:
        """Say whether a call with no node took a leaf that the passes inside Functions did not reach."""
        tensors = (self._forward.tensors[index] for index in self._forward.calls[call].inputs)
        return (
            self.is_known
            and not self._forward.calls[call].kind
            and any(
                tensor.name and tensor.name not in self.reached_inside
                for tensor in tensors
                if tensor.parameter is not None and tensor.requires_grad
            )
        )

    @cached_property
    def _functions_with_more(self) -> set[int]:
        """Give the Functions that ran a module or unseen code, or used what learns and has no edge."""
        calls, functions = self._forward.calls, set[int]()
        with_nodes = {self._graph.nodes[index].forward_call for index in self._functions}
        for call in calls:
            for outer in self._around(call.inside):
                if not calls[outer].kind and outer not in with_nodes:
                    continue
                has_more = any(
                    self.learns[tensor]
                    and not self._is_made_inside(tensor, outer)
                    and not self._is_argument(tensor, outer)
                    for tensor in call.inputs
                )
                if has_more or call.call != calls[outer].call or call.name in _UNSEEN:
                    functions.add(outer)
        return functions

    def _is_argument(self, tensor: int, function: int) -> bool:
        """Say whether autograd knows that the Function took the tensor. It does not look into lists."""
        is_given = tensor in self._forward.calls[function].inputs
        return is_given and (function not in self._made or tensor in self._edges_of_arguments)

    @cached_property
    def _edges_of_arguments(self) -> dict[int, list[Edge]]:
        """Give for each tensor that a Function was given the edges into its node that it may be."""
        nodes, edges = self._graph.nodes, defaultdict[int, list[Edge]](list)
        for index in self._functions:
            if (call := nodes[index].forward_call) is None:
                continue
            by_source: dict[tuple[str, int | None], list[Edge]] = defaultdict(list)
            for edge in self._into[index]:
                for maker in self._around(nodes[edge.tail].forward_call):
                    by_source["call", maker].append(edge)
                if nodes[edge.tail].name == "AccumulateGrad":
                    for leaf in self._into[edge.tail]:
                        by_source["node", leaf.tail].append(edge)
            for number in self._forward.calls[call].inputs:
                tensor = self._forward.tensors[number]
                source = ("node", tensor.node) if tensor.maker is None else ("call", tensor.maker)
                if source in by_source:
                    edges[number] += by_source[source]
        return dict(edges)

    @cached_property
    def _argument_edges(self) -> set[Edge]:
        return {edge for edges in self._edges_of_arguments.values() for edge in edges}

    @cached_property
    def learns(self) -> list[bool]:
        """Give for each tensor whether it requires grad, or would if its Function ran again with a graph."""
        calls, tensors = self._forward.calls, self._forward.tensors
        learns = [tensor.requires_grad for tensor in tensors]
        made = ((tensor.maker, index) for index, tensor in enumerate(tensors) if tensor.maker is not None)
        for maker, index in sorted(made):
            call, tensor = calls[maker], tensors[index]
            if call.inside is None or tensor.requires_grad or tensor.cut in ("detach", "no_grad"):
                continue
            if "float" in tensor.dtype or "complex" in tensor.dtype:
                given = (at for at in call.inputs if not self._is_made_inside(at, maker))
                learns[index] = call.name in _UNSEEN or any(learns[at] for at in given)
        return learns

    def _is_made_inside(self, tensor: int, call: int) -> bool:
        maker = self._forward.tensors[tensor].maker
        return maker is not None and call in self._around(self._forward.calls[maker].inside)

    def _around(self, call: int | None) -> Iterator[int]:
        """Give a forward call, and then those that it ran inside."""
        while call is not None:
            yield call
            call = self._forward.calls[call].inside


def _result(edge: Edge) -> _Place:
    return "result", edge.tail, edge.output_nr or 0


def _is_end(node: Node, is_used: bool) -> bool:
    """Say whether a backward pass may start at the node. An export may have no box for its output."""
    if node.kind in ("input", "saved") or "no-graph" in node.marks:
        return False
    return node.kind == "output" or "output" in node.marks or not is_used
