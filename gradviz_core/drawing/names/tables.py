"""The names of one picture, as they are in the graph that it was drawn from."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from ...graph.model import Call
from ...picture.names import Fold, NameRow
from ..fit import Fitted
from ..folding.naming import without_numbers
from ..models.folding.detail import ModelChoice
from .contents import Contents, around, of_model, of_operations

# The class of each module by its path, and None for a tensor.
Paths = Mapping[str, str | None]


class TableFold(NamedTuple):
    fold: Fold
    paths: dict[str, str]  # from those of the inner picture to those of this one


class NameTable:
    def __init__(self, fitted: Fitted, inner_table: Callable[[int], "NameTable"]) -> None:
        self.scene, self._inner_table = fitted.scene, inner_table
        self.folds: list[TableFold] = []
        self.own: dict[int, list[str]] = defaultdict(list)  # by box: the modules or tensors that it is
        self.paths: dict[str, str | None] = {}  # these two include all that is in its folds
        self.operations: set[tuple[str, ...]] = set()
        self._rows: dict[NameRow, None] = {}
        self._boxes: dict[int, dict[int, bool]] = defaultdict(dict)  # by call, with whether it is left out
        self._holders: dict[int | None, int] = {}  # by call: the first box with any of it
        self._outside: list[int] = []  # the calls that hold the whole of an inner picture
        self._calls: Sequence[Call]
        outlined: list[Sequence[int]]
        choice = fitted.choice
        if isinstance(choice, ModelChoice):
            self._calls = choice.folded.units.calls
            units = choice.folded.units.within(choice.folded.root.shown)
            outlined = [one.module.calls if one.module else () for one in choice.folded.outlines]
            if choice.is_inner:
                self._outside = around(self._calls, {unit.call for unit in units if unit.kind == "op"})[0]
            contents = of_model(choice.folded, self.scene)
        else:
            self._calls = choice.folded.calls or ()
            outlined = [] if self.scene.is_unfolded else [one.calls for one in choice.folded.outlines]
            contents = of_operations(choice.folded, self.scene)
        self._outlines = {call: ~at for at, calls in enumerate(outlined) for call in calls}
        self.root = self._path_of(self._outside)
        for _, steps in groupby(contents, lambda one: one.box):
            self._add_steps(list(steps))
        if isinstance(choice, ModelChoice) and not choice.is_inner:
            self._add_idle_calls({unit.call for unit in choice.folded.units.sequence})
        elif not isinstance(choice, ModelChoice) and not choice.focus:
            self._add_idle_calls({node.call for node in choice.folded.full.nodes})

    @cached_property
    def rows(self) -> list[NameRow]:
        """The modules first, in the order in which they ran."""
        modules: dict[NameRow, None] = {}
        for number, boxes in sorted(self._boxes.items()):
            call = self._calls[number]
            drawn = tuple(box for box, is_left_out in boxes.items() if not is_left_out)
            at = (self._outlines[number],) if number in self._outlines else drawn or tuple(boxes)[:1]
            is_left_out = not drawn and number not in self._outlines
            if call.name or call.kind:
                modules[NameRow(at, call.name, call.kind, is_left_out=is_left_out)] = None
        # A variable that holds an output is found on the output's box.
        tensors = {(row.path,) for row in self._rows}
        return [*modules, *(row for row in self._rows if row.words not in tensors)]

    def _path_of(self, calls: Sequence[int]) -> str:
        return next((self._calls[one].name for one in reversed(calls) if self._calls[one].name), "")

    def _add_steps(self, steps: list[Contents]) -> None:
        """A step that has nothing new, as in a loop over one cell, is not listed."""
        drawn = next((one for one in steps if one.is_drawn and one.opens), steps[0])
        seen: dict[tuple[frozenset[str], ...], set[tuple[str, ...]]] = {}
        listed = set()
        for one in (drawn, *steps):
            modules = frozenset(self._calls[call].name for call in one.calls if call is not None)
            key = modules, frozenset(one.tensors)
            if key not in seen or not one.operations <= seen[key]:
                seen.setdefault(key, set()).update(one.operations)
                listed.add(id(one))
        for one in steps:
            if id(one) in listed:
                self._add(one, drawn.step)

    def _add_idle_calls(self, innermost: set[int | None]) -> None:
        """Those that ran no operation, such as an Identity, go with their caller."""
        busy = around(self._calls, {None, *innermost})[1]
        for number, call in enumerate(self._calls):
            box = self._holders.get(call.caller)
            if box is not None and number not in busy and call.name and call.name not in self.paths:
                self._holders[number], self.paths[call.name] = box, call.kind
                self._rows[NameRow((box,), call.name, call.kind, is_left_out=True)] = None

    def _add(self, contents: Contents, drawn_step: str) -> None:
        box, (shared, inside) = contents.box, around(self._calls, contents.calls)
        root, named = self._path_of(shared), [self._calls[one] for one in sorted(inside)]
        for number in (*shared, *inside):
            self._holders.setdefault(number, box)
        for number in (one for one in shared if one not in self._outside):
            self._boxes[number][box] = self._boxes[number].get(box, True) and contents.is_left_out
            self.paths[self._calls[number].name] = self._calls[number].kind
        paths: dict[str, str | None] = {call.name: call.kind for call in named if call.name not in ("", root)}
        paths |= dict.fromkeys(sorted(contents.tensors))
        operations = contents.operations | {(call.kind,) for call in named if call.kind and not call.name}
        self.paths |= paths
        self.paths.pop("", None)
        self.operations |= operations
        if not contents.is_left_out:
            own = [self._calls[one].name for one in contents.own] or [root]
            self.own[box] += filter(None, own if self.scene.boxes[box].kind in ("op", "module") else paths)
        if contents.opens and (picture := self.scene.boxes[box].inner_picture) is not None:
            inner = self._inner_table(picture)
            renamed = _lined_up(inner.root, inner.paths, root, paths)
            kind = (
                self._calls[shared[-1]].kind if len(contents.own) == 1 and contents.own[0] in shared else None
            )
            other = "" if contents.step == drawn_step else drawn_step
            fold = Fold(box, picture, 0, root, kind, contents.step, other)
            self.folds.append(TableFold(fold, renamed | {inner.root: root}))
            known = set(renamed.values())
            paths = {path: one for path, one in paths.items() if path not in known}
            operations -= inner.operations
        rows = [NameRow((box,), path, kind) for path, kind in paths.items()]
        rows += (NameRow((box,), words=words) for words in sorted(operations))
        self._rows |= dict.fromkeys(row._replace(is_left_out=contents.is_left_out) for row in rows)


def _lined_up(drawn_root: str, drawn: Paths, root: str, paths: Paths) -> dict[str, str]:
    """For each path of the block that a picture was drawn from, its like in another block.

    Blocks that are alike may differ in their numbers, as the steps of a Sequential do.
    """
    first, second = _from(drawn_root, drawn), _from(root, paths)
    if all(name in second for name in first) or list(map(without_numbers, first)) != list(
        map(without_numbers, second)
    ):
        return {path: second[name] for name, path in first.items() if name in second}
    return dict(zip(first.values(), second.values(), strict=True))


def _from(root: str, paths: Iterable[str]) -> dict[str, str]:
    """By what follows the root, with "2" before "10"."""
    ordered = sorted(paths, key=lambda path: re.sub("[0-9]+", lambda number: number[0].zfill(12), path))
    return {path.removeprefix(f"{root}."): path for path in ordered}
