"""What either kind of layout raises."""

from typing import Self

from ...errors import GradvizError


class LayoutError(GradvizError):
    """A layout took too long, or Graphviz crashed or lost part of the graph."""

    @classmethod
    def timed_out(cls, worker: str, timeout: float) -> Self:
        return cls(
            f"{worker} did not finish the layout in {timeout:g} s. Draw fewer steps or layers, or "
            'raise the "timeout" option.'
        )
