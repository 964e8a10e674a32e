"""What came of one snippet."""

from dataclasses import dataclass, field
from pathlib import Path

from .drawing.picture import Picture
from .graph import Graph
from .problem import Problem


@dataclass
class Result:
    graph: Graph | None = None
    picture: Picture = field(default_factory=Picture)
    pdf: Path | None = None
    alt: str = ""
    source: str = ""  # the code to show for include-source
    problem: Problem | None = None
    warning: str = ""  # about a picture that was drawn all the same
    ran_because: str = ""  # empty if it did not run
    inputs: set[str] = field(default_factory=set)  # glob patterns for the files that it depends on

    @property
    def svg(self) -> str:
        return self.picture.svg
