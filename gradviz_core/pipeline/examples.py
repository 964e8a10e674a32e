"""A batch that has examples from the ``autodoc`` setting, whose pictures must be compact.

No one layout suits them all: a long chain in a row would scroll, and a short one in a column wastes the page.
So the examples run first. Then each graph is drawn, as a saved one would be, in the first layout that fits.
"""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..blocks.block import Block
from ..output.result import Result
from ..picture.model import natural_size
from ..picture.page import PAGE
from .batch import Report


class _Layout(NamedTuple):
    options: dict[str, str]
    # Of a graph that is worth a try: the nodes on its longest path, and all its nodes.
    longest_path: float = math.inf
    most_nodes: float = math.inf

    def may_fit(self, graph: dict[str, Any]) -> bool:
        length, nodes = graph.get("steps"), graph.get("nodes")
        if not isinstance(length, int) or not isinstance(nodes, list):  # drawing it will say what is wrong
            return True
        return length <= self.longest_path and len(nodes) <= self.most_nodes


_LAYOUTS = (
    _Layout({"direction": "right", "detail": "full"}, 7, 20),
    _Layout({"detail": "full"}, 11, 30),
    _Layout({"detail": "modules"}),
)
_ROOM = (PAGE.widest, PAGE.example_height)
_OWN_LAYOUT = {"direction", "detail", "depth", "expand", "focus"}


def with_examples(build: Callable[..., Report], blocks: Sequence[Block], part: str) -> Report:
    """Build the blocks, with each example's picture in the first layout that fits.

    ``build`` is ``batch.build`` with all but its blocks and its ``part`` given.
    """
    report = build([_undrawn(block) if block.example_of else block for block in blocks], part=part)
    waiting = []
    for block, result in zip(blocks, report.results, strict=True):
        if block.example_of and result.packed and "no_figure" not in (data := json.loads(result.packed.text)):
            waiting.append((block._replace(graph=result.packed.text), result, data))

    for number, layout in enumerate(_LAYOUTS):
        due = [(_in_layout(block, layout), result) for block, result, data in waiting if layout.may_fit(data)]
        if not due:
            continue
        drawn = build([block for block, _ in due], part=f"{part} examples {number}")
        report.warnings.extend(problem for problem in drawn.warnings if problem not in report.warnings)
        for (block, result), attempt in zip(due, drawn.results, strict=True):
            if attempt.problem or layout is _LAYOUTS[-1] or _has_own_layout(block) or _fits(attempt):
                result.picture, result.pdf, result.alt = attempt.picture, attempt.pdf, attempt.alt
                result.problem = result.problem or attempt.problem
                result.layout = {} if _has_own_layout(block) else layout.options
        waiting = [(block, result, data) for block, result, data in waiting if _is_waiting(result)]
    return report


def _is_waiting(result: Result) -> bool:
    return not result.svg and (result.is_outdated or not result.problem)


def _undrawn(block: Block) -> Block:
    return block._replace(options=replace(block.options, nofigs=True, table=False))


def _has_own_layout(block: Block) -> bool:
    return not _OWN_LAYOUT.isdisjoint(block.written)


def _in_layout(block: Block, layout: _Layout) -> Block:
    options = block.options if _has_own_layout(block) else block.options.updated(layout.options)
    # A model picture has the arguments anyway, and the numbers would crowd it.
    if (options.detail == "modules" or options.depth is not None) and "show-inputs" not in block.written:
        options = replace(options, show_inputs=False)
    return block._replace(options=options)


def _fits(result: Result) -> bool:
    return all(size <= room for size, room in zip(natural_size(result.svg), _ROOM, strict=True))
