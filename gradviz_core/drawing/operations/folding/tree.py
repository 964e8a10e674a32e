"""A graph made ready for folding. Any choice of open regions then gives a folded graph."""

from collections.abc import Set

from msgspec.structs import asdict, replace

from ....graph.op_names import is_shape_only
from ...folding.node_units import NodeUnits
from ...folding.regions import Region
from ...folding.spans import Span
from .boxes import OpenRegion, ShownRegion, ShownRegions, is_step
from .edges import bundles, straight_runs
from .facts import facts_of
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
        """Give the folded graph. With ``listed``, a run of operations that only change a shape shares a box.

        ``outlined`` regions keep their outline even where it would be left out as saying little.
        """
        units, graph = self.units, self.units.graph
        boxes = ShownRegions(units, self.root, opened, whole=whole, saved=saved)
        boxes.choose_outlines(outlined)
        between = bundles(units, boxes, whole=whole, saved=saved)
        runs = straight_runs(boxes.boxes, between, lambda box: listed and self._may_list(box))
        runs = [run[at : at + _LONGEST_LIST] for run in runs for at in range(0, len(run), _LONGEST_LIST)]

        bases = {
            call
            for around in boxes.open_regions
            if around.region and (around.drawn or around in boxes.roots or is_step(around))
            for call in around.region.calls
        }
        drawn = [around for around in boxes.open_regions if around.drawn]
        outlines = {around: number for number, around in enumerate(drawn)}
        run_of = [0] * len(boxes.boxes)
        for number, run in enumerate(runs):
            for index in run:
                run_of[index] = number
        return Folded(
            nodes=tuple(self._box([boxes.boxes[index] for index in run], bases, outlines) for run in runs),
            edges=tuple(
                bundle.folded_edge(run_of, outlines)
                for bundle in between
                if bundle.loop or run_of[bundle.tail] != run_of[bundle.head]
            ),
            outlines=tuple(self._outline(around, bases, outlines) for around in drawn),
            full=graph,
            is_whole=whole,
        )

    def _may_list(self, box: ShownRegion) -> bool:
        node = self.units.graph.nodes[index := box.steps[0][-1]]
        is_plain = box.region.kind == "unit" and not set(node.marks) - {"more-inputs"}
        return is_plain and node.kind == "op" and is_shape_only(node.name) and index not in self._apart

    def _box(self, run: list[ShownRegion], bases: Set[int], outlines: dict[OpenRegion, int]) -> FoldedNode:
        items = []
        for box in run:
            facts = facts_of(box.region, self.units, bases)
            if box.region.kind == "unit":
                facts = replace(facts, node=box.steps[-1][-1])
            within = facts_of(box.within, self.units, bases) if box.within else None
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
        self, open_region: OpenRegion, bases: Set[int], outlines: dict[OpenRegion, int]
    ) -> FoldedOutline:
        region, parent = open_region.region, open_region.parent and open_region.parent.outline
        assert region
        module = region.children[0] if region.is_series and len(region.children) == 1 else region
        return FoldedOutline(
            facts_of(region, self.units, bases), outlines[parent] if parent else None, tuple(module.calls)
        )


def _outermost_calls(span: Span) -> tuple[int, ...]:
    if span.call is not None:
        return (span.call,)
    return tuple(call for child in span.children for call in _outermost_calls(child))
