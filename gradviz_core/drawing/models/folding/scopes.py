"""Module calls, functions and checkpoints as spans of the forward pass.

Two modules are alike if they have one class, settings and parameter shapes, whatever they ran. Other spans
are alike if their contents are.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Set
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal

from msgspec import Struct

from ...folding.layer_kinds import is_sum, is_transpose, kind_of_operation
from ...folding.naming import without_numbers
from ...folding.spans import DEEPEST, Span, first_unit, joined
from .statements import StatementRuns
from .units import ModelUnits, Unit

_TOKEN, _VARIANT = attrgetter("token"), attrgetter("variant")
_NONE: frozenset[Any] = frozenset()
_Scope = tuple[Literal["module", "function", "library"], int]


class _Inside(Struct):
    """What a span passes on to the module around it."""

    layers: frozenset[tuple[str, str]]  # their classes and settings
    apart: frozenset[Hashable]  # the roles of what is set apart
    checkpoint: int | None  # that all of it ran in


def nest(units: ModelUnits, apart_units: Set[int], apart_calls: Set[int]) -> Span:
    """Give the whole sequence as nested spans.

    What is set apart never gets the token of something that is not.
    """
    return _Nesting(units, apart_units, apart_calls).whole()


class _Nesting:
    def __init__(self, units: ModelUnits, apart_units: Set[int], apart_calls: Set[int]) -> None:
        self._units, self._apart_units, self._apart_calls = units, apart_units, apart_calls
        self._forward = units.forward
        self._statements = StatementRuns(units)
        self._inside: dict[Span, _Inside] = {}
        self._groups: dict[Hashable, list[int]] = defaultdict(list)  # by where they begin
        for number, group in enumerate(units.groups):
            self._groups[group.anchor, group.first].append(number)
        self._rows: dict[Span, list[Span]] = {}  # before their statements were grouped
        self._parameters: dict[Hashable, Hashable] = {}  # by module
        self._weight_tokens = [hash((weight.shape, weight.frozen)) for weight in units.weights]
        self._path, self._site = cache(self._find_path), cache(self._find_site)
        self._members: dict[str, set[str]] = defaultdict(set)  # of each list of modules
        for name in {weight.name.rpartition(".")[0] for weight in units.weights}:
            parts = name.split(".")
            for at, part in enumerate(parts):
                if part.isdigit():
                    self._members[".".join(parts[:at])].add(part)

    def _find_path(self, call: int | None, statement: int | None) -> tuple[_Scope, ...]:
        modules: list[int | None] = [call]
        while (call := modules[-1]) is not None:
            modules.append(self._units.calls[call].caller)
        functions, path = self._statements.functions(statement), list[_Scope]()
        for module in reversed(modules):
            if module is not None:
                path.append(("module", module))
            if functions:
                path += (("function", at) for at in functions if self._forward.functions[at].call == module)
        return tuple(path[:DEEPEST])

    def _find_site(self, statement: int | None) -> int:
        return hash(tuple(self._forward.statements[at].line for at in self._statements.around(statement)))

    def whole(self) -> Span:
        sequence = self._units.sequence
        stack, current = [Span("whole", 0, len(sequence))], tuple[_Scope, ...]()

        def close(depth: int, end: int) -> None:
            while len(stack) > depth + 1:
                span = stack.pop()
                span.end = end
                stack[-1].children += self._closed(span)

        left_out: list[int] = []
        for position, unit in enumerate(sequence):
            if unit.kind != "op":
                close(0, position)
                current = ()
                continue
            path = self._path(unit.call, unit.statement)
            if (
                unit.library_function is not None
                and unit.library_function in self._statements.library_functions
            ):
                path = (*path, ("library", unit.library_function))
            if path != current:
                shared = 0
                while shared < min(len(path), len(current)) and path[shared] == current[shared]:
                    shared += 1
                close(shared, position)
                stack += (_begun(scope, position) for scope in path[shared:])
                current = path
            if unit.left_out:
                left_out.append(_rough_of(unit, is_apart=False))
            else:
                stack[-1].children.append(single := self._single(position, unit))
                single.left_out_before, left_out = left_out, []
        close(0, len(sequence))
        row = self._row(stack[0].children, None)
        while len(row) == 1 and row[0].kind == "function":  # the one that the block names
            row = row[0].children
        stack[0].children = row
        return stack[0].gather()

    def _single(self, position: int, unit: Unit) -> Span:
        span = Span("unit", position, position + 1, inputs=unit.inputs, is_sum=is_sum(unit.name))
        is_apart = position in self._apart_units
        span.variant = span.rough = _rough_of(unit, is_apart=is_apart)
        if self._units.is_formulas:  # Only a loop's rounds are a repeat there, and no two like statements.
            span.variant = span.rough = hash((span.rough, self._site(unit.statement)))
        # Only a layer's count: an inner loop updates the weights in its first step, and then its own results.
        weights = unit.weights if unit.statement is None or kind_of_operation(unit.name) else ()
        shapes = [self._units.weights[weight].shape for weight in weights] if weights else ()
        span.token = hash((span.rough, *shapes))
        span.site = self._site(unit.statement)
        apart = frozenset([span.rough]) if is_apart or unit.tag else _NONE
        self._inside[span] = _Inside(_NONE, apart, unit.checkpoint)
        return span

    def _row(self, row: list[Span], checkpoint: int | None) -> list[Span]:
        """Give a row with its groups, statements and checkpoints. The whole row is in ``checkpoint``."""
        return self._with_runs(self._with_groups(row) if self._groups else row, checkpoint)

    def _with_groups(self, row: list[Span]) -> list[Span]:
        keys = ((anchor_of(span), first_unit(span).start) for span in row)
        row = list(row)
        for number in sorted(number for key in keys for number in self._groups.get(key, ())):
            line, _, first, last = self._units.groups[number]
            start = bisect_right(row, first, key=attrgetter("start")) - 1
            end = bisect_right(row, last, key=attrgetter("start"))
            inside = self._inside_of(row[start:end])
            group = joined("group", self._with_runs(row[start:end], inside.checkpoint))
            group.group, group.is_closed = line, not self._units.words.groups[line].is_expanded
            row[start:end], self._inside[group] = [group], inside
        return row

    def _inside_of(self, row: list[Span]) -> _Inside:
        first, *others = map(self._inside.__getitem__, row)
        whole = _Inside(first.layers, first.apart, first.checkpoint)
        for inside in others:
            whole.layers |= inside.layers
            whole.apart |= inside.apart
            if inside.checkpoint != whole.checkpoint:
                whole.checkpoint = None
        return whole

    def _with_runs(self, row: list[Span], checkpoint: int | None) -> list[Span]:
        if len(row) == 1 and self._inside[row[0]].checkpoint == checkpoint:  # as in most layers
            return row
        grouped = []
        for number, group in groupby(row, lambda span: self._inside[span].checkpoint):
            part = self._statements.grouped(list(group))
            if number is not None and number != checkpoint:
                part = [part[0] if len(part) == 1 else joined("checkpoint", part)]
                part[0].is_checkpointed = True
                part[0].token, part[0].rough = hash((part[0].token, True)), hash((part[0].rough, True))
                part[0].build = hash((part[0].build or part[0].token, True))
            grouped += part
        return grouped

    def _closed(self, span: Span) -> list[Span]:
        """Give the finished span, or its contents if it would add nothing."""
        row = span.children
        is_wrapper = span.kind == "function" and len(row) == 1 and row[0].kind != "unit"
        if not row or (is_wrapper and self._units.paragraph_of(span) is None):
            return row
        if span.kind == "module" and len(row) == 1 and row[0].is_library:
            if self._units.class_of(span) == self._units.function_of(row[0]):  # It only wraps that.
                return row
            row = self._rows[row[0]]  # The class says as much as the function would.
        self._rows[span] = row
        assert span.call is not None
        inside = self._inside[span] = self._inside_of(row)
        span.children = self._row(row, inside.checkpoint)
        span.gather()
        # The calls that are left out count here, but for those that a first layer makes for all.
        skipped = self._skipped(span)
        span.variant = hash((*map(_VARIANT, row), *skipped))
        if span.kind == "module":
            self._sign_module(span, span.call, inside)
        else:
            name = self._units.function_of(span)
            span.rough = hash((name, *(child.rough for child in row)))
            span.token = hash((name, *(child.token for child in row)))
        return [span]

    def _skipped(self, span: Span) -> list[str]:
        between, start = [], span.start
        for child in span.children:
            between += self._units.sequence[start : child.start]
            start = child.end
        between += self._units.sequence[start : span.end]
        return [unit.name for unit in between if _tells_steps_apart(unit)]

    def _sign_module(self, span: Span, number: int, inside: _Inside) -> None:
        """Give a module's span its tokens."""
        units, call = self._units, self._units.calls[number]
        setup = units.setup_of(call)
        # Names that differ by more than a number, as query and key do, are different jobs.
        span.is_closed = number in units.words.folded
        words = units.words.names.calls.get(number), units.words.fills.calls.get(number), span.is_closed
        role = without_numbers(call.name), call.kind, call.gradient, words
        if number in self._apart_calls or any(words):
            inside.apart |= {role}
        if "module" not in [child.kind for child in span.children]:
            inside.layers |= {(call.kind, setup.description)}
        span.rough = hash((role, inside.apart, call.kind or tuple(child.rough for child in span.children)))
        # By the module, since functional_call() takes its parameters away.
        key = (call.name, call.kind) if call.name else span
        if key not in self._parameters:
            owned = map(self._weight_tokens.__getitem__, units.parameters_of(span))
            self._parameters[key] = hash(tuple(sorted(owned)))
        is_cut_off = not units.sequence[span.children[-1].end - 1].is_reached and any(
            not units.weights[weight].frozen for weight in call.parameters
        )
        # Without parameters, a class says too little. Nor does that of a mere container.
        has_parameters = self._parameters[key] != hash(())
        contents: Hashable = _NONE if has_parameters else frozenset(map(_TOKEN, span.children))
        parts = contents
        if call.kind == "Sequential":
            contents = tuple(map(_TOKEN, span.children))
            parts = tuple(child.build or child.token for child in span.children)
        classes = frozenset([class_name for class_name, _ in inside.layers])
        span.build = hash((span.rough, classes, self._parameters[key], is_cut_off, parts))
        span.module = hash(key)
        span.token = hash((span.rough, inside.layers, self._parameters[key], is_cut_off, contents))
        span.variant = hash(
            (span.variant, *[item for item in setup.settings if item[1] in ("True", "False")])
        )
        span.siblings = len(self._members.get(call.name.rpartition(".")[0], ()))


def anchor_of(span: Span) -> Hashable:
    """Give a key for the first module, function or unit that a span consists of."""
    while span.kind in ("group", "statement", "checkpoint"):
        span = span.children[0]
    return span.kind, span.is_library, span.call


def _begun(scope: _Scope, position: int) -> Span:
    kind, number = scope
    if kind == "library":
        return Span("function", position, position, call=number, is_library=True)
    return Span(kind, position, position, call=number)


def _rough_of(unit: Unit, *, is_apart: bool) -> int:
    return hash((unit.name, unit.marks, is_apart, unit.tag))


def _tells_steps_apart(unit: Unit) -> bool:
    """Say whether a unit that is left out counts. A copy does not: it runs only if the memory needs it."""
    if unit.left_out == "reshape":
        return is_transpose(unit.name) or any(taken.shape != unit.shape for taken in unit.inputs)
    return unit.left_out == "dropout"
