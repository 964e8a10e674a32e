"""What the backward pass did at one operation, in words: the gradient that it got, and each that it sent."""

import math
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import Edge, Shape, Summary
from ...facts.graph_index import GraphIndex
from ...scene.labels import Label
from ...scene.number_format import norm_text, shape_text
from ...scene.parts import Box, Detail
from ...scene.wording import TIMES, shortened
from .titles import OperationTitles

# A rule is a Python expression, as in "grad * other".
_WORD = re.compile(r"(?<![\w.])[a-z]\w*\b(?!\()")
_OF_MATRICES = re.compile(r"@|\.mT|outer\(|expand\(")
_NUMBER = re.compile(r"-?[0-9.]+(?:e-?[0-9]+)?")
_TRANSPOSED, _GRADIENT = "\u1d40", "\u2202"
_SIGNS = {" ** ": "^", " * ": f" {TIMES} ", ".mT": _TRANSPOSED}
_UNNAMED = {"self": "input", "mat1": "input", "tensor": "other", "vec": "other", "mat2": "other"}
_MOST_INPUTS = 6


def with_chain_rule(box: Box, members: Sequence[int], index: GraphIndex, options: Options) -> Box:
    """Give the box of one operation or leaf with its part in the backward pass among its details."""
    # A leaf comes after its AccumulateGrad, and an operation after its leaves.
    number = members[0 if box.kind == "leaf" else -1]
    if (node := index.graph.nodes[number]).step is None and not node.grad:
        return box
    turn = _Turn(number, index, options)
    labels = box.labels[0], *turn.unseen_factors(), *box.labels[1:]
    return replace(box, labels=labels, details=(*box.details, *turn.details()))


def _text(gradient: Summary) -> str:
    return gradient.text if gradient.whole or not norm_text(gradient) else f"norm {norm_text(gradient)}"


def _adds_up(parts: Sequence[Summary], total: Summary) -> bool:
    """Say whether the parts are all of the total.

    A use outside the picture, or a hook, may have had a share.
    """
    summaries = total, *parts
    if not all(summary.whole and not summary.fault and "j" not in summary.text for summary in summaries):
        return False
    # A summary stores its numbers only as text.
    columns = [list(map(float, _NUMBER.findall(summary.text))) for summary in summaries]
    return len(set(map(len, columns))) == 1 and all(
        math.isclose(whole, sum(rest), abs_tol=0.006 * sum(map(abs, rest)))
        for whole, *rest in zip(*columns, strict=True)
    )


