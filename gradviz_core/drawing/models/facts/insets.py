"""What the frame of an inset says of the block in it."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set

from msgspec import Struct

from ...facts.graph_index import numel
from ...flops.sums import Cost
from ...folding.spans import Span
from ..folding.detail import ModelFolding
from ..folding.insets import Design
from ..folding.setups import Geometry
from ..folding.units import ModelUnits
from .parameters import ParameterCount


class InsetFacts(Struct, frozen=True):
    class_name: str
    given: str  # the author's title, in its place
    path: str
    short_path: str  # from the model
    parameters: ParameterCount
    cost: Cost
    fill: str
    blocks: int  # with this design
    of_class: int  # all of its class, if a box with its letter holds some with another design
    varying: Mapping[str, Sequence[str]]  # by setting, the values that those with this design have, if known
    is_exact: bool  # all with this design have its sizes


def inset_facts(
    folding: ModelFolding, design: Design, of_class: Sequence[Span], *, with_flops: bool
) -> InsetFacts:
    units = folding.units
    call = outer = units.calls[design.block.call or 0]
    while outer.caller is not None:
        outer = units.calls[outer.caller]
    weights = [units.weights[number] for number in units.parameters_of(design.block)]
    sizes = [numel(weight.shape) for weight in weights]
    trainable = sum(size for size, weight in zip(sizes, weights, strict=True) if not weight.frozen)
    are_same = not units.setups.varying(design.alike)
    rest = call.name.removeprefix(f"{outer.name}.")
    return InsetFacts(
        call.kind,
        given.text if (given := units.words.names.calls.get(design.block.call or 0)) else "",
        call.name,
        call.name if rest[:1].isdigit() else rest,
        ParameterCount(sum(sizes), trainable),
        Cost([folding.flops.of(design.block)] if with_flops else ()),
        units.words.fills.calls.get(design.block.call or 0, ""),
        len(design.alike),
        len(of_class),
        _varying(set(map(folding.blocks.geometry_of, design.alike))),
        is_exact=len({_sizes_of(units, block) for block in design.alike}) == 1 and are_same,
    )


def _varying(geometries: Set[Geometry]) -> dict[str, list[str]]:
    """Give by name the values in which blocks differ. There are none if several layers have their own."""
    varying = {}
    for name in sorted({name for geometry in geometries for name, _ in geometry}):
        rows = {tuple(value for own, value in geometry if own == name) for geometry in geometries}
        if len(set(map(len, rows))) == 1 < len(rows):
            ways = {frozenset(values) for values in zip(*rows, strict=True) if len(set(values)) > 1}
            varying[name] = sorted(ways.pop()) if len(ways) == 1 else []
    return varying


def _sizes_of(units: ModelUnits, block: Span) -> tuple[object, ...]:
    weights = frozenset(Counter(units.weights[number].shape for number in units.parameters_of(block)).items())
    return weights, block.inputs[0].shape if block.inputs else None, units.shown_within(block)[-1].shape
