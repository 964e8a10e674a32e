"""Finding the runs of boxes that ``group`` makes into one.

A run is matching siblings that feed each other, as many as can be one box without a cycle. It ends with
the step of a repeat that has all the patterns, since the picture shows that step alone. A box is an interval
of the sequence, so whatever merely ran in between is moved before the run or after it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from ...folding.regions import Region
from ...folding.spans import Span, first_unit, only_part
from ...folding.words import ByPart, Target
from .scopes import anchor_of, nest
from .units import GroupPlace, ModelUnits
from .worded import of_span, variables_of


@dataclass(eq=False)
class _Item:
    """A box in a row, or a unit that has none."""

    positions: list[int]  # in their new order
    span: Span | None = None  # of a group, that of its first member
    line: int | None = None  # of a group


@dataclass
class Grouping:
    """What became of the lines of ``group``."""

    formed: set[int] = field(default_factory=set)
    obstacles: dict[int, str] = field(default_factory=dict)  # the name of a box between two members


def add_groups(units: ModelUnits) -> Grouping:
    """Note each group's place on the units, and put them in an order in which each group is an interval."""
    if not units.words.groups:
        return Grouping()
    finder = _Finder(units)
    order = finder.ordered(nest(units, frozenset(), frozenset()))
    new = units.reorder(order)
    for group in finder.groups:
        assert group.span
        assert group.line is not None
        shown = [new[at] for at in group.positions if not units.sequence[new[at]].left_out]
        units.groups.append(GroupPlace(group.line, anchor_of(group.span), shown[0], shown[-1]))
        for unit in map(units.sequence.__getitem__, shown):
            unit.tag = unit.tag, group.line
    return finder.grouping


def _bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class _Wires:
    """How the items of a row depend on each other. A set of items is a mask with a bit for each."""

    def __init__(self, units: ModelUnits, items: Sequence[_Item]) -> None:
        homes = {position: at for at, item in enumerate(items) for position in item.positions}
        self._shown = sum(1 << at for at, item in enumerate(items) if item.span)
        self.behind: list[int] = []  # all that each depends on
        self.feeding: list[int] = []  # the boxes with an edge to each
        # For each, the tensors that it takes and the boxes that it feeds.
        self.neighbours: list[set[object]] = [set() for _ in items]
        for at, item in enumerate(items):
            behind = feeding = 0
            for unit in map(units.sequence.__getitem__, item.positions):
                for taken in unit.inputs:
                    if (maker := homes.get(taken.maker, at)) < at:
                        behind |= 1 << maker | self.behind[maker]
                    if item.span and not unit.left_out and (source := homes.get(taken.source)) != at:
                        self.neighbours[at].add(("takes", taken.source))
                        if source is not None:
                            feeding |= 1 << source
                            self.neighbours[source].add(("feeds", at))
            self.behind.append(behind)
            self.feeding.append(feeding)

    def needed_by(self, members: int) -> int:
        return reduce(or_, map(self.behind.__getitem__, _bits(members)), 0)

    def between(self, members: int, needed: int) -> int | None:
        """Give a box that the members feed and that is among those that they need, if there is one."""
        first = members & -members
        others = needed & self._shown & ~members & -first
        return next((at for at in _bits(others) if self.behind[at] & members), None)


@dataclass(eq=False)
class _Run:
    members: int
    needed: int
    patterns: frozenset[int]

    def joined(self, other: "_Run") -> "_Run":
        return _Run(self.members | other.members, self.needed | other.needed, self.patterns | other.patterns)


