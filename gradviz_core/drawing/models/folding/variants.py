"""In which few parts a block differs from another of its class, so that words can stand for its picture."""

from collections import Counter
from collections.abc import Iterator, Set
from typing import NamedTuple

from ....graph.model import Shape
from ...folding.layer_kinds import is_dropout, kind_of_class
from ...folding.spans import Span, has_modules
from .blocks import NAMELESS, Blocks
from .traits import rearranger_of, skip_in, stride_of, strides_in

_MOST_DIFFERENCES = 3
_MINOR = ("norm", "activation")


class Difference(NamedTuple):
    part: str  # a class, an operation, or a module's name
    number: int  # how many the block has
    usual: int  # and how many the other has
    replaces: str = ""  # the class that the other has in its place
    shapes: tuple[Shape, Shape] | None = None  # that it takes and gives, if it only rearranges a tensor
    value: str = ""  # if the part is a setting


def differences(blocks: Blocks, block: Span, other: Span) -> list[Difference] | None:
    """Give what sets a block apart from another. Give None if a few words can't say that."""
    if blocks.design(block) == blocks.design(other):
        return []
    if blocks.use_of(block)[1] != blocks.use_of(other)[1]:  # Only one is causal.
        return None
    inputs, usual_inputs = blocks.use_of(block)[0], blocks.use_of(other)[0]
    # A first step that lacks an input only starts from zeros. One with fewer branches has fewer results too.
    has_fewer = 1 < inputs == len(blocks.units.calls[block.call or 0].outputs) < usual_inputs
    has_other_inputs = inputs > usual_inputs > 1 or has_fewer
    if has_other_inputs and _layers(blocks, block) == _layers(blocks, other):
        return [Difference("inputs", inputs, usual_inputs)]  # It has more or fewer of the same branches.
    shared = _containers(blocks, block) & _containers(blocks, other)
    calls = [list(_modules(blocks, span, span, shared)) for span in (block, other)]
    own, usual = map(dict, calls)
    weighted = ([path for path, part in own if blocks.units.parameters_of(part)] for own in calls)
    if any(len(set(paths)) < len(paths) for paths in weighted):  # A count could be of calls or of modules.
        return None
    prefix = f"{blocks.units.calls[block.call or 0].name}."
    lacking = {prefix + path for path in usual.keys() - own.keys()}
    if lacking and any(call.name in lacking and call.kind != "Identity" for call in blocks.units.calls):
        return None  # It has the part, which merely has no box.
    found, class_of = list[Difference](), blocks.units.class_of
    for path in [path for path in own if path in usual]:
        part, like = own[path], usual[path]
        if class_of(part) != class_of(like):
            if not path[-1].isdigit():  # In a list, the others have merely moved up.
                found.append(Difference(class_of(own.pop(path)), 1, 0, class_of(usual.pop(path))))
        elif blocks.design(part) != blocks.design(like):
            if not (inner := _absent(_layers(blocks, block), _layers(blocks, other))):
                return None
            found += inner
    found += (counted := list(_counted(blocks, own, usual)))
    if any(_lies_deeper(blocks, difference, block, other) for difference in counted):
        return None
    for operation in _absent(_operations(blocks, block), _operations(blocks, other)):
        is_skip = operation.part == "add" and skip_in(blocks.units, block if operation.number else other)
        shapes = _rearranged(blocks, block, operation.part) if operation.number else None
        found.append(operation._replace(part="skip") if is_skip else operation._replace(shapes=shapes))
    if any(is_dropout(own.part, own.part) for own in found):  # The other may have one that has no box.
        return None
    found = list({difference.part: difference for difference in found}.values())
    # Beside a part that is new, one more norm or one less is not what sets it apart.
    main = [own for own in found if not (own.number and own.usual and kind_of_class(own.part) in _MINOR)]
    found = main or found
    return found if 0 < len(found) <= _MOST_DIFFERENCES else None


def stride_beyond(blocks: Blocks, block: Span, other: Span) -> list[Difference]:
    """Give the one stride that a block has and another has not, if it makes the block's result smaller."""
    stride = stride_of(blocks.units, block)
    is_new = strides_in(blocks.units, block) == {stride} and not strides_in(blocks.units, other)
    return [Difference("stride", 1, 0, value=stride)] if is_new else []


def _rearranged(blocks: Blocks, block: Span, class_name: str) -> tuple[Shape, Shape] | None:
    """Give the shapes before and after the first module of this class, if all it does is one transpose."""
    units = blocks.units
    first = next((unit for unit in units.within(block) if rearranger_of(units, unit) == class_name), None)
    if not first or not first.inputs or sum(unit.call == first.call for unit in units.within(block)) > 1:
        return None
    given = first.inputs[0].shape
    return (given, first.shape) if given and first.shape and given != first.shape else None


def _lies_deeper(blocks: Blocks, difference: Difference, block: Span, other: Span) -> bool:
    """Say whether a class also occurs inside other parts, so that a reader would count it in another way."""
    if difference.number and difference.usual:
        parts = (part for _, part in _modules(blocks, block, block, _containers(blocks, block)))
        count = sum(blocks.units.class_of(part) == difference.part for part in parts)
        return count != difference.number and kind_of_class(difference.part) not in _MINOR
    return difference.part in blocks.by_class(other if difference.number else block)


def _path(blocks: Blocks, part: Span, block: Span) -> str:
    calls = blocks.units.calls
    return calls[part.call or 0].name.removeprefix(f"{calls[block.call or 0].name}.")


def _containers(blocks: Blocks, block: Span) -> set[str]:
    nameless = (part for part in blocks.modules_in(block) if blocks.units.class_of(part) in NAMELESS)
    return {_path(blocks, part, block) for part in nameless}


def _modules(blocks: Blocks, span: Span, block: Span, opened: Set[str]) -> Iterator[tuple[str, Span]]:
    """Give the outermost modules in a span by their paths, past the ``opened`` containers."""
    for child in span.children:
        if child.kind == "module" and (path := _path(blocks, child, block)) not in opened:
            yield path, child
        else:
            yield from _modules(blocks, child, block, opened)


def _counted(blocks: Blocks, own: dict[str, Span], usual: dict[str, Span]) -> Iterator[Difference]:
    """Give the classes of which they have other numbers. A name says which one, where a class can't."""
    class_of = blocks.units.class_of
    counts, usual_counts = (Counter(map(class_of, parts.values())) for parts in (own, usual))
    for name in (counts - usual_counts) | (usual_counts - counts):
        odd = [path for path, part in (own | usual).items() if class_of(part) == name]
        odd = [path for path in odd if (path in own) != (path in usual)]
        has_name = len(odd) == 1 and odd[0].isidentifier() and not odd[0][-1].isdigit()
        is_vague = has_name and (
            not has_modules((own | usual)[odd[0]]) or min(counts[name], usual_counts[name])
        )
        if name in NAMELESS or is_vague:
            yield from (Difference(path, int(path in own), int(path in usual)) for path in odd)
        else:
            yield Difference(name, counts[name], usual_counts[name])


def _absent(own: Set[str], usual: Set[str]) -> list[Difference]:
    return [Difference(name, int(name in own), int(name in usual)) for name in sorted(own ^ usual)]


def _layers(blocks: Blocks, block: Span) -> set[str]:
    return {blocks.units.class_of(part) for part in blocks.modules_in(block) if not has_modules(part)}


def _operations(blocks: Blocks, block: Span) -> set[str]:
    own = {unit.name for unit in blocks.units.shown_within(block) if unit.call == block.call}
    return own | blocks.rearrangers(block)
