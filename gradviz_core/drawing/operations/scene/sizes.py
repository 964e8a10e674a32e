"""The shape and the weights on a box that holds its leaves."""

from collections.abc import Iterator, Sequence

from ....config.options import Options
from ....graph.model import Node
from ....picture.text import counted
from ...facts.graph_index import GraphIndex, numel
from ...folding.naming import merged_name
from ...scene.dims import shown_shapes
from ...scene.labels import Label
from ...scene.number_format import count_text, least_to_most
from ...scene.wording import shortened
from ..folding.folded import FoldedNode
from .tensor_boxes import without_prefix

_MOST_LEAVES_LISTED = 4
_Steps = Sequence[Sequence[int]]


class Sizes:
    def __init__(self, index: GraphIndex, options: Options) -> None:
        self._index, self._nodes, self._options = index, index.graph.nodes, options

    def labels(self, folded: FoldedNode, steps: _Steps, owned: list[set[int]]) -> list[Label]:
        """Give a few leaves by name, or else their count.

        ``owned`` has its modules' parameters in each step.
        """
        index, words, labels = self._index, [], list[Label]()
        if self._options.show_shapes and self._shows_shape(folded):
            shapes = [shape for step in steps for shape in index.result_shapes(step[-1])]
            words.append(shown_shapes(shapes, self._options))
        # Where the steps share their leaves, the first step holds them.
        by_step = [leaves for step in steps if (leaves := index.leaves(step))]
        if by_step and folded.is_plain and len(by_step[0]) <= _MOST_LEAVES_LISTED:
            labels += self._listed(steps, by_step)
        elif any(owned) and self._options.show_params:
            return self._of_modules(folded, steps, owned, words)
        elif by_step and self._options.show_params:
            words += self._counted(by_step)
        inputs = (self._nodes[number] for number in steps[0] if self._nodes[number].kind == "input")
        frozen = sum(numel(node.shape) for node in inputs if "parameter" in node.marks)
        if frozen and self._options.show_params:
            words.append(f"{count_text(frozen)} frozen")
        return [*labels, Label(" ".join(words), "detail")] if words else labels

    def _shows_shape(self, folded: FoldedNode) -> bool:
        """Say whether the box gives its shape. An operation that leaves it as it is need not."""
        number = folded.items[-1].steps[-1][-1]
        shapes = self._index.result_shapes(number)
        if len(shapes) != 1 or not shapes[0]:
            return False
        edges = self._index.into[number]
        is_unchanged = bool(edges) and all(edge.shape == shapes[0] for edge in edges)
        return not folded.is_plain or "frozen" in folded.marks or not is_unchanged

    def _listed(self, steps: _Steps, by_step: list[list[Node]]) -> Iterator[Label]:
        calls = self._index.graph.calls or ()
        owners = [calls[call].name for step in steps if (call := self._nodes[step[-1]].call) is not None]
        for like in zip(*by_step, strict=False):
            name = merged_name(
                without_prefix(leaf.name, owners[:1] if len(like) == 1 else owners) for leaf in like
            )
            shapes = [leaf.shape for leaf in like if leaf.shape is not None]
            yield Label(
                f"{shortened(name) or 'leaf'} {shown_shapes(shapes, self._options)}".strip(), "weight"
            )

    def _counted(self, by_step: list[list[Node]]) -> Iterator[str]:
        is_parameter = self._index.is_parameter
        counts = [sum(numel(leaf.shape) for leaf in leaves if is_parameter(leaf)) for leaves in by_step]
        if any(counts):
            yield f"{least_to_most(counts, count_text)} params"
        if others := [leaf for leaf in by_step[0] if not is_parameter(leaf)]:
            size = count_text(sum(numel(leaf.shape) for leaf in others))
            yield f"{size} in {counted(len(others), 'leaf', 'leaves')}"

    def _of_modules(
        self, folded: FoldedNode, steps: _Steps, owned: list[set[int]], words: list[str]
    ) -> list[Label]:
        """Give the count of the modules' own parameters, and what else the box uses."""
        index = self._index
        others = [leaf for leaf in index.leaves(steps[0]) if leaf.parameter not in owned[0]]
        if not all(item.facts.fold == "module" for item in folded.items):  # loose operations count too
            loose = (
                {leaf.parameter for leaf in index.leaves(step) if leaf.parameter is not None}
                for step in steps
            )
            owned = [numbers | more for numbers, more in zip(owned, loose, strict=True)]
            others = [leaf for leaf in others if leaf.parameter is None]
        totals = [index.count(numbers) for numbers in owned]
        trained = [index.count(numbers, trained_only=True) for numbers in owned]
        labels = [Label(" ".join([*words, f"{least_to_most(totals, count_text)} params"]), "detail")]
        if trained != totals:
            text = f"{least_to_most(trained, count_text)} trainable" if any(trained) else "frozen weights"
            labels.append(Label(text, "detail"))
        if others:
            name = others[0].name if len(others) == 1 else ""
            labels.append(
                Label(shortened(f"uses {name or counted(len(others), 'leaf', 'leaves')}"), "weight")
            )
        return labels
