"""How the blocks in a closed box are related to those that the figure shows open."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ...folding.spans import Span
from ..folding.blocks import NAMELESS, Blocks
from ..folding.detail import ModelChoice
from ..folding.variants import Difference, differences
from .boxes import path_of


class Likeness(NamedTuple):
    """A block that has no inset is like one that is open, but for a few parts."""

    other: int | str  # the number of an inset, or the path of an outline
    differences: Sequence[Difference]


class Mixture(NamedTuple):
    """The blocks of a box have several designs."""

    runs: Sequence[tuple[int | None, int]]  # in turn: the number of their inset, and how many they are
    of_first: Sequence[Difference] = ()  # if only the first has no inset


def relatives_of(choice: ModelChoice) -> dict[int, Likeness | Mixture]:
    """Give them by box."""
    blocks, found = choice.folding.blocks, dict[int, Likeness | Mixture]()
    others: list[tuple[int | str, Span]] = [*enumerate(choice.inset_blocks), *_outlined(choice)]
    for number, box in enumerate(choice.folded.boxes if others else ()):
        if not box.region:
            continue
        if number in choice.letters:
            if mixture := _mixture(blocks, box.region.shown, choice.inset_blocks):
                found[number] = mixture
        elif likeness := _likeness(blocks, box.region.steps, others):
            found[number] = likeness
    return found


def _outlined(choice: ModelChoice) -> Iterator[tuple[str, Span]]:
    """Give each open module whose name no other box or outline of the picture has."""
    folded = choice.folded
    regions = [outline.region for outline in folded.outlines]
    regions += (
        box.region for box in folded.boxes if box.region and box.region.has_modules and folded.outlines
    )
    paths = [path_of(folded, region) for region in regions]
    for outline, path in zip(folded.outlines, paths, strict=False):
        is_telling = any(map(str.isalpha, path)) and paths.count(path) == 1
        if outline.module and outline.module.kind == "module" and is_telling:
            yield path, outline.module.shown


def _likeness(
    blocks: Blocks, steps: Sequence[Span], others: Sequence[tuple[int | str, Span]]
) -> Likeness | None:
    held = [block for step in steps for block in _blocks_in(blocks, step)]
    if 1 < len(steps) < len(held):  # Of a repeat of stages, it would be unclear which is meant.
        return None
    block, class_of = held[0], blocks.units.class_of
    alike = [(name, other) for name, other in others if class_of(other) == class_of(block)]
    if class_of(block) in NAMELESS:  # Containers are related only if they hold the same.
        is_block = block.kind == "module" and not blocks.is_convolution(block)
        alike = [own for own in alike if is_block and blocks.design(own[1]) == blocks.design(block)]
    if not alike or len(set(map(blocks.design, held))) > 1:
        return None
    ways = ((name, differences(blocks, block, other)) for name, other in alike)
    known = (Likeness(name, own) for name, own in ways if own is not None)
    nearest = min(known, key=lambda likeness: len(likeness.differences), default=None)
    # Blocks of one design may still hold lists of other lengths.
    is_counted = nearest and any(own.number and own.usual for own in nearest.differences)
    return None if is_counted and len({own.size for own in held}) > 1 else nearest


def _blocks_in(blocks: Blocks, step: Span) -> list[Span]:
    """Give the module that a step is, or the blocks of its stage."""
    module = blocks.module_in(step)
    return (module.kind == "module" and blocks.is_stage(module) and blocks.blocks_of(module)) or [module]


def _mixture(blocks: Blocks, span: Span, insets: Sequence[Span]) -> Mixture | None:
    held, designs = blocks.blocks_of(span), list(map(blocks.design, insets))
    if len(set(map(blocks.units.class_of, held))) != 1:
        return None
    numbers = [designs.index(own) if (own := blocks.design(block)) in designs else None for block in held]
    runs = [(number, len(list(run))) for number, run in groupby(numbers)]
    if len(runs) == 2 and runs[0] == (None, 1):
        return Mixture(runs, differences(blocks, held[0], held[1]) or ())
    return Mixture(runs) if len(runs) > 1 else None
