"""What a pattern means in a graph: the one matcher for options, links, claims and Find's list.

``catalogue`` lists what has a name, and ``patterns`` has the rules that pick among those names. The result is
a ``Selection`` of the stored graph, so it can't depend on the kind of picture or on what that folds.
"""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from ..errors import GradvizError
from .catalogue import Catalogue, Thing
from .model import Graph
from .patterns import Matcher, dotted, means_text, tails
from .selection import Selection


class Selector:
    """Answers for one graph. It does no work until it is asked."""

    def __init__(self, graph: Graph, aliases: Mapping[str, Sequence[str]] | None = None) -> None:
        """Prepare the answers. ``aliases`` has the patterns that each of the author's texts stands for."""
        self._catalogue, self._aliases = Catalogue(graph), aliases or {}
        self._matched: dict[str, list[Thing]] = {}

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher([thing.names for thing in self._catalogue.things])

    def things(self, pattern: str) -> list[Thing]:
        """Give what the pattern names. None of it need have had a part in the result."""
        own = self.own_things(pattern)
        meant = (patterns for text, patterns in self._aliases.items() if means_text(pattern, text))
        renamed = [thing for patterns in meant for one in patterns for thing in self.own_things(one)]
        return [*renamed, *(thing for thing in own if self.is_own_name(pattern, thing))] if renamed else own

    @staticmethod
    def is_own_name(pattern: str, thing: Thing) -> bool:
        """Say whether a pattern is exactly one of a thing's names."""
        paths, class_name, words = thing.names
        names = {class_name, *words, *(tail for path in paths for tail in tails(dotted(path)))}
        return dotted(pattern) in names or any(path.startswith(f"{pattern}[") for path in paths)

    def own_things(self, pattern: str) -> list[Thing]:
        """Give what the pattern names in the code, whatever the author has renamed."""
        if pattern not in self._matched:
            self._matched[pattern] = [self._catalogue.things[at] for at in self._matcher.matches(pattern)]
        return self._matched[pattern]

    def select(self, *patterns: str) -> Selection:
        """Give the parts of the graph that any of the patterns means."""
        return Selection.union(thing.selection for pattern in patterns for thing in self.things(pattern))

    def module_calls(self, option: str, pattern: str) -> set[int]:
        """Give the module calls that an option's pattern means, or raise an error if there are none."""
        if calls := self.select(pattern).calls:
            return set(calls)
        raise GradvizError(self.no_module(option, pattern))

    def no_module(self, option: str, pattern: str) -> str:
        """Give the message for a pattern that names no module."""
        modules = [thing for thing in self._catalogue.things if thing.kind == "module"]
        advice = (
            _near(pattern, modules)
            or " It has none: call the module, not its forward(), or remove the option."
        )
        if things := self.things(pattern):
            kind = "an operation" if things[0].kind == "operation" else "a tensor"
            advice = f" It means {things[0].title}, which is {kind} or was never called.{advice}"
        return f'"{option}" names "{pattern}", which matches no module in this graph.{advice}'

    def is_variable(self, pattern: str) -> bool:
        """Say whether the pattern is exactly a variable that holds the result of a call."""
        return any(thing.kind == "variable" and thing.title == pattern for thing in self.things(pattern))

    def near_names(self, pattern: str) -> str:
        """Give a sentence that lists the names like this one, with a space before it, or nothing."""
        return _near(pattern, self._catalogue.things)

    def unmatched(self, option: str, pattern: str) -> str:
        """Give the message for a pattern that names nothing."""
        start = f'"{option}" names "{pattern}", which matches no tensor, operation or module in this graph.'
        return start + self.near_names(pattern)

    @property
    def other_paths(self) -> Mapping[str, Sequence[str]]:
        """Give the further paths of modules and tensors, by their usual one."""
        return self._catalogue.other_paths

    def things_at(self, nodes: Iterable[int], rest: Selection | None = None) -> list[Thing]:
        """Give the things whose names select any of these nodes, or any part of ``rest``."""
        by_node, by_forward_call, by_tensor, by_parameter = self._things_by_part
        numbers = {number for index in nodes for number in by_node.get(index, ())}
        if rest is not None:
            numbers.update(
                number for index in rest.forward_calls for number in by_forward_call.get(index, ())
            )
            numbers.update(number for index in rest.tensors for number in by_tensor.get(index, ()))
            numbers.update(number for index in rest.parameters for number in by_parameter.get(index, ()))
        things = self._catalogue.things
        return [things[number] for number in numbers]

    @cached_property
    def _things_by_part(self) -> tuple[dict[int, list[int]], ...]:
        tables = tuple(defaultdict[int, list[int]](list) for _ in range(4))
        for number, (_, _, selection) in enumerate(self._catalogue.things):
            parts = selection.nodes, selection.forward_calls, selection.tensors, selection.parameters
            for table, indices in zip(tables, parts, strict=True):
                for index in indices:
                    table[index].append(number)
        return tables


def _near(pattern: str, things: Iterable[Thing]) -> str:
    names: list[str] = []
    for thing in things:
        names += (tail for path in thing.names.paths for tail in tails(path))
        names += (thing.names.class_name or "", *thing.names.words[:1])
    known = {name.lower(): name for name in names if name and not name.isdigit()}
    near = [known[name] for name in difflib.get_close_matches(pattern.lower(), list(known), n=5, cutoff=0.3)]
    return f" Near names: {', '.join(near or list(known.values())[:5])}." if known else ""
