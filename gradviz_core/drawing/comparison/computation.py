"""What is compared: the nodes of an operation picture, or the units of a model picture."""

from typing import NamedTuple

from ...graph.alignment import Element
from ...graph.traits import Traits


class Computation(NamedTuple):
    elements: list[Element]
    traits: list[Traits]
    places: dict[int, int]  # the element of each node or unit that has one
