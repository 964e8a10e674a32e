"""Units from the recorded forward pass: one for each call, with the nodes that it made."""

from collections import defaultdict

from ....graph.model import Cut, ForwardPass, Graph, Parameter
from ....graph.op_names import is_shape_only
from ...folding.layer_kinds import is_reshape, plain_name
from .units import MOST_LEAVES, Argument, ModelUnits, Unit

_HIDING = ("custom", "checkpoint", "compiled")
_VAGUE_CUTS = ("constant", "integer")
_CONSTANT = Argument()


def is_complete(graph: Graph) -> bool:
    """Whether the forward pass accounts for every operation. A view can get its node later."""
    if not graph.forward or "forward" in graph.gaps:
        return False
    ends = {tensor.node for tensor in graph.forward.tensors}
    return all(
        node.forward_call is not None or node.name == "AccumulateGrad" or is_shape_only(node.name)
        if node.kind == "op"
        else node.kind != "output" or index in ends
        for index, node in enumerate(graph.nodes)
    )


def add_forward_pass(units: ModelUnits, forward: ForwardPass, *, frozen: bool, constants: bool) -> None:
    """Without ``frozen``, the calls that are not in the autograd graph count as constants.

    With ``constants``, those that are used outside any module are inputs too.
    """
    _Reader(units, forward, frozen).read(constants)


