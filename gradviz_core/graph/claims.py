"""Checking the ``expect`` option against the whole graph.

A claim is a pattern that must be in the autograd graph, or after "not" must not be. In a comparison, a claim
must hold in every panel, unless it begins with the title of one.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from ..errors import GradvizError
from . import torch_operations
from .catalogue import Thing
from .model import Cut, ForwardPass, Graph
from .op_names import is_reentrant_checkpoint, names_of_operation
from .patterns import Matcher, ThingNames
from .select import Selector
from .selection import Selection

_CAUSES: dict[Cut, str] = {
    "frozen": "neither the weights nor the input there require grad",
    "detach": "the tensor is detached",
    "no_grad": "it ran under no_grad()",
    "integer": "the result is an integer or a boolean",
    "not-differentiable": "the operation has no gradient",
}
_NEEDS_NONE = "It does not require grad."
_MOST_LISTED = 4


def check(graph: Graph, claims: Sequence[str]) -> None:
    """Raise an error that has a sentence for each false claim, if there is any."""
    if not claims:
        return
    checkers = {panel.title: _Checker(panel) for panel in graph.panels}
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
        self._graph, self._forward, self._selector = graph, graph.forward or ForwardPass(), Selector(graph)

    def fault_of(self, claim: str) -> str:
        """Give the message for a claim that is false, or nothing."""
        word, *rest = claim.split(maxsplit=1)
        is_denial = word == "not" and bool(rest)
        pattern = rest[0] if is_denial else claim
        things = self._selector.things(pattern)
        if not things and not _is_torch_operation(pattern):
            advice = self._selector.near_names(pattern)
            return f'"expect" names "{pattern}", which matches no name that the code had.{advice}'
        inside = [_title(thing, pattern) for thing in things if self._is_in_graph(thing.selection)]
        if bool(inside) != is_denial:
            return ""
        if is_denial:
            instead = f"the autograd graph has {_listed(inside)}"
        elif things:
            # Of several, the one that ran says the most.
            thing = max(things, key=lambda thing: bool(self._tensors_of(thing.selection)))
            instead = f"{_title(thing, pattern)} is not in the autograd graph. {self._why_outside(thing)}"
        else:
            ran = [node.name for node in self._graph.nodes if node.kind == "op"]
            instead = f"the graph has no such operation. It has {_listed(ran, 12) or 'none'}"
        return f'The claim "{claim}" is false: {instead.removesuffix(".")}. Correct the code or "expect".'

    def _is_in_graph(self, selection: Selection) -> bool:
        nodes = (self._graph.nodes[index] for index in selection.nodes)
        return (
            any(node.kind not in ("input", "saved") and "no-graph" not in node.marks for node in nodes)
            or not self._modules_in_graph.isdisjoint(selection.calls)
            or not self._calls_in_graph.isdisjoint(selection.forward_calls)
            or not self._tensors_in_graph.isdisjoint(selection.tensors)
        )

    @cached_property
    def _calls_in_graph(self) -> set[int]:
        """Give the forward calls that have a node. A reentrant checkpoint has one for all that it ran."""
        calls = self._forward.calls
        inside = {node.forward_call for node in self._graph.nodes if node.forward_call is not None}
        for index, call in reversed(list(enumerate(calls))):
            if call.inside in inside and is_reentrant_checkpoint(calls[call.inside].name):
                inside.add(index)
        return inside

    @cached_property
    def _modules_in_graph(self) -> set[int]:
        inside = set[int]()
        innermost = {node.call for node in self._graph.nodes if node.kind == "op"}
        innermost.update(self._forward.calls[index].call for index in self._calls_in_graph)
        for call in innermost:
            while call is not None and call not in inside:
                inside.add(call)
                call = (self._graph.calls or ())[call].caller
        return inside

    @cached_property
    def _tensors_in_graph(self) -> set[int]:
        """Give the tensors that get a gradient from a call in the graph."""
        calls, tensors = self._forward.calls, self._forward.tensors
        taken = (index for call in self._calls_in_graph for index in calls[call].inputs)
        return {index for index in taken if tensors[index].requires_grad}

    @cached_property
    def _results(self) -> dict[int | None, list[int]]:
        """Give the tensors that each forward call made."""
        results = defaultdict(list)
        for index, tensor in enumerate(self._forward.tensors):
            results[tensor.maker].append(index)
        return results

    def _tensors_of(self, selection: Selection) -> list[int]:
        """Give the tensors of the forward pass that a selection is, or gave."""
        calls = self._graph.calls or ()
        return [
            *sorted(selection.tensors),
            *(index for call in sorted(selection.forward_calls) for index in self._results[call]),
            *(index for call in sorted(selection.calls) for index in calls[call].outputs),
        ]

    def _why_outside(self, thing: Thing) -> str:
        """Give a sentence that says why no gradient reaches it."""
        tensors = self._forward.tensors
        if not (pending := self._tensors_of(thing.selection)):
            return _NEEDS_NONE if thing.selection.nodes else "The output does not depend on it."
        first = tensors[pending[0]]
        if first.maker is None and not first.requires_grad:
            return _NEEDS_NONE
        # What has a graph is cut further on. What has none was cut before, or at this very place.
        neighbours = self._later_tensors() if first.requires_grad else self._earlier_tensors()
        seen = set(pending)
        for index in pending:
            if (tensor := tensors[index]).cut in _CAUSES and tensor.maker is not None:
                return f"The gradient is cut at {self._place(tensor.maker)}: {_CAUSES[tensor.cut]}."
            pending += (other for other in neighbours[index] if other not in seen)
            seen.update(neighbours[index])
        return _NEEDS_NONE

    def _later_tensors(self) -> Sequence[Sequence[int]]:
        later: list[list[int]] = [[] for _ in self._forward.tensors]
        for number, call in enumerate(self._forward.calls):
            for index in call.inputs:
                later[index] += self._results[number]
        return later

    def _earlier_tensors(self) -> Sequence[Sequence[int]]:
        calls = self._forward.calls
        return [
            () if tensor.maker is None else calls[tensor.maker].inputs for tensor in self._forward.tensors
        ]

    def _place(self, index: int) -> str:
        """Give a forward call's line of code in quotes, or else its name."""
        call = self._forward.calls[index]
        line = None if call.statement is None else self._forward.statements[call.statement].line
        return f"{call.name}()" if line is None else f'"{self._graph.lines[line].text.strip()}"'


def _title(thing: Thing, pattern: str) -> str:
    """Give the path by which a pattern picked something that has several."""
    paths = thing.names.paths
    picked = Matcher([ThingNames((path,)) for path in paths]).matches(pattern) if len(paths) > 1 else []
    return paths[picked[0]] if picked else thing.title


def _is_torch_operation(pattern: str) -> bool:
    names = (name for node in torch_operations.NODES.split() for name in names_of_operation(node))
    # A glob that matches nothing in this run would match one of so many by chance.
    return pattern.lower() in {*map(str.lower, names), *torch_operations.FUNCTIONS.split()}


def _listed(titles: Sequence[str], most: int = _MOST_LISTED) -> str:
    distinct = list(dict.fromkeys(filter(None, titles)))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most} more" if len(distinct) > most else "")
