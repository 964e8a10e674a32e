"""A graph made ready for folding. Any choice of open regions then gives a folded graph."""

from collections.abc import Set

from msgspec.structs import asdict, replace

from ....graph.op_names import is_shape_only
from ...folding.node_units import NodeUnits
from ...folding.regions import Region
from ...folding.spans import Span
from .boxes import OpenRegion, ShownRegion, ShownRegions, is_step
from .edges import bundles, straight_runs
from .facts import Namer
from .folded import Folded, FoldedItem, FoldedNode, FoldedOutline
from .nesting import nest

_LONGEST_LIST = 24


class Tree:
    def __init__(
        self,
        units: NodeUnits,
        *,
        repeats: bool,
        apart_nodes: Set[int] = frozenset(),
        apart_calls: Set[int] = frozenset(),
    ) -> None:
        self.units, self._apart = units, apart_nodes
        whole = nest(units, apart_nodes, apart_calls)
        self.root = Region([whole], whole, repeats)

    def fold(
        self,
        opened: Set[Region],
        *,
        listed: bool = False,
        whole: bool = False,
        saved: bool = False,
        outlined: Set[Region] = frozenset(),
    ) -> Folded:
        """With ``listed``, a run of operations that only change a shape shares a box.

        ``outlined`` regions keep their outline even where it would be left out as saying little.
        """
        units, graph = self.units, self.units.graph
        boxes = ShownRegions(units, self.root, opened, whole=whole, saved=saved)
        boxes.choose_outlines(outlined)
        between = bundles(units, boxes, whole=whole, saved=saved)
        runs = straight_runs(boxes.boxes, between, lambda box: listed and self._may_list(box))
        runs = [run[at : at + _LONGEST_LIST] for run in runs for at in range(0, len(run), _LONGEST_LIST)]

        bases = [
            open_region
            for open_region in boxes.open_regions
            if open_region.drawn or open_region in boxes.roots or is_step(open_region)
        ]
        namer = Namer(
            units, {call for open_region in bases if open_region.region for call in open_region.region.calls}
        )
        outlines = {
            open_region: number for number, open_region in enumerate(f for f in boxes.open_regions if f.drawn)
        }
        part_of = [0] * len(boxes.boxes)
        for number, run in enumerate(runs):
            for index in run:
                part_of[index] = number
        return Folded(
            **{
                **asdict(graph),
                "nodes": tuple(self._part([boxes.boxes[i] for i in run], namer, outlines) for run in runs),
                "edges": tuple(
                    bundle.folded_edge(part_of, outlines)
                    for bundle in between
                    if bundle.loop or part_of[bundle.tail] != part_of[bundle.head]
                ),
            },
            outlines=tuple(self._outline(open_region, namer, outlines) for open_region in outlines),
            full=graph,
            is_whole=whole,
        )

    def _may_list(self, box: ShownRegion) -> bool:
        node = self.units.graph.nodes[index := box.steps[0][-1]]
        is_plain = box.region.kind == "unit" and not set(node.marks) - {"more-inputs"}
        return is_plain and node.kind == "op" and is_shape_only(node.name) and index not in self._apart

    def _part(self, run: list[ShownRegion], namer: Namer, outlines: dict[OpenRegion, int]) -> FoldedNode:
        items = []
        for box in run:
            facts = namer.facts(box.region)
            if box.region.kind == "unit":
                facts = replace(facts, node=box.steps[-1][-1])
            within = namer.facts(box.within) if box.within else None
            items.append(
                FoldedItem(
                    facts,
                    tuple(box.steps),
                    within,
                    tuple(map(_outermost_calls, (box.within or box.region).spans)),
                )
            )
        face, outline = self.units.graph.nodes[run[-1].steps[-1][-1]], run[0].open_region.outline
        return FoldedNode(**asdict(face), items=tuple(items), outline=outlines[outline] if outline else None)

    def _outline(
        self, open_region: OpenRegion, namer: Namer, outlines: dict[OpenRegion, int]
    ) -> FoldedOutline:
        region, parent = open_region.region, open_region.parent and open_region.parent.outline
        assert region
        module = region.children[0] if region.is_series and len(region.children) == 1 else region
        return FoldedOutline(namer.facts(region), outlines[parent] if parent else None, tuple(module.calls))


def _outermost_calls(span: Span) -> tuple[int, ...]:
    if span.call is not None:
        return (span.call,)
    return tuple(call for child in span.children for call in _outermost_calls(child))
