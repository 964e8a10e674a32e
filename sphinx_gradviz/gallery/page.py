"""A directive in a page that sphinx-gallery generated: its place in the script, and its graph."""

import linecache
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gradviz_core.blocks.block import Block, refuse_running_options
from gradviz_core.blocks.embedded import EmbeddedGraph, decode
from gradviz_core.errors import GradvizError, Place

from .script import figure_heading, galleries, openings

_TEXT_BLOCK = re.compile(r"\.\. GENERATED FROM PYTHON SOURCE LINES ([0-9]+)-")


def from_script(block: Block, conf: Mapping[str, Any]) -> Block:
    """Give the block with its place in the script, and with its graph if it draws the script's run.

    The block of a page that was not made from a script comes back as it is.
    """
    page = Path(block.place.path)
    if not (script := _script_of(page, conf)):
        return block
    above = linecache.getlines(str(page))[: block.place.line]
    in_page = in_script = 1  # the first line of the text block around it
    for number, text in enumerate(above, 1):
        if match := _TEXT_BLOCK.match(text):
            in_page, in_script = number, int(match[1])
    lines = openings(script.read_text("utf-8").split("\n"), in_script)
    count = len(openings(above, in_page))
    if not 0 < count <= len(lines):
        return block

    place = Place(str(script), lines[count - 1])
    shift = place.line - block.place.line
    problem = block.problem
    if problem:
        problem = problem._replace(place=Place(place.path, problem.place.line + shift))
    body_line = block.body_line + shift if block.body_line else 0
    block = block._replace(place=place, body_line=body_line, problem=problem)
    if block.source or block.body.strip() or "context" in block.written:
        return block
    try:
        refuse_running_options(block.written, "this figure is drawn from the script's own run")
    except GradvizError as error:
        return EmbeddedGraph(error=str(error)).fill(block)
    return _with_graph(block, "".join(above), "".join(linecache.getlines(str(page))))


def _with_graph(block: Block, above: str, page: str) -> Block:
    if match := re.search(rf"{re.escape(figure_heading(block.place.line))}((?: .*\n)+)", above):
        return decode(match[1]).fill(block)
    # The failure has a warning of its own, and a build without running is no fault.
    if ".. code-block:: pytb" in above or "gradviz saw this script run" not in page:
        options = replace(block.options, alt="No autograd graph: the script did not run to this point")
        return block._replace(graph="", options=options)
    message = (
        "A directive with no source and no body draws from the code block above it, and there is none, or it "
        'has "sphinx_gallery_defer_figures". Move the directive, or remove that comment.'
    )
    return EmbeddedGraph(error=message).fill(block)


def _script_of(page: Path, conf: Mapping[str, Any]) -> Path | None:
    for scripts, pages in galleries(conf):
        inside = Path(os.path.relpath(page, pages)).with_suffix(".py")
        if page.suffix == ".rst" and ".." not in inside.parts and (scripts / inside).is_file():
            return Path(os.path.abspath(scripts / inside))
    return None
