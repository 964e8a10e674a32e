"""The code of a documented loss or layer, as the parts that stand side by side in each module and helper."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence, Set
from functools import cached_property
from itertools import groupby
from typing import Literal

from msgspec import Struct

from ....graph.arguments import arguments_of
from ...folding.layer_kinds import is_transpose, kind_of_operation
from ...folding.spans import Input
from .helpers import LEAST_ROUNDS, functions_around, site_of, statements_around
from .origins import Origins
from .reshapes import keeps_size, regroups, swaps_last_two
from .statements import whole_functions
from .units import ModelUnits, Unit
from .variables import LONGEST_NAME, is_vague, library_name

_Scope = tuple[Literal["module", "function", "library"], int]
# With weights, the settings of these say more than their arguments do.
_WITH_SETTINGS = ("conv", "linear", "embedding")


class BodyPart(Struct, eq=False):
    """One operation, or one call of a module or a function."""

    start: int
    end: int
    site: Hashable  # equal for the rounds of a loop
    run: int | None  # its statement
    inputs: list[Input]
    uses: list[Input]  # of its results
    is_written: bool  # as a formula, and not under a title
    helper: int | None = None  # the function call that it is
    module: int | None = None  # or the module call
    inside: "Body | None" = None
    is_in_loop: bool = False

    @property
    def is_operation(self) -> bool:
        return self.inside is None


class Body:
    def __init__(self, start: int, end: int, parts: Sequence[BodyPart]) -> None:
        """Hold the parts of one module call or function call."""
        self.start, self.end, self.parts = start, end, parts
        self._at = {position: part for part in parts for position in range(part.start, part.end)}
        rounds = Counter(
            site for site, _ in {(part.site, part.run if part.is_operation else part) for part in parts}
        )
        for part in parts:
            part.is_in_loop = rounds[part.site] >= LEAST_ROUNDS
            if part.is_in_loop and not part.is_operation:  # A repeat is drawn open.
                part.is_written = False

    def part_at(self, position: int) -> BodyPart | None:
        return self._at.get(position)

    def walk(self) -> Iterator["Body"]:
        """Give it and all inside it, each before those that it holds."""
        yield self
        for part in self.parts:
            if part.inside:
                yield from part.inside.walk()


class DocumentedCode:
    def __init__(self, units: ModelUnits, apart: Set[int]) -> None:
        self._apart = apart
        self.units, self._sequence, self._forward = units, units.sequence, units.forward
        self.origins, self._libraries = Origins(units), whole_functions(units)
        self._paths = list(map(self._path_of, units.sequence))
        self._uses: list[list[Input]] = [[] for _ in units.sequence]
        for taken in units.shown_inputs:
            self._uses[taken.source].append(taken)

    @cached_property
    def whole(self) -> Body:
        return self._body(range(len(self._sequence)), 0)

    def is_apart(self, part: BodyPart) -> bool:
        return not self._apart.isdisjoint(range(part.start, part.end))

    def variables(self, taken: Input) -> list[str]:
        """Give the variables that held a tensor on its way to a use, the best first.

        That is the last that it had as it was computed, which is the caller's and not the helper's.
        """
        names, asked = list[str](), self.units.words.variables
        for at in [] if taken.tensor is None else self.origins.way(taken.tensor)[::-1]:
            tensor = self._forward.tensors[at]
            if names and self._is_named_reshape(at, taken):
                break  # A name such as input_flat is for what it became.
            names += [*map(library_name, tensor.library_variables), *tensor.variables][::-1]
        fitting = (name for name in names if name.isidentifier() and len(name) <= LONGEST_NAME)
        return sorted(dict.fromkeys(fitting), key=lambda name: (name not in asked, is_vague(name)))

    def _is_named_reshape(self, tensor: int, taken: Input) -> bool:
        unit, known = self.origins.unit(tensor), self._forward.tensors
        has_name = unit and unit.statement is not None and self._forward.statements[unit.statement].variables
        return bool(has_name) and regroups(known[taken.result or 0].shape, known[tensor].shape)

    def is_rearranged(self, taken: Input, source: BodyPart, user: BodyPart | None) -> bool:
        """Say whether a tensor is reshaped between two parts in a way that can't go without saying."""
        last = link = taken.entering(user.start) if user and not user.is_operation else taken
        is_regrouped = False
        while link.before and link.maker >= source.end:
            is_regrouped |= regroups(link.before.shape, link.shape)
            unit = self._sequence[link.maker]
            call = self.origins.call(unit)
            if is_transpose(unit.name) and not (call and swaps_last_two(unit.name, call, link.shape)):
                return True
            link = link.before
        return regroups(link.shape, last.shape) or (is_regrouped and not keeps_size(link.shape, last.shape))

    def _path_of(self, unit: Unit) -> list[_Scope]:
        around = functions_around(self._forward, statements_around(self._forward, unit.statement))
        kept = [function for function in around if function not in self.units.inlined]
        path, call = list[_Scope](), unit.call
        while call is not None:
            own = (at for at in kept if self._forward.functions[at].call == call)
            path[:0] = [("module", call), *(("function", at) for at in own)]
            call = self.units.calls[call].caller
        if unit.library_function is not None and unit.library_function in self._libraries:
            path.append(("library", unit.library_function))
        return path

    def _body(self, positions: range, depth: int) -> Body:
        parts: list[BodyPart] = []
        for scopes, group in groupby(positions, lambda at: self._paths[at][depth : depth + 1]):
            own = list(group)
            shown = [at for at in own if self._sequence[at].kind == "op" and not self._sequence[at].left_out]
            if not scopes:
                parts += map(self._operation, shown)
            elif shown:
                parts.append(self._call(range(own[0], own[-1] + 1), scopes[0], depth + 1))
        return Body(positions.start, positions.stop, parts)

    def _operation(self, position: int) -> BodyPart:
        unit, uses = self._sequence[position], self._uses[position]
        call, kind = self.origins.call(unit), kind_of_operation(unit.name)
        arguments = call and arguments_of(call)
        # A write to a view depends on more than its arguments.
        is_known = bool(call and arguments and len(set(arguments.places)) >= len(set(call.inputs)))
        is_layer = kind in ("attention", "recurrent") or (
            kind in _WITH_SETTINGS and unit.weights and len(unit.inputs) < 2
        )
        results = {taken.result: tuple(self.variables(taken)[:1]) for taken in uses}
        has_names = len(results) < 2 or (all(results.values()) and len(set(results.values())) == len(results))
        is_written = is_known and has_names and not (is_layer or unit.marks or unit.checkpoint is not None)
        site = site_of(self._forward, unit.statement)
        return BodyPart(position, position + 1, site, unit.statement, unit.inputs, uses, is_written)

    def _call(self, positions: range, scope: _Scope, depth: int) -> BodyPart:
        (kind, number), start, end = scope, positions.start, positions.stop
        shown = [self._sequence[at] for at in positions if not self._sequence[at].left_out]
        inputs = [taken for unit in shown for taken in unit.inputs if taken.source < start]
        uses = [taken for at in positions for taken in self._uses[at] if taken.user >= end]
        statement = self._forward.functions[number].statement if kind == "function" else shown[0].statement
        is_helper = kind == "function" and all(unit.checkpoint is None for unit in shown)
        helper, module = number if is_helper else None, number if kind == "module" else None
        name = self._forward.functions[number].name if kind == "function" else kind
        site = site_of(self._forward, statement), name if module is None else self.units.calls[module].name
        inside = self._body(positions, depth)
        return BodyPart(start, end, site, statement, inputs, uses, is_helper, helper, module, inside)