class _Finder:
    def __init__(self, units: ModelUnits) -> None:
        self._units, self._rules = units, units.words.groups
        self._values = {id(target): _as_values(target) for rule in self._rules for target in rule.targets}
        self._outputs = defaultdict[int, list[int]](list)  # by the position of their source
        for unit in units.sequence:
            for taken in unit.inputs if unit.kind == "output" and unit.face is not None else ():
                self._outputs[taken.source].append(unit.face or 0)
        self.groups: list[_Item] = []  # each after those inside it
        self.grouping = Grouping()

    def ordered(self, span: Span) -> list[int]:
        """Find the groups in a span, and give its positions in their new order."""
        if span.kind in ("unit", "statement"):
            return list(range(span.start, span.end))
        items, done = list[_Item](), span.start
        for child in span.children:
            items += (_Item([position]) for position in range(done, child.start))
            items.append(_Item(self.ordered(child), child))
            done = child.end
        items += (_Item([position]) for position in range(done, span.end))
        for line in range(len(self._rules)):
            for members in self._runs(items, line, span):
                self._gather(items, members, line)
        return [position for item in items for position in item.positions]

    def _matches(self, item: _Item, target: Target) -> bool:
        if item.line is not None or not item.span:
            return item.line in target.groups
        units, values = self._units, self._values[id(target)]
        parts = item.span.children if item.span.kind == "statement" else [item.span]
        last = max(at for at in item.positions if not units.sequence[at].left_out)
        return (
            any(of_span(units, values, part) for part in parts)
            or not target.variables.isdisjoint(variables_of(units, item.span))
            or not target.selection.nodes.isdisjoint(self._outputs.get(last, ()))
        )

    def _runs(self, items: list[_Item], line: int, row: Span) -> list[list[_Item]]:
        """Give the runs in a row that have a match of each of a line's patterns."""
        targets = self._rules[line].targets
        matched = [
            frozenset(n for n, one in enumerate(targets) if self._matches(item, one)) for item in items
        ]
        if len(frozenset[int]().union(*matched)) < len(targets):
            return []
        wires, runs = _Wires(self._units, items), list[_Run]()
        mates = self._mates(items, matched, row, len(targets))
        for at, patterns in enumerate(matched):
            if patterns:
                run, feeding = _Run(1 << at, wires.behind[at], patterns), wires.feeding[at] & mates[at]
                _add_run(runs, run, [other for other in runs if other.members & feeding], wires)
        whole = [run for run in runs if len(run.patterns) == len(targets)]
        parts = _side_by_side([run for run in runs if len(run.patterns) < len(targets)], wires)
        whole += (run for run in parts if len(run.patterns) == len(targets))
        if not whole and line not in self.grouping.obstacles:
            self._note_obstacle(items, parts, wires, line)
        return [[items[at] for at in _bits(run.members)] for run in whole]

    def _mates(
        self, items: list[_Item], matched: list[frozenset[int]], row: Span, patterns: int
    ) -> list[int]:
        """Give for each item those in its step, if that step has all the patterns. Or else those in none."""
        series = (region for region in Region([row], row).children if region.is_series)
        # A stack of blocks is one box in the picture, and stays one.
        steps = (step for region in series for step in region.steps if only_part(step).kind != "module")
        homes: dict[Span, Hashable] = {part: step for step in steps for part in step.children}
        by_step: dict[Hashable, list[int]] = defaultdict(list)
        for at, item in enumerate(items):
            if item.span:
                unrolled = self._units.sequence[first_unit(item.span).start].step
                by_step[unrolled or homes.get(item.span)].append(at)
        masks: dict[int, int] = {}
        for step, own in by_step.items():
            if step and len(frozenset[int]().union(*map(matched.__getitem__, own))) == patterns:
                masks |= dict.fromkeys(own, sum(1 << at for at in own))
        rest = ~sum(1 << at for at in masks)
        return [masks.get(at, rest) for at in range(len(items))]

    def _note_obstacle(self, items: list[_Item], parts: list[_Run], wires: _Wires, line: int) -> None:
        for first, second in ((a, b) for at, a in enumerate(parts) for b in parts[at + 1 :]):
            both = first.joined(second)
            if first.patterns != second.patterns and (at := wires.between(both.members, both.needed)):
                self.grouping.obstacles[line] = self._name(items[at])
                return

    def _name(self, item: _Item) -> str:
        assert item.span
        if item.line is not None:
            return self._rules[item.line].title.names[0]
        if call := self._units.module_of(item.span):
            return f"{call.name} ({call.kind})" if call.name and call.kind else call.name or call.kind
        names = [*variables_of(self._units, item.span), self._units.function_of(item.span)]
        return names[0] or self._units.shown_within(item.span)[-1].name

    def _gather(self, items: list[_Item], members: list[_Item], line: int) -> None:
        """Put one item in the place of the members, unless the groups before it have come between them."""
        start, end = min(map(items.index, members)), max(map(items.index, members)) + 1
        window = items[start:end]
        wires, own = _Wires(self._units, window), sum(1 << window.index(member) for member in members)
        needed = wires.needed_by(own)
        if (obstacle := wires.between(own, needed)) is not None:
            self.grouping.obstacles.setdefault(line, self._name(window[obstacle]))
            return
        before, inside, after = list[_Item](), list[int](), list[_Item]()
        for at, item in enumerate(window):
            is_fed = wires.behind[at] & own
            if own >> at & 1 or (is_fed and needed >> at & 1):
                inside += item.positions
            else:
                (after if is_fed else before).append(item)
        self.groups.append(group := _Item(inside, window[0].span, line))
        self.grouping.formed.add(line)
        items[start:end] = [*before, group, *after]


def _as_values(target: Target) -> ByPart[bool]:
    values = ByPart[bool]()
    values.add(target, True)
    return values


def _add_run(runs: list[_Run], run: _Run, neighbours: list[_Run], wires: _Wires) -> None:
    """Add a run, joined to each of its neighbours, the nearest first, with which it makes no cycle."""
    for other in reversed(neighbours):
        both = run.joined(other)
        if wires.between(both.members, both.needed) is None:
            runs.remove(other)
            run = both
    runs.append(run)


def _side_by_side(parts: list[_Run], wires: _Wires) -> list[_Run]:
    """Join the runs that complete each other, and that take one tensor or feed one box."""

    def neighbours(run: _Run) -> set[object]:
        return set[object]().union(*(wires.neighbours[at] for at in _bits(run.members)))

    runs: list[_Run] = []
    for part in parts:
        near = neighbours(part)
        others = [run for run in runs if not part.patterns <= run.patterns and near & neighbours(run)]
        _add_run(runs, part, others, wires)
    return runs
