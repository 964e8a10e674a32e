"""What the backward pass did at one operation, in words: the gradient that it got, and each that it sent."""

import math
import re
from collections.abc import Sequence

from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import Edge, Shape, Summary
from ...scene.graph_index import GraphIndex
from ...scene.number_format import norm_text
from ...scene.parts import Box, Label, shape_text
from ...scene.wording import TIMES, shortened
from .titles import Titles

_WORD = re.compile(r"(?<![\w.])[a-z]\w*\b(?!\()")
_NUMBER = re.compile(r"-?[0-9.]+(?:e-?[0-9]+)?")
_TRANSPOSED = "\u1d40"
_SIGNS = {" ** ": "^", " * ": f" {TIMES} ", ".mT": _TRANSPOSED}
_UNNAMED = {"self": "input", "mat1": "input", "tensor": "other", "vec": "other", "mat2": "other"}
_MOST_INPUTS = 6


def with_chain_rule(box: Box, members: Sequence[int], graph_index: GraphIndex, options: Options) -> Box:
    """For the box of one operation or leaf. The rows go in its tooltip, where the script finds them."""
    # A leaf comes after its AccumulateGrad, and an operation after its leaves.
    index = members[0 if box.kind == "leaf" else -1]
    if (node := graph_index.graph.nodes[index]).step is None and not node.grad:
        return box
    step = _Step(index, graph_index, options)
    rows = [box.tooltip, *step.rows()]
    return replace(
        box,
        labels=(box.labels[0], *step.unseen_factors(), *box.labels[1:]),
        tooltip="\n".join(filter(None, rows)),
    )


def _text(gradient: Summary) -> str:
    return gradient.text if gradient.whole or not norm_text(gradient) else f"norm {norm_text(gradient)}"


def _adds_up(parts: Sequence[Summary], total: Summary) -> bool:
    """A use outside the picture, or a hook, may have had a part in it."""
    columns = [list(map(float, _NUMBER.findall(one.text))) for one in (total, *parts)]
    if not all(one.whole and not one.fault and "j" not in one.text for one in (total, *parts)):
        return False
    return len(set(map(len, columns))) == 1 and all(
        math.isclose(whole, sum(rest), abs_tol=0.006 * sum(map(abs, rest)))
        for whole, *rest in zip(*columns, strict=True)
    )


