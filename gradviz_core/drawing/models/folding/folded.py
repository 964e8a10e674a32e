"""The folded graph of a model picture."""

from dataclasses import dataclass, field
from typing import Literal

from ...folding.regions import Region, Steps
from ...folding.spans import Input
from .units import ModelUnits, Unit


@dataclass(eq=False, slots=True)
class ModelBox:
    """A closed region, or tensors, or the dot at which a repeat's step begins."""

    kind: Literal["region", "input", "leaf", "output", "dot"]
    region: Region | None = None
    tensors: list[Unit] = field(default_factory=list)
    outline: int | None = None
    series: tuple[Region, ...] = ()  # the open ones around it, the outermost first


@dataclass(eq=False, slots=True)
class ModelOutline:
    region: Region
    module: Region | None  # itself, or all of a series' step
    parent: int | None


@dataclass(eq=False, slots=True)
class ModelEdge:
    tail: int
    head: int
    inputs: list[Input] = field(default_factory=list)  # each as it enters the head
    # Each series that it enters, the outermost first.
    enters: dict[Region, Steps] = field(default_factory=dict)
    leaves: Steps | None = None
    carried: Region | None = None  # it leads to a later step of this repeat. Only until the steps are joined
    between: list[tuple[int, int]] = field(default_factory=list)  # the boxes that it joins, past any dot
    begins: tuple[int, ...] = ()  # the outlines of the stacks in which it stands for each step's own input
    is_part: bool = False  # another edge joins the same boxes, for another tensor
    skips_a_step: bool = False  # it leads to the step after the next
    is_loop: bool = False  # the arrow back of a recurrence


@dataclass(eq=False, slots=True)
class FoldedModel:
    units: ModelUnits
    root: Region
    boxes: list[ModelBox]
    outlines: list[ModelOutline]  # a parent comes before its children
    bases: set[int]  # the calls that the reader can see or takes for granted, from which names start
    edges: list[ModelEdge] = field(default_factory=list)
    has_levels: bool = False  # each inside the last, and drawn as the rows of a U

    def members(self) -> list[list[int]]:
        """Give the nodes of each box. Those of a unit that is left out go with the box that it follows."""
        units, homes = self.units, dict[Unit, int]()
        for number, box in enumerate(self.boxes):
            homes |= dict.fromkeys(box.tensors, number)
            if box.region:
                for span in box.region.all_spans:
                    # A run of loose operations can have another's reshape in its midst.
                    held = units.shown_within(span) if span.kind == "statement" else units.within(span)
                    homes |= dict.fromkeys(held, number)
        members, latest = [list[int]() for _ in self.boxes], 0
        for unit in units.within(self.root.shown):
            if unit in homes:
                latest = homes[unit]
            elif unit.inputs:
                latest = homes.get(units.sequence[unit.inputs[0].maker], latest)
            homes[unit] = latest
            members[latest] += unit.nodes
        return members
