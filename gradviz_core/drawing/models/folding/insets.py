"""Which blocks to draw beside an overview, in order of interest, and which closed boxes each belongs to."""

import math
from collections.abc import Hashable, Iterable, Sequence, Set
from typing import NamedTuple

from ...folding.spans import Span, all_spans
from .blocks import NAMELESS, Blocks
from .folded import FoldedModel
from .interest import Interest
from .traits import is_most
from .variants import differences

_VARIANT, _MOST_DIFFERENCES = 0.22, 4  # the interest of a class's second design, of what it would have alone
_WITH_SPARE_ROOM = 2
_LOOP = 4  # the interest of a loop that is all of the model
_LEAST_MAIN = 0.35  # of the blocks of its class
_MOST_DESIGNS = 3  # of one class
_TRUNK = 0.4  # of a module that is mostly its blocks
_MANY_OTHERS = 3  # classes
_LEAST_OF_VARIANT = 2  # blocks
_LEAST_INTEREST = 0.25


class Design(NamedTuple):
    """Blocks that one inset stands for."""

    block: Span  # the one that is drawn
    alike: Sequence[Span]
    start: int  # where the first box with its letter begins
    interest: float = 0
    class_name: str = ""  # if it has one
    is_asked: bool = False  # by the author
    is_borrowed: bool = False  # Its class is from another file than the model's, and has no blocks in it.

    def holds(self, other: "Design") -> bool:
        """Say whether the block that is drawn has one of another design in it."""
        return any(self.block.start <= inner.start and inner.end <= self.block.end for inner in other.alike)


