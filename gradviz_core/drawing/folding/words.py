"""What ``rename``, ``fill``, ``group``, ``fold``, ``keep`` and an unrolled loop mean in a graph.

These options go by a variable's name, and so mean each of its values, where a highlight means the last.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct

from ...config.options import Options
from ...config.parsers import split_line
from ...graph.model import ForwardPass, Graph
from ...graph.patterns import means_text, without_latex
from ...graph.select import Selector
from ...graph.selection import Selection
from ...picture.maths import without_marks
from ..latex import at_step, typeset
from .derived import origins_of

_T = TypeVar("_T")


class Given(NamedTuple):
    """A text that the author gave."""

    text: str  # with its maths marked
    names: tuple[str, ...] = ()  # by which Find and links know it

    @classmethod
    def of(cls, written: str, option: str) -> "Given":
        text = typeset(written, option)
        return cls(text, tuple(dict.fromkeys([without_marks(text), without_latex(written), written])))


class Target(NamedTuple):
    """What one pattern means."""

    selection: Selection = Selection()  # of modules, tensors and operations
    variables: frozenset[str] = frozenset()
    groups: frozenset[int] = frozenset()  # by their lines


class ByPart(Generic[_T]):
    """A text or a colour for parts of the stored graph."""

    def __init__(self) -> None:
        self.calls, self.nodes, self.forward_calls, self.tensors = (dict[int, _T]() for _ in range(4))
        self.groups, self.variables = dict[int, _T](), dict[str, _T]()

    def __bool__(self) -> bool:
        return any((self.calls, self.nodes, self.forward_calls, self.tensors, self.groups, self.variables))

    def add(self, target: Target, value: _T) -> None:
        for part in ("calls", "nodes", "forward_calls", "tensors"):
            getattr(self, part).update(dict.fromkeys(getattr(target.selection, part), value))
        self.groups |= dict.fromkeys(target.groups, value)
        self.variables |= dict.fromkeys(target.variables, value)

    def by_node(self, graph: Graph) -> dict[int, _T]:
        """Give the values for the nodes of a graph that was derived from the stored one."""
        values = {}
        for index, origin in enumerate(origins_of(graph) if self else ()):
            if isinstance(origin, int):
                found = [self.nodes.get(origin)]
            else:
                found = list(map(self.tensors.get, origin.tensors))
                if len(origin.forward_calls) == 1:
                    found += map(self.forward_calls.get, origin.forward_calls)
            if value := next(filter(None, found), None):
                values[index] = value
        return values

    def for_excerpt(self, excerpt: Graph) -> "ByPart[_T]":
        """Give the values for an excerpt that is to forget where it came from."""
        own = ByPart[_T]()
        own.nodes, own.variables = self.by_node(excerpt), self.variables
        return own


class GroupRule(NamedTuple):
    """One line of ``group``."""

    title: Given
    patterns: tuple[str, ...]
    targets: tuple[Target, ...]
    is_expanded: bool


class Words(Struct, frozen=True):
    names: ByPart[Given] = ByPart()
    fills: ByPart[str] = ByPart()
    classes: Mapping[str, str] = {}  # those whose modules all have one text
    holders: ByPart[str] = (
        ByPart()
    )  # by node: the variable that holds its result, if that has a text or a fill
    groups: Sequence[GroupRule] = ()
    folded: Set[int] = frozenset()  # module calls
    kept_tensors: Set[int] = frozenset()
    unrolled: Set[str] = frozenset()  # variables
    unmatched: Sequence[tuple[str, str]] = ()  # each an option and a pattern

    @property
    def has_texts(self) -> bool:
        return bool(self.names or self.fills or self.groups or self.unrolled)

    @property
    def variables(self) -> set[str]:
        """Give the variables that must be known at their boxes, however vague they are."""
        grouped = (name for rule in self.groups for target in rule.targets for name in target.variables)
        return {*self.names.variables, *self.fills.variables, *self.unrolled, *grouped}


def group_lines(pattern: str, options: Options) -> frozenset[int]:
    """Give the lines of ``group`` that have this pattern as their title."""
    titles = (split_line(line).text for line in options.group)
    return frozenset(number for number, title in enumerate(titles) if means_text(pattern, title))


def loop_variables(graph: Graph) -> set[str]:
    """Give the variables that one line assigns several times in one call of its function."""
    statements = (graph.forward or ForwardPass()).statements
    runs = Counter((run.function, run.line, run.variables) for run in statements if run.line is not None)
    return {name.removeprefix("self.") for (*_, names), count in runs.items() if count > 1 for name in names}


def words_of(graph: Graph, selector: Selector, options: Options, unrolled: Set[str]) -> Words:
    """Give what the options mean. Each pattern that means nothing is noted, for a warning."""
    reader = _WordReader(graph, selector, options, unrolled)
    renames = [(patterns, Given.of(text, "rename")) for patterns, text in map(split_line, options.rename)]
    names = reader.by_part("rename", renames)
    expanded = {number for pattern in options.expand for number in group_lines(pattern, options)}
    groups = [
        GroupRule(
            names.groups.get(number) or Given.of(title, "group"),
            patterns,
            tuple(reader.member(pattern, number) for pattern in patterns),
            number in expanded,
        )
        for number, (patterns, title) in enumerate(map(split_line, options.group))
    ]
    fills = reader.by_part("fill", map(split_line, options.fill))
    return Words(
        names=names,
        fills=fills,
        holders=_holders(graph, selector, [*fills.variables, *names.variables]),
        classes=_renamed_classes(graph, names.calls),
        groups=groups,
        folded={call for pattern in options.fold for call in reader.modules("fold", pattern)},
        kept_tensors={
            at for pattern in options.keep for at in reader.target("keep", pattern).selection.tensors
        },
        unrolled=unrolled,
        unmatched=reader.unmatched,
    )


def _holders(graph: Graph, selector: Selector, variables: Sequence[str]) -> ByPart[str]:
    holders = ByPart[str]()
    operations = sorted((node.order or 0, at) for at, node in enumerate(graph.nodes if variables else ()))
    last_nodes = {graph.nodes[at].forward_call: at for _, at in operations}
    for name in variables:
        things = (thing for thing in selector.own_things(name) if thing.kind == "variable")
        makers = {one.maker for one in (graph.forward or ForwardPass()).tensors if name in one.variables}
        nodes = {last_nodes[call] for call in makers - {None} if call in last_nodes}
        holders.add(Target(Selection(nodes.union(*(thing.selection.nodes for thing in things)))), name)
    return holders


def _renamed_classes(graph: Graph, names: Mapping[int, Given]) -> dict[str, str]:
    texts: dict[str, set[Given | None]] = {}
    for number, call in enumerate(graph.calls or () if names else ()):
        texts.setdefault(call.kind, set()).add(names.get(number))
    return {kind: given.text for kind, (given, *others) in texts.items() if kind and given and not others}


class _WordReader:
    def __init__(self, graph: Graph, selector: Selector, options: Options, unrolled: Set[str]) -> None:
        self._graph, self._selector, self._options, self._unrolled = graph, selector, options, unrolled
        self.unmatched: list[tuple[str, str]] = []

    def by_part(self, option: str, lines: Iterable[tuple[Sequence[str], _T]]) -> ByPart[_T]:
        """Give the value of each part. Of two patterns for one, that which means fewer things wins."""
        pairs = [(pattern, value) for patterns, value in lines for pattern in patterns]
        pairs.sort(key=lambda pair: -len(self._selector.own_things(pair[0])))
        values = ByPart[_T]()
        for pattern, value in pairs:
            groups = group_lines(pattern, self._options)
            if groups and (option == "fill" or not self._selector.own_things(pattern)):
                values.add(Target(groups=groups), value)
            else:
                has_step = isinstance(value, Given) and at_step(value.text, 0) is not None
                is_for_steps = has_step and pattern in loop_variables(self._graph)
                values.add(self._one_kind(self.target(option, pattern), is_for_steps), value)
        return values

    def member(self, pattern: str, line: int) -> Target:
        """Give what a pattern in a line of ``group`` means, which may be the group of an earlier line."""
        if earlier := frozenset(number for number in group_lines(pattern, self._options) if number < line):
            return Target(groups=earlier)
        return self.target("group", pattern)

    def modules(self, option: str, pattern: str) -> Set[int]:
        if group_lines(pattern, self._options):  # which is closed anyway
            return frozenset()
        if not (calls := self._selector.select(pattern).calls):
            self.unmatched.append((option, pattern))
        return calls

    def target(self, option: str, pattern: str) -> Target:
        """Give what a pattern means: by the code's names, or else by those that ``rename`` gave."""
        things = self._selector.own_things(pattern)
        if not things:  # A list stands for its tensors.
            things = [thing for thing in self._selector.own_things(f"{pattern}.*") if thing.kind == "tensor"]
        if not things and option != "rename" and not group_lines(pattern, self._options):
            things = self._selector.things(pattern)
        variables = {thing.title.removeprefix("self.") for thing in things if thing.kind == "variable"}
        if self._is_variable(pattern):
            variables.add(pattern)
            things = [thing for thing in things if self._selector.is_own_name(pattern, thing)]
        selection = Selection.union(thing.selection for thing in things if thing.kind != "variable")
        if not selection and not variables:
            self.unmatched.append((option, pattern))
        return Target(self._with_last_nodes(selection), frozenset(variables))

    def _is_variable(self, name: str) -> bool:
        """Say whether the picture may show this name, be it a library's variable or an argument."""
        forward = self._graph.forward or ForwardPass()
        spellings = {name, f"{name}_states", f"{name}_layer"}
        return (
            name in self._unrolled
            or any(name in run.variables for run in forward.statements)
            or any(name in one.variables or spellings & {*one.library_variables} for one in forward.tensors)
            or any(name == argument for call in self._graph.calls or () for argument, _ in call.inputs)
        )

    def _one_kind(self, target: Target, is_for_steps: bool) -> Target:
        """Give a module or a tensor without the variables of its name, as an input's ``x`` has many."""
        selection = target.selection
        if not selection or (is_for_steps and not selection.calls):
            return target
        return Target(selection, target.variables & self._unrolled)

    def _with_last_nodes(self, selection: Selection) -> Selection:
        """Give a selection with one node for each forward call, so that linear() is renamed once."""
        nodes, lasts = self._graph.nodes, dict[object, int]()
        for index in sorted(selection.nodes, key=lambda index: nodes[index].order or 0):
            call = nodes[index].forward_call
            # Another function may end in a node of the same name.
            if call is None or call in selection.forward_calls or not selection.forward_calls:
                lasts[("node", index) if call is None else call] = index
        return Selection(set(lasts.values()), selection.calls, selection.forward_calls, selection.tensors)
