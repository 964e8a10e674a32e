"""Units from the recorded forward pass: one for each call, with the nodes that it made."""

from collections import defaultdict
from collections.abc import Sequence

from ....graph.arguments import arguments_of
from ....graph.model import Cut, ForwardTensor, Graph, Parameter
from ....graph.op_names import is_reentrant_checkpoint, is_shape_only, plain_name
from ...folding.cuts import cuts_of
from ...folding.layer_kinds import is_reshape, is_resize
from .tokens import calls_making_data, calls_on_tokens
from .units import MOST_LEAVES, Argument, ModelUnits, Unit

_OPAQUE = ("custom", "checkpoint", "compiled")
_CONSTANT = Argument()
# What a node goes with: a forward call, or a tensor that has a box, by that tensor's node.
_Home = tuple[str, int]


def is_complete(graph: Graph) -> bool:
    """Say whether the forward pass accounts for every operation. A view can get its node later."""
    # A leaf that is drawn by itself is no tensor of the forward pass.
    if not graph.forward or not graph.forward.tensors or "forward" in graph.gaps:
        return False
    ends = {tensor.node for tensor in graph.forward.tensors}
    for index, node in enumerate(graph.nodes):
        if node.kind == "op":
            if node.forward_call is None and node.name != "AccumulateGrad" and not is_shape_only(node.name):
                return False
        elif node.kind == "output" and index not in ends:
            return False
    return True


def add_forward_pass(units: ModelUnits, *, frozen: bool, constants: bool) -> None:
    """Add a unit for each forward call, and for each tensor that gets a box.

    Without ``frozen``, the calls that are not in the autograd graph count as constants. With ``constants``,
    those that are used outside any module are inputs too.
    """
    _Reader(units, frozen).read(constants)


def _is_nameless_constant(tensor: ForwardTensor) -> bool:
    return tensor.role == "constant" and not tensor.name


