"""What sphinx-gallery calls before a script and after each code block, in the process that runs it."""

import ast
import pkgutil
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sphinx_gallery import py_source_parser

from gradviz_core.blocks.embedded import EmbeddedGraph
from gradviz_core.config.options import Options

from .script import figure_heading, find_directives, may_have_figures, openings, run_comment

_LAST_VALUE = "___"  # where sphinx-gallery puts the value of a block's last expression
_DEFER = "sphinx_gallery_defer_figures"  # after such a block no scraper is called


class _Run:
    def __init__(self, path: str, text: str, variables: dict[str, Any], defaults: Options) -> None:
        from gradviz_core.api import script_run

        self._core = script_run
        self._variables = variables
        self._defaults = defaults
        self._comment = run_comment(defaults)
        self._first: tuple[EmbeddedGraph, Options] | None = None
        self._blocks: list[Any] = []  # the code blocks to come
        self._figures: dict[int, dict[int, Options]] = {}  # by a code block's line, then by their own
        lines = text.split("\n")
        above = None  # the code block that a directive here would draw from
        for block in py_source_parser.split_code_and_text_blocks(path)[1]:
            if block.type == "code":
                above = None if _DEFER in block.content else block
                if above:
                    self._blocks.append(above)
            elif above:
                directives = find_directives(block.content)
                for line, directive in zip(openings(lines, block.lineno), directives, strict=False):
                    if directive.draws_the_run:
                        self._figures.setdefault(above.lineno, {})[line] = directive.parsed(defaults)
        self.recording = None
        if figures := [options for by_line in self._figures.values() for options in by_line.values()]:
            with suppress(ImportError):  # without torch, the script fails by itself
                self.recording = script_run.ScriptRecording(variables, figures, "gradviz_core" in text)
        self._go_on()

    def _go_on(self) -> None:
        """Begin to record the next code block.

        Recording ends with the last block that a directive draws from.
        """
        if self.recording and self._figures:
            self.recording.begin_cell(self._blocks[0].content, self._blocks[0].lineno, _LAST_VALUE)
        else:
            self.close()

    def close(self) -> None:
        if self.recording:
            self.recording.close()
        self.recording = None

    def after(self, block: Any, images: Any) -> str:
        self._blocks = [later for later in self._blocks if later.lineno > block.lineno]
        rst = self._comment + self._drawing(block.content)
        self._comment = ""
        shown = py_source_parser.remove_config_comments(py_source_parser.remove_ignore_blocks(block.content))
        for line, options in self._figures.pop(block.lineno, {}).items():
            if self.recording:
                source = shown.strip("\n").rstrip() if options.include_source else ""
                figure = self.recording.figure(options, source)
                self._note(figure, options)
                rst += f"{figure_heading(line)}{textwrap.indent(figure.encode(), '   ')}\n"
        # Only now is it known that no plot will take the first image, which is the thumbnail.
        if (
            not self._blocks
            and not len(images)
            and self._first
            and (png := self._core.thumbnail(*self._first))
        ):
            Path(next(images)).write_bytes(png)
        self._go_on()
        return rst

    def _drawing(self, code: str) -> str:
        statements = ast.parse(code).body
        is_shown = statements and isinstance(statements[-1], ast.Expr)
        if not is_shown or not (figure := self._core.figure_of(self._variables.get(_LAST_VALUE))):
            return ""
        self._variables[_LAST_VALUE] = None  # or the page would show it twice
        self._note(figure, Options().updated(figure.options))
        return f"\n.. raw:: html\n\n{textwrap.indent(figure.html(), '   ')}\n\n"

    def _note(self, figure: EmbeddedGraph, options: Options) -> None:
        if not self._first and figure.graph and not options.nofigs:
            self._first = figure, options


_running: list[_Run] = []  # at most one


def begin_script(conf: Mapping[str, Any], script_vars: dict[str, Any]) -> Any:
    """Begin to record a script that may have figures, and give its arguments.

    It stands in for the site's ``reset_argv``.
    """
    end_script()
    path = str(script_vars["src_file"])
    theirs = conf["gradviz"]["reset_argv"]
    if isinstance(theirs, str):
        theirs = pkgutil.resolve_name(theirs)
    arguments = theirs(conf, script_vars)
    if path.endswith(".py") and may_have_figures(text := Path(path).read_text("utf-8")):
        defaults = Options().updated(conf["gradviz"]["defaults"])
        _running.append(_Run(path, text, script_vars["example_globals"], defaults))
    return arguments


def end_block(block: Any, script_vars: dict[str, Any], conf: Mapping[str, Any]) -> str:
    """Stop tracing the code block that has ended.

    This is the first scraper, so that the others are not traced.
    """
    if not script_vars["execute_script"]:  # the block has failed
        end_script()
    elif _running and _running[0].recording:
        _running[0].recording.end_cell()
    return ""


def scrape(block: Any, script_vars: dict[str, Any], conf: Mapping[str, Any]) -> str:
    return _running[0].after(block, script_vars["image_path_iterator"]) if _running else ""


def end_script() -> None:
    while _running:
        _running.pop().close()
