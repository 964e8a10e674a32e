"""What came of the examples that the ``autodoc`` setting chose: their figures, and the count of the rest."""

import json
from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from .. import machine
from ..blocks.block import Block
from ..config.options import Options
from .html import collapsed, figure_html, outdated_html
from .result import Result
from .tables import tables_html
from .viewer import viewer_html

_KINDS = {"no example": "with no example", "no graph": "with no graph", "failed": "whose example failed"}


class ExampleOutcome(NamedTuple):
    no_figure: str  # a key of _KINDS, or nothing
    remark: str  # the reason, or what the figure has to say


def outcome_of(result: Result | None) -> ExampleOutcome:
    if not result:
        return ExampleOutcome("no example", "its docstring has no >>> example")
    data = json.loads(result.packed.text) if result.packed else {}
    no_figure, remark = str(data.get("no_figure", "")), str(data.get("remark", ""))
    if result.problem and no_figure not in _KINDS and not result.svg:
        return ExampleOutcome("failed", result.problem.message)
    if message := machine.recall(str(data.get("message"))):
        remark += f": {message}"
    if line := data.get("line"):
        remark += f" (at: {line})"
    return ExampleOutcome(no_figure, remark)


def is_sites_fault(result: Result) -> bool:
    """Say whether a problem is the site's and not the example's.

    A cache that is out of date where nothing may run is one, and so is an option that can't be drawn.
    """
    if result.packed:
        return result.problem is not None and "no_figure" not in json.loads(result.packed.text)
    return result.problem is not None and not result.ran_because


def example_html(result: Result | None, options: Options) -> str:
    """Give an example's whole figure, or nothing."""
    outcome = outcome_of(result)
    if not result or outcome.no_figure:
        return ""
    options = options.updated(result.layout)
    picture = result.picture._replace(footer=f"{outcome.remark} {result.picture.footer}".strip())
    content = outdated_html(result) + viewer_html(picture, result.alt, options)
    figure = figure_html(content, escape(options.caption), options)
    return collapsed(figure + tables_html(picture, options), options)


def example_report(examples: Sequence[tuple[Block, Result | None]]) -> tuple[str, list[str]]:
    """Give a line for the build's summary, and one for each object that has no figure. Each counts once."""
    outcomes = {block.example_of: outcome_of(result) for block, result in examples}
    counts = Counter(outcome.no_figure for outcome in outcomes.values())
    parts = [f"{counts['']} drawn", *(f"{counts[kind]} {words}" for kind, words in _KINDS.items())]
    reasons = [f"{name}: no figure, because {why}" for name, (kind, why) in sorted(outcomes.items()) if kind]
    return f"autograd graphs of examples: {', '.join(parts)}", reasons
