"""How the blocks in a closed box are related to those that the figure shows open."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...folding.spans import Span, has_modules
from ..folding.blocks import NAMELESS, Blocks
from ..folding.detail import ModelChoice
from ..folding.variants import Difference, differences, stride_beyond
from .boxes import path_of

_MOST_WAYS = 2


class Likeness(NamedTuple):
    """A block that has no inset is like one that is open, but for a few parts."""

    other: int | str  # the number of an inset, or the path of an outline
    differences: Sequence[Difference]


class Mixture(NamedTuple):
    """The blocks of a box have several designs."""

    insets: Sequence[int | None]  # for each block in turn, the number of its inset
    # How those with no inset differ from the others, if these have one design. By the places that do so.
    differences: Mapping[tuple[int, ...], Sequence[Difference]] = {}


def relatives_of(choice: ModelChoice) -> dict[int, Likeness | Mixture]:
    """Give them by box."""
    found: dict[int, Likeness | Mixture] = {**_mixtures(choice)}
    others: list[tuple[int | str, Span]] = [*enumerate(choice.inset_blocks), *_outlined(choice)]
    for number, box in enumerate(choice.folded.boxes if others else ()):
        steps = box.region.steps if box.region and number not in choice.letters else ()
        if steps and (likeness := _likeness(choice.folding.blocks, steps, others)):
            found[number] = likeness
    return found


def worded_mixtures(choice: ModelChoice) -> dict[int, Mixture]:
    """Give by box those that say how blocks differ, which is worth a row even where room is short."""
    return {number: mixture for number, mixture in _mixtures(choice).items() if mixture.differences}


def list_lengths(choice: ModelChoice, number: int) -> dict[str, int]:
    """Give how long the lists in a lettered box's block are, where blocks of its design differ in that."""
    blocks, region = choice.folding.blocks, choice.folded.boxes[number].region
    assert region
    held = [blocks.module_in(step) for step in region.steps]
    class_name, design = blocks.units.class_of(held[0]), blocks.design(held[0])
    if class_name in NAMELESS or design not in map(blocks.design, choice.inset_blocks):
        return {}

    def counts(block: Span) -> Counter[str]:
        return Counter(blocks.units.class_of(part) for part in blocks.parts(block) if has_modules(part))

    own = counts(held[0])
    if any(counts(block) != own for block in held):
        return {}
    drawn = counts(next(block for block in choice.inset_blocks if blocks.design(block) == design))
    others = blocks.by_class(choice.folded.root.shown).get(class_name, ())
    alike = [drawn, *(counts(block) for block in others if blocks.design(block) == design)]
    return {name: own[name] for name in own if name and any(other[name] != own[name] for other in alike)}


def _mixtures(choice: ModelChoice) -> dict[int, Mixture]:
    found = {}
    for number in choice.letters:
        region = choice.folded.boxes[number].region
        if not region:
            continue
        # A repeat of stages says how many blocks each has, and so how many of those differ.
        blocks, step = choice.folding.blocks, region.shown_step
        span = step if len(_blocks_in(blocks, step)) > 1 else region.shown
        if mixture := _mixture(blocks, span, choice.inset_blocks):
            found[number] = mixture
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
    if len(set(numbers)) == 1:
        return None
    usual = [block for block, number in zip(held, numbers, strict=True) if number is not None]
    if len(set(numbers)) > 2 or len(usual) == len(held):
        return Mixture(numbers)
    places: dict[Difference, list[int]] = {}
    for place in (place for place, number in enumerate(numbers) if number is None):
        pair = held[place], usual[0]
        if not (found := [*stride_beyond(blocks, *pair), *(differences(blocks, *pair) or ())]):
            return Mixture(numbers)
        for difference in found:
            places.setdefault(difference, []).append(place)
    ways: dict[tuple[int, ...], list[Difference]] = {}
    for difference, having in places.items():
        ways.setdefault(tuple(having), []).append(difference)
    return Mixture(numbers, ways if len(ways) <= _MOST_WAYS else {})