class _Step:
    def __init__(self, index: int, graph_index: GraphIndex, options: Options) -> None:
        self._index, self._graph_index, self._options = index, graph_index, options
        self._nodes, self._node = graph_index.graph.nodes, graph_index.graph.nodes[index]
        self._factors = dict(self._node.factors)
        self._saved = {edge.slot: self._nodes[edge.tail] for edge in graph_index.saved_by[index]}
        is_leaf = self._node.name == "AccumulateGrad" or self._node.kind == "leaf"
        self._sent = [] if is_leaf else [edge for edge in graph_index.into[index] if edge.grad][:_MOST_INPUTS]

    def rows(self) -> list[str]:
        uses = sorted(self._graph_index.out[self._index], key=lambda edge: self._nodes[edge.head].step or 0)
        parts, total = [edge.grad for edge in uses if edge.grad], self._node.grad
        if total and len(parts) > 1 and _adds_up(parts, total):
            got = f"{' + '.join(part.text for part in parts)} = {total.text}"
        elif total and len(parts) > 1:
            got = f"{_text(total)} in all, with parts of {' and '.join(map(_text, parts[:_MOST_INPUTS]))}"
        else:
            got = _text(total) if total else ", ".join(map(_text, parts[:_MOST_INPUTS]))
        rows = [f"got: {got}"] if got else []
        return rows + [f"to {self._receiver(edge)}: {self._working(edge)}" for edge in self._sent]

    def _receiver(self, edge: Edge) -> str:
        if transposed := self._transposed_leaf(edge):
            return transposed
        index = edge.tail
        if self._nodes[index].name == "AccumulateGrad" and self._graph_index.into[index]:
            index = self._graph_index.into[index][0].tail
        node = self._nodes[index]
        if node.kind != "op":
            return shortened(node.name) or node.kind
        variable = "".join(node.variables[edge.output_nr or 0 :][:1]) if self._options.show_values else ""
        return variable or Titles(self._graph_index, self._options).operation(index)

    def _transposed_leaf(self, edge: Edge) -> str:
        """As a Linear layer takes its weight."""
        leaf = self._nodes[self._graph_index.leaf_behind(edge.tail)]
        is_one = self._nodes[edge.tail].name == "TBackward0" and leaf.kind == "leaf" and leaf.name
        return f"{shortened(leaf.name)}{_TRANSPOSED}" if is_one else ""

    def _name(self, word: str) -> str:
        if word == "mat2" and word in self._saved and not self._saved[word].name:
            last = [edge for edge in self._graph_index.into[self._index] if edge.place is None][-1:]
            return "".join(self._transposed_leaf(e) for e in last if "@ grad" in e.rule)
        return shortened(self._saved[word].name) if word in self._saved else ""

    def _working(self, edge: Edge) -> str:
        """As in "0.2 x b = 0.2 x -3 = -0.6", or with shapes in place of the numbers."""
        assert edge.grad
        values = {**self._factors, "grad": self._node.grad}
        numbers = {word: value.text for word, value in values.items() if value and value.whole}
        words = _WORD.findall(edge.rule)
        if not edge.rule or not set(words) <= values.keys():
            return _text(edge.grad)
        names = {word: self._name(word) or numbers.get(word) or _UNNAMED.get(word, word) for word in words}
        names["grad"] = numbers.get("grad", "\u2202")
        stages = [_filled(edge.rule, names)]
        if re.search(r"@|\.mT|outer\(|expand\(", edge.rule):
            shapes: dict[str, Shape | None] = {word: node.shape for word, node in self._saved.items()}
            shapes["grad"] = next(iter(self._graph_index.result_shapes(self._index)), None)
            named = {word: self._name(word) or _UNNAMED.get(word, word) for word in shapes} | {
                "grad": "\u2202"
            }
            sized = {word: shape_text(shape) for word, shape in shapes.items() if shape is not None}
            formula, result = (
                _filled(edge.rule, names | named).replace(2 * _TRANSPOSED, ""),
                shape_text(edge.shape or ()),
            )
            in_shapes = _filled(edge.rule, names | sized)
            return f"{formula}, in shapes {in_shapes} = {result}, gives {_text(edge.grad)}"
        if not numbers.keys() >= set(words):
            return f"{stages[0]}, gives {_text(edge.grad)}"
        return " = ".join(dict.fromkeys([*stages, _filled(edge.rule, numbers), _text(edge.grad)]))

    def unseen_factors(self) -> list[Label]:
        """Those whose numbers the rules quote, and that the picture does not show already."""
        options, index = self._options, self._graph_index
        near = [self._nodes[index.leaf_behind(edge.tail)] for edge in index.into[self._index]]
        near += [self._node, *(self._nodes[edge.tail] for edge in index.into[self._index])]
        shown = (
            node for node in near if options.show_values or (node.kind == "input" and node.shape is None)
        )
        seen = {value.text for node in shown for value in node.values if value}
        quoted = {word for edge in self._sent if "@" not in edge.rule for word in _WORD.findall(edge.rule)}
        is_product = self._node.name.startswith("Mul")
        words = {
            "self": "by" if is_product else "of",
            "other": "by" if is_product or "Div" in self._node.name else "with",
        }
        texts = (
            f"{name} = {value.text}"
            if (name := self._name(word))
            else f"{words.get(word, word)} {value.text}"
            for word, value in self._factors.items()
            if value.whole and word in quoted and value.text not in seen
        )
        return [Label(text, "detail") for text in dict.fromkeys(texts)]


def _filled(rule: str, texts: dict[str, str]) -> str:
    def filled(match: re.Match[str]) -> str:
        text, before, after = texts[match[0]], rule[: match.start()].rstrip(), rule[match.end() :]
        return (
            f"({text})"
            if text.startswith("-") and (before.endswith("-") or after.startswith(" **"))
            else text
        )

    # A user's name must not be taken for a sign.
    return re.sub(
        rf"{_WORD.pattern}|{'|'.join(map(re.escape, _SIGNS))}", lambda m: _SIGNS.get(m[0]) or filled(m), rule
    )
