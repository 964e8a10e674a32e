"""What operations, modules and repeats are called in a picture."""

from collections import Counter

from ....config.options import Options
from ....graph.op_names import forward_name, short_name
from ...scene.graph_index import GraphIndex
from ...scene.parts import truncated
from ...scene.wording import TIMES, shortened
from ..folding.folded import RegionFacts

_LIST_CHARS = 40


def _list(words: list[str]) -> str:
    for count in range(len(words), 0, -1):
        if len(text := ", ".join(words[:count]) + (", …" if count < len(words) else "")) <= _LIST_CHARS:
            return text
    return truncated("".join(words[:1]), _LIST_CHARS) + (", …" if len(words) > 1 else "")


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

    def word(self, facts: RegionFacts) -> str:
        """For a list of contents."""
        if facts.node is not None:
            node = self._graph_index.graph.nodes[facts.node]
            return self.operation(facts.node, short=True) if node.kind == "op" else node.kind
        if facts.fold == "module":
            return facts.kind or "".join(map(self.word, facts.contents)) or facts.name or "backward pass"
        inner = _list([self.word(item) for item in facts.contents]) or "…"
        inner = f"({inner})" if len(facts.contents) > 1 else inner
        return f"{inner} {TIMES}{facts.count}" if facts.fold == "repeat" and facts.exact else inner

    def of(self, facts: RegionFacts, *, is_open: bool = False) -> str:
        if facts.node is not None:
            return self.operation(facts.node)
        if facts.fold == "module":
            if not facts.name and not facts.kind:
                return "backward pass"
            kind = facts.kind or "".join(self.of(only) for only in facts.contents if not is_open)
            return "gradient of " * facts.gradient + " · ".join(filter(None, [shortened(facts.name), kind]))
        if len(facts.contents) == 1 and facts.contents[0].fold in ("unit", "module"):
            step = self.of(facts.contents[0])
        else:
            listed = "" if is_open else f"({_list([self.word(item) for item in facts.contents])})"
            step = " · ".join(filter(None, [shortened(facts.name), listed])) or "step"
        if facts.fold == "repeat" and facts.exact:
            return f"{step} {TIMES}{facts.count}"
        return f"{step}: {self.series(facts)}" if is_open else step

    def series(self, facts: RegionFacts) -> str:
        """What a series is that is no true repeat."""
        if facts.fold == "dense":
            return f"{facts.count} steps, each reads all earlier"
        if facts.fold == "parallel":
            return f"{facts.count} side by side"
        return f"{facts.count} steps, shapes differ" if facts.fold == "repeat" and not facts.exact else ""

    def census(self, operations: list[int]) -> str:
        """As in "3 Convolution, 3 Relu"."""
        counts = Counter(self.operation(index, short=True) for index in operations)
        return _list([f"{count} {name}" for name, count in counts.most_common()])
