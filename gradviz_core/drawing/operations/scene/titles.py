"""What operations, modules and repeats are called in a picture."""

from collections import Counter

from ....config.options import Options
from ....graph.op_names import forward_name, short_name
from ...scene.graph_index import GraphIndex
from ...scene.parts import cut
from ...scene.wording import TIMES, shortened
from ..folding.folded import Label

_LIST_CHARS = 40


def _list(words: list[str]) -> str:
    for count in range(len(words), 0, -1):
        if len(text := ", ".join(words[:count]) + (", …" if count < len(words) else "")) <= _LIST_CHARS:
            return text
    return cut("".join(words[:1]), _LIST_CHARS) + (", …" if len(words) > 1 else "")


class Titles:
    def __init__(self, graph_index: GraphIndex, options: Options) -> None:
        self._graph_index, self._forward = graph_index, options.labels == "forward"

    def operation(self, index: int, *, short: bool = False) -> str:
        nodes = self._graph_index.graph.nodes
        node = nodes[index]
        if "frozen" in node.marks:  # it is named after its class
            return node.name
        if not self._forward:
            return short_name(node.name) if short else node.name
        if short_name(node.name) in ("Addmm", "Mm") and self._is_linear(index):
            return "linear"
        return (
            short_name(node.name)
            if "custom" in node.marks and not {"checkpoint", "compiled"} & set(node.marks)
            else forward_name(node.name)
        )

    def _is_linear(self, index: int) -> bool:
        """Only its module, or a transposed weight, tells linear() from addmm()."""
        graph_index, nodes = self._graph_index, self._graph_index.graph.nodes
        if (call := nodes[index].call) is not None and graph_index.graph.calls:
            module = graph_index.graph.calls[call]
            if module.kind == "Linear" or module.gradient:
                return not module.gradient
        transposes = [
            edge.tail for edge in graph_index.into[index] if short_name(nodes[edge.tail].name) == "T"
        ]
        return any(graph_index.is_parameter(nodes[graph_index.leaf_behind(tail)]) for tail in transposes)

    def word(self, label: Label) -> str:
        """For a list of contents."""
        if label.node is not None:
            node = self._graph_index.graph.nodes[label.node]
            return self.operation(label.node, short=True) if node.kind == "op" else node.kind
        if label.fold == "module":
            return label.kind or "".join(map(self.word, label.contents)) or label.name or "backward pass"
        inner = _list([self.word(item) for item in label.contents]) or "…"
        inner = f"({inner})" if len(label.contents) > 1 else inner
        return f"{inner} {TIMES}{label.count}" if label.fold == "repeat" and label.exact else inner

    def of(self, label: Label, *, is_open: bool = False) -> str:
        if label.node is not None:
            return self.operation(label.node)
        if label.fold == "module":
            if not label.name and not label.kind:
                return "backward pass"
            kind = label.kind or "".join(self.of(only) for only in label.contents if not is_open)
            return "gradient of " * label.gradient + " · ".join(filter(None, [shortened(label.name), kind]))
        if len(label.contents) == 1 and label.contents[0].fold in ("unit", "module"):
            step = self.of(label.contents[0])
        else:
            listed = "" if is_open else f"({_list([self.word(item) for item in label.contents])})"
            step = " · ".join(filter(None, [shortened(label.name), listed])) or "step"
        if label.fold == "repeat" and label.exact:
            return f"{step} {TIMES}{label.count}"
        return f"{step}: {self.series(label)}" if is_open else step

    def series(self, label: Label) -> str:
        """What a series is that is no true repeat."""
        if label.fold == "dense":
            return f"{label.count} steps, each reads all earlier"
        if label.fold == "parallel":
            return f"{label.count} side by side"
        return f"{label.count} steps, shapes differ" if label.fold == "repeat" and not label.exact else ""

    def census(self, operations: list[int]) -> str:
        """As in "3 Convolution, 3 Relu"."""
        counts = Counter(self.operation(index, short=True) for index in operations)
        return _list([f"{count} {name}" for name, count in counts.most_common()])
