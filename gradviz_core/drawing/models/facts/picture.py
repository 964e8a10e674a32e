"""All the facts of one model picture."""

from collections import defaultdict
from functools import cached_property

from msgspec.structs import replace

from ....config.options import Options
from ...facts.asked import Places, places_of
from ...facts.graph_index import GraphIndex
from ...flops.counting import FlopsTotal
from ...flops.sums import Cost
from ...folding.layer_kinds import LeftOut, is_transpose
from ..folding.detail import ModelChoice
from ..folding.units import Unit
from .boxes import BoxDetails, BoxFacts, RegionBoxes, as_one_row
from .describer import Describer
from .edges import ModelEdges
from .ingredients import Ingredients, ingredients_of
from .outlines import OutlineFacts, outline_facts
from .parameters import ParameterCount, Parameters
from .symbols import Symbols, symbols_of
from .table import TableFacts, TableRows
from .tensors import TensorFacts, tensor_facts
from .totals import Share, shares_of
from .words import BoxWords, Rewording


class PictureFacts:
    def __init__(
        self, choice: ModelChoice, index: GraphIndex, describer: Describer, options: Options
    ) -> None:
        self._choice, self._folded, self._options = choice, choice.folded, options
        self._describer = describer
        folded, self._parameters = choice.folded, Parameters(choice.folded)
        self._index, flops = index, choice.folding.flops if options.show_flops else None
        self._region_boxes = RegionBoxes(folded, describer, self._parameters, index, options, flops)

        self.outlines: list[OutlineFacts] = []
        is_shared: dict[int | None, bool] = {None: False}  # it or one around it says so for all inside
        for number, outline in enumerate(folded.outlines):
            above = is_shared[outline.parent]
            self.outlines.append(
                outline_facts(outline, folded, self._parameters, index, options, is_shared_above=above)
            )
            if outline.parent is not None and not self.outlines[-1].has_own_weights:
                around = self.outlines[outline.parent]
                if not around.series and around.parameters == self.outlines[-1].parameters:  # said just above
                    self.outlines[-1] = replace(self.outlines[-1], parameters=ParameterCount())
            is_shared[number] = above or self.outlines[-1].sharing is not None

        self.outline_costs = [
            flops.of_region(outline.region) if flops else Cost() for outline in folded.outlines
        ]

        sources = defaultdict(list)
        for edge in folded.edges:
            sources[edge.head].append(folded.boxes[edge.tail])
        self.boxes: list[BoxFacts | TensorFacts | None] = []  # None is a dot
        for number, box in enumerate(folded.boxes):
            if box.region:
                above = is_shared[box.outline]
                self.boxes.append(
                    self._region_boxes.facts(box.region, sources[number], is_shared_above=above)
                )
            elif box.tensors:
                self.boxes.append(tensor_facts(box, choice, index, with_gradients=options.show_grads))
            else:
                self.boxes.append(None)

        self._drop_common_dilation()
        computing = [box if isinstance(box, BoxFacts) else None for box in self.boxes]
        self.edges = ModelEdges(folded, computing, index, options).facts()
        self._count_blocks()
        self.words: dict[int, BoxWords] = {}  # by box
        if folded.units.words.has_texts:
            self._reword(Rewording(folded))

    def _drop_common_dilation(self) -> None:
        """Leave out a dilation that all of several stages have, since that is one of their block."""
        stages = {at: box for at, box in enumerate(self.boxes) if isinstance(box, BoxFacts) and box.dilation}
        if len({box.dilation for box in stages.values()}) == 1 < len(stages):
            for at, box in stages.items():
                self.boxes[at] = replace(box, dilation=1)

    def _count_blocks(self) -> None:
        """Let a closed repeat of pairs count its blocks, unless something else there counts its steps."""
        counting = {edge.tail for edge in self.edges if edge.leaves}
        counting |= {edge.head for edge in self.edges if edge.enters}
        for at, box in enumerate(self.boxes):
            if isinstance(box, BoxFacts) and at not in counting and not self._options.show_flops:
                self.boxes[at] = as_one_row(box)

    def _reword(self, rewording: Rewording) -> None:
        for number, (facts, box) in enumerate(zip(self.boxes, self._folded.boxes, strict=True)):
            if isinstance(facts, TensorFacts):
                self.boxes[number] = rewording.tensor(facts, box)
            elif facts and box.region:
                self.boxes[number], self.words[number] = rewording.box(facts, box.region)
        for number, edge in enumerate(self.edges):
            head = self.boxes[edge.head]
            is_operand = isinstance(head, BoxFacts) and head.description.formula is not None
            self.edges[number] = rewording.edge(edge, is_operand=is_operand)

    @cached_property
    def details(self) -> list[BoxDetails | Places]:
        """Give the details of each box. A tensor has only its places."""
        folded, is_shared = self._folded, self._choice.is_inner and not self._choice.is_inset
        root = folded.root.shown.call if is_shared and folded.root.kind == "module" else None
        return [
            self._region_boxes.details(box.region, members, root)
            if box.region
            else places_of(folded.units.graph, members, self._options)
            for box, members in zip(folded.boxes, folded.members(), strict=True)
        ]

    @cached_property
    def ingredients(self) -> dict[int, Ingredients]:
        """Give what each closed box consists of, if that is worth saying."""
        found = {}
        for number, (facts, box) in enumerate(zip(self.boxes, self._folded.boxes, strict=True)):
            if isinstance(facts, BoxFacts) and box.region and not (facts.series and facts.series.odd_steps):
                steps = {step.token: step for step in box.region.steps}.values()
                own = [ingredients_of(self._describer, step, facts.description) for step in steps]
                if own[0] and all(other == own[0] for other in own):
                    found[number] = own[0]
        return found

    @property
    def symbols(self) -> Symbols:
        """Give what its formulas name, and no box shows."""
        boxes = (box for box in self.boxes if isinstance(box, BoxFacts) and not box.sign)
        formulas = (box.description.formula for box in boxes if self._options.labels != "backward")
        return symbols_of(self._folded.units, filter(None, formulas))

    @cached_property
    def shares(self) -> list[Share]:
        return shares_of(self._folded.units, self._counted())

    def table(self, total: FlopsTotal) -> TableFacts:
        memory = self._index if self._options.show_memory else None
        rows = TableRows(
            self._folded, self._region_boxes, self._parameters, self._choice.folding.flops, memory
        )
        computing = [box if isinstance(box, BoxFacts) else None for box in self.boxes]
        return rows.facts(computing, self._counted(), total)

    def _counted(self) -> set[int]:
        """Give the parameters that make up the total."""
        units, root = self._folded.units, self._folded.root.shown
        return units.parameters if root.kind == "whole" else units.parameters_of(root)

    def left_out(self) -> set[LeftOut]:
        """Give the reasons of what would have a box at this detail."""
        folded, root = self._folded, self._folded.root.shown
        boxed = (
            span
            for box in folded.boxes
            if box.region
            for span in box.region.spans
            if span.kind != "statement"
        )
        spans = sorted(boxed, key=lambda span: span.start)
        starts, ends = (
            [root.start, *(span.end for span in spans)],
            [*(span.start for span in spans), root.end],
        )
        between = (folded.units.sequence[start:end] for start, end in zip(starts, ends, strict=True))
        skipped = [unit for units in between for unit in units]
        if folded.units.is_formulas:  # Its formulas have each constant, and a cast or a copy is no reshape.
            skipped = [unit for unit in skipped if unit.left_out != "constant" and not _moves_nothing(unit)]
        return {unit.left_out for unit in skipped}


def _moves_nothing(unit: Unit) -> bool:
    """Say whether a reshape leaves each value where it is."""
    is_same = all(taken.shape == unit.shape for taken in unit.inputs) and not is_transpose(unit.name)
    return unit.left_out == "reshape" and bool(unit.inputs) and is_same
