"""How much a reader learns from seeing a block's inside, and which block of a design to show."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, cached_property

from ...facts.graph_index import numel
from ...folding.layer_kinds import kind_of_class, kind_of_operation
from ...folding.naming import shared_start, without_numbers
from ...folding.spans import Span, has_modules
from .blocks import NAMELESS, Blocks
from .traits import is_trained, joins_scales, skip_in, ungrouped

# An attention, a router or a cell weighs one tensor by another.
_WEIGHING = frozenset(["bmm", "einsum", "matmul", "sigmoid", "softmax", "topk"])
_CHAIN, _BRANCHED, _WEIGHS = 1, 2, 4
_FOREIGN, _BORROWED, _UNTRAINED = 0.2, 0.8, 0.2
_LEAST_SHARE = 0.15  # A part with weights and branches is worth seeing, however small it is.
_NEARLY = 0.03
_MOST_NAMED = 3  # More parts whose names differ only in a number are a list.
_LEAST_SIZE = 3  # operations
_LEAST_WITHOUT_WEIGHTS = 0.5  # of the picture's operations


class Interest:
    def __init__(self, blocks: Blocks, root: Span) -> None:
        """Prepare to judge the blocks in the picture of ``root``."""
        self._blocks, self._units, self._root = blocks, blocks.units, root
        self.has_trained = is_trained(self._units, root)
        self._learning_share = cache(self._find_learning_share)
        self._geometry_of = cache(blocks.geometry_of)
        self.build_of, self.is_untrained = cache(self._build_of), cache(self._is_untrained)

    def of(self, alike: Sequence[Span]) -> float:
        """Give the interest of blocks of one design. It is 0 if nobody would miss them."""
        units, block, share = self._units, self.typical(alike), self.share(alike)
        novelty = self._novelty(block)
        is_plumbing = not units.parameters_of(block) and share < _LEAST_WITHOUT_WEIGHTS and novelty < _WEIGHS
        if block.size < _LEAST_SIZE or is_plumbing or (novelty == _CHAIN and self.is_untrained(block)):
            return 0
        # A borrowed part of one of the model's own blocks is no stock backbone.
        own, around = [*self._nearness(block), 1, 1][:2]
        ownness = max(own, _BORROWED * around)
        if (novelty == _WEIGHS or (novelty > _CHAIN and has_modules(block))) and units.parameters_of(block):
            share = max(share, _LEAST_SHARE)
        interest = math.sqrt(share) * novelty * ownness
        return interest * (_UNTRAINED if self.is_untrained(block) else self._learning_parts(block) ** 2)

    def share(self, spans: Sequence[Span]) -> float:
        """Give how much of the picture some spans are, in operations or else in parameters."""
        weights = set[int]().union(*map(self._units.parameters_of, spans))
        by_size = sum(span.size for span in spans) / self._root.size
        return max(by_size, self._size_of(weights) / self._parameters if self._parameters else 0)

    def ownness(self, span: Span) -> float:
        """Give 1 for a class from the model's own file, and less the further away it is defined."""
        return next(self._nearness(span), 1)

    def _nearness(self, span: Span) -> Iterator[float]:
        """Give the ownness of a module's class, and then that of each around it."""
        units, call = self._units, self._units.module_of(span)
        homes = []
        while call:
            if call.kind not in NAMELESS:
                homes.append(units.setup_of(call).defined_in.split("."))
            call = None if call.caller is None else units.calls[call.caller]
        for home in homes:
            near = len(shared_start([home, homes[-1]])) / max(len(home), len(homes[-1]))
            yield _FOREIGN + (1 - _FOREIGN) * near**2

    def _is_untrained(self, span: Span) -> bool:
        """Say whether a span gets no gradient, though other parts of the picture do."""
        return self.has_trained and not is_trained(self._units, span)

    def by_design(self, blocks: Iterable[Span]) -> list[list[Span]]:
        """Give these blocks by their design. Of each class, the one that can stand for the rest is first."""
        designs: dict[Hashable, list[Span]] = defaultdict(list)
        for block in dict.fromkeys(blocks):
            designs[self._blocks.design(block)].append(block)
        by_class: dict[str, list[list[Span]]] = defaultdict(list)
        for alike in designs.values():
            by_class[self._units.class_of(alike[0])].append(alike)
        return [alike for variants in by_class.values() for alike in self._usual_first(variants)]

    def typical(self, alike: Sequence[Span]) -> Span:
        """Give a block that learns, with the commonest kernels and sizes. The first often lacks an input."""
        least = max(map(self._learning_share, alike)) - _NEARLY
        commonest = [block for block in alike if self._learning_share(block) > least]
        for key in (self._geometry_of, lambda block: block.size, lambda block: (block.token, block.variant)):
            groups: dict[Hashable, list[Span]] = defaultdict(list)
            for block in commonest:
                groups[key(block)].append(block)
            commonest = max(groups.values(), key=len)
        return commonest[min(1, len(commonest) - 1)]

    def _build_of(self, block: Span) -> frozenset[Hashable]:
        """Give what a reader would notice of a block at a glance: its parts with weights, and its skip."""
        units, blocks = self._units, self._blocks
        build: set[Hashable] = {
            name for name, calls in blocks.by_class(block).items() if units.parameters_of(calls[0])
        }
        calls = (units.module_of(part) for part in ungrouped(block) if units.parameters_of(part))
        names = [call.name.rpartition(".")[2] for call in calls if call]
        lists = Counter(map(without_numbers, names))
        build.update(
            ("part", name)
            for name in names
            if lists[without_numbers(name)] <= _MOST_NAMED and not name.isdigit()
        )
        if skip_in(units, block):
            build.add(("skip",))
        return frozenset(build)

    def _usual_first(self, variants: list[list[Span]]) -> list[list[Span]]:
        """Give one class's designs: first those with all that most of its blocks have, then by number."""
        if len(variants) == 1:
            return variants
        builds = [self.build_of(alike[0]) for alike in variants]
        total, counts = sum(map(len, variants)), defaultdict[Hashable, int](int)
        for alike, build in zip(variants, builds, strict=True):
            for trait in build:
                counts[trait] += len(alike)
        usual = {trait for trait, count in counts.items() if 2 * count > total}
        order = sorted(
            range(len(variants)),
            key=lambda at: (not usual <= builds[at], -len(variants[at]), -variants[at][0].size),
        )
        return [variants[at] for at in order]

    def _novelty(self, block: Span) -> int:
        units, blocks = self._units, self._blocks
        own = (part for part in blocks.parts(block) if blocks.is_layer(part) or part.kind != "module")
        shown = (unit for part in own for unit in units.shown_within(part))
        names = {unit.name for unit in shown if not unit.weights}
        is_attention = "attention" in (kind_of_class(units.class_of(block)), *map(kind_of_operation, names))
        is_chain = blocks.is_chain(block) and any(part.kind == "module" for part in blocks.parts(block))
        if is_chain and not is_attention:
            return _CHAIN
        is_novel = is_attention or not _WEIGHING.isdisjoint(names) or joins_scales(units, block)
        return _WEIGHS if is_novel else _BRANCHED

    def _find_learning_share(self, block: Span) -> float:
        """Give the share of a block's operations that the gradient reaches."""
        shown = self._units.shown_within(block)
        return sum(unit.is_reached for unit in shown) / len(shown) if self.has_trained else 1

    def _learning_parts(self, block: Span) -> float:
        """Give the share of a block's parts that the gradient reaches. The rest are bookkeeping."""
        parts = self._blocks.parts(block)
        return sum(self._learning_share(part) > 0 for part in parts) / len(parts)

    def _size_of(self, weights: Iterable[int]) -> int:
        return sum(numel(self._units.weights[number].shape) for number in weights)

    @cached_property
    def _parameters(self) -> int:
        return self._size_of(self._units.parameters_of(self._root))
