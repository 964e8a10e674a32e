"""What to tell an author whose ``rename``, ``group``, ``fill``, ``fold`` or ``keep`` had no effect."""

import re
from collections.abc import Iterator, Sequence

from ..config.options import Options
from ..config.parsers import split_line
from ..errors import GradvizError
from ..graph.select import Selector
from .fit import Fitted
from .models.folding.detail import ModelChoice


def word_warnings(panels: Sequence[Fitted]) -> Iterator[str]:
    """Give a sentence for each pattern and group that works in no panel. Raise an error for a cycle."""
    words, selector = panels[0].subject.picks.words, panels[0].subject.selector
    assert selector
    unmatched = [
        pair
        for pair in dict.fromkeys(words.unmatched)
        if all(pair in panel.subject.picks.words.unmatched for panel in panels)
    ]
    for option, pattern in unmatched:
        yield selector.no_module(option, pattern) if option == "fold" else selector.unmatched(option, pattern)
    yield from _joined_lines(panels[0].subject.options, selector)
    groupings = [panel.choice.folding.grouping for panel in panels if isinstance(panel.choice, ModelChoice)]
    if words.groups and not groupings:
        yield '"group" needs a model picture. Remove "detail", or set it to "modules".'
        return
    for line, rule in enumerate(words.groups):
        is_told = any(("group", pattern) in unmatched for pattern in rule.patterns)
        if is_told or any(line in grouping.formed for grouping in groupings):
            continue
        title, patterns = rule.title.names[-1], ", ".join(rule.patterns)
        for grouping in groupings:
            if obstacle := grouping.obstacles.get(line):
                raise GradvizError(
                    f'The group "{title}" would make a cycle: {obstacle} lies between its boxes, and is not '
                    f'one of them. Add a pattern for that to "{patterns}", or make two groups.'
                )
        yield (
            f'The group "{title}" has no box, since no connected boxes in one module match all of '
            f'"{patterns}". Name parts of one module. For one that is left out, such as dropout, use "keep".'
        )


def _joined_lines(options: Options, selector: Selector) -> Iterator[str]:
    """Notice a text that holds the next line, as YAML makes it of lines with no "|" before them."""
    for option, lines in (("rename", options.rename), ("group", options.group)):
        for text in (split_line(line).text for line in lines):
            if any(map(selector.own_things, re.findall(r" (\S+): ", text))):
                yield (
                    f'In "{option}", "{text}" looks like several lines in one. Give each a line of its own. '
                    f'In MyST, write "{option}: |" above them.'
                )
