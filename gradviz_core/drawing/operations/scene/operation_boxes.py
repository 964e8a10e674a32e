"""The box of an operation, or of many that are folded."""

import re
from collections.abc import Sequence
from itertools import chain, groupby

from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import Node
from ....graph.op_names import is_shape_only
from ....picture.text import counted
from ...folding.naming import merged_name
from ...scene import value_labels
from ...scene.asked_labels import fault_labels, memory_labels, saved_labels, weight_gradient_labels
from ...scene.graph_index import GraphIndex, numel
from ...scene.number_format import count_text, first_to_last, least_to_most, shapes_text
from ...scene.parts import Box, BoxKind, Label, Variant, shape_text, truncated
from ...scene.wording import MARKS, shortened
from ..folding.folded import FoldedItem, FoldedNode
from .tensor_boxes import relative_name, slots_text
from .titles import Titles

_MOST_LEAVES_LISTED = 4
_WIDEST_FROZEN_TITLE = 28
# What an operation keeps only to give gradients the right shape.
_BOOKKEEPING = re.compile(r".*(sym_\w+|_scalar_type|_options|_opt|_args_\w+)")


class OperationBoxes:
    def __init__(self, graph_index: GraphIndex, options: Options) -> None:
        self._graph_index, self._options, self._nodes = graph_index, options, graph_index.graph.nodes
        self.titles = Titles(graph_index, options)

    def box(self, folded_node: FoldedNode, is_whole: bool, remarks: Sequence[Label]) -> Box:
        if not folded_node.is_plain and folded_node.kind != "op":
            return self._tensors(folded_node)
        item, options = folded_node.items[-1], self._options
        steps = [
            tuple(chain(*group)) for group in zip(*(item.steps for item in folded_node.items), strict=True)
        ]
        faces = [self._nodes[step[-1]] for step in steps]
        faults = fault_labels(self._graph_index, options, folded_node.members, folded_node.is_plain)
        lines = self._plain(folded_node, faces) if folded_node.is_plain else self._listed(folded_node)
        owned = self._owned(folded_node, len(steps))
        is_outside = "frozen" in faces[-1].marks and all(
            "frozen" in self._nodes[index].marks for index in steps[-1] if self._is_operation(index)
        )
        is_frozen = is_outside or self._has_only_frozen_weights(steps, owned)
        if is_outside and len(lines[0].text) > _WIDEST_FROZEN_TITLE:  # it stands beside the main line
            lines[:1] = [Label(part, "detail") for part in lines[0].text.split(" · ")]
        if not is_whole or is_outside:
            lines += self._size(folded_node, steps, owned)
        elif is_frozen:
            lines.append(Label("frozen weights", "detail"))
        lines += remarks
        # What the box of an output says need not be said just above it.
        is_named = len(steps) == 1 and any(
            self._nodes[edge.head].kind != "op" for edge in self._graph_index.out[steps[0][-1]]
        )
        if options.show_values:
            lines += value_labels.value_labels([replace(faces[0], variables=())] if is_named else faces)
        if options.show_flags and folded_node.flags and folded_node.is_plain and not is_named:
            lines += [
                Label(name, "detail") for name in folded_node.variables if name and not options.show_values
            ]
            lines += value_labels.flag_labels(folded_node.flags)
        if options.show_grads and not is_whole:
            lines += weight_gradient_labels(self._graph_index, steps)
        if options.show_saved and not folded_node.is_plain:
            lines += saved_labels(self._graph_index, steps)
        if options.show_memory:
            lines += memory_labels(self._graph_index, steps)
        if options.show_inputs and folded_node.is_plain and "more-inputs" in folded_node.marks:
            lines.append(Label("more inputs, not shown", "detail"))
        lines += faults

        is_opaque = folded_node.is_plain and any(mark in MARKS for mark in folded_node.marks)
        if len(folded_node.items) == 1 and (len(lines) > 1 or not folded_node.is_plain):
            lines[0] = Label(lines[0].text, "title")
        found: dict[Variant, bool] = {
            "opaque": is_opaque,
            "quiet": folded_node.name == "AccumulateGrad",
            "derived": self._graph_index.is_derived(steps[-1][-1]),
            "stacked": item.facts.count > 1,
            "frozen": is_frozen,
            "fault": bool(faults),
        }
        kind: BoxKind = (
            "module" if not folded_node.is_plain else "output" if "output" in folded_node.marks else "op"
        )
        variants = tuple(variant for variant, holds in found.items() if holds)
        return Box(kind, tuple(lines), variants, self._tooltip(folded_node, steps[-1]))

    def _owned(self, folded_node: FoldedNode, steps: int) -> list[set[int]]:
        """For each step, the parameters of the modules that the box stands for."""
        by_item = [item.calls for item in folded_node.items if len(item.calls) == steps]
        return [
            self._graph_index.parameters_of(call for calls in by_item for call in calls[step])
            for step in range(steps)
        ]

    def _has_only_frozen_weights(self, steps: list[tuple[int, ...]], owned: list[set[int]]) -> bool:
        if not self._options.shows_frozen or not all(owned):
            return False
        index = self._graph_index
        is_trained = any(index.count(one, trained_only=True) for one in owned)
        return not is_trained and not any(map(index.is_parameter, index.leaves(chain(*steps))))

    def _tensors(self, folded_node: FoldedNode) -> Box:
        tensors = [
            node for index in folded_node.members if (node := self._nodes[index]).kind not in ("op", "saved")
        ]
        lines = [Label(shortened(merged_name(t.name for t in tensors) or folded_node.kind), "title")]
        shapes = [tensor.shape for tensor in tensors if tensor.shape is not None]
        lines += [Label(shapes_text(shapes), "detail")] if shapes else []
        return Box(folded_node.kind, (*lines, Label(f"{len(tensors)} tensors", "detail")), ("stacked",))

    def _plain(self, folded_node: FoldedNode, faces: list[Node]) -> list[Label]:
        (item,) = folded_node.items
        lines = [Label(self.titles.of(item.facts), "plain")]
        if item.within:
            module = Label(self.titles.of(item.within, is_open=True), "detail")
            lines = [module] if "frozen" in folded_node.marks else [*lines, module]
        lines += [Label(MARKS[mark], "detail") for mark in folded_node.marks if mark in MARKS]
        for key, _ in folded_node.attrs if self._options.show_attrs else ():
            values = [
                truncated(dict(face.attrs).get(key, ""), self._options.max_attr_chars) for face in faces
            ]
            lines.append(Label(f"{key}: {first_to_last(values)}", "attr"))
        return lines

    def _listed(self, folded_node: FoldedNode) -> list[Label]:
        def is_reshape(item: FoldedItem) -> bool:
            return item.facts.node is not None and is_shape_only(self._nodes[item.facts.node].name)

        lines = []
        for reshapes, group in groupby(folded_node.items, is_reshape):
            labels = [item.facts for item in group]
            if reshapes and len(folded_node.items) > 1:
                words = [self.titles.word(facts) for facts in labels]
                lines += [Label(", ".join(words[at : at + 3]), "plain") for at in range(0, len(words), 3)]
            else:
                lines += [Label(self.titles.of(facts), "plain") for facts in labels]
        facts = folded_node.items[0].facts
        if facts.count > 1 and all(item.fold == "unit" for item in facts.contents[1:2] or [facts]):
            operations = [i for i in folded_node.items[0].steps[-1] if self._is_operation(i)]
            lines.append(Label(f"{len(operations):,} operations in all", "detail"))
        remarks = self.titles.series(facts), "same weights in each step" if facts.shared else ""
        return lines + [Label(remark, "detail") for remark in remarks if remark]

    def _is_operation(self, index: int) -> bool:
        return self._nodes[index].kind == "op" and self._nodes[index].name != "AccumulateGrad"

    def _shows_shape(self, folded_node: FoldedNode) -> bool:
        """An operation that leaves the shape as it is need not say so."""
        index = folded_node.items[-1].steps[-1][-1]
        shapes = self._graph_index.result_shapes(index)
        if len(shapes) != 1 or not shapes[0]:
            return False
        edges = self._graph_index.into[index]
        return (
            not folded_node.is_plain
            or "frozen" in folded_node.marks
            or not edges
            or any(edge.shape != shapes[0] for edge in edges)
        )

    def _size(
        self, folded_node: FoldedNode, steps: list[tuple[int, ...]], owned: list[set[int]]
    ) -> list[Label]:
        graph_index, words, lines = self._graph_index, [], []
        if self._shows_shape(folded_node):
            words.append(
                shapes_text([shape for step in steps for shape in graph_index.result_shapes(step[-1])])
            )
        # Where the steps share their leaves, the first step holds them.
        by_step = [leaves for step in steps if (leaves := graph_index.leaves(step))]
        if by_step and folded_node.is_plain and len(by_step[0]) <= _MOST_LEAVES_LISTED:
            calls = graph_index.graph.calls or ()
            owners = [calls[call].name for step in steps if (call := self._nodes[step[-1]].call) is not None]
            for like in zip(*by_step, strict=False):
                name = merged_name(
                    relative_name(leaf.name, owners[:1] if len(like) == 1 else owners) for leaf in like
                )
                shapes = [leaf.shape for leaf in like if leaf.shape is not None]
                lines.append(
                    Label(
                        f"{shortened(name) or 'leaf'} {shapes_text(shapes) if shapes else ''}".strip(),
                        "weight",
                    )
                )
        elif any(owned):
            return self._counted(folded_node, steps, owned, words)
        elif by_step:
            counts = [
                sum(numel(leaf.shape) for leaf in leaves if graph_index.is_parameter(leaf))
                for leaves in by_step
            ]
            if any(counts):
                words.append(f"{least_to_most(counts, count_text)} params")
            if others := [leaf for leaf in by_step[0] if not graph_index.is_parameter(leaf)]:
                size = count_text(sum(numel(leaf.shape) for leaf in others))
                words.append(f"{size} in {len(others):,} {'leaves' if len(others) > 1 else 'leaf'}")
        inputs = (self._nodes[index] for index in steps[0] if self._nodes[index].kind == "input")
        if frozen := sum(numel(node.shape) for node in inputs if "parameter" in node.marks):
            words.append(f"{count_text(frozen)} frozen")
        return lines + ([Label(" ".join(words), "detail")] if words else [])

    def _counted(
        self, folded_node: FoldedNode, steps: list[tuple[int, ...]], owned: list[set[int]], words: list[str]
    ) -> list[Label]:
        """The modules' own parameters, and what else the box uses."""
        index = self._graph_index
        others = [leaf for leaf in index.leaves(steps[0]) if leaf.parameter not in owned[0]]
        if not all(item.facts.fold == "module" for item in folded_node.items):  # loose operations count too
            loose = (
                {leaf.parameter for leaf in index.leaves(step) if leaf.parameter is not None}
                for step in steps
            )
            owned = [one | more for one, more in zip(owned, loose, strict=True)]
            others = [leaf for leaf in others if leaf.parameter is None]
        totals, trained = ([index.count(one, trained_only=only) for one in owned] for only in (False, True))
        lines = [Label(" ".join([*words, f"{least_to_most(totals, count_text)} params"]), "detail")]
        if trained != totals:
            lines.append(
                Label(
                    f"{least_to_most(trained, count_text)} trained" if any(trained) else "frozen weights",
                    "detail",
                )
            )
        if others:
            name = others[0].name if len(others) == 1 else ""
            lines.append(Label(shortened(f"uses {name or counted(len(others), 'leaf', 'leaves')}"), "weight"))
        return lines

    def _tooltip(self, folded_node: FoldedNode, members: tuple[int, ...]) -> str:
        """What the box has no room for."""
        graph, index, rows = self._graph_index.graph, members[-1], []
        if folded_node.is_plain:
            shapes = [shape_text(shape) for shape in self._graph_index.result_shapes(index)[:3] if shape]
            if shapes and folded_node.name != "AccumulateGrad":
                rows.append(f"shape: {', '.join(shapes)}")
            for key, value in folded_node.attrs:
                is_cut = self._options.show_attrs and len(value) > self._options.max_attr_chars
                is_news = not (
                    self._options.show_attrs or _BOOKKEEPING.fullmatch(key) or value.startswith(("[", "None"))
                )
                if is_cut or is_news:
                    rows.append(f"{key}: {value}")
            rows += [f"saves: {slots}"] if (slots := slots_text(self._graph_index.saved_by[index])) else []
            calls = (self._nodes[step[-1]].call for step in folded_node.items[0].steps)
            name = merged_name(graph.calls[call].name for call in calls if call is not None and graph.calls)
            if name:
                rows.append(f"module: {name}")
        else:
            operations = list(filter(self._is_operation, members))
            rows.append(f"holds: {self.titles.census(operations)}")
        lines = {self._nodes[i].line for i in members if self._nodes[i].order is not None}
        if len(lines) == 1 and folded_node.line is not None:
            line = graph.lines[folded_node.line]
            rows.append(f"{line.file or 'line'}: {truncated(line.text.strip(), 120)}")
        return "\n".join(rows)
