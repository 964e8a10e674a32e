"""Checking the ``expect`` option against the whole graph.

A claim is a pattern that must be in the autograd graph, or after "not" must not be. Everything that the run
knew is listed as a subject, each with its names and whether it is in the graph, and a claim picks some. In a
comparison, a claim must hold in every panel, unless it begins with the title of one.
"""

import difflib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ..errors import GradvizError
from . import patterns, torch_operations
from .model import Cut, ForwardPass, Graph, Node
from .variables import assigned_calls

_CAUSES: dict[Cut, str] = {
    "frozen": "neither the weights nor the input there require grad",
    "detach": "the tensor is detached",
    "no_grad": "it ran under no_grad()",
    "integer": "the result is an integer or a boolean",
    "not-differentiable": "the operation has no gradient",
}
_MOST_LISTED = 4


class _Subject(NamedTuple):
    title: str
    names: Sequence[str]
    is_in_graph: bool
    tensors: Sequence[int] = ()  # in the forward pass


def check(graph: Graph, claims: Sequence[str]) -> None:
    """Raises an error that has a line for each false claim."""
    checkers = {panel.title: _Checker(panel) for panel in graph.panels} if claims else {}
    faults = []
    for claim in claims:
        title, _, rest = (part.strip() for part in claim.rpartition(": "))
        if title and title not in checkers:
            known = f"The panels are: {', '.join(checkers)}." if graph.others else 'There is no "compare".'
            faults.append(f'The claim "{claim}" is about "{title}", which is no panel. {known}')
        for panel, checker in checkers.items():
            if title in ("", panel) and (fault := checker.fault_of(rest)):
                faults.append(f"In {panel}: {fault}" if panel else fault)
    if faults:
        raise GradvizError("\n".join(faults))


