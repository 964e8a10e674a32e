"""What came of the examples that the ``autodoc`` setting chose: their figures, and the count of the rest."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from html import escape
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from .. import machine
from ..blocks.block import Block
from ..config.autodoc import asks_for_nodes
from ..config.options import Options
from ..config.settings import Settings
from ..errors import suggestion
from ..graph.packed import PackedGraph
from .html import collapsed, figure_html, outdated_html
from .result import Result
from .tables import tables_html
from .viewer import viewer_html

_KINDS = {"no example": "with no example", "no graph": "with no graph", "failed": "whose example failed"}
_RARE_KINDS = {"missing": "with arguments missing", "own name": "that would only repeat their name"}
_MOST_MISSING = 8  # names in the summary
# Inside a string each quote is escaped. Other parts of a graph have a "line" too, which is a number.
_FIELDS = [
    re.compile(rf'"({name})":(?!\d)')
    for name in ("no_figure", "remark", "repeats_name", "taken", "missing", "message", "line")
]
_NOTES = WeakKeyDictionary[PackedGraph, dict[str, Any]]()


class ExampleOutcome(NamedTuple):
    no_figure: str  # a key of _KINDS or _RARE_KINDS, or nothing
    remark: str  # the reason, or what the figure has to say
    missing: tuple[str, ...] = ()  # the arguments that the object lacks


def is_stand_in(graph: PackedGraph | None) -> bool:
    """Say whether it only tells why an example has no figure."""
    return graph is not None and '"no_figure":' in graph.text


def is_left_out(block: Block, graph: PackedGraph | None) -> bool:
    """Say whether this is an example with nothing to draw. Autograd's nodes say more than a name."""
    if not block.example_of or not graph:
        return False
    return is_stand_in(graph) or ('"repeats_name":' in graph.text and not asks_for_nodes(block.options))


def _notes(graph: PackedGraph | None) -> dict[str, Any]:
    """Give the fields that an example adds to its graph. The rest is slow to parse, and is passed over."""
    if graph is None:
        return {}
    if graph not in _NOTES:
        found = (pattern.search(graph.text) for pattern in _FIELDS)
        decode = json.JSONDecoder().raw_decode
        _NOTES[graph] = {key[1]: decode(graph.text, key.end())[0] for key in found if key}
    return _NOTES[graph]


def _names(stored: object) -> tuple[str, ...]:
    return tuple(map(str, stored)) if isinstance(stored, list) else ()


def outcome_of(result: Result | None) -> ExampleOutcome:
    if not result:
        return ExampleOutcome(
            "no example", 'it has no example, and no glob of "autodoc_arguments" matches it'
        )
    notes = _notes(result.packed)
    no_figure, remark = str(notes.get("no_figure", "")), str(notes.get("remark", ""))
    if no_figure not in _KINDS | _RARE_KINDS and not result.svg:
        if result.problem:
            return ExampleOutcome("failed", result.problem.message)
        if notes.get("repeats_name"):
            return ExampleOutcome("own name", "its figure would only repeat its name")
    if message := machine.recall(str(notes.get("message"))):
        remark += f": {message}"
    if line := notes.get("line"):
        remark += f" (at: {line})"
    return ExampleOutcome(no_figure, remark, _names(notes.get("missing")))


def is_sites_fault(result: Result) -> bool:
    """Say whether a problem is the site's and not the example's.

    A cache that is out of date where nothing may run is one, and so is an option that can't be drawn.
    """
    if result.packed:
        return result.problem is not None and not is_stand_in(result.packed)
    return result.problem is not None and not result.ran_because


def example_html(result: Result | None, options: Options) -> str:
    """Give an example's whole figure, or nothing."""
    outcome = outcome_of(result)
    if not result or outcome.no_figure:
        return ""
    picture = result.picture._replace(footer=f"{outcome.remark} {result.picture.footer}".strip())
    content = outdated_html(result) + viewer_html(picture, result.alt, options)
    figure = figure_html(content, escape(options.caption), options)
    return collapsed(figure + tables_html(picture, options), options)


def example_report(examples: Sequence[tuple[Block, Result | None]]) -> tuple[str, list[str]]:
    """Give a line for the build's summary, and one for each object that has no figure. Each counts once."""
    outcomes = {block.example_of: outcome_of(result) for block, result in examples}
    counts = Counter(outcome.no_figure for outcome in outcomes.values())
    parts = [f"{counts['']} drawn", *(f"{counts[kind]} {words}" for kind, words in _KINDS.items())]
    parts += [f"{counts[kind]} {words}" for kind, words in _RARE_KINDS.items() if counts[kind]]
    summary = f"autograd graphs of examples: {', '.join(parts)}"
    if missing := Counter(name for _, outcome in sorted(outcomes.items()) for name in outcome.missing):
        commonest = (f"{name} ({count})" for name, count in missing.most_common(_MOST_MISSING))
        summary += f". Most often missing: {', '.join(commonest)}"
    reasons = [
        f"{name}: no figure, because {outcome.remark}"
        for name, outcome in sorted(outcomes.items())
        if outcome.no_figure
    ]
    return summary, reasons


def untaken_arguments(settings: Settings, examples: Sequence[tuple[Block, Result | None]]) -> list[str]:
    """Give a warning for each argument that none of its glob's objects takes."""
    warnings = []
    for pattern, arguments in settings.autodoc_arguments:
        results = [
            result
            for block, result in examples
            if block.example_of and fnmatchcase(block.example_of, pattern)
        ]
        # A run that did not come to its end, or is out of date, can't tell what its object takes.
        known = [result.packed for result in results if result and result.packed and not result.is_outdated]
        if not known or len(known) < len(results):
            continue
        notes = list(map(_notes, known))
        taken = {name for own in notes for name in _names(own.get("taken"))}
        missing = {name for own in notes for name in _names(own.get("missing"))}
        warnings += [
            f'Nothing that "{pattern}" matches takes "{name}", which "autodoc_arguments" gives.'
            + (suggestion(name, missing) or " Correct it, or remove it.")
            for name, _ in arguments
            if name not in taken
        ]
    return warnings