class _Reader:
    def __init__(self, units: ModelUnits, frozen: bool) -> None:
        forward = units.forward
        self._units, self._frozen = units, frozen or bool(units.inference)
        self._cuts: list[Cut] = [""] * len(forward.tensors) if units.inference else cuts_of(forward)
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
                self._hosts[call.inside] != call.inside or not self._is_checkpoint(call.inside)
            ):
                self._hosts[index] = self._hosts[call.inside]
        self._on_tokens = calls_on_tokens(forward) | calls_making_data(forward)
        self._inner_bases: set[int] = set()
        self._boxed = self._boxed_leaves()
        self._held = self._held_nodes()  # each unit takes its own out

    def read(self, constants: bool) -> None:
        for index in self._results[None]:
            if index in self._boxed:
                self._add_leaf(index)
            else:
                self._add_source(index)
        if constants:
            self._add_constants()
        taken: dict[int, list[int]] = defaultdict(list)
        for index, host in enumerate(self._hosts):
            for tensor in self._without_inner_bases(index):
                if (maker := self._tensors[tensor].maker) is None or self._hosts[maker] != host:
                    taken[host].append(tensor)
            if host == index:
                self._add_call(index, taken.pop(index, []))
        self._add_outputs()
        if self._units.sequence:
            self._units.sequence[-1].nodes += (index for rest in self._held.values() for index in rest)

    def _without_inner_bases(self, index: int) -> Sequence[int]:
        """Give a call's inputs, without the base of a view that was made inside an operation.

        An instance norm gives such a view, so a write to its result seems to change a second tensor.
        """
        call, tensors = self._calls[index], self._tensors
        last = call.inputs[-1] if len(call.inputs) > 1 else None
        if last is None or not (last in self._inner_bases or _is_nameless_constant(tensors[last])):
            return call.inputs
        if not (arguments := arguments_of(call)) or len(call.inputs) - 1 in arguments.places:
            return call.inputs
        self._inner_bases.update(self._results[index])
        return call.inputs[:-1]

    def _is_checkpoint(self, call: int) -> bool:
        return is_reentrant_checkpoint(self._calls[call].name)

    def _boxed_leaves(self) -> set[int]:
        """Give the leaves that belong to no module, and the parameters that a module borrows."""
        tensors = self._tensors
        owned = {number for call in self._units.calls for number in call.parameters}
        ends = ((index, tensors[index].node) for index in self._results[None])
        leaves = {
            index: node for index, node in ends if node is not None and self._nodes[node].kind == "leaf"
        }
        boxed = {index for index in leaves if tensors[index].parameter not in owned}
        if len(boxed) > MOST_LEAVES:  # as when forward() was called directly
            boxed = {index for index in boxed if tensors[index].parameter is None}
        if len(boxed) > MOST_LEAVES:
            boxed = set()
        if len(borrowed := self._borrowed(owned)) <= MOST_LEAVES:
            boxed |= borrowed
        kept = (index for index in self._units.words.kept_tensors if index < len(tensors))
        boxed.update(index for index in kept if tensors[index].parameter is not None or index in leaves)
        return boxed | {index for index, node in leaves.items() if "output" in self._nodes[node].marks}

    def _borrowed(self, owned: set[int]) -> set[int]:
        tensors, calls, borrowed = self._tensors, self._units.calls, set[int]()
        viewed = {index: index for index, tensor in enumerate(tensors) if tensor.parameter in owned}
        for index, call in enumerate(self._calls):
            if (
                (is_reshape(call.name) or is_resize(call.name))
                and len(call.inputs) == 1
                and call.inputs[0] in viewed
            ):
                viewed |= dict.fromkeys(self._results[index], viewed[call.inputs[0]])
            elif call.call is not None and (own := calls[call.call].parameters):
                used = (viewed[tensor] for tensor in call.inputs if tensor in viewed)
                borrowed.update(weight for weight in used if tensors[weight].parameter not in own)
        return borrowed

    def _held_nodes(self) -> dict[_Home, list[int]]:
        """Give the nodes of each unit.

        One with no home of its own goes with its first user, or its source.
        """
        nodes, homes = self._nodes, self._own_homes()
        users, sources = defaultdict(list), defaultdict(list)
        for edge in self._units.graph.edges:
            if edge.tail not in homes:
                sources[edge.head].append(edge.tail)
            if edge.head not in homes:
                users[edge.tail].append(edge.head)
        for index in [index for index in homes if nodes[index].kind == "leaf"]:
            homes |= dict.fromkeys(users[index], homes[index])  # an AccumulateGrad stays with its leaf
        for neighbours in (sources, users):
            if len(homes) == len(nodes):
                break
            for first in sorted(filter(neighbours.__contains__, homes), key=lambda at: nodes[at].order or 0):
                pending = [first]
                for index in pending:
                    for other in neighbours.get(index, ()):
                        if other not in homes:
                            homes[other] = homes[first]
                            pending.append(other)
        held = defaultdict(list)
        for index in range(len(nodes)):
            held[homes.get(index, ("", 0))].append(index)
        return held

    def _own_homes(self) -> dict[int, _Home]:
        homes: dict[int, _Home] = {}
        for index, tensor in enumerate(self._tensors):
            kinds = ("input", "output") if tensor.role in ("input", "earlier") else ("output",)
            if tensor.node is not None and (index in self._boxed or self._nodes[tensor.node].kind in kinds):
                homes[tensor.node] = "node", tensor.node
        for index, node in enumerate(self._nodes):
            if node.forward_call is not None:
                homes[index] = "call", self._hosts[node.forward_call]
        return homes

    def _add_leaf(self, index: int) -> None:
        tensor, node = self._tensors[index], self._tensors[index].node
        name = tensor.name if node is None else self._nodes[node].name
        nodes = [] if node is None else self._held.pop(("node", node), [])
        position = self._units.add(Unit("leaf", name, tensor.shape, nodes, node, tensors=[index]))
        cut: Cut = "" if tensor.requires_grad or self._units.inference else "frozen"
        self._arguments[index] = Argument(position, index, tensor.shape, cut)

    def _add_source(self, index: int) -> None:
        tensor = self._tensors[index]
        if tensor.parameter is not None:
            self._arguments[index] = Argument(weight=tensor.parameter)
        elif tensor.requires_grad and tensor.role != "earlier":
            weight = self._units.add_weight(Parameter(tensor.name, tensor.shape), is_parameter=False)
            self._arguments[index] = Argument(weight=weight)
        elif tensor.shape is not None and (
            tensor.role in ("input", "earlier") or index in self._units.words.kept_tensors
        ):
            unit = Unit("input", tensor.name, tensor.shape, tensors=[index])
            if tensor.node is not None and self._nodes[tensor.node].kind == "input":
                unit.face, unit.nodes = tensor.node, self._held.pop(("node", tensor.node), [])
            position, is_integer = self._units.add(unit), tensor.cut == "integer"
            self._arguments[index] = Argument(position, index, tensor.shape, "constant", is_integer)

    def _add_constants(self) -> None:
        """Add the numbers and plain tensors, which the forward pass does not follow."""
        loose = {at for at, call in enumerate(self._calls) if call.call is None and self._hosts[at] == at}
        followed = {tensor.node for tensor in self._tensors if tensor.role != "constant"}
        homes = {
            node: at for at in loose for node in self._held.get(("call", at), ()) if node not in followed
        }
        added: dict[int, Argument] = {}
        for edge in self._units.graph.edges:
            node, user = self._nodes[edge.tail], self._nodes[edge.head].forward_call
            if node.kind == "input" and edge.kind == "flow" and edge.tail in homes and user in loose:
                if edge.tail not in added:
                    self._held["call", homes[edge.tail]].remove(edge.tail)
                    position = self._units.add(Unit("input", node.name, node.shape, [edge.tail], edge.tail))
                    added[edge.tail] = Argument(position, None, node.shape, "constant")
                self._constants[user].append(added[edge.tail])

    def _add_call(self, index: int, taken: list[int]) -> None:
        call, results, tensors = self._calls[index], self._results[index], self._tensors
        if call.name == "broadcast_tensors" and results and tensors[results[0]].place is not None:
            self._add_broadcasts(index)
            return
        unit = self._unit_of(index)
        if self._is_checkpoint(index):
            inner = [tensor for tensor in taken if self._is_made_inside(tensor, index)]
            position = self._units.add(unit, self._given(inner, unit), "checkpoint")
        else:
            if unit.face is not None and not unit.is_derived and (marks := self._nodes[unit.face].marks):
                unit.marks = tuple(mark for mark in marks if mark in _OPAQUE)
            is_drawn = self._frozen or unit.nodes or call.inside is not None or self._learns(results)
            given = [*self._given(taken, unit), *self._constants.get(index, ())]
            position = self._units.add(unit, given if is_drawn else ())
        for result in results:
            self._note_result(result, position)

    def _add_broadcasts(self, index: int) -> None:
        """Add a unit for each result, since that has the values of one argument alone."""
        results, inputs = self._results[index], self._calls[index].inputs
        for result in sorted(results, key=lambda result: not self._learns([result])):  # for the nodes
            tensor, unit = self._tensors[result], self._unit_of(index)
            unit.shape, place = tensor.shape, tensor.place or 0
            self._note_result(
                result, self._units.add(unit, self._given(list(inputs[place : place + 1]), unit))
            )

    def _note_result(self, result: int, position: int) -> None:
        tensor = self._tensors[result]
        is_integer = "float" not in tensor.dtype and "complex" not in tensor.dtype
        self._arguments[result] = Argument(position, result, tensor.shape, self._cuts[result], is_integer)

    def _unit_of(self, index: int) -> Unit:
        call, results, nodes = self._calls[index], self._results[index], self._held.pop(("call", index), [])
        face, latest = None, -1
        for at in nodes:
            if (node := self._nodes[at]).forward_call is not None and (node.order or 0) > latest:
                face, latest = at, node.order or 0
        shape = self._tensors[results[0]].shape if results else None
        checkpoint = call.checkpoint if call.inside is None else -1 - call.inside
        unit = Unit(
            "op", plain_name(call.name), shape, nodes, face, call.call, call.statement, checkpoint, (), index
        )
        unit.changes_tokens = index in self._on_tokens
        unit.library_function = call.library_function
        unit.is_derived = call.name in ("grad", "backward")
        return unit

    def _is_made_inside(self, tensor: int, call: int) -> bool:
        maker = self._tensors[tensor].maker
        return maker is not None and self._calls[maker].inside == call

    def _learns(self, results: list[int]) -> bool:
        return any(self._tensors[result].requires_grad for result in results)

    def _given(self, taken: list[int], unit: Unit) -> list[Argument]:
        """Give a unit's arguments, and note on it the tensors that have no unit and are no weights."""
        given = []
        for index in taken:
            tensor = self._tensors[index]
            # Data with no name that no module takes, such as a loss's torch.zeros(), is a constant.
            if unit.call is None and tensor.role == "input" and not tensor.name and not tensor.requires_grad:
                continue
            given.append(argument := self._arguments.get(index, _CONSTANT))
            if argument is _CONSTANT:
                unit.tensors = [*unit.tensors, index]
        return given

    def _add_outputs(self) -> None:
        for index, tensor in enumerate(self._tensors):
            if tensor.node is not None and (node := self._nodes[tensor.node]).kind == "output":
                nodes = self._held.pop(("node", tensor.node), [])
                unit = Unit("output", node.name, node.shape, nodes, tensor.node)
                self._units.add(unit, [self._arguments.get(index, _CONSTANT)])
