"""What the ``compare`` option's value stands for: a title and something to draw for each panel."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ...errors import GradvizError
from ...graph.model import MOST_PANELS, Graph
from .outputs import Value


def titled(value: object, expression: str, variables: Mapping[str, Any]) -> dict[str, Value]:
    """Give what each panel draws, by its title.

    A title is the part's key, else its text in the ``expression``, else its variable or its number.
    """
    is_several = isinstance(value, Mapping | tuple | list)
    if not isinstance(value, Mapping | tuple | list) or not 2 <= len(value) <= MOST_PANELS:
        got = f"{len(value)}" if is_several else f"one value, of type {type(value).__name__}"  # type: ignore[arg-type]
        raise GradvizError(
            f'"compare" takes two or three graphs, and got {got}. Write them as plain, stopped or as '
            '{"Plain": plain, "Stopped": stopped}.'
        )
    if isinstance(value, Mapping):
        return {str(title): Value(part) for title, part in value.items()}
    last = ast.parse(expression or "...").body[-1]
    written = getattr(getattr(last, "value", None), "elts", ())
    panels: dict[str, Value] = {}
    for number, part in enumerate(value, 1):
        held = (name for name, other in variables.items() if other is part and not name.startswith("_"))
        title = ast.unparse(written[number - 1]) if len(written) == len(value) else next(held, f"{number}")
        as_variable = (title,) if title.isidentifier() else ()
        if title in panels:
            title = f"{title} ({number})"
        panels[title] = Value(part, as_variable)
    return panels


def compared(titles: Sequence[str], graphs: Sequence[Graph]) -> Graph:
    if len(graphs) == 1:
        return graphs[0]
    first, *others = (replace(graph, title=title) for title, graph in zip(titles, graphs, strict=True))
    return replace(first, others=tuple(others))
