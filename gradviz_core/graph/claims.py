"""Checking the ``expect`` option against the whole graph.

A claim is a pattern that must be in the autograd graph, or after "not" must not be. In a comparison, a claim
must hold in every panel, unless it begins with the title of one. ``reach`` says what is in the graph, and
where it can't, neither a claim nor its denial holds.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from functools import cached_property

from ..errors import GradvizError
from . import torch_operations
from .catalogue import Thing
from .model import Cut, ForwardPass, Graph, Mark
from .op_names import names_of_operation
from .patterns import Matcher, ThingNames
from .reach import Reach, Reached, most
from .select import Selector
from .selection import Selection, with_inner_calls

_CAUSES: dict[Cut, str] = {
    "frozen": "neither the weights nor the input there require grad",
    "detach": "the tensor is detached",
    "no_grad": "it ran under no_grad()",
    "integer": "the result is an integer or a boolean",
    "not-differentiable": "the operation has no gradient",
}
_HIDING: dict[Mark, str] = {"compiled": "compiled code", "checkpoint": "a reentrant checkpoint"}
_CALL_BACKWARD = "Call backward() in the code."
_NEEDS_NONE = "It does not require grad."
_MOST_LISTED = 4


def check(graph: Graph, claims: Sequence[str], aliases: Mapping[str, Sequence[str]] | None = None) -> None:
    """Raise an error that has a sentence for each claim that is not known to hold, if there is any."""
    if not claims:
        return
    checkers = {panel.title: _Checker(panel, aliases) for panel in graph.panels}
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
    def __init__(self, graph: Graph, aliases: Mapping[str, Sequence[str]] | None) -> None:
        self._graph, self._forward, self._selector = (
            graph,
            graph.forward or ForwardPass(),
            Selector(graph, aliases),
        )
        self._reach = Reach(graph)

    def fault_of(self, claim: str) -> str:
        """Give the message for a claim that is false or can't be checked, or nothing."""
        word, *rest = claim.split(maxsplit=1)
        is_denial = word == "not" and bool(rest)
        pattern = rest[0] if is_denial else claim
        things = self._selector.things(pattern)
        if not things and not _is_torch_operation(pattern):
            advice = self._selector.near_names(pattern)
            return f'"expect" names "{pattern}", which matches no name that the code had.{advice}'
        answers = [self._answer(thing) for thing in things]
        inside = [
            _title(thing, pattern) for thing, its in zip(things, answers, strict=True) if its is Reached.YES
        ]
        if not inside and (Reached.PERHAPS in answers or self._may_be_hidden(pattern, things)):
            return f'The claim "{claim}" can\'t be checked: {self._why_unknown(Reached.PERHAPS in answers)}'
        if bool(inside) != is_denial:
            return ""
        if is_denial:
            instead = f"the autograd graph has {_listed(inside)}"
        elif things:
            # Of several, the one that ran says the most.
            thing = max(things, key=lambda thing: bool(self._tensors_of(thing.selection)))
            instead = self._what_instead(thing, _title(thing, pattern))
        else:
            ran = [node.name for node in self._graph.nodes if node.kind == "op"]
            instead = f"the graph has no such operation. It has {_listed(ran, 12) or 'none'}"
        return f'The claim "{claim}" is false: {instead.removesuffix(".")}. Correct the code or "expect".'

    def _answer(self, thing: Thing) -> Reached:
        """Give whether a gradient reaches it."""
        reach, selection = self._reach, thing.selection
        if thing.kind == "module":
            return self._answer_for_module(selection.calls)
        if thing.kind == "variable" and (answer := self._answer_for_result(thing)) is not None:
            return answer
        if thing.kind == "tensor":
            return self._answer_for_tensor(thing.names.paths, selection)
        if thing.kind == "variable" and selection.nodes:
            return most(map(reach.node, selection.nodes))
        return most([*map(reach.node, selection.nodes), *map(reach.call, selection.forward_calls)])

    def _answer_for_module(self, calls: Set[int]) -> Reached:
        graph, reach = self._graph, self._reach
        answer = most(map(reach.module_call, calls))
        if answer is Reached.PERHAPS or (not answer and (reach.hides_operations or reach.reached_inside)):
            numbers = {number for call in calls for number in (graph.calls or ())[call].parameters}
            return most([answer, *map(self._answer_for_weight, numbers)])
        return answer

    def _answer_for_weight(self, number: int) -> Reached:
        return self._answer_for_tensor([self._graph.parameters[number].name], self._weights[number])

    @cached_property
    def _weights(self) -> list[Selection]:
        """Give the leaf and the tensors of each parameter."""
        parts = [(set[int](), set[int]()) for _ in self._graph.parameters]
        for index, node in enumerate(self._graph.nodes):
            if node.parameter is not None:
                parts[node.parameter][0].add(index)
        for index, tensor in enumerate(self._forward.tensors):
            if tensor.parameter is not None:
                parts[tensor.parameter][1].add(index)
        return [
            Selection(nodes, tensors=tensors, parameters={at}) for at, (nodes, tensors) in enumerate(parts)
        ]

    def _answer_for_tensor(self, paths: Sequence[str], selection: Selection) -> Reached:
        graph, reach = self._graph, self._reach
        if not reach.reached_inside.isdisjoint(paths):
            return Reached.YES
        answers = list(map(reach.node, selection.nodes))
        if not reach.is_known:
            answers += map(reach.past_the_graph, selection.tensors)
        if reach.hides_leaves and (
            any(name.requires_grad for name in graph.names if name.name in paths)
            or any(not graph.parameters[number].frozen for number in selection.parameters)
        ):
            answers.append(Reached.PERHAPS)
        # What an earlier step computed is no leaf, and has no node of its own.
        earlier = (at for at in selection.tensors if self._forward.tensors[at].role == "earlier")
        return most([*answers, *map(reach.through_nodes, earlier)])

    def _answer_for_result(self, thing: Thing) -> Reached | None:
        """Give the answer for the very tensor that a variable holds, where its call gave several."""
        reach, name, nodes = self._reach, thing.title, self._graph.nodes
        numbered = [
            reach.result(at, nodes[at].variables.index(name))
            for at in thing.selection.nodes
            if len(nodes[at].variables) > 1 and name in nodes[at].variables
        ]
        for call in thing.selection.forward_calls:
            own = [at for at in self._results[call] if name in self._forward.tensors[at].variables]
            unused = self._forward.calls[call].unused
            if own and (unused or len(self._results[call]) > 1):
                by_nodes = min([most(map(reach.through_nodes, own)), *numbered])
                return most([by_nodes, *map(reach.past_the_graph, own)])
            if name in unused:
                return most(numbered)
        return most(numbered) if numbered else None

    def _may_be_hidden(self, pattern: str, things: Sequence[Thing]) -> bool:
        """Say whether the pattern may also mean something that ran where nothing was recorded."""
        reach, graph = self._reach, self._graph
        is_operation = not things or any(thing.kind == "operation" for thing in things)
        classes = [
            ThingNames(class_name=thing.names.class_name) for thing in things if thing.kind == "module"
        ]
        if reach.hides_operations and (is_operation or Matcher(classes).matches(pattern)):
            return True
        # Only a call is recorded inside a checkpoint, and not the nodes that it will make.
        if is_operation and reach.has_calls_without_nodes:
            return _is_torch_operation(pattern) and not pattern.islower()
        if not (reach.hides_operations or graph.calls is None or "forward" in graph.gaps):
            return False
        # A module with no recorded call goes by its weights, if any of them learns.
        silent = [
            name.name for name in graph.names if name.is_module and not name.calls and not name.requires_grad
        ]
        named = Matcher([ThingNames((path,), "") for path in silent]).matches(pattern)
        return any(self._may_have_run(silent[at]) for at in named)

    def _may_have_run(self, path: str) -> bool:
        """Say whether a gradient passes through the nearest called module around it, or there is none."""
        while path := path.rpartition(".")[0]:
            if calls := [at for at, call in enumerate(self._graph.calls or ()) if call.name == path]:
                return any(map(self._reach.module_call, calls))
        return True

    def _why_unknown(self, may_be_heard: bool) -> str:
        """Give the cause and the way out. ``may_be_heard`` says that a backward pass could settle it."""
        if self._graph.calls is None:
            return "the graph alone does not tell, and its code was not recorded. Run that under record()."
        hiding = self._hiding_code() or "a part that was not recorded"
        if may_be_heard and not self._reach.is_known:
            return f"only a backward pass can tell where a gradient goes in {hiding}. {_CALL_BACKWARD}"
        return f"we can't tell whether a gradient passes through it in {hiding}. Name a weight that learns."

    def _hiding_code(self) -> str:
        marks = {mark for node in self._graph.nodes for mark in node.marks}
        kinds = [kind for mark, kind in _HIDING.items() if mark in marks]
        if any(node.marks == ("custom",) for node in self._graph.nodes):
            kinds.append("a custom Function")
        return " or ".join(kinds)

    def _what_instead(self, thing: Thing, title: str) -> str:
        """Give two sentences: that no gradient reaches it, and why."""
        graph = self._graph
        if any(thing.title in self._forward.calls[call].unused for call in thing.selection.forward_calls):
            return f"{title} is not in the autograd graph. The output does not depend on it."
        if (function := self._function_that_stopped(thing.selection)) is not None:
            call = graph.nodes[function].forward_call
            place = graph.nodes[function].name if call is None else self._place(call)
            return f"{title} gets no gradient. That is cut inside {place}."
        return f"{title} is not in the autograd graph. {self._why_outside(thing)}"

    def _function_that_stopped(self, selection: Selection) -> int | None:
        """Give the nearest node after a selection that is known to send it no gradient."""
        graph, later = self._graph, defaultdict(list)
        for edge in graph.edges:
            if edge.kind == "flow" and graph.nodes[edge.tail].kind != "input":
                later[edge.tail].append(edge)
        calls = with_inner_calls(graph.calls or (), selection.calls)
        pending = [*selection.nodes, *(at for at, node in enumerate(graph.nodes) if node.call in calls)]
        for index in pending:
            for edge in later.pop(index, ()):
                if (edge.returned if edge.carried is None else edge.carried) is False:
                    return edge.head
                pending.append(edge.head)
        return None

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
        has_graph = self._reach.learns[pending[0]]
        # What has a graph is cut further on. What has none was cut before, or at this very place.
        neighbours = self._later_tensors() if has_graph else self._earlier_tensors()
        seen = set(pending)
        for index in pending:
            if (tensor := tensors[index]).cut in _CAUSES and tensor.maker is not None:
                return f"The gradient is cut at {self._place(tensor.maker)}: {_CAUSES[tensor.cut]}."
            pending += (other for other in neighbours[index] if other not in seen)
            seen.update(neighbours[index])
        return "No gradient comes back to it from the output." if has_graph else _NEEDS_NONE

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


def _listed(titles: Sequence[str], limit: int = _MOST_LISTED) -> str:
    distinct = list(dict.fromkeys(filter(None, titles)))
    return ", ".join(distinct[:limit]) + (
        f" and {len(distinct) - limit} more" if len(distinct) > limit else ""
    )
