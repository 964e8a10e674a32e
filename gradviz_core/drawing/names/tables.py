"""The names of one picture, as they are in the graph that it was drawn from."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from ...graph.model import Call
from ...graph.patterns import ThingNames
from ...picture.names import Fold, NameRow
from ..fit import Fitted
from ..folding.naming import without_numbers
from ..models.folding.detail import ModelChoice
from .contents import Contents, ModelContents, calls_around, of_operations

# The class of each module by its path, and None for a tensor.
Paths = Mapping[str, str | None]


class TableFold(NamedTuple):
    fold: Fold
    paths: dict[str, str]  # from those of the inner picture to those of this one


class _Source(NamedTuple):
    """What a table needs of either kind of picture."""

    calls: Sequence[Call]
    outlined: list[Sequence[int]]  # the calls of each outline
    contents: Iterable[Contents]
    outside: list[int]  # the calls that hold the whole of an inner picture
    busy: set[int | None] | None  # the innermost call of each operation, if the picture has the whole graph


def _source_of(fitted: Fitted) -> _Source:
    choice, scene, selector = fitted.choice, fitted.scene, fitted.subject.selector
    if not isinstance(choice, ModelChoice):
        graph = choice.folded.full
        outlined: list[Sequence[int]] = [outline.calls for outline in choice.folded.outlines]
        busy = None if choice.focus else {node.call for node in graph.nodes}
        contents = of_operations(choice.folded, scene, selector)
        return _Source(graph.calls or (), [] if scene.is_unfolded else outlined, contents, [], busy)
    folded, units = choice.folded, choice.folded.units
    outlined = [outline.module.calls if outline.module else () for outline in folded.outlines]
    source = _Source(units.calls, outlined, ModelContents(folded, scene, selector), [], None)
    if choice.is_inner:
        innermost = {unit.call for unit in units.within(folded.root.shown) if unit.kind == "op"}
        return source._replace(outside=calls_around(units.calls, innermost)[0])
    return source._replace(busy={unit.call for unit in units.sequence})


class NameTable:
    def __init__(self, fitted: Fitted, inner_table: Callable[[int], "NameTable"]) -> None:
        source = _source_of(fitted)
        self.boxes, self._inner_table = list(fitted.scene.boxes), inner_table
        self._step_pictures = fitted.step_pictures
        self._outline_count = len(fitted.scene.outlines)
        self.folds: list[TableFold] = []
        self.own: dict[int, list[str]] = defaultdict(list)  # by box: the modules or tensors that it is
        # These three include all that is in its folds.
        self.paths: dict[str, str | None] = {}
        self.variables: set[str] = set()
        self.pathless: set[ThingNames] = set()  # operations, and modules that nothing holds
        self._rows: dict[NameRow, None] = {}
        self._boxes: dict[int, dict[int, bool]] = defaultdict(dict)  # by call, with whether it is left out
        self._holders: dict[int | None, int] = {}  # by call: the first box with any of it
        self._calls, self._outside = source.calls, source.outside
        self._outlines = {call: ~at for at, calls in enumerate(source.outlined) for call in calls}
        self.root = self._path_of(source.outside)
        for _, steps in groupby(source.contents, lambda contents: contents.box):
            self._add_steps(list(steps))
        called = {at: box.called for at, box in enumerate(self.boxes)}
        called |= {~at: outline.called for at, outline in enumerate(fitted.scene.outlines)}
        self._rows |= {NameRow((at,), words=names): None for at, names in called.items() if names}
        if source.busy is not None:
            self._add_idle_calls(source.busy)

    @cached_property
    def rows(self) -> list[NameRow]:
        """Give the picture's own rows: first the modules, in the order in which they ran."""
        modules: dict[NameRow, None] = {}
        for number, boxes in sorted(self._boxes.items()):
            call = self._calls[number]
            drawn = tuple(box for box, is_left_out in boxes.items() if not is_left_out)
            at = (self._outlines[number],) if number in self._outlines else drawn or tuple(boxes)[:1]
            is_left_out = not drawn and number not in self._outlines
            if call.name or call.kind:
                modules[NameRow(at, call.name, call.kind, is_left_out=is_left_out)] = None
        return [*modules, *self._rows]

    def add_inset(self, inset: "NameTable") -> None:
        """Add the rows and folds of an inset, whose boxes and outlines are numbered after those so far."""
        boxes, outlines = len(self.boxes), self._outline_count
        for row in inset.rows:
            self.rows.append(
                row._replace(at=tuple(at + boxes if at >= 0 else at - outlines for at in row.at))
            )
        self.folds += (TableFold(fold._replace(box=fold.box + boxes), paths) for fold, paths in inset.folds)
        self.boxes += inset.boxes
        self._outline_count += inset._outline_count

    def _path_of(self, calls: Sequence[int]) -> str:
        """Give the path of the innermost of these calls that has one."""
        return next((self._calls[call].name for call in reversed(calls) if self._calls[call].name), "")

    def _add_steps(self, steps: list[Contents]) -> None:
        """Add the steps of one box. One that has nothing new, as in a loop over one cell, is not listed."""
        drawn = next((step for step in steps if step.is_drawn and step.opens), steps[0])
        seen: dict[tuple[frozenset[str], ...], set[object]] = {}
        listed = set()
        for step in (drawn, *steps):
            modules = frozenset(self._calls[call].name for call in step.calls if call is not None)
            key = modules, frozenset(step.tensors)
            if key not in seen or not (step.operations <= seen[key] and step.variables <= seen[key]):
                seen.setdefault(key, set()).update(step.operations, step.variables)
                listed.add(id(step))
        for step in steps:
            if id(step) in listed:
                self._add(step, drawn.step)

    def _add_idle_calls(self, innermost: set[int | None]) -> None:
        """Add the calls that ran no operation, such as an Identity, at their caller's box."""
        busy = calls_around(self._calls, {None, *innermost})[1]
        for number, call in enumerate(self._calls):
            box = self._holders.get(call.caller)
            if box is not None and number not in busy and call.name and call.name not in self.paths:
                self._holders[number], self.paths[call.name] = box, call.kind
                self._rows[NameRow((box,), call.name, call.kind, is_left_out=True)] = None

    def _add(self, contents: Contents, drawn_step: str) -> None:
        box, (shared, inside) = contents.box, calls_around(self._calls, contents.calls)
        for number in (*shared, *inside):
            self._holders.setdefault(number, box)
        for number in shared:
            if number not in self._outside:
                self._boxes[number][box] = self._boxes[number].get(box, True) and contents.is_left_out
                self.paths[self._calls[number].name] = self._calls[number].kind

        root, modules = self._path_of(shared), [self._calls[number] for number in sorted(inside)]
        paths: dict[str, str | None] = {
            call.name: call.kind for call in modules if call.name not in ("", root)
        }
        paths |= dict.fromkeys(sorted(contents.tensors))
        variables = contents.variables
        pathless = contents.operations | {
            ThingNames(class_name=call.kind) for call in modules if call.kind and not call.name
        }
        self.paths |= paths
        self.paths.pop("", None)
        self.variables |= variables
        self.pathless |= pathless
        if not contents.is_left_out:
            own = [self._calls[number].name for number in contents.own] or [root]
            self.own[box] += filter(None, own if self.boxes[box].computes else paths)

        if contents.opens and (picture := self.boxes[box].inner_picture) is not None:
            if (resized := self._step_pictures.get((box, contents.number))) is not None:
                picture, drawn_step = resized, contents.step
            elif drawn_step == contents.step:
                drawn_step = ""
            # What the inner picture has is listed there, and not at this box, unless it is written on it.
            inner = self._inner_table(picture)
            renamed = _lined_up(inner.root, inner.paths, root, paths)
            is_module = len(contents.own) == 1 and contents.own[0] in shared
            kind = self._calls[shared[-1]].kind if is_module else None
            fold = Fold(box, picture, 0, root, kind, contents.step, drawn_step)
            within = (variables & inner.variables).difference(self.boxes[box].variables)
            inner_variables = {name: name for name in sorted(within)}
            self.folds.append(TableFold(fold, inner_variables | renamed | {inner.root: root}))
            known = set(renamed.values())
            paths = {path: class_name for path, class_name in paths.items() if path not in known}
            variables, pathless = variables - within, pathless - inner.pathless

        rows = [NameRow((box,), path, class_name) for path, class_name in paths.items()]
        rows += (NameRow((box,), name) for name in sorted(variables))
        for names in sorted(pathless, key=lambda names: (names.words, names.class_name or "")):
            rows.append(NameRow((box,), kind=names.class_name, words=names.words))
        self._rows |= dict.fromkeys(row._replace(is_left_out=contents.is_left_out) for row in rows)


def _lined_up(drawn_root: str, drawn: Paths, root: str, paths: Paths) -> dict[str, str]:
    """Give for each path of the block that a picture was drawn from its like in another block.

    Blocks that are alike may differ in their numbers, as the steps of a Sequential do.
    """
    first, second = _by_rest(drawn_root, drawn), _by_rest(root, paths)
    is_renumbered = not first.keys() <= second.keys() and (
        list(map(without_numbers, first)) == list(map(without_numbers, second))
    )
    if is_renumbered:
        return dict(zip(first.values(), second.values(), strict=True))
    return {path: second[rest] for rest, path in first.items() if rest in second}


def _by_rest(root: str, paths: Iterable[str]) -> dict[str, str]:
    """Give the paths by what follows the root, with "2" before "10"."""
    ordered = sorted(paths, key=lambda path: re.sub("[0-9]+", lambda number: number[0].zfill(12), path))
    return {path.removeprefix(f"{root}."): path for path in ordered}