class InsetChooser:
    def __init__(self, blocks: Blocks, overview: FoldedModel, wanted: Set[int]) -> None:
        """Begin with the overview's closed boxes. Blocks with ``wanted`` units in them come first."""
        self._blocks, self._units, self._wanted = blocks, blocks.units, wanted
        self._root = overview.root.shown
        self._interest = Interest(blocks, self._root)
        has_closed = self._units.words.folded or self._units.groups
        self._closed = [span for span in all_spans(self._root)[1:] if span.is_closed] if has_closed else []
        self._offered: list[Span] = []
        self._alone: set[Span] = set()  # the blocks that have a box to themselves
        self._tried: set[Hashable] = set()
        self._builds: dict[str, list[frozenset[Hashable]]] = {}  # by class, of all that is drawn
        self._firsts: dict[str, Span] = {}  # by class, the first that is drawn
        self._with_boxes: set[Span] = set()  # the blocks that any box stands for
        self._too_large: dict[str, int] = {}  # by class, the size of a block that can't be drawn
        self._boxed: set[Span] = set()  # the blocks whose boxes hold no other design
        self._offer(overview)
        self._outlined = [block for name, block in self._firsts.items() if name not in NAMELESS]

    def designs_of(self, calls: Set[int]) -> Iterable[Design]:
        """Give the usual design of each class among these module calls."""
        spans = [span for span in self._blocks.modules_in(self._root) if span.call in calls]
        firsts: dict[str, list[Span]] = {}
        for alike in self._interest.by_design(span for span in spans if span.children):
            firsts.setdefault(self._units.class_of(alike[0]), alike)
        return [
            Design(self._interest.typical(alike), self._all_like(alike), alike[0].start, is_asked=True)
            for alike in firsts.values()
        ]

    def next_design(self, *, has_spare_room: bool) -> Design | None:
        """Give the most interesting design that has not been given yet. Spare room goes to a further one."""
        best, highest, classes = None, _LEAST_INTEREST, set(self._builds)
        # A class is best shown by a block that has a box, and not by one from inside a closed box.
        boxed = set(map(self._units.class_of, self._alone))
        offered = (
            own for own in self._offered if own in self._with_boxes or self._units.class_of(own) not in boxed
        )
        for alike in self._interest.by_design(filter(self._may_open, offered)):
            class_name = self._units.class_of(alike[0])
            if alike[0].size >= self._too_large.get(class_name, math.inf):  # A smaller one may do for it.
                continue
            is_variant = class_name in classes and class_name not in NAMELESS
            classes.add(class_name)
            if self._blocks.design(alike[0]) in self._tried:
                continue
            every = self._all_like(alike)
            interest = self._of_variant(every) if is_variant else self._interest.of(every)
            if is_variant and has_spare_room:
                interest *= _WITH_SPARE_ROOM
            if self._is_trunk(alike[0]) and not self._has_other_blocks(alike[0]):
                interest *= _TRUNK
            if not is_variant and any(map(self._holds_wanted, alike)):
                interest += 10
            if interest > highest:
                block = self._interest.typical(alike)
                if self._interest.is_untrained(block):
                    block = self._interest.typical(every)
                own_class = "" if class_name in NAMELESS else class_name
                is_borrowed = self._interest.ownness(block) < 1 and not self._classes_in(block)
                best = Design(block, every, alike[0].start, interest, own_class, is_borrowed=is_borrowed)
                highest = interest
        if best:
            self._tried.add(self._blocks.design(best.block))
        return best

    def interest_of(self, parts: Iterable[FoldedModel]) -> float:
        """Give how much a reader learns from the blocks that are open in a figure's parts."""
        blocks, loops = [], 0.0
        for folded in parts:
            # No inset can show a step of several parts.
            steps = (outline.region for outline in folded.outlines if not outline.module)
            mixed = (region for region in steps if not self._blocks.is_stage(region.shown_step))
            loops += sum(_LOOP * self._interest.share(region.spans) for region in mixed)
            blocks += [folded.root.shown] if folded.root.shown is not self._root else []
            repeats = (outline.module for outline in folded.outlines if outline.region.is_series)
            blocks += (module.shown for module in repeats if module and module.kind == "module")
        classes = {self._units.class_of(block): block for block in reversed(blocks)}
        return loops + sum(self._interest.of(self._all_like([block])) for block in classes.values())

    def note_drawn(self, inset: FoldedModel) -> None:
        """Note that a block has its inset, whose own closed boxes may now get one."""
        block = inset.root.shown
        self._note_open(block)
        inner = set(self._blocks.main_blocks(block))
        self._offered = [span for span in self._offered if span not in inner]
        self._offer(inset)

    def note_opened(self, overview: FoldedModel) -> None:
        """Note that the overview has more boxes now, which may get insets."""
        self._offer(overview)

    def note_too_large(self, design: Design) -> None:
        """Note that a block can't be drawn, so that those that it mostly consists of are offered."""
        self._offered += self._mostly(design.block)
        if (class_name := self._units.class_of(design.block)) not in NAMELESS:
            self._too_large[class_name] = design.block.size

    def are_twins(self, first: Span, second: Span) -> bool:
        """Say whether two modules are stacks of blocks, with the same kinds of part around those."""

        def around(trunk: Span) -> set[str]:
            inner = map(self._units.class_of, self._blocks.main_blocks(trunk))
            return set(map(self._units.class_of, self._blocks.parts(trunk))).difference(inner)

        return self._is_trunk(first) and self._is_trunk(second) and around(first) == around(second)

    def letters(self, folded: FoldedModel, designs: Sequence[Design]) -> dict[int, tuple[int, ...]]:
        """Give for each closed box the numbers of the insets that show it, or else what it consists of."""
        letters = {}
        for at, box in enumerate(folded.boxes):
            if box.region and (numbers := self._numbers(box.region.shown, designs)):
                letters[at] = tuple(numbers)
        return letters

    def of_class_if_mixed(
        self, number: int, designs: Sequence[Design], parts: Iterable[FoldedModel]
    ) -> Sequence[Span]:
        """Give all the blocks of an inset's class, if a box with its letter holds one of another design."""
        class_name, alike = self._units.class_of(designs[number].block), set(designs[number].alike)
        for region in (box.region for folded in parts for box in folded.boxes if box.region):
            held = {
                block for span in region.spans for block in self._blocks.by_class(span).get(class_name, ())
            }
            if not held <= alike and number in self._numbers(region.shown, designs):
                return self._blocks.by_class(self._root)[class_name]
        return ()

    def _numbers(self, span: Span, designs: Sequence[Design]) -> list[int]:
        """Give the numbers of a box's insets, in the order in which their blocks run."""

        def showing(blocks: Iterable[Span]) -> list[int]:
            numbers = dict.fromkeys(self._number_of(block, designs) for block in blocks)
            return [number for number in numbers if number is not None]

        blocks = [self._blocks.module_in(span), *self._blocks.blocks_of(span)]
        if own := showing(blocks):
            return own
        # Another design of a class that has an inset is not to pass for what is inside that.
        class_of = self._units.class_of
        drawn = {
            (class_of(design.block), inside)
            for design in designs
            if class_of(design.block) not in NAMELESS
            for inside in (*self._blocks.by_class(design.block), *NAMELESS)
        }
        if any(self._is_like_an_outline(block) for block in blocks):
            return []
        mains = (
            (block, main)
            for block in blocks
            for main in self._mostly(block)
            if self._may_stand_for(main, block)
        )
        if inner := showing(main for block, main in mains if (class_of(block), class_of(main)) not in drawn):
            return inner
        return [number for number, design in enumerate(designs) if self._lies_deep_in(span, design)]

    def _may_stand_for(self, inner: Span, block: Span) -> bool:
        """Say whether a block may have the letter of those in it. A cell is more than its many branches."""
        has_own_boxes = self._units.class_of(inner) in map(self._units.class_of, self._alone)
        return not has_own_boxes or self._is_trunk(block) or self._blocks.is_chain(block)

    def _lies_deep_in(self, span: Span, design: Design) -> bool:
        """Say whether a box is to have the letter of a block that is only a small part of it.

        The author may ask for such a block. And if no box is that block, a letter on only some of those that
        hold it would say that the others don't.
        """
        if design.is_asked:
            return span.start <= design.block.start < design.block.end <= span.end
        is_held = any(span.start <= block.start < block.end <= span.end for block in design.alike)
        return is_held and self._with_boxes.isdisjoint(design.alike)

    def _is_like_an_outline(self, block: Span) -> bool:
        """Say whether a box can tell how its block differs from one that is open in the overview."""
        others = (own for own in self._outlined if self._units.class_of(own) == self._units.class_of(block))
        return any(differences(self._blocks, block, other) for other in others)

    def _mostly(self, block: Span) -> Sequence[Span]:
        """Give the blocks of one class, or else the one block, that a block mostly consists of."""
        blocks = self._blocks
        parts = (part for part in blocks.parts(block) if part.kind == "module" and not blocks.is_layer(part))
        return blocks.main_blocks(block) or [part for part in parts if is_most(part, block)]

    def _number_of(self, block: Span, designs: Sequence[Design]) -> int | None:
        """Give the inset with a block's design. A merely similar one would be false of it."""
        if self._units.class_of(block) in NAMELESS:
            return next((at for at, own in enumerate(designs) if block in own.alike), None)
        design = self._blocks.design(block)
        return next((at for at, own in enumerate(designs) if self._blocks.design(own.block) == design), None)

    def _offer(self, folded: FoldedModel) -> None:
        for outline in folded.outlines:
            if outline.module and outline.module.kind == "module":
                self._note_open(outline.module.shown)
        for box in folded.boxes:
            blocks = self._blocks.blocks_of(box.region.shown) if box.region else []
            self._with_boxes.update(blocks)
            self._alone.update(blocks if len(blocks) == 1 else ())
            if box.region and (len(blocks) == 1 or box.region.is_series):
                self._boxed.update(blocks if len(set(map(self._blocks.design, blocks))) == 1 else ())
            for block in blocks:
                self._offered.append(block)
                # The inset of a row of blocks would say little more than its box does.
                if self._is_trunk(block) or self._blocks.is_chain(block):
                    self._offered += self._blocks.main_blocks(block)

    def _may_open(self, block: Span) -> bool:
        return not any(span.start <= block.start and block.end <= span.end for span in self._closed)

    def _is_trunk(self, block: Span) -> bool:
        """Say whether a module is one of the model's main parts, as an encoder is, and a stack of blocks."""
        calls = self._blocks.by_class(self._root).get(self._units.class_of(block), ())
        inner = self._blocks.main_blocks(block)
        return len(calls) <= 2 and bool(inner) and all(map(self._units.feeds, inner, inner[1:]))

    def _has_other_blocks(self, trunk: Span) -> bool:
        """Say whether a stack of blocks has so many others around it that its box can't tell what it does."""
        stacked = set(map(self._units.class_of, self._blocks.main_blocks(trunk)))
        weighted = (part for part in self._blocks.parts(trunk) if self._units.parameters_of(part))
        others = {self._units.class_of(part) for part in weighted if not self._blocks.is_layer(part)}
        return len(others - stacked) >= _MANY_OTHERS

    def _note_open(self, block: Span) -> None:
        self._tried.add(self._blocks.design(block))
        self._builds.setdefault(self._units.class_of(block), []).append(self._interest.build_of(block))
        self._firsts.setdefault(self._units.class_of(block), block)

    def _classes_in(self, block: Span) -> set[str]:
        return {
            self._units.class_of(part)
            for part in self._blocks.parts(block)
            if not self._blocks.is_layer(part)
        }

    def _all_like(self, alike: Sequence[Span]) -> Sequence[Span]:
        """Give all the blocks with this design, those in other steps and in closed boxes too."""
        design = self._blocks.design(alike[0])
        calls = self._blocks.by_class(self._root).get(self._units.class_of(alike[0]), alike)
        return [block for block in calls if self._blocks.design(block) == design]

    def _of_variant(self, alike: Sequence[Span]) -> float:
        """Give the interest of a class's further design. It has some only if it is plainly different."""
        class_name, build = self._units.class_of(alike[0]), self._interest.build_of(alike[0])
        builds = self._builds.get(class_name, [])
        if not 0 < len(builds) < _MOST_DESIGNS or len(alike) < _LEAST_OF_VARIANT or build in builds:
            return 0
        if self._only_swaps_a_part(alike[0]):
            return 0
        interest, distance = self._interest.of(alike), min(len(build ^ drawn) for drawn in builds)
        is_main = len(alike) > _LEAST_MAIN * len(self._blocks.by_class(self._root)[class_name])
        if is_main and self._classes_in(alike[0]) != self._classes_in(self._firsts[class_name]):
            return interest  # An encoder's layer lacks a whole part of a decoder's.
        interest *= _VARIANT / len(builds) * min(distance, _MOST_DIFFERENCES)
        # Boxes that are nothing else would have no letter, beside others of their class that have one.
        is_alone = sum(block in self._alone for block in alike) >= _LEAST_OF_VARIANT
        return interest + _LEAST_INTEREST if is_alone else interest

    def _only_swaps_a_part(self, block: Span) -> bool:
        """Say whether a box of its own can say how a block differs, by one part in another's place."""
        found = differences(self._blocks, block, self._firsts[self._units.class_of(block)]) or []
        return len(found) == 1 and bool(found[0].replaces) and block in self._boxed

    def _holds_wanted(self, span: Span) -> bool:
        return 0 < sum(span.start <= position < span.end for position in self._wanted) < span.size
