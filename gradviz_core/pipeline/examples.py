"""A batch that has examples from the ``autodoc`` setting, whose pictures must be compact.

No one layout suits them all: a long chain in a row would scroll, and a short one in a column wastes the page.
So the examples run first. Then each graph is drawn, as a saved one would be, in the first layout that fits.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..blocks.block import Block
from ..output.result import Result
from ..output.viewer import natural_size
from .batch import Report


class _Layout(NamedTuple):
    options: dict[str, str]
    most_steps: float  # on the longest path through a graph that is worth a try


_LAYOUTS = (_Layout({"direction": "right"}, 8), _Layout({}, 12), _Layout({"detail": "modules"}, float("inf")))
_ROOM = (760, 760)  # in pixels
_OWN_LAYOUT = {"direction", "detail", "depth", "expand", "focus"}


def with_examples(build: Callable[..., Report], blocks: Sequence[Block], part: str) -> Report:
    """``build`` is ``batch.build`` with all but its blocks and its ``part`` given."""
    report = build(
        [b._replace(options=replace(b.options, nofigs=True)) if b.example_of else b for b in blocks],
        part=part,
    )
    waiting = []
    for block, result in zip(blocks, report.results, strict=True):
        if block.example_of and result.packed and "no_figure" not in (data := json.loads(result.packed.text)):
            steps = data.get("steps") if type(data.get("steps")) is int else 0
            waiting.append((block._replace(graph=result.packed.text), result, steps))

    for number, layout in enumerate(_LAYOUTS):
        due = [(_in_layout(b, layout), result) for b, result, steps in waiting if steps <= layout.most_steps]
        if not due:
            continue
        drawn = build([block for block, _ in due], part=f"{part} examples {number}")
        report.warnings.extend(problem for problem in drawn.warnings if problem not in report.warnings)
        for (block, result), one in zip(due, drawn.results, strict=True):
            if one.problem or layout is _LAYOUTS[-1] or _fits(one) or _has_own_layout(block):
                result.picture, result.pdf, result.alt = one.picture, one.pdf, one.alt
                result.problem, result.layout = one.problem, {} if _has_own_layout(block) else layout.options
        waiting = [item for item in waiting if not item[1].svg and not item[1].problem]
    return report


def _has_own_layout(block: Block) -> bool:
    return not _OWN_LAYOUT.isdisjoint(block.written)


def _in_layout(block: Block, layout: _Layout) -> Block:
    return block if _has_own_layout(block) else block._replace(options=block.options.updated(layout.options))


def _fits(result: Result) -> bool:
    return all(size <= room for size, room in zip(natural_size(result.svg), _ROOM, strict=True))