class _Turn:
    """One node's part in the backward pass."""

    def __init__(self, number: int, index: GraphIndex, options: Options) -> None:
        self._number, self._index, self._options = number, index, options
        self._nodes, self._node = index.graph.nodes, index.graph.nodes[number]
        self._factors = dict(self._node.factors)
        self._saved = {edge.slot: self._nodes[edge.tail] for edge in index.saved_by[number]}
        is_leaf = self._node.name == "AccumulateGrad" or self._node.kind == "leaf"
        self._sent = [] if is_leaf else [edge for edge in index.into[number] if edge.grad][:_MOST_INPUTS]

    def details(self) -> Iterator[Detail]:
        if got := self._got():
            yield Detail("got", got, "got")
        for edge in self._sent:
            yield Detail(f"to {self._receiver(edge)}", self._working(edge), "sent")

    def unseen_factors(self) -> list[Label]:
        """Give the numbers that the rules quote, and that the picture does not show already."""
        sources = [edge.tail for edge in self._index.into[self._number]]
        near = [
            self._node,
            *(self._nodes[at] for tail in sources for at in (tail, self._index.leaf_behind(tail))),
        ]
        shown = (
            node
            for node in near
            if self._options.show_values or (node.kind == "input" and node.shape is None)
        )
        seen = {value.text for node in shown for value in node.values if value}
        quoted = {word for edge in self._sent if "@" not in edge.rule for word in _WORD.findall(edge.rule)}
        is_product = self._node.name.startswith("Mul")
        words = {
            "self": "by" if is_product else "of",
            "other": "by" if is_product or "Div" in self._node.name else "with",
        }
        texts = []
        for word, value in self._factors.items():
            if value.whole and word in quoted and value.text not in seen:
                name = self._name(word)
                texts.append(f"{name} = {value.text}" if name else f"{words.get(word, word)} {value.text}")
        return [Label(text, "detail") for text in dict.fromkeys(texts)]

    def _got(self) -> str:
        uses = sorted(self._index.out[self._number], key=lambda edge: self._nodes[edge.head].step or 0)
        parts, total = [edge.grad for edge in uses if edge.grad], self._node.grad
        if not total:
            return ", ".join(map(_text, parts[:_MOST_INPUTS]))
        if len(parts) < 2:
            return _text(total)
        if _adds_up(parts, total):
            return f"{' + '.join(part.text for part in parts)} = {total.text}"
        return f"{_text(total)} in all, with parts of {' and '.join(map(_text, parts[:_MOST_INPUTS]))}"

    def _receiver(self, edge: Edge) -> str:
        if leaf := self._transposed_leaf(edge):
            return leaf + _TRANSPOSED
        number = edge.tail
        if self._nodes[number].name == "AccumulateGrad" and self._index.into[number]:
            number = self._index.into[number][0].tail
        node = self._nodes[number]
        if node.kind != "op":
            return shortened(node.name) or node.kind
        variable = "".join(node.variables[edge.output_nr or 0 :][:1]) if self._options.show_values else ""
        return variable or OperationTitles(self._index, self._options).operation(number)

    def _transposed_leaf(self, edge: Edge) -> str:
        """Give the name of the leaf whose transpose an edge brings, as a Linear layer takes its weight."""
        leaf = self._nodes[self._index.leaf_behind(edge.tail)]
        return (
            shortened(leaf.name)
            if self._nodes[edge.tail].name == "TBackward0" and leaf.kind == "leaf"
            else ""
        )

    def _weight_in(self, word: str) -> str:
        """Give the name of the weight whose transpose a word of the rules stands for, if it does."""
        if word != "mat2" or word not in self._saved or self._saved[word].name:
            return ""
        last = [edge for edge in self._index.into[self._number] if edge.place is None][-1:]
        return "".join(self._transposed_leaf(edge) for edge in last if "@ grad" in edge.rule)

    def _name(self, word: str) -> str:
        """Give the author's name for a word of the rules, if there is one."""
        if weight := self._weight_in(word):
            return weight + _TRANSPOSED
        return shortened(self._saved[word].name) if word in self._saved else ""

    def _working(self, edge: Edge) -> str:
        """Give a rule as it was worked out, as in "0.2 x b = 0.2 x -3 = -0.6"."""
        assert edge.grad
        values, result = {**self._factors, "grad": self._node.grad}, _text(edge.grad)
        numbers = {word: value.text for word, value in values.items() if value and value.whole}
        words = _WORD.findall(edge.rule)
        if not edge.rule or not set(words) <= values.keys():
            return result
        names = {word: self._name(word) or numbers.get(word) or _UNNAMED.get(word, word) for word in words}
        names["grad"] = numbers.get("grad", _GRADIENT)
        if _OF_MATRICES.search(edge.rule):
            return f"{self._in_shapes(edge, names)}, gives {result}"
        if not numbers.keys() >= set(words):
            return f"{_filled(edge.rule, names)}, gives {result}"
        return " = ".join(dict.fromkeys([_filled(edge.rule, names), _filled(edge.rule, numbers), result]))

    def _in_shapes(self, edge: Edge, names: dict[str, str]) -> str:
        """Give a rule for matrices with names, and again with shapes in place of the numbers."""
        shapes: dict[str, Shape | None] = {word: node.shape for word, node in self._saved.items()}
        shapes["grad"] = next(iter(self._index.result_shapes(self._number)), None)
        named = {word: self._name(word) or _UNNAMED.get(word, word) for word in shapes} | {"grad": _GRADIENT}
        sized = {word: shape_text(shape) for word, shape in shapes.items() if shape is not None}
        rule = edge.rule
        if weight := self._weight_in("mat2"):  # transposed twice, it is the weight again
            rule, named["weight"] = rule.replace("mat2.mT", "weight"), weight
        formula, in_shapes = _filled(rule, names | named), _filled(edge.rule, names | sized)
        return f"{formula}, in shapes {in_shapes} = {shape_text(edge.shape or ())}"


def _filled(rule: str, texts: dict[str, str]) -> str:
    """Give a rule with these texts for its words, and with the usual signs."""

    def filled(match: re.Match[str]) -> str:
        if match[0] in _SIGNS:
            return _SIGNS[match[0]]
        text, before, after = texts[match[0]], rule[: match.start()].rstrip(), rule[match.end() :]
        needs_brackets = text.startswith("-") and (before.endswith("-") or after.startswith(" **"))
        return f"({text})" if needs_brackets else text

    # In one pass, so that a user's name is not taken for a sign.
    return re.sub(rf"{_WORD.pattern}|{'|'.join(map(re.escape, _SIGNS))}", filled, rule)
