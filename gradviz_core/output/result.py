"""What came of one block."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import Problem
from ..graph.packed import PackedGraph
from ..picture.model import Picture

if TYPE_CHECKING:
    from ..graph.model import Graph


@dataclass
class Result:
    """Filled in stage by stage."""

    packed: PackedGraph | None = None
    picture: Picture = field(default_factory=Picture)
    pdf: Path | None = None
    alt: str = ""
    source: str = ""  # the code to show for include-source
    python: str = ""  # the Python on each of its rows, in which the picture finds its lines
    printed: str = ""  # for show-output
    remark: str = ""  # for the build's log. It fails no build
    log: list[str] = field(default_factory=list)  # more such remarks, which are about this build alone
    problem: Problem | None = None
    is_outdated: bool = False  # It has to run and may not. Any graph and picture are its last ones.
    warning: str = ""  # about a picture that was drawn all the same
    ran_because: str = ""  # empty if it did not run
    entry_address: str = ""
    number_in_entry: int = 0
    picture_address: str = ""
    inputs: set[str] = field(default_factory=set)  # glob patterns for the files that it depends on
    # The files that its code wrote and, if it has just run, the folders that it made. From the docs root.
    written: set[str] = field(default_factory=set)

    @cached_property
    def graph(self) -> "Graph | None":
        return self.packed.unpack() if self.packed else None

    @property
    def svg(self) -> str:
        return self.picture.svg
