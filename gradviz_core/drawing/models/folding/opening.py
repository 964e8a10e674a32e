"""Choosing the regions to open under ``detail: auto``.

A small picture is opened down to its layers, and needs no inset. Of a larger one, ``opening_rules`` say what
makes the overview, and regions are opened in turn for as long as it fits. Where no inset will show the blocks
that are left, one of each design is then opened in its place.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence, Set
from functools import cache
from typing import Literal, NamedTuple

from ...folding.naming import without_numbers
from ...folding.regions import Region
from ...folding.spans import Span
from .blocks import NAMELESS, Blocks
from .interest import Interest
from .levels import nested_levels, way_down
from .opening_rules import Case, Turn, turn_of
from .traits import is_most, is_nearly_all, kind_by_class, unwrapped, wrappers_of

# How much room a picture takes. One with "levels", as a U has, is best left as it is.
Room = Literal["little", "levels", "all", "too much"]

# What a picture is in its figure. One that is "alone" has no insets to leave blocks to.
Role = Literal["overview", "inset", "alone"]

_MOST_TRIES = 24
_MOST_IN_SMALL = 20  # boxes, with all open
_FEW_BOXES = 2
_LEAST_PEER = 0.3  # of the picture


class _Closed(NamedTuple):
    region: Region
    depth: int
    is_in_repeat: bool


class Opener:
    def __init__(
        self, blocks: Blocks, root: Region, room: Callable[[Set[Region]], Room], wanted: Set[int]
    ) -> None:
        """Prepare the choice for one picture. The way to the ``wanted`` units is opened first."""
        self._blocks, self._units, self._root, self._wanted = blocks, blocks.units, root, wanted
        self._interest = Interest(blocks, root.shown)
        self._room = cache(lambda opened: room(opened))
        self._rule = cache(self._turn_by_rules)
        self._opened = frozenset[Region]()
        self._role: Role = "alone"
        self._has_insets = False
        self._kept_closed: Set[int] = frozenset()

    def best(self, role: Role, kept_open: Set[Region], kept_closed: Set[int] = frozenset()) -> Set[Region]:
        """Give the regions to open, with those that are ``kept_open`` among them.

        ``kept_closed`` are module calls.
        """
        self._role, self._has_insets, self._kept_closed = role, role != "alone", kept_closed
        self._opened = frozenset([*kept_open, *unwrapped(self._root, series=False)])
        while wrapper := self._wrapper_of_all():
            self._opened |= unwrapped(wrapper, series=False)
        if levels := nested_levels(self._units, self._root):
            self._try({*way_down(self._root, levels[-1].shown)}, may_fill=True, keeps_levels=True)
        everything = None if role == "inset" else self._all_of_small()
        if everything is not None and self._try(everything, may_fill=True, keeps_levels=bool(levels)):
            self._has_insets = False
        self._open_overview()
        if not self._has_insets:
            self._open_each_design()
        self._open_if_sparse()
        return self._opened

    def _closed(self) -> list[_Closed]:
        def visit(region: Region, depth: int, is_in_repeat: bool) -> Iterator[_Closed]:
            if region not in self._opened or region.kind == "unit":
                yield _Closed(region, depth, is_in_repeat)
                return
            divides = len(region.children) > 1 and region.kind not in ("piece", "stretch")
            if divides and not (depth and is_nearly_all(region.shown, self._root.shown)):
                depth += 1
            for child in region.children:
                yield from visit(child, depth, is_in_repeat or region.is_series)

        return list(visit(self._root, 0, False))

    def _try(self, more: Set[Region], *, may_fill: bool, keeps_levels: bool = False) -> bool:
        """Open these regions too, if the picture then fits."""
        more = {region for region in more if not self._is_kept_closed(region)}
        needed = self._room(self._opened | more)
        fits = needed == "levels" or (
            not keeps_levels and (needed == "little" or (needed == "all" and may_fill))
        )
        if fits:
            self._opened |= more
        return fits

    def _is_kept_closed(self, region: Region) -> bool:
        return any(
            step.is_closed or (step.kind == "module" and step.call in self._kept_closed)
            for step in wrappers_of(region.shown_step)
        )

    def _wrapper_of_all(self) -> Region | None:
        """Give a closed module or function that is nearly all there is."""
        for region, _, _ in self._closed():
            is_wrapper = region.kind in ("module", "function") and region.has_modules
            if (
                is_wrapper
                and is_nearly_all(region.shown, self._root.shown)
                and not self._is_kept_closed(region)
            ):
                return region
        return None

    def _all_of_small(self) -> set[Region] | None:
        """Give the regions above the layers, or None if opening them all would make many boxes.

        Those with many likes are not among them, since one will do for all.
        """
        opened, pending, boxes = set[Region](), [box.region for box in self._closed()], 0
        stacks: list[Span] = []
        for region in pending:
            step = self._blocks.module_in(region.shown_step)
            is_block = region.has_modules or bool(step.kind == "module" and self._units.parameters_of(step))
            is_block &= not region.shown_step.is_closed and not step.is_closed
            if is_block and not self._is_known_layer(step) and not self._interest.is_untrained(step):
                if not self._has_many_likes(region, step):
                    opened |= unwrapped(region, series=True) if region.is_series else {region}
                if region.is_series and step.kind == "module":
                    stacks.append(region.shown)
                pending += region.children
                continue
            # A block that is repeated is what the model is made of, so it soon deserves insets.
            boxes += 2 if any(span.start <= region.shown.start < span.end for span in stacks) else 1
            if boxes > _MOST_IN_SMALL:
                return None
        return opened

    def _has_many_likes(self, region: Region, step: Span) -> bool:
        """Say whether a block's class has other calls than a twin's, or those of a tower beside it."""
        calls = self._blocks.by_class(self._root.shown).get(self._units.class_of(step), [])
        if len(calls) <= max(len(region.steps), 2):
            return False
        is_row = region.is_series or self._blocks.is_stage(step)
        return not is_row or self._units.feeds(calls[0], calls[-1])

    def _is_known_layer(self, span: Span) -> bool:
        """Say whether a span is a layer whose name says what it does."""
        return span.size == 1 or (self._blocks.is_layer(span) and bool(kind_by_class(self._units, span)))

    def _open_overview(self) -> None:
        tried = set[Region]()
        for _ in range(_MOST_TRIES):
            closed = [box for box in self._closed() if box.region not in tried]
            if not (candidates := [box for box in closed if self._turn(box) != Turn.NEVER]):
                return
            first = min(candidates, key=self._priority)
            turn, ways = self._turn(first), self._ways(first, candidates)
            has_levels = turn != Turn.WANTED and self._room(self._opened) == "levels"
            if has_levels and turn > Turn.TRUNK and not self._mixes_blocks(first.region):
                tried.add(first.region)
                continue
            for group in ways:
                more = set[Region]().union(
                    *(unwrapped(box.region, series=box.region.is_series) for box in group)
                )
                # The first level says the most, so it may take all the room.
                is_most_of_it = 2 * sum(box.region.shown.size for box in group) > self._root.shown.size
                may_fill = (
                    turn == Turn.WANTED
                    or first.is_in_repeat
                    or (turn <= Turn.REPEAT and (first.depth <= 1 or is_most_of_it))
                )
                if self._try(more, may_fill=may_fill, keeps_levels=has_levels):
                    break
            tried.update(box.region for box in group)

    def _mixes_blocks(self, region: Region) -> bool:
        """Say whether a box would be a mere list of a block and some other layer."""
        step = self._blocks.module_in(region.shown_step)
        return self._units.class_of(step) in NAMELESS and self._blocks.blocks_of(step) not in ([], [step])

    def _turn(self, box: _Closed) -> Turn:
        if box.region.kind == "unit" or self._is_kept_closed(box.region):
            return Turn.NEVER
        return Turn.WANTED if self._is_wanted(box) else self._rule(box.region, box.is_in_repeat)

    def _turn_by_rules(self, region: Region, is_in_repeat: bool) -> Turn:
        step = self._blocks.module_in(region.shown_step)
        return turn_of(
            Case(
                self._blocks,
                self._interest,
                self._root.shown,
                region,
                step,
                is_in_repeat,
                self._role == "inset",
            )
        )

    def _priority(self, box: _Closed) -> tuple[float, ...]:
        """Give a key for the order of opening: the outer first, and the model's own before a stock part."""
        span = box.region.shown
        return self._turn(box), box.depth, -self._interest.ownness(span), -span.size

    def _ways(self, first: _Closed, candidates: Sequence[_Closed]) -> list[list[_Closed]]:
        """Give the groups to try: with its peers, and then with only those that are like it."""
        turn = self._turn(first)
        peers = [box for box in candidates if self._turn(box) == turn]
        if turn in (Turn.REPEAT, Turn.STAGES):  # One open and one closed would look like two kinds.
            return [peers]
        alike = [box for box in peers if self._family(box.region) == self._family(first.region)]
        level = [box for box in peers if box.depth == first.depth or box in alike]
        if turn == Turn.WANTED and len(alike) > 1:
            return [level, alike, [first]]
        if turn == Turn.TRUNK and self._is_main_part(first.region):  # as an encoder and its decoder are
            alike += [box for box in level if box not in alike and self._is_main_part(box.region)]
        return [level, alike] if len(level) != len(alike) else [alike]

    def _is_main_part(self, region: Region) -> bool:
        return self._interest.ownness(region.shown) == 1 and self._interest.share(region.spans) > _LEAST_PEER

    def _family(self, region: Region) -> Hashable:
        """Give a key that is equal for modules of one class, or of one list."""
        if not (call := self._units.module_of(self._blocks.module_in(region.shown_step))):
            return region
        return without_numbers(call.name) if call.kind in NAMELESS else call.kind

    def _is_wanted(self, box: _Closed) -> bool:
        """Say whether a region must open to give the wanted units in it boxes of their own."""
        span = box.region.shown
        inside = [position for position in self._wanted if span.start <= position < span.end]
        if not inside or span.size == 1 or (len(inside) >= span.size and not span.is_series):
            return False
        if not self._has_insets or self._rule(box.region, box.is_in_repeat) != Turn.NEVER:
            return True
        # What is wanted in every block of a class shows in their inset.
        blocks = [block for block in self._blocks.blocks_of(span) if self._holds_wanted(block)]
        calls = self._blocks.by_class(self._root.shown)
        is_in_all = all(
            all(map(self._holds_wanted, calls.get(name, ()))) and name not in NAMELESS
            for name in set(map(self._units.class_of, blocks))
        )
        return not is_in_all or not all(
            any(block.start <= at < block.end for block in blocks) for at in inside
        )

    def _holds_wanted(self, span: Span) -> bool:
        return not self._wanted.isdisjoint(range(span.start, span.end))

    def _open_each_design(self) -> None:
        """Open one block of each class in its place, the most interesting first."""
        seen = {self._units.class_of(region.shown) for region in self._opened}
        for _ in range(_MOST_TRIES):
            if self._room(self._opened) == "levels":
                return
            homes = {
                block: box.region
                for box in self._closed()
                for block in self._blocks.blocks_of(box.region.shown)
            }
            designs: dict[str, list[Span]] = {}
            for alike in self._interest.by_design(homes):
                designs.setdefault(self._units.class_of(alike[0]), alike)
            scores = {name: self._interest.of(alike) for name, alike in designs.items() if name not in seen}
            if not any(scores.values()):
                return
            seen.add(name := max(scores, key=scores.__getitem__))
            block = self._interest.typical(designs[name])
            is_large = is_most(homes[block].shown, self._root.shown)
            if not self._interest.is_untrained(block) and self._try(
                _way_to(block, homes[block]), may_fill=is_large
            ):
                self._open_overview()

    def _open_if_sparse(self) -> None:
        """Open what there is in a picture with hardly any boxes. A single one opens, fit or not."""
        tried = set[Region]()
        while len(closed := self._closed()) <= _FEW_BOXES:
            regions = [
                box.region for box in closed if box.region.shown_step.size > 1 and box.region not in tried
            ]
            if not regions:
                return
            tried.add(largest := max(regions, key=lambda region: region.shown.size))
            if self._is_kept_closed(largest):
                continue
            more = unwrapped(largest, series=largest.is_series)
            if len(closed) == 1:
                self._opened |= more
                continue
            step = self._blocks.module_in(largest.shown_step)
            if not (
                self._is_known_layer(step) or (self._role == "inset" and self._blocks.is_convolution(step))
            ):
                self._try(more, may_fill=True)


def _way_to(block: Span, region: Region) -> set[Region]:
    """Give the regions to open, from this one down, so that a block's parts show. Or those of its like."""
    way = {region}
    while block not in region.spans:
        holders = (
            child for child in region.children for span in child.spans if span.start <= block.start < span.end
        )
        if not (holder := next(holders, None)) or holder.shown.size < block.size:
            break
        way.add(region := holder)
    return way | unwrapped(region, series=False)
