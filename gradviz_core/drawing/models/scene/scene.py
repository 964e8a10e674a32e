"""From the facts of a model picture to its scene."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from ....config.options import Options
from ....graph.selection import Selection
from ...facts.graph_index import GraphIndex
from ...folding.layer_kinds import LeftOut
from ...folding.picks import Matches
from ...scene.footer import footer_with
from ...scene.parts import Box, Scene
from ..facts.boxes import BoxDetails, BoxFacts
from ..facts.describer import Describer
from ..facts.picture import PictureFacts
from ..facts.tensors import TensorFacts
from ..folding.detail import ModelChoice
from ..folding.selected import matches_of
from .boxes import is_telling, path_text, region_box, with_details
from .edges import edge_of, given_labels
from .outlines import outline_of
from .tags import with_tags
from .tensors import tensor_box
from .titles import Titles
from .totals import parameters_sentence

_SIDES = 4  # of a circle, each for one edge
_LEFT_OUT: dict[LeftOut, str] = {
    "reshape": "reshapes",
    "dropout": "dropout",
    "index": "indexing",
    "constant": "constants",
    "unread": "writes that nothing reads",
}


class ModelScene:
    def __init__(
        self, choice: ModelChoice, index: GraphIndex, describer: Describer, options: Options
    ) -> None:
        """Make the scene as far as it takes room, which is enough to tell whether it fits."""
        self._choice, self._index, self._options = choice, index, options
        self._facts = facts = PictureFacts(choice, index, describer, options)
        self._titles = Titles(uses_node_names=options.labels == "backward")
        ends = Counter(edge.head for edge in facts.edges)
        ends.update(tail for tail, _ in {(edge.tail, edge.tensor) for edge in facts.edges})
        boxes = []
        for number, folded_box in enumerate(choice.folded.boxes):
            box = replace(self._box(facts.boxes[number]), node=number, outline=folded_box.outline)
            boxes.append(box.spelled_out() if ends[number] > _SIDES else box)
        scene = Scene(
            tuple(boxes),
            tuple(map(edge_of, facts.edges)),
            classic=options.theme == "classic",
            outlines=tuple(map(outline_of, facts.outlines)),
            backward=options.arrows == "backward",
            compact=True,
            is_model=True,
        )
        names = [path_text(outline.path) if is_telling(outline.path) else "" for outline in facts.outlines]
        self.scene = with_tags(scene, names, [given_labels(edge) for edge in facts.edges])

    def finished(self, is_inferred: bool) -> Scene:
        """Give the scene with its footer, its tooltips, and what else takes no room."""
        boxes = list(self.scene.boxes)
        for number, details in enumerate(self._facts.details()):
            if isinstance(details, BoxDetails):
                boxes[number] = with_details(boxes[number], details, self._titles)
            else:
                boxes[number] = replace(boxes[number], places=details)
        scene = replace(self.scene, boxes=tuple(boxes))
        own = list(self._sentences(scene))
        return replace(
            scene, footer=footer_with(own, self._choice.focus, is_inferred, scene, self._index, self._options)
        )

    def matches_of(self, selection: Selection) -> Matches:
        return matches_of(self._choice.folded, selection)

    def _box(self, facts: BoxFacts | TensorFacts | None) -> Box:
        if isinstance(facts, BoxFacts):
            return region_box(facts, self._titles, self._options)
        return tensor_box(facts, self._options) if facts else Box("module", (), role="dot")

    def _sentences(self, scene: Scene) -> Iterator[str]:
        totals = self._facts.totals()
        if totals.shares:
            yield parameters_sentence(totals.shares)
        if words := [word for reason, word in _LEFT_OUT.items() if reason in totals.left_out]:
            yield f"Left out: {', '.join(words)}."
        if any("frozen" in box.variants for box in scene.boxes):
            yield "Hatched weights get no gradient."
        if any(edge.cut and scene.boxes[edge.tail].kind != "input" for edge in scene.edges):
            yield "No gradient crosses a dashed line."
        if self._options.show_attrs:
            yield "Folded boxes do not show their attributes."
