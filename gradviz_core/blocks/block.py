"""A block as the author wrote it, with its place in the source."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..config.options import Options, find_option
from ..errors import GradvizError, Place, Problem
from .doctests import ExampleCode
from .kinds import Arguments

# The hosts that run code themselves show what it printed anyway.
_AFTER_THE_RUN = ("output", "compare", "show-output", "allow-empty", "timeout")


class Module(NamedTuple):
    """The module whose docstring holds a block."""

    name: str
    import_root: Path | None = None  # where the docs tool found it, if that may be off the import path


class Example(NamedTuple):
    """What the "autodoc" setting runs for a documented object."""

    path: str  # the dotted names that lead to the object from its module
    code: ExampleCode
    arguments: Arguments | None = None  # None: no glob of "autodoc_arguments" matches it


class Block(NamedTuple):
    place: Place  # the block's first line
    page: str  # blocks share a context only within a page, or a docstring
    folder: Path  # where paths start and a body runs: the page's, or for a docstring the docs root
    source: str = ""
    body: str = ""
    body_line: int = 0
    options: Options = Options()
    written: frozenset[str] = frozenset()  # the options on the block itself, as against defaults
    problem: Problem | None = None  # a fault in how the block is written
    module: Module | None = None
    graph: str | None = None  # as JSON, if a notebook or a gallery script has run the code already
    graph_source: str = ""  # the code that made that graph
    example_of: str = ""  # the documented object, if the "autodoc" setting made this block
    example: Example | None = None  # what runs for it, if anything does
    body_places: tuple[Place, ...] = ()  # of each line, if includes have put the body together

    def place_in_body(self, index: int) -> Place:
        if self.body_places:
            return self.body_places[min(index, len(self.body_places) - 1)]
        return Place(self.place.path, self.body_line + index) if self.body_line else self.place


def refuse_running_options(written: Iterable[str], where: str) -> None:
    """Raise for an option that only a worker can follow.

    This is for code that we do not start, where we can only say what to draw from the run.
    """
    for option in map(find_option, written):
        if option.group == "running" and option.name not in _AFTER_THE_RUN:
            raise GradvizError(
                f'"{option.name}" is an option for code that runs in a worker, and {where}. Remove it.'
            )


def read_options(
    lines: Iterable[tuple[str, object, Place]], defaults: Options, also: Iterable[str] = ()
) -> tuple[Options, frozenset[str], Problem | None]:
    """Apply a block's options. A bad one spoils only itself, so the figure keeps its name and caption.

    ``also`` are names that the host has taken out already, to suggest for a misspelling.
    """
    options = defaults
    written = set()
    problem = None
    for name, value, place in lines:
        try:
            option = find_option(name, also)
            if option.name in written:
                raise GradvizError(f'The option "{option.name}" is given twice. Remove one.')
            written.add(option.name)
            options = options.updated({name: value})
        except GradvizError as error:
            problem = problem or error.at(place)
    return options, frozenset(written), problem
