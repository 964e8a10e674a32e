"""The box of an operation, or of many that are folded."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import Node
from ....graph.op_names import is_shape_only
from ...facts.asked import Asked, asked_of
from ...facts.attributes import is_bookkeeping, is_placeholder
from ...facts.graph_index import GraphIndex
from ...flops.sums import Cost, of_nodes
from ...folding.naming import merged_name
from ...scene import value_labels
from ...scene.asked_labels import asked_labels
from ...scene.dims import shown_shapes
from ...scene.labels import Label
from ...scene.number_format import shape_text
from ...scene.parts import Box, BoxKind, Detail, variants_where
from ...scene.wording import MARKS, line_detail, shortened
from ..folding.folded import FoldedItem, FoldedNode
from .sizes import Sizes
from .tensor_boxes import slots_text
from .titles import OperationTitles, series_text

_WIDEST_FROZEN_TITLE = 28


class _Facts(NamedTuple):
    steps: list[tuple[int, ...]]  # its nodes in each step of the repeats around it
    faces: list[Node]  # the last of each
    owned: list[set[int]]  # the parameters of the modules that it stands for, in each
    is_outside: bool  # of the autograd graph
    is_frozen: bool
    is_named_below: bool  # its result has a box of its own, which says what need not be said twice
    asked: Asked


class OperationBoxes:
    def __init__(self, index: GraphIndex, options: Options, *, is_whole: bool) -> None:
        self._index, self._options, self._nodes, self._is_whole = index, options, index.graph.nodes, is_whole
        self.titles, self._sizes = OperationTitles(index, options), Sizes(index, options)

    def box(self, folded: FoldedNode, ties: Sequence[Label]) -> Box:
        if not folded.is_plain and folded.kind != "op":
            return self._tensors(folded)
        facts, options = self._facts(folded), self._options
        labels = self._plain(folded, facts) if folded.is_plain else self._listed(folded)
        if not self._is_whole or facts.is_outside:
            labels += self._sizes.labels(folded, facts.steps, facts.owned)
        elif facts.is_frozen:
            labels.append(Label("frozen weights", "detail"))
        labels += [*ties, *self._results(folded, facts)]
        labels += asked_labels(replace(facts.asked, faults=()), is_plain=folded.is_plain)
        if options.show_inputs and folded.is_plain and "more-inputs" in folded.marks:
            labels.append(Label("more inputs, not shown", "detail"))
        labels += asked_labels(Asked(faults=facts.asked.faults), is_plain=folded.is_plain)
        if len(folded.items) == 1 and (len(labels) > 1 or not folded.is_plain):
            labels[0] = replace(labels[0], style="bold")
        variants = variants_where(
            {
                "opaque": folded.is_plain and any(mark in MARKS for mark in folded.marks),
                "quiet": folded.name == "AccumulateGrad",
                "derived": self._index.is_derived(facts.steps[-1][-1]),
                "stacked": folded.items[-1].facts.count > 1,
                "frozen": facts.is_frozen,
                "fault": bool(facts.asked.faults),
            }
        )
        kind: BoxKind = "module"
        if folded.is_plain:
            kind = "output" if "output" in folded.marks else "op"
        shows_variables = options.show_values or (options.show_flags and folded.flags and folded.is_plain)
        return Box(
            kind,
            tuple(labels),
            variants,
            tuple(self._details(folded, facts.steps[-1])),
            title_name=self.titles.operation(facts.steps[-1][-1])
            if kind != "module" and not facts.is_outside
            else "",
            variables=value_labels.variables_shown(folded)
            if shows_variables and not facts.is_named_below
            else (),
        )

    def _facts(self, folded: FoldedNode) -> _Facts:
        index, nodes = self._index, self._nodes
        steps = [tuple(chain(*group)) for group in zip(*(item.steps for item in folded.items), strict=True)]
        faces = [nodes[step[-1]] for step in steps]
        by_item = [item.calls for item in folded.items if len(item.calls) == len(steps)]
        owned = [
            index.parameters_of(call for calls in by_item for call in calls[step])
            for step in range(len(steps))
        ]
        is_outside = "frozen" in faces[-1].marks and all(
            "frozen" in nodes[number].marks for number in steps[-1] if self._is_operation(number)
        )
        asked = asked_of(index, self._options, steps, folded.members, self._cost(steps))
        return _Facts(
            steps,
            faces,
            owned,
            is_outside,
            is_frozen=is_outside or self._has_only_frozen_weights(steps, owned),
            is_named_below=len(steps) == 1
            and any(nodes[edge.head].kind != "op" for edge in index.out[steps[0][-1]]),
            # A leaf or a saved tensor that has a box says it there.
            asked=replace(
                asked,
                weight_gradients=() if self._is_whole else asked.weight_gradients,
                saved_tensors=0 if folded.is_plain else asked.saved_tensors,
            ),
        )

    def _cost(self, steps: list[tuple[int, ...]]) -> Cost:
        if not self._options.show_flops:
            return Cost()
        return Cost([of_nodes(map(self._nodes.__getitem__, step)) for step in steps])

    def _has_only_frozen_weights(self, steps: list[tuple[int, ...]], owned: list[set[int]]) -> bool:
        if not self._options.shows_frozen or not all(owned):
            return False
        index = self._index
        is_trained = any(index.count(numbers, trained_only=True) for numbers in owned)
        return not is_trained and not any(map(index.is_parameter, index.leaves(chain(*steps))))

    def _is_operation(self, number: int) -> bool:
        return self._nodes[number].kind == "op" and self._nodes[number].name != "AccumulateGrad"

    def _tensors(self, folded: FoldedNode) -> Box:
        tensors = [
            node for node in map(self._nodes.__getitem__, folded.members) if node.kind not in ("op", "saved")
        ]
        labels = [Label(shortened(merged_name(tensor.name for tensor in tensors) or folded.kind), "bold")]
        if shape := shown_shapes([one.shape for one in tensors if one.shape is not None], self._options):
            labels.append(Label(shape, "detail"))
        return Box(folded.kind, (*labels, Label(f"{len(tensors)} tensors", "detail")), ("stacked",))

    def _plain(self, folded: FoldedNode, facts: _Facts) -> list[Label]:
        (item,) = folded.items
        labels = [Label(self.titles.of(item.facts), "plain")]
        if item.within:
            parts = self.titles.of_module(item.within, is_open=True)
            module = " · ".join(parts)
            if "frozen" not in folded.marks:
                labels.append(Label(module, "detail"))
            elif len(module) <= _WIDEST_FROZEN_TITLE:
                labels = [Label(module, "detail")]
            else:  # it stands beside the main chain, so it should be narrow
                labels = [Label(part, "detail") for part in parts]
        labels += (Label(MARKS[mark], "detail") for mark in folded.marks if mark in MARKS)
        if self._options.show_attrs:
            labels += value_labels.attribute_labels(facts.faces, self._options.max_attr_chars)
        return labels

    def _listed(self, folded: FoldedNode) -> list[Label]:
        def is_reshape(item: FoldedItem) -> bool:
            return item.facts.node is not None and is_shape_only(self._nodes[item.facts.node].name)

        labels: list[Label] = []
        for are_reshapes, items in groupby(folded.items, is_reshape):
            if are_reshapes and len(folded.items) > 1:
                words = [self.titles.word(item.facts) for item in items]
                labels += (Label(", ".join(words[at : at + 3]), "plain") for at in range(0, len(words), 3))
            else:
                labels += (Label(self.titles.of(item.facts), "plain") for item in items)
        first = folded.items[0].facts
        if first.count > 1 and all(part.fold == "unit" for part in first.contents[1:2] or [first]):
            count = sum(map(self._is_operation, folded.items[0].steps[-1]))
            labels.append(Label(f"{count:,} operations in all", "detail"))
        remarks = series_text(first), "same weights in each step" if first.shared else ""
        return labels + [Label(remark, "detail") for remark in remarks if remark]

    def _results(self, folded: FoldedNode, facts: _Facts) -> Iterator[Label]:
        options = self._options
        if options.show_values:
            faces = [replace(facts.faces[0], variables=())] if facts.is_named_below else facts.faces
            yield from value_labels.value_labels(faces)
        if options.show_flags and folded.flags and folded.is_plain and not facts.is_named_below:
            if not options.show_values:
                yield from (Label(name, "detail") for name in folded.variables if name)
            yield from value_labels.flag_labels(folded.flags)

    def _details(self, folded: FoldedNode, members: tuple[int, ...]) -> Iterator[Detail]:
        """Give what the box has no room for."""
        if folded.is_plain:
            yield from self._details_of_operation(folded, members[-1])
        else:
            yield Detail("holds", self.titles.census(list(filter(self._is_operation, members))))
        lines = {self._nodes[number].line for number in members if self._nodes[number].order is not None}
        if len(lines) == 1 and folded.line is not None:
            yield line_detail(self._index.graph.lines[folded.line])

    def _details_of_operation(self, folded: FoldedNode, number: int) -> Iterator[Detail]:
        options, calls = self._options, self._index.graph.calls
        shapes = [shape_text(shape) for shape in self._index.result_shapes(number)[:3] if shape]
        if shapes and folded.name != "AccumulateGrad":
            yield Detail("shape", ", ".join(shapes))
        for key, value in folded.attrs:
            if options.show_attrs:
                is_news = len(value) > options.max_attr_chars
            else:
                is_news = not is_bookkeeping(key) and not is_placeholder(value) and value != "None"
            if is_news:
                yield Detail(key, value)
        if slots := slots_text(self._index.saved_by[number]):
            yield Detail("saves", slots)
        made_by = (self._nodes[step[-1]].call for step in folded.items[0].steps)
        if name := merged_name(calls[call].name for call in made_by if call is not None and calls):
            yield Detail("module", name, "module")
