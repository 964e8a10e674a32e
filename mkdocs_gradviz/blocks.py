"""From a fence to the core's block, and from its result to HTML."""

import logging
from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

from markdown import Markdown

from gradviz_core.blocks.block import Block, read_options
from gradviz_core.blocks.examples import unmatched_globs
from gradviz_core.config.options import Options
from gradviz_core.config.parsers import unquoted
from gradviz_core.config.settings import Settings
from gradviz_core.errors import Place, Problem
from gradviz_core.output.examples import example_html, example_report, is_sites_fault, untaken_arguments
from gradviz_core.output.html import collapsed, figure_html, language_of, result_html
from gradviz_core.output.listing import printed_html, with_listing
from gradviz_core.output.tables import captioned_tables, tables_html
from gradviz_core.pipeline.batch import Report, Result
from gradviz_core.pipeline.links import anchors_html

from .fence import Fence, ticks_around
from .origin import PageOrigin

# Under "mkdocs", so that --strict counts its warnings.
log = logging.getLogger("mkdocs.plugins.gradviz")


class FencedBlock(NamedTuple):
    key: str  # the same whenever this text is converted again, as for a blog's excerpt
    block: Block
    origin: PageOrigin
    highlight: Callable[[str], str]

    def source_html(self, result: Result) -> str:
        code = self.highlight(result.source) if result.source and self.block.options.include_source else ""
        return code + printed_html(result.printed)

    def picture_html(self, result: Result, is_serving: bool) -> str:
        if self.block.example_of:
            return example_html(result, self.block.options)
        options = self.block.options
        picture = result_html(result, options, self.origin.root, is_serving)
        return anchors_html(options.name, options.links) + picture

    def table_html(self, result: Result) -> str:
        """Give the table of layers. That of an example comes with its picture."""
        return "" if self.block.example_of else tables_html(result.picture, self.block.options)

    def html(self, code: str, picture: str, table: str, caption: str, *notes: str) -> str:
        """Give the whole block, from the HTML of its parts."""
        options = self.block.options
        if self.block.example_of:  # only its result says whether there is a figure
            return picture
        if not options.nofigs:
            figure = figure_html(picture, caption, options, notes)
            return collapsed(with_listing(code, figure, options) + table, options)
        anchor = f'<span class="gradviz-anchor" id="{escape(options.name)}"></span>' if options.name else ""
        return anchor + code + picture + (table and captioned_tables(table, caption, options))


def read_fence(fence: Fence, places: Sequence[Place], origin: PageOrigin, defaults: Options) -> Block:
    """Give the block that a fence stands for. ``places`` are those of its opening line and of its content."""

    def place(index: int) -> Place:
        return places[index + 1]

    written, body_start = fence.parts()
    sources = [value.strip() for name, value, _ in written if name.strip().lower() == "source"]
    lines = [
        (name, value, place(index)) for name, value, index in written if name.strip().lower() != "source"
    ]
    options, names, problem = read_options(lines, defaults, also=["source"])
    if fence.content is None:
        problem = Problem(place(-1), "This fence is never closed. End it with ``` at the same indentation.")
    elif fence.header or len(sources) > 1:
        message = (
            "Open the fence with ```autograd-graph alone. Give one source and each option on a line of its "
            'own, as in ":source: model.py".'
        )
        problem = Problem(place(-1), message)
    return Block(
        place=place(-1),
        page=origin.name,
        folder=origin.folder,
        source=unquoted(sources[0]) if sources else "",
        body="\n".join((fence.content or ())[body_start:]),
        body_places=tuple(places[body_start + 1 :]),
        options=options,
        written=names,
        problem=problem,
        module=origin.module,
    )


def highlighter(md: Markdown) -> Callable[[str], str]:
    """Give a function that marks code up as the site does its own fences."""

    def highlight(code: str) -> str:
        language = language_of(code)
        ticks = ticks_around(code)
        if "fenced_code_block" not in md.preprocessors:
            return f'<pre><code class="language-{language}">{escape(code)}</code></pre>'
        md.preprocessors["fenced_code_block"].run([ticks + language, *code.split("\n"), ticks])
        return str(md.htmlStash.rawHtmlBlocks[-1])

    return highlight


def log_report(
    report: Report, blocks: Sequence[FencedBlock], tally: "ExampleTally", say_why: bool = False
) -> list[Problem]:
    """Log what the report says of each block, and give the problems that were logged."""
    say_reason = print if say_why else log.debug
    say_remark = print if say_why else log.info
    problems = []
    for fenced, result in zip(blocks, report.results, strict=True):
        tally.add(fenced.block, result)
        if result.ran_because:
            say_reason(f"{fenced.block.place}: ran because {result.ran_because}")
        if result.problem and (not fenced.block.example_of or is_sites_fault(result)):
            problems.append(result.problem)
    for remark in report.remarks:
        say_remark(f"{remark.place}: {remark.message}")
    problems += report.warnings
    for problem in problems:
        log.warning("%s: %s", problem.place, problem.text)
    return problems


class ExampleTally:
    """The documented objects of one build, for the summary of the "autodoc" setting."""

    def __init__(self) -> None:
        self.documented: set[str] = set()
        self.examples: dict[str, tuple[Block, Result | None]] = {}

    def add(self, block: Block, result: Result | None) -> None:
        if block.example_of:
            self.examples[block.example_of] = block, result

    def warnings(self, settings: Settings) -> list[str]:
        """Give what is wrong with the settings, once all pages are converted."""
        unmatched = unmatched_globs(settings, self.documented)
        return [*unmatched, *untaken_arguments(settings, list(self.examples.values()))]

    def log(self, say: Callable[[str], object], say_why: Callable[[str], object]) -> None:
        if self.examples:
            counts, reasons = example_report(list(self.examples.values()))
            for reason in reasons:
                say_why(reason)
            say(counts)
