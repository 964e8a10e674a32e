"""What operations, modules and repeats are called in an operation picture."""

from collections import Counter

from ....config.options import Options
from ....graph.op_names import function_name, short_name
from ...facts.graph_index import GraphIndex
from ...scene.wording import TIMES, shortened, truncated
from ..folding.folded import RegionFacts

_LIST_CHARS = 40


def _listed(words: list[str]) -> str:
    for count in range(len(words), 0, -1):
        if len(text := ", ".join(words[:count]) + (", …" if count < len(words) else "")) <= _LIST_CHARS:
            return text
    return truncated("".join(words[:1]), _LIST_CHARS) + (", …" if len(words) > 1 else "")


def series_text(facts: RegionFacts) -> str:
    """Give what is said of a series that is no true repeat, and nothing for any other region."""
    if facts.fold == "dense":
        return f"{facts.count} steps, each reads all earlier"
    if facts.fold == "parallel":
        return f"{facts.count} side by side"
    return f"{facts.count} steps, shapes differ" if facts.fold == "repeat" and not facts.exact else ""


class OperationTitles:
    def __init__(self, index: GraphIndex, options: Options) -> None:
        self._index, self._nodes, self._is_forward = index, index.graph.nodes, options.labels == "forward"

    def operation(self, number: int, *, short: bool = False) -> str:
        node = self._nodes[number]
        if self._is_forward or "frozen" in node.marks:
            return "linear" if self._is_linear(number) else function_name(node)
        return short_name(node.name) if short else node.name

    def word(self, facts: RegionFacts) -> str:
        """Give what a region is called in a list of contents."""
        if facts.node is not None:
            node = self._nodes[facts.node]
            return self.operation(facts.node, short=True) if node.kind == "op" else node.kind
        if facts.fold == "module":
            return facts.kind or "".join(map(self.word, facts.contents)) or facts.name or "backward pass"
        inner = _listed(list(map(self.word, facts.contents))) or "…"
        if len(facts.contents) > 1:
            inner = f"({inner})"
        return f"{inner} {TIMES}{facts.count}" if facts.fold == "repeat" and facts.exact else inner

    def of(self, facts: RegionFacts, *, is_open: bool = False) -> str:
        """Give the title of a region's box, or of its outline."""
        if facts.node is not None:
            return self.operation(facts.node)
        if facts.fold == "module":
            return " · ".join(self.of_module(facts, is_open=is_open))
        if len(facts.contents) == 1 and facts.contents[0].fold in ("unit", "module"):
            step = self.of(facts.contents[0])
        else:
            listed = "" if is_open else f"({_listed(list(map(self.word, facts.contents)))})"
            step = " · ".join(filter(None, [shortened(facts.name), listed])) or "step"
        if facts.fold == "repeat" and facts.exact:
            return f"{step} {TIMES}{facts.count}"
        return f"{step}: {series_text(facts)}" if is_open else step

    def of_module(self, facts: RegionFacts, *, is_open: bool) -> list[str]:
        """Give a module's name and its class, as far as it has them."""
        if not facts.name and not facts.kind:
            return ["backward pass"]
        kind = facts.kind or ("" if is_open else "".join(map(self.of, facts.contents)))
        first, *rest = filter(None, [shortened(facts.name), kind])
        return ["gradient of " * facts.gradient + first, *rest]

    def census(self, operations: list[int]) -> str:
        """Give how many there are of each operation, as in "3 Convolution, 3 Relu"."""
        counts = Counter(self.operation(number, short=True) for number in operations)
        return _listed([f"{count} {name}" for name, count in counts.most_common()])

    def _is_linear(self, number: int) -> bool:
        """Say whether a node is linear() and not addmm(). Only its module, or a transposed weight, tells."""
        index, nodes = self._index, self._nodes
        if short_name(nodes[number].name) not in ("Addmm", "Mm"):
            return False
        if (call := nodes[number].call) is not None and index.graph.calls:
            module = index.graph.calls[call]
            if module.kind == "Linear" or module.gradient:
                return not module.gradient
        transposes = (edge.tail for edge in index.into[number] if short_name(nodes[edge.tail].name) == "T")
        return any(index.is_parameter(nodes[index.leaf_behind(tail)]) for tail in transposes)