class _Reader:
    def __init__(self, units: ModelUnits, forward: ForwardPass, frozen: bool) -> None:
        self._units, self._forward, self._frozen = units, forward, frozen
        self._tensors, self._calls, self._nodes = forward.tensors, forward.calls, units.graph.nodes
        self._arguments: dict[int, Argument] = {}  # by tensor
        self._constants: dict[int, list[Argument]] = defaultdict(list)  # by call
        self._results: dict[int | None, list[int]] = defaultdict(list)  # by call
        for index, tensor in enumerate(forward.tensors):
            self._results[tensor.maker].append(index)
        # A custom Function is one unit, whatever it calls. A checkpoint shows what it ran.
        self._hosts = list(range(len(forward.calls)))
        for index, call in reversed(list(enumerate(forward.calls))):
            if call.inside is not None and (
                self._hosts[call.inside] != call.inside or not self._shows(call.inside)
            ):
                self._hosts[index] = self._hosts[call.inside]

    def _shows(self, call: int) -> bool:
        return "Checkpoint" in self._calls[call].name

    def read(self, constants: bool) -> None:
        tensors, boxed = self._tensors, self._boxed_leaves()
        held = self._held_nodes(boxed)
        for index, tensor in enumerate(tensors):
            if tensor.maker is None:
                (self._add_leaf if index in boxed else self._add_source)(index, held)
        if constants:
            self._add_constants(held)
        taken: dict[int, list[int]] = defaultdict(list)
        for index, call in enumerate(self._calls):
            host = self._hosts[index]
            for one in call.inputs:
                if (maker := tensors[one].maker) is None or self._hosts[maker] != host:
                    taken[host].append(one)
            if host == index:
                self._add_call(index, taken.pop(index, []), held.pop(("call", index), []))
        for index, tensor in enumerate(tensors):
            if tensor.node is not None and (node := self._nodes[tensor.node]).kind == "output":
                unit = Unit("output", node.name, node.shape, held.pop(("node", tensor.node), []), tensor.node)
                self._units.add(unit, [self._arguments.get(index, _CONSTANT)])
        for unit in self._units.sequence[-1:]:
            unit.nodes += (index for rest in held.values() for index in rest)

    def _boxed_leaves(self) -> set[int]:
        """The leaves that belong to no module, and the parameters that a module other than their own uses."""
        tensors, calls = self._tensors, self._units.calls
        owned = {number for call in calls for number in call.parameters}
        ends = ((index, tensors[index].node) for index in self._results[None])
        leaves = {index for index, node in ends if node is not None and self._nodes[node].kind == "leaf"}
        boxed = {index for index in leaves if tensors[index].parameter not in owned}
        viewed = {index: index for index, tensor in enumerate(tensors) if tensor.parameter in owned}
        borrowed = set()
        for index, call in enumerate(self._calls):
            if is_reshape(call.name) and len(call.inputs) == 1 and call.inputs[0] in viewed:
                viewed |= dict.fromkeys(self._results[index], viewed[call.inputs[0]])
            elif call.call is not None and calls[call.call].parameters:
                used = (viewed[one] for one in call.inputs if one in viewed)
                borrowed |= {one for one in used if tensors[one].parameter not in calls[call.call].parameters}
        if len(boxed) > MOST_LEAVES:  # as when forward() was called directly
            boxed = {index for index in boxed if tensors[index].parameter is None}
            boxed = boxed if len(boxed) <= MOST_LEAVES else set()
        boxed |= borrowed if len(borrowed) <= MOST_LEAVES else set()
        return boxed | {i for i in leaves if "output" in self._nodes[tensors[i].node or 0].marks}

    def _held_nodes(self, boxed: set[int]) -> dict[tuple[str, int], list[int]]:
        """By call or by node. What has neither goes with its first user, or else with its source."""
        nodes, edges = self._nodes, self._units.graph.edges
        home: dict[int, tuple[str, int]] = {}
        for index, tensor in enumerate(self._tensors):
            kinds = ("input", "output") if tensor.role in ("input", "earlier") else ("output",)
            if tensor.node is not None and (index in boxed or nodes[tensor.node].kind in kinds):
                home[tensor.node] = "node", tensor.node
        home |= {
            i: ("call", self._hosts[n.forward_call])
            for i, n in enumerate(nodes)
            if n.forward_call is not None
        }
        users, sources = defaultdict(list), defaultdict(list)
        for edge in edges:
            if edge.tail not in home:
                sources[edge.head].append(edge.tail)
            if edge.head not in home:
                users[edge.tail].append(edge.head)
        for index in [index for index in home if nodes[index].kind == "leaf"]:
            home |= dict.fromkeys(users[index], home[index])  # an AccumulateGrad stays with its leaf
        for neighbours in (sources, users):
            firsts = filter(neighbours.__contains__, home) if len(home) < len(nodes) else ()
            for first in sorted(firsts, key=lambda index: nodes[index].order or 0):
                for index in (pending := [first]):
                    for other in neighbours.get(index, ()):
                        if other not in home:
                            home[other] = home[first]
                            pending.append(other)
        held = defaultdict(list)
        for index in range(len(nodes)):
            held[home.get(index, ("", 0))].append(index)
        return held

    def _add_leaf(self, index: int, held: dict[tuple[str, int], list[int]]) -> None:
        tensor, node = self._tensors[index], self._tensors[index].node
        name = tensor.name if node is None else self._nodes[node].name
        nodes = [] if node is None else held.pop(("node", node), [])
        position = self._units.add(Unit("leaf", name, tensor.shape, nodes, node))
        self._arguments[index] = Argument(
            position, index, tensor.shape, "" if tensor.requires_grad else "frozen"
        )

    def _add_source(self, index: int, held: dict[tuple[str, int], list[int]]) -> None:
        tensor = self._tensors[index]
        if tensor.parameter is not None:
            self._arguments[index] = Argument(weight=tensor.parameter)
        elif tensor.requires_grad and tensor.role != "earlier":
            weight = self._units.add_weight(Parameter(tensor.name, tensor.shape), is_parameter=False)
            self._arguments[index] = Argument(weight=weight)
        elif tensor.role in ("input", "earlier") and tensor.shape is not None:
            is_node = tensor.node is not None and self._nodes[tensor.node].kind == "input"
            unit = Unit("input", tensor.name, tensor.shape, face=tensor.node if is_node else None)
            unit.nodes = held.pop(("node", unit.face), []) if unit.face is not None else []
            position, is_integer = self._units.add(unit), tensor.cut == "integer"
            self._arguments[index] = Argument(position, index, tensor.shape, "constant", is_integer)

    def _add_constants(self, held: dict[tuple[str, int], list[int]]) -> None:
        """Numbers and plain tensors, which the forward pass does not follow."""
        loose = {at for at, call in enumerate(self._calls) if call.call is None and self._hosts[at] == at}
        followed = {tensor.node for tensor in self._tensors if tensor.role != "constant"}
        homes = {node: at for at in loose for node in held.get(("call", at), ()) if node not in followed}
        added: dict[int, Argument] = {}
        for edge in self._units.graph.edges:
            node, user = self._nodes[edge.tail], self._nodes[edge.head].forward_call
            if node.kind == "input" and edge.kind == "flow" and edge.tail in homes and user in loose:
                if edge.tail not in added:
                    held["call", homes[edge.tail]].remove(edge.tail)
                    position = self._units.add(Unit("input", node.name, node.shape, [edge.tail], edge.tail))
                    added[edge.tail] = Argument(position, None, node.shape, "constant")
                self._constants[user].append(added[edge.tail])

    def _add_call(self, index: int, taken: list[int], nodes: list[int]) -> None:
        call, results, tensors = self._calls[index], self._results[index], self._tensors
        made = [node for node in nodes if self._nodes[node].forward_call is not None]
        if len(made) > 1:
            made = [max(made, key=lambda node: self._nodes[node].order or 0)]
        face = made[0] if made else None
        shape = tensors[results[0]].shape if results else None
        unit = Unit(
            "op", plain_name(call.name), shape, nodes, face, call.call, call.statement, call.checkpoint
        )
        unit.is_derived = call.name in ("grad", "backward")
        if call.inside is not None:
            unit.checkpoint = -1 - call.inside
        if self._shows(index):
            taken = [
                one
                for one in taken
                if (at := tensors[one].maker) is not None and self._calls[at].inside == index
            ]
            position = self._units.add(unit, self._given(taken, unit), "checkpoint")
        else:
            if face is not None and not unit.is_derived and (marks := self._nodes[face].marks):
                unit.marks = tuple(mark for mark in marks if mark in _HIDING)
            is_drawn = self._frozen or nodes or call.inside is not None or self._learns(results)
            given = [*self._given(taken, unit), *self._constants.get(index, ())]
            position = self._units.add(unit, given if is_drawn else ())
        for result in results:
            tensor = tensors[result]
            # A reentrant checkpoint runs with no graph, and builds one in backward.
            passes = tensor.requires_grad or (call.inside is not None and "float" in tensor.dtype)
            cut: Cut = "" if passes and call.inside is not None else tensor.cut
            if not cut and not passes:
                cut = self._cut_among(taken)
            is_integer = "float" not in tensor.dtype and "complex" not in tensor.dtype
            self._arguments[result] = Argument(position, result, tensor.shape, cut, is_integer)

    def _cut_among(self, taken: list[int]) -> Cut:
        cuts = [self._arguments[one].cut for one in taken if one in self._arguments]
        return min(filter(None, cuts), key=_VAGUE_CUTS.__contains__, default="constant")

    def _learns(self, results: list[int]) -> bool:
        return any(self._tensors[result].requires_grad for result in results)

    def _given(self, taken: list[int], unit: Unit) -> list[Argument]:
        # Data with no name that no module takes, such as a loss's torch.zeros(), is a constant.
        return [
            self._arguments.get(index, _CONSTANT)
            for index in taken
            if unit.call is not None
            or (tensor := self._tensors[index]).role != "input"
            or tensor.name
            or tensor.requires_grad
        ]
