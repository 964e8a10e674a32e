"""From a folded model to the boxes, outlines, lines and footer that show it."""

from collections import Counter, defaultdict

from msgspec.structs import replace

from ....config.options import Options
from ...folding.layer_kinds import LeftOut
from ...scene.asked_labels import with_rows_and_step
from ...scene.footer import with_common
from ...scene.graph_index import GraphIndex
from ...scene.parts import Box, Scene
from ...scene.signs import spelled_out
from ..folding.detail import ModelChoice
from .boxes import RegionBoxes, name_of
from .edges import ModelEdges
from .headings import Headings
from .outlines import outline_of
from .parameters import Parameters
from .tags import with_tags
from .tensors import tensor_box

_SIDES = 4  # of a circle, each for one edge
_LEFT_OUT: dict[LeftOut, str] = {
    "reshape": "reshapes",
    "dropout": "dropout",
    "index": "indexing",
    "constant": "constants",
}


class ModelScene:
    def __init__(self, choice: ModelChoice, graph_index: GraphIndex, options: Options) -> None:
        self._choice, self._folded, self._graph_index, self._options = (
            choice,
            choice.folded,
            graph_index,
            options,
        )
        folded, headings = choice.folded, Headings(choice.folded.units, options)
        self._parameters = parameters = Parameters(folded)
        self._boxes = RegionBoxes(folded, headings, parameters, graph_index, options)

        outlines = []
        is_shared: dict[int | None, bool] = {None: False}  # it or one around it says so for all inside
        for number, outline in enumerate(folded.outlines):
            is_borrowed = not is_shared[outline.parent] and parameters.borrows_all(outline.region)
            sharing = parameters.sharing(outline.region) if is_borrowed else ""
            is_shared[number] = is_shared[outline.parent] or bool(sharing)
            drawn = outline_of(outline, folded, headings, parameters, graph_index, options, sharing)
            outlines.append(drawn)

        sources = defaultdict(list)
        for edge in folded.edges:
            sources[edge.head].append(folded.boxes[edge.tail])
        boxes = []
        for number, one in enumerate(folded.boxes):
            if one.kind == "dot":
                box = Box("module", (), role="dot")
            elif one.region:
                takes_leaf = any(source.kind == "leaf" for source in sources[number])
                box = self._boxes.box(
                    one.region,
                    len(sources[number]),
                    is_shared_above=is_shared[one.outline],
                    takes_leaf=takes_leaf,
                )
            else:
                box = tensor_box(one, choice, graph_index, options)
            boxes.append(replace(box, node=number, outline=one.outline))
        edges = ModelEdges(folded, boxes, headings, graph_index, options).edges()
        ends = Counter(edge.head for edge in edges)
        ends.update(tail for tail, _ in {(edge.tail, edge.tensor) for edge in edges})
        boxes = [spelled_out(box) if ends[at] > _SIDES else box for at, box in enumerate(boxes)]
        scene = Scene(
            tuple(boxes),
            tuple(edges),
            options.theme == "classic",
            tuple(outlines),
            options.arrows == "backward",
        )
        self.scene = with_tags(
            replace(scene, compact=True, is_model=True),
            [name_of(folded, one.region) for one in folded.outlines],
        )

    def finished(self, is_inferred: bool) -> Scene:
        """With the footer, and what else takes no room."""
        folded, boxes, choice = self._folded, list(self.scene.boxes), self._choice
        root = folded.root.shown.call if choice.is_inner and folded.root.kind == "module" else None
        for number, (one, members) in enumerate(zip(folded.boxes, folded.members(), strict=True)):
            if one.region:
                boxes[number] = self._boxes.finished(boxes[number], one.region, members, root)
            else:
                boxes[number] = with_rows_and_step(boxes[number], folded.units.graph, members, self._options)
        scene = replace(self.scene, boxes=tuple(boxes))
        is_whole = folded.root.kind == "whole"
        counted = folded.units.parameters if is_whole else folded.units.parameters_of(folded.root.shown)
        is_cut = any(edge.cut and scene.boxes[edge.tail].kind != "input" for edge in scene.edges)
        own = [
            self._parameters.sentence(counted),
            self._left_out(),
            "Hatched parts are not trained."
            if any("frozen" in box.variants and box.parameters for box in boxes)
            else "",
            "No gradient crosses a dashed line." if is_cut else "",
            "Folded boxes do not show their attributes." if self._options.show_attrs else "",
        ]
        footer = with_common(own, choice.focus, is_inferred, scene, self._graph_index, self._options)
        return replace(scene, footer=footer)

    def _left_out(self) -> str:
        """Only what would have a box at this level of detail."""
        folded, line = self._folded, self._folded.units.sequence
        spans = sorted(
            (s for box in folded.boxes if box.region for s in box.region.spans if s.kind != "statement"),
            key=lambda s: s.start,
        )
        starts, ends = (
            [folded.root.shown.start, *(s.end for s in spans)],
            [*(s.start for s in spans), folded.root.shown.end],
        )
        found = {unit.left_out for start, end in zip(starts, ends, strict=True) for unit in line[start:end]}
        words = [word for reason, word in _LEFT_OUT.items() if reason in found]
        return f"Left out: {', '.join(words)}." if words else ""
