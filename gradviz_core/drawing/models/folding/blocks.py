"""What a module is to a reader.

A *layer* can be guessed from its name. A *stage* is like blocks in a row, so its box says all but what such a
block is. Any other module is a *block*. Blocks that one picture can stand for have one *design*.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from itertools import pairwise

from ....graph.arguments import is_causal
from ...folding.layer_kinds import is_transpose, kind_of_class, kind_of_operation
from ...folding.naming import without_numbers
from ...folding.spans import Span, has_modules
from .setups import Geometry
from .traits import core_of, is_most, rearranger_of, skip_in, wrappers_of
from .units import ModelUnits

NAMELESS = ("", "Sequential")
_WEIGHTED = ("conv", "linear", "embedding", "recurrent")
_MOST_IN_LAYER = 3  # as a convolution with its norm and activation
_MOST_IN_CONVOLUTION = 5  # with a pool before it, and an interpolation after it
_MOST_LISTED = 3  # the title of a Sequential's box names so many parts


class Blocks:
    """The answers for one graph's spans."""

    def __init__(self, units: ModelUnits) -> None:
        self.units = units
        self.is_layer, self.is_chain = cache(self._is_layer), cache(self._is_chain)
        self.is_stage, self.main_blocks = cache(self._is_stage), cache(self._main_blocks)
        self.design = cache(self._design)
        self._firsts: dict[tuple[str, str], Span] = {}  # by module, the call that was asked about first
        self.by_class = cache(self._by_class)

    def module_in(self, span: Span) -> Span:
        """Give the span that a box goes by: past wrappers, the innermost that has a class of its own."""
        wrappers = wrappers_of(span)
        named = [inner for inner in wrappers if self.units.class_of(inner) not in NAMELESS]
        return named[-1] if named else wrappers[-1]

    def parts(self, span: Span) -> list[Span]:
        """Give what is directly in a span, with the contents of each nameless container in its place."""
        parts = []
        for child in span.children:
            is_container = child.kind == "module" and self.units.class_of(child) in NAMELESS
            parts += self.parts(child) if is_container or child.kind in ("checkpoint", "group") else [child]
        return parts

    def blocks_of(self, span: Span) -> list[Span]:
        """Give the blocks that a closed box stands for: itself, its steps, or those of its stage."""
        module = span if span.is_series else self.module_in(span)
        if module.kind in ("unit", "statement", "function") or self.is_layer(module):
            return []
        if self.units.class_of(module) not in NAMELESS and not self.is_stage(module):
            return [module]
        inner = [block for child in module.children for block in self.blocks_of(child)]
        is_unlisted = module.kind == "module" and len(self.parts(module)) > _MOST_LISTED
        return inner or ([module] if is_unlisted else [])

    def modules_in(self, span: Span) -> Iterator[Span]:
        """Give each module call in a span, itself too, in the order in which they began."""
        pending = [span]
        while pending:
            if (inner := pending.pop()).kind == "module":
                yield inner
            pending += reversed(inner.children)

    def use_of(self, block: Span) -> tuple[int, bool]:
        """Give how many tensors a block computes with, and whether it has a causal attention."""
        units = self.units
        taken = {(taken.source, taken.result) for taken in block.inputs if taken.cut != "integer"}
        calls = (unit.forward_call for unit in units.shown_within(block) if unit.forward_call is not None)
        return max(len(taken), 1), any(is_causal(units.forward.calls[number]) for number in calls)

    def geometry_of(self, block: Span) -> Geometry:
        """Give that of the layers which a block's picture shows, and not of those in its own blocks."""
        return self.units.setups.geometry_of([part for part in self.parts(block) if self.is_layer(part)])

    def rearrangers(self, block: Span) -> set[str]:
        """Give the classes of a block's own modules that only rearrange a tensor."""
        units = self.units
        moves = (unit for unit in units.within(block) if unit.left_out and unit.call is not None)
        own = (unit for unit in moves if units.calls[unit.call or 0].caller == block.call)
        return {rearranger_of(units, unit) for unit in own} - {""}

    def is_residual(self, span: Span) -> bool:
        """Say whether a span is a chain but for a skip around it."""
        return self._is_row(span) and skip_in(self.units, span) is not None

    def is_convolution(self, span: Span) -> bool:
        """Say whether a module is one convolution, with only such layers around it as a norm."""
        shown = self.units.shown_within(span)
        # Any other pool has a kernel of its own, for which the box has no room.
        layers = (unit for unit in shown if not unit.name.startswith(("pad", "interpolate", "adaptive")))
        kinds = [kind_of_operation(unit.name) for unit in layers]
        is_one = [kind for kind in kinds if kind not in ("norm", "activation")] == ["conv"]
        return span.kind == "module" and is_one and len(shown) <= _MOST_IN_CONVOLUTION and self.is_chain(span)

    def _is_layer(self, span: Span) -> bool:
        if span.kind != "module" or span.size == 1:
            return span.size == 1
        units = self.units
        if (class_name := units.class_of(span)) in NAMELESS:
            return False
        kinds = [kind_of_operation(unit.name) for unit in units.shown_within(span) if unit.name != "pad"]
        weighted = [kind for kind in kinds if kind in _WEIGHTED]
        if len(weighted) > 1 or "attention" in kinds:
            return False
        by_class = kind_of_class(class_name)
        if by_class in ("norm", "activation", "pool") or weighted == [by_class]:
            return not has_modules(span) or self.is_chain(span)
        parts = [
            part for part in self.parts(span) if units.sequence[part.start].name != "pad" or part.size > 1
        ]
        are_known = all(kinds) or all(
            kind_of_class(units.class_of(part)) and self.is_layer(part) for part in parts
        )
        return len(parts) <= _MOST_IN_LAYER and bool(are_known) and self.is_chain(span)

    def _is_row(self, span: Span) -> bool:
        """Say whether each part takes what the one before it gave, and nothing that an earlier one gave."""
        parts = self.parts(core_of(span))
        for before, part in pairwise(parts):
            inner = [taken.source for taken in part.inputs if taken.source >= span.start]
            if not inner or min(inner) < before.start:
                return False
        return True

    def _is_chain(self, span: Span) -> bool:
        """Say whether a span has no branch. Its parts may all take one more input, such as a mask."""
        first, *rest = self.parts(core_of(span)) or [span]
        entering = first.inputs[0].source if first.inputs else None
        others = (
            part
            for part in rest
            if self.units.class_of(part) != self.units.class_of(first) or not part.children
        )
        is_skipped = any(taken.source == entering for part in others for taken in part.inputs)
        return self._is_row(span) and not is_skipped

    def _is_stage(self, span: Span) -> bool:
        parts = [self.module_in(part) for part in self.parts(core_of(span))]
        classes = {self.units.class_of(part) for part in parts}
        is_list = len(parts) > 1 and len(classes) == 1 and "" not in classes
        return (
            is_list and not any(map(self.is_layer, parts)) and self.is_chain(span) and self._is_numbered(span)
        )

    def _is_numbered(self, span: Span) -> bool:
        """Say whether its parts are those of a list. An encoder and a decoder of one class are not."""
        calls = map(self.units.module_of, self.parts(core_of(span)))
        return len({without_numbers(call.name) for call in calls if call}) == 1

    def _main_blocks(self, span: Span) -> list[Span]:
        """Give the outermost blocks of one class that are most of a span, however deep they lie."""
        for blocks in self.by_class(span).values():
            outermost = _outermost([block for block in blocks if block is not span])
            is_most_of_it = 2 * sum(block.size for block in outermost) > span.size
            if len(outermost) > 1 and is_most_of_it and not self.is_layer(outermost[0]):
                return [inner for block in outermost for inner in self.blocks_of(block)]
        largest = max(span.children, key=lambda child: child.size, default=None)
        return self.main_blocks(largest) if largest and is_most(largest, span) else []

    def _by_class(self, span: Span) -> dict[str, list[Span]]:
        """Give the module calls in a span by their class, each list in the order in which they began."""
        calls = defaultdict(list)
        for module in self.modules_in(span):
            if (class_name := self.units.class_of(module)) not in NAMELESS:
                calls[class_name].append(module)
        return dict(calls)

    def _design(self, block: Span) -> Hashable:
        """Give a key that is equal for blocks with the same parts, whatever their sizes."""
        units, modules, operations = self.units, list[Span](), set[str]()
        # A loop's first step may lack an input, but it is the same module.
        call = units.module_of(block)
        first = self._firsts.setdefault((call.name, call.kind), block) if call and call.name else block
        if first is not block:
            return self.design(first)
        # A block that cuts its input into windows is unlike one that does not.
        moves = (unit for unit in units.within(block) if unit.left_out and unit.call == block.call)
        operations.update("transpose" for unit in moves if is_transpose(unit.name))
        operations |= self.rearrangers(block)
        for part in self.parts(block):
            if part.kind != "module":
                operations.update(unit.name for unit in units.shown_within(part))
            elif not (modules and self._are_of_one_list(modules[-1], part)):
                modules.append(part)
        parts = tuple(self.design(part) if has_modules(part) else units.class_of(part) for part in modules)
        calls = (units.module_of(part) for part in modules if units.parameters_of(part))
        names = tuple(without_numbers(call.name.rpartition(".")[2]) for call in calls if call)
        return hash((units.class_of(block), parts, names, frozenset(operations), self.use_of(block)))

    def _are_of_one_list(self, first: Span, second: Span) -> bool:
        """Say whether two modules are like neighbours in a list of blocks, whose length is only a size."""
        calls = [call for call in map(self.units.module_of, (first, second)) if call]
        is_list = len({(without_numbers(call.name), call.kind) for call in calls}) == 1 < len(calls)
        if is_list and has_modules(second) and self.design(first) != self.design(second):
            return False
        return is_list and (not self.is_layer(second) or not self.units.feeds(first, second))


def _outermost(spans: list[Span]) -> list[Span]:
    outermost: list[Span] = []
    for span in spans:
        if not outermost or span.start >= outermost[-1].end:
            outermost.append(span)
    return outermost