class _Checker:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._forward = graph, graph.forward or ForwardPass()
        self._results: dict[int | None, list[int]] = defaultdict(list)  # by forward call
        self._weights: dict[int | None, list[int]] = {}  # by parameter
        for index, tensor in enumerate(self._forward.tensors):
            self._results[tensor.maker].append(index)
            if tensor.parameter is not None:
                self._weights.setdefault(tensor.parameter, []).append(index)

    def fault_of(self, claim: str) -> str:
        word, *rest = claim.split(maxsplit=1)
        is_denial = word == "not" and bool(rest)
        pattern = rest[0] if is_denial else claim
        found = self._matching(pattern)
        inside = [subject.title for subject in found if subject.is_in_graph]
        if not found and not _is_operation(pattern):
            return (
                f'"expect" names "{pattern}", which matches no name that the code had. {self._near(pattern)}'
            )
        if bool(inside) != is_denial:
            return ""
        if is_denial:
            instead = f"the autograd graph has {_listed(inside)}"
        elif found:
            instead = f"{found[0].title} is not in the autograd graph. {self._why(found[0])}"
        else:
            ran = [node.name for node in self._graph.nodes if node.kind == "op"]
            instead = f"the graph has no such operation. It has {_listed(ran, 12) or 'none'}"
        return f'The claim "{claim}" is false: {instead.removesuffix(".")}. Correct the code or "expect".'

    def _matching(self, pattern: str) -> list[_Subject]:
        """As spelled, if that matches anything: "linear" is then not also a module called "Linear"."""
        calls = self._graph.calls or ()
        modules = [
            _Subject(calls[at].name or calls[at].kind, (), at in self._modules_in_graph, calls[at].outputs)
            for at in sorted(patterns.matching_calls(pattern, calls))
        ]
        exact = [subject for subject in self._subjects if pattern in subject.names]
        is_module = any(pattern in (call.kind, *patterns.tails(call.name)) for call in calls)
        if exact or is_module:
            return (modules if is_module else []) + exact
        return modules + [one for one in self._subjects if patterns.matches_any(pattern, one.names)]

    @cached_property
    def _calls_in_graph(self) -> set[int]:
        """The forward calls. A reentrant checkpoint has one node for all that it ran."""
        calls = self._forward.calls
        found = {node.forward_call for node in self._graph.nodes if node.forward_call is not None}
        for at, call in reversed(list(enumerate(calls))):
            if call.inside in found and "Checkpoint" in calls[call.inside].name:
                found.add(at)
        return found

    @cached_property
    def _modules_in_graph(self) -> set[int]:
        found = set[int]()
        innermost = [node.call for node in self._graph.nodes if node.kind == "op"]
        for call in {*innermost, *(self._forward.calls[at].call for at in self._calls_in_graph)}:
            while call is not None and call not in found:
                found.add(call)
                call = (self._graph.calls or ())[call].caller
        return found

    @cached_property
    def _subjects(self) -> list[_Subject]:
        nodes = self._graph.nodes
        absent = [node.kind in ("input", "saved") or "no-graph" in node.marks for node in nodes]
        present = {
            (node.kind, node.name, node.variables): node
            for node, is_absent in zip(nodes, absent, strict=True)
            if not is_absent
        }
        return [
            *(_Subject(node.name, _names(node), True) for node in present.values()),
            *self._from_forward_pass(),
            *self._variables(),
            *(
                _Subject(node.name, patterns.names_of(node), False)
                for node, is_absent in zip(nodes, absent, strict=True)
                if is_absent and node.kind != "saved"
            ),
            *(_Subject(one.name, patterns.tails(one.name), False) for one in self._graph.parameters),
        ]

    @cached_property
    def _taken(self) -> set[int]:
        """The tensors that get a gradient from a call in the graph."""
        calls, tensors = self._forward.calls, self._forward.tensors
        return {one for at in self._calls_in_graph for one in calls[at].inputs if tensors[one].requires_grad}

    def _from_forward_pass(self) -> Iterator[_Subject]:
        forward, in_graph = self._forward, self._calls_in_graph
        for at, tensor in enumerate(forward.tensors):
            name = tensor.name if tensor.parameter is None else self._graph.parameters[tensor.parameter].name
            if name and tensor.maker is None:
                yield _Subject(name, patterns.tails(name), at in self._taken, [at])
        for at, call in enumerate(forward.calls):
            yield _Subject(call.name, [call.name], at in in_graph, self._results[at])

    def _variables(self) -> Iterator[_Subject]:
        """A name that outlived the run knows its node. Another goes by the last call of its statement."""
        assigned = assigned_calls(self._graph)
        for one in self._graph.names:
            tensors = [*self._results[assigned.pop(one.name)]] if one.name in assigned else []
            tensors += (at for call in one.calls for at in (self._graph.calls or ())[call].outputs)
            weights = self._weights.get(one.parameter, [])
            is_in_graph = one.node is not None or not self._modules_in_graph.isdisjoint(one.calls)
            is_in_graph |= not self._taken.isdisjoint(weights)
            yield _Subject(one.name, patterns.tails(one.name), is_in_graph, tensors + weights)
        for name, at in assigned.items():
            yield _Subject(name, patterns.tails(name), at in self._calls_in_graph, self._results[at])

    def _why(self, subject: _Subject) -> str:
        forward, users = self._forward, defaultdict[int, list[int]](list)
        if not subject.tensors:
            is_input = any(node.name == subject.title for node in self._graph.nodes)
            return "It does not require grad." if is_input else "The output does not depend on it."
        first = forward.tensors[subject.tensors[0]]
        if first.maker is None and not first.requires_grad:
            return "It does not require grad."
        for at, call in enumerate(forward.calls):
            for index in call.inputs:
                users[index] += self._results[at]
        makers = [() if one.maker is None else forward.calls[one.maker].inputs for one in forward.tensors]
        # What has a graph is cut further on. What has none was cut before, or at this very place.
        neighbours = users.__getitem__ if first.requires_grad else makers.__getitem__
        pending, seen = list(subject.tensors), set(subject.tensors)
        for index in pending:
            if (tensor := forward.tensors[index]).cut in _CAUSES and tensor.maker is not None:
                return f"The gradient is cut at {self._place(tensor.maker)}: {_CAUSES[tensor.cut]}."
            pending += (one for one in neighbours(index) if one not in seen)
            seen.update(neighbours(index))
        return "It does not require grad."

    def _place(self, at: int) -> str:
        call = self._forward.calls[at]
        line = None if call.statement is None else self._forward.statements[call.statement].line
        return f"{call.name}()" if line is None else f'"{self._graph.lines[line].text.strip()}"'

    def _near(self, pattern: str) -> str:
        calls = self._graph.calls or ()
        names = [name for subject in self._subjects for name in subject.names]
        names += (name for call in calls for name in (*patterns.tails(call.name), call.kind))
        known = list(dict.fromkeys(name for name in names if name and not name.isdigit()))
        near = difflib.get_close_matches(pattern, known, n=5, cutoff=0.3) or known[:5]
        return f"Near names: {', '.join(near)}."


def _names(node: Node) -> list[str]:
    """A weight also stands for the modules that hold it, which an export has no other record of."""
    steps = node.name.split(".") if node.kind == "leaf" else []
    holders = (".".join(steps[:end]) for end in range(1, len(steps)))
    return [*patterns.names_of(node), *(name for holder in holders for name in patterns.tails(holder))]


def _is_operation(pattern: str) -> bool:
    names = (name for node in torch_operations.NODES.split() for name in patterns.names_of(Node("op", node)))
    # A glob that matches nothing in this run would match one of so many by chance.
    return pattern.lower() in {*map(str.lower, names), *torch_operations.FUNCTIONS.split()}


def _listed(titles: Sequence[str], most: int = _MOST_LISTED) -> str:
    distinct = list(dict.fromkeys(filter(None, titles)))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most} more" if len(distinct) > most else "")
