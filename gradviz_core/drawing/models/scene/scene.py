"""From the facts of a model picture to its scene."""

from collections import Counter
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from msgspec.structs import replace

from ....config.options import Options
from ....graph.selection import Selection
from ....picture.table import LayerTable
from ...facts.graph_index import GraphIndex
from ...flops.counting import FlopsTotal
from ...folding.layer_kinds import LeftOut
from ...folding.picks import Matches
from ...scene.flops import counting_text
from ...scene.footer import footer_with
from ...scene.parts import Box, Scene, Sentence
from ..facts.boxes import BoxDetails, BoxFacts
from ..facts.descriptions import NAMELESS, NamedModule, classes_in
from ..facts.outlines import OutlineFacts
from ..facts.picture import PictureFacts
from ..facts.relatives import Mixture, list_lengths, relatives_of, worded_mixtures
from ..facts.title import Prefix, title_facts
from ..folding.detail import ModelChoice
from ..folding.selected import matches_of
from .across import across
from .addends import with_addends
from .boxes import is_telling, path_text, with_details
from .edges import edge_of, given_labels
from .headings import title_of
from .ingredients import with_held, with_ingredients, with_lengths, with_relatives
from .outlines import outline_of
from .symbols import symbols_sentences
from .table import layer_table
from .tags import with_tags
from .tensors import tensor_box
from .titles import Titles
from .totals import parameters_sentence
from .words import worded_box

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
        self, choice: ModelChoice, index: GraphIndex, facts: PictureFacts, options: Options, prefix: Prefix
    ) -> None:
        """Make the scene as far as it takes room, which is enough to tell whether it fits.

        Classes go without their ``prefix``.
        """
        self._prefix, self._classes = prefix, choice.folded.units.words.classes
        self._choice, self._index, self._options = choice, index, options
        self.facts = facts
        self._titles = Titles(options, prefix, self._classes)
        ends = Counter(edge.head for edge in facts.edges)
        ends.update(tail for tail, _ in {(edge.tail, edge.tensor) for edge in facts.edges})
        boxes, relatives = [], relatives_of(choice) if choice.has_ingredients else worded_mixtures(choice)
        for number, folded_box in enumerate(choice.folded.boxes):
            own = self._box(number, says_odd_steps=not isinstance(relatives.get(number), Mixture))
            box = replace(own, node=number, outline=folded_box.outline)
            if number in choice.letters:
                box = self._lettered(box, number)
            if number in relatives:
                box = with_relatives(box, relatives[number], self._titles, options)
            elif choice.has_ingredients and number in facts.ingredients and number not in choice.letters:
                box = with_ingredients(box, facts.ingredients[number], self._titles)
            boxes.append(box.spelled_out() if ends[number] > _SIDES else box)
        scene = Scene(
            tuple(boxes),
            tuple(replace(edge_of(edge, options), shapes=tuple(edge.shapes)) for edge in facts.edges),
            classic=options.theme == "classic",
            outlines=tuple(
                outline_of(outline, cost, self._titles, options)
                for outline, cost in zip(facts.outlines, facts.outline_costs, strict=True)
            ),
            backward=options.arrows == "backward",
            compact=True,
            is_model=True,
        )
        names = [self._name_of(outline) for outline in facts.outlines]
        self.scene = with_tags(scene, names, [given_labels(edge, options) for edge in facts.edges])
        self.scene = with_addends(self.scene, facts.boxes)
        if options.direction in ("right", "left"):
            self.scene = across(self.scene, is_flat=choice.is_inset and not options.show_names)

    def finished(self, is_inferred: bool) -> Scene:
        """Give the scene with its footer, its tooltips, and what else takes no room."""
        boxes = list(self.scene.boxes)
        for number, details in enumerate(self.facts.details):
            if isinstance(details, BoxDetails):
                boxes[number] = with_details(boxes[number], details, self._titles)
            else:
                boxes[number] = replace(boxes[number], places=details)
        scene = replace(self.scene, boxes=tuple(boxes))
        if self._options.title != "" and not self._choice.is_inner:
            facts = title_facts(self._choice.folded, self._choice.folding.blocks)
            sizes = {share.state: share.size for share in self.facts.shares}
            unused = 0 if "frozen" in sizes else sizes.get("unused", 0)  # Frozen ones may be unused too.
            scene = replace(scene, title=title_of(facts, unused, self._classes, self._options))
        return replace(scene, footer=self.footer(is_inferred, has_title=scene.title is not None))

    def footer(
        self, is_inferred: bool, insets: Sequence["ModelScene"] = (), *, has_title: bool
    ) -> tuple[Sentence, ...]:
        """Give what is to be said under this picture and its insets."""
        parts = [self, *insets]
        boxes = tuple(box for part in parts for box in part.scene.boxes)
        edges = tuple(edge for part in parts for edge in part.scene.edges)
        own, everything = (
            list(self._sentences(parts, has_title)),
            replace(self.scene, boxes=boxes, edges=edges),
        )
        return footer_with(own, self._choice.focus, is_inferred, everything, self._index, self._options)

    def table(self, total: FlopsTotal) -> LayerTable:
        """Give the table of this picture's layers. It may stand alone, so its classes keep their prefix."""
        titles = Titles(self._options, Prefix(), self._classes)
        facts = self.facts.table(total)
        return layer_table(facts, titles, counting_text(total), with_memory=self._options.show_memory)

    def matches_of(self, selection: Selection) -> Matches:
        if self._choice.is_inset:  # A module around all of it has its mark in the overview.
            folded = self._choice.folded
            call, around = folded.root.shown.call, set[int]()
            while call is not None:
                around.add(call)
                call = folded.units.calls[call].caller
            selection = replace(selection, calls=selection.calls - around)
        return matches_of(self._choice.folded, selection)

    def _box(self, number: int, *, says_odd_steps: bool) -> Box:
        facts = self.facts.boxes[number]
        if isinstance(facts, BoxFacts):
            if facts.series and not says_odd_steps:  # A row of its own says how they differ.
                facts = replace(facts, series=facts.series._replace(odd_steps=()))
            return worded_box(facts, self.facts.words.get(number), self._titles, self._options)
        return tensor_box(facts, self._options) if facts else Box("module", (), role="dot")

    def _lettered(self, box: Box, number: int) -> Box:
        letters, facts = self._choice.letters[number], self.facts.boxes[number]
        assert isinstance(facts, BoxFacts)
        blocks, units = self._choice.inset_blocks, self._choice.folded.units
        classes = {letter: units.class_of(blocks[ascii_uppercase.index(letter)]) for letter in letters}
        own = facts.description
        setting = self._titles.of(own).setting
        if isinstance(own, NamedModule) and setting.listing and own.class_name in classes.values():
            # Its own inset shows the parts. But a count in its heading needs the row that completes it.
            box = replace(box, labels=tuple(label for label in box.labels if label.style != "layers"))
        has_count = setting.has_count and not setting.listing
        if not has_count and not own.given and (lengths := list_lengths(self._choice, number)):
            box = with_lengths(box, lengths, self._titles)
        said = {*NAMELESS, *classes_in(facts.description)}
        held = {letter: name for letter, name in classes.items() if name not in said}
        return replace(
            box if facts.description.given else with_held(box, held, self._titles), letters=letters
        )

    def _name_of(self, outline: OutlineFacts) -> str:
        """Give what a tag calls a tensor that leaves an outline, or nothing if its box's name must do."""
        if outline.given:
            return outline.given.text
        return path_text(outline.path) if self._options.show_names and is_telling(outline.path) else ""

    def _sentences(self, parts: Sequence["ModelScene"], has_title: bool) -> Iterator[str]:
        scenes, shares = [part.scene for part in parts], self.facts.shares
        # The title has the total, and a reader takes it for granted that all of it is trainable.
        is_said = has_title and [share.state for share in shares] == ["trainable"]
        if shares and self._options.show_params and not is_said:
            yield parameters_sentence(shares)
        yield from symbols_sentences([part.facts.symbols for part in parts], self._options)
        if any(words.is_step_again for part in parts for words in part.facts.words.values()):
            yield "The steps share their weights."
        if any(part._titles.has_dropped_prefix for part in parts):
            yield f"Class names drop “{self._prefix.text}”."
        left_out = set[LeftOut]().union(*(part.facts.left_out() for part in parts))
        if words := [word for reason, word in _LEFT_OUT.items() if reason in left_out]:
            yield f"Left out: {', '.join(words)}."
        if any("frozen" in box.variants for scene in scenes for box in scene.boxes):
            yield "Hatched weights get no gradient."
        if any(
            edge.cut and scene.boxes[edge.tail].kind != "input" for scene in scenes for edge in scene.edges
        ):
            yield "No gradient crosses a dashed line."
        if self._options.show_attrs:
            yield "Folded boxes do not show their attributes."
