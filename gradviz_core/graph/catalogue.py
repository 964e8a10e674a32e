"""Everything in a graph that has a name: its modules, tensors, variables and operations."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from .model import ForwardPass, Graph, Name
from .op_names import names_of_operation, plain_name, short_name
from .patterns import ThingNames
from .selection import Selection


class Thing(NamedTuple):
    kind: Literal["module", "tensor", "variable", "operation"]  # a variable's tensor is the result of a call
    names: ThingNames
    selection: Selection

    @property
    def title(self) -> str:
        return next(iter((*self.names.paths, *self.names.words)), self.names.class_name or "")


class _Parts:
    """A selection that is still being gathered."""

    def __init__(self) -> None:
        self.nodes, self.forward_calls, self.tensors, self.parameters = (set[int]() for _ in range(4))

    def selection(self) -> Selection:
        return Selection(self.nodes, frozenset(), self.forward_calls, self.tensors, self.parameters)


class Catalogue:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._calls, self._forward = graph, graph.calls or (), graph.forward or ForwardPass()

    @cached_property
    def things(self) -> list[Thing]:
        things = [*self._modules(), *self._tensors_and_variables(), *self._operations()]
        return things + list(self._unused(things))

    @cached_property
    def other_paths(self) -> dict[str, list[str]]:
        """Give the further paths of modules and tensors, by their usual one."""
        others: dict[str, list[str]] = defaultdict(list)
        for name in self._graph.names:
            for path in self._usual_paths(name):
                if path and not f"{path}.".startswith(f"{name.name}."):
                    others[path].append(name.name)
        for path, second in self._tied_paths():
            module = second.rpartition(".")[0]
            if not any(known.rpartition(".")[0] == module for known in others[path]):
                others[path].append(second)
        return others

    def _usual_paths(self, name: Name) -> list[str]:
        """Give the paths under which the graph has what a name of the code stands for."""
        graph = self._graph
        if name.parameter is not None:
            return [graph.parameters[name.parameter].name]
        if name.node is not None and graph.nodes[name.node].kind != "op":
            return [graph.nodes[name.node].name]
        inside = set(name.calls)
        calls = (self._calls[index] for index in name.calls)
        return list(dict.fromkeys(call.name for call in calls if call.caller not in inside))

    def _tied_paths(self) -> Iterator[tuple[str, str]]:
        """Give the first and the second path of each weight that a layer shares with another.

        A graph stores only the first, so the weight is taken to have the same attribute name in both.
        """
        callers = {call.caller for call in self._calls}
        for index, call in enumerate(self._calls):
            if call.name and index not in callers:
                prefix = f"{call.name}."
                for number in call.parameters:
                    path = self._graph.parameters[number].name
                    if path and not path.startswith(prefix):
                        yield path, prefix + path.rpartition(".")[2]

    def _paths(self, usual: str) -> tuple[str, ...]:
        return (usual, *self.other_paths.get(usual, ())) if usual else ()

    def _modules(self) -> Iterator[Thing]:
        calls_of: dict[tuple[str, str], set[int]] = defaultdict(set)
        for index, call in enumerate(self._calls):
            calls_of[call.name, call.kind].add(index)
        for (path, class_name), calls in calls_of.items():
            yield Thing("module", ThingNames(self._paths(path), class_name), Selection(calls=calls))

    def _tensors_and_variables(self) -> Iterator[Thing]:
        nodes, tensors = self._graph.nodes, self._labelled_tensors()
        outputs = {name for node in nodes if node.kind == "output" for name in node.name.split(", ")}
        for name, maker in self._makers().items():
            if name in outputs:  # it has a box of its own
                continue
            if maker.nodes and name in tensors:
                # An operation that saved the tensor only keeps it.
                tensors[name].nodes = {index for index in tensors[name].nodes if nodes[index].kind != "saved"}
            yield Thing("variable", ThingNames((name,)), maker)
        for path, parts in tensors.items():
            if selection := parts.selection():
                yield Thing("tensor", ThingNames(self._paths(path)), selection)

    def _labelled_tensors(self) -> dict[str, _Parts]:
        """Give the tensors that have a name in the graph itself, by that name."""
        graph, tensors = self._graph, defaultdict[str, _Parts](_Parts)
        for index, parameter in enumerate(graph.parameters):
            tensors[parameter.name].parameters.add(index)
        for index, node in enumerate(graph.nodes):
            if node.kind != "op":
                for path in node.name.split(", "):
                    tensors[path].nodes.add(index)
        for index, tensor in enumerate(self._forward.tensors):
            if tensor.maker is None and tensor.shape is not None:
                path = tensor.name if tensor.parameter is None else graph.parameters[tensor.parameter].name
                tensors[path].tensors.add(index)
                if tensor.node is not None and graph.nodes[tensor.node].kind != "output":
                    tensors[path].nodes.add(tensor.node)
        tensors.pop("", None)
        return tensors

    def _makers(self) -> dict[str, Selection]:
        """Give the node and the forward call that made the last value of each variable.

        Each source is more certain than the one before it.
        """
        graph, makers = self._graph, dict[str, Selection]()
        for _, index in sorted(
            (node.order or 0, at) for at, node in enumerate(graph.nodes) if node.variables
        ):
            for name in filter(None, graph.nodes[index].variables):
                makers[name] = self._result_of(index)
        for name, call in self._assigning_calls().items():
            if name in makers and call in makers[name].forward_calls:
                continue
            if call in self._nodes_made:
                last = max(self._nodes_made[call], key=lambda index: graph.nodes[index].order or 0)
                makers[name] = self._result_of(last)
            else:
                makers[name] = Selection(forward_calls={call})
        for held in graph.names:  # these outlived the run
            if held.node is not None and graph.nodes[held.node].kind == "op":
                makers[held.name] = self._result_of(held.node)
            elif held.name in makers and makers[held.name].nodes:  # that was a local of the same name
                del makers[held.name]
        return makers

    def _result_of(self, node: int) -> Selection:
        call = self._graph.nodes[node].forward_call
        return Selection({node}, forward_calls=set() if call is None else {call})

    def _assigning_calls(self) -> dict[str, int]:
        """Give the forward call that made what each variable was last assigned."""
        forward, last_calls = self._forward, dict[int, int]()
        for index, call in enumerate(forward.calls):
            number = call.statement
            while number is not None and last_calls.get(number) != index:
                last_calls[number] = index
                function = forward.statements[number].function
                number = None if function is None else forward.functions[function].statement
        assigning = {}
        for number, index in sorted(last_calls.items(), key=lambda item: item[1]):
            line, variables = forward.statements[number].line, forward.statements[number].variables
            if len(variables) == 1 and (line is None or not self._graph.lines[line].has_several_statements):
                assigning[variables[0]] = index
        unpacked = {name for run in forward.statements if len(run.variables) > 1 for name in run.variables}
        results = [(tensor.maker, tensor.variables) for tensor in forward.tensors if tensor.maker is not None]
        for index, names in (*results, *enumerate(call.unused for call in forward.calls)):
            for name in unpacked.intersection(names):
                assigning[name] = max(index, assigning.get(name, index))
        return assigning

    @cached_property
    def _nodes_made(self) -> dict[int, list[int]]:
        """Give the nodes of each forward call that made any."""
        made: dict[int, list[int]] = {}
        for index, node in enumerate(self._graph.nodes):
            if node.forward_call is not None:
                made.setdefault(node.forward_call, []).append(index)
        return made

    def _operations(self) -> Iterator[Thing]:
        """Give each kind of node, and each function that the code called with the nodes that it made."""
        nodes_of: dict[str, set[int]] = defaultdict(set)
        for index, node in enumerate(self._graph.nodes):
            if node.kind == "op":
                nodes_of[node.name].add(index)
        for name, nodes in nodes_of.items():
            yield Thing("operation", ThingNames(words=names_of_operation(name)), Selection(nodes))
        functions: dict[str, _Parts] = defaultdict(_Parts)
        for index, call in enumerate(self._forward.calls):
            functions[call.name].forward_calls.add(index)
            functions[call.name].nodes.update(self._nodes_made.get(index, ()))
        if not self._forward.calls and (linear := self._linear_nodes()):
            functions["linear"].nodes = linear
        for name, parts in functions.items():
            words = tuple(dict.fromkeys([plain_name(name), name]))
            yield Thing("operation", ThingNames(words=words), parts.selection())

    def _linear_nodes(self) -> set[int]:
        """Give the products with a transposed leaf, which is what linear() leaves in an export."""
        nodes = self._graph.nodes
        flows = [(edge.tail, edge.head) for edge in self._graph.edges if edge.kind == "flow"]
        of_leaves = {
            head for tail, head in flows if nodes[tail].kind == "leaf" or nodes[tail].name == "AccumulateGrad"
        }
        transposes = {index for index in of_leaves if short_name(nodes[index].name) == "T"}
        users = (head for tail, head in flows if tail in transposes)
        return {index for index in users if short_name(nodes[index].name) in ("Addmm", "Mm")}

    def _unused(self, things: list[Thing]) -> Iterator[Thing]:
        """Give the names that the code had for things with no part in the result."""
        known = {path for thing in things for path in thing.names.paths}
        unknown = [name.name for name in self._graph.names if name.name not in known and not name.calls]
        holders = {path.rpartition(".")[0] for path in known} if unknown else set()
        for path in unknown:
            if path not in holders:
                yield Thing("tensor", ThingNames((path,)), Selection())
