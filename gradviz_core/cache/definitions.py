"""Finding a function's source again without a run, after its comments or its docstring were edited."""

import ast
import inspect
import textwrap

from ..blocks.syntax import parse
from ..graph.quotes import SCOPES
from .outline import outline_of


def name_definition(source: str) -> str:
    """Give the name that the source defines and a hash of its code, by which it can be found again."""
    tree, outline = parse(source), outline_of(source)
    if not tree or not outline or not tree.body or not isinstance(tree.body[0], SCOPES):
        return "unknown"
    return f"{tree.body[0].name} {outline.digest(list(outline.functions.values()))}"


def find_definition(definition: str, modules: list[str]) -> str | None:
    """Give the source of the one definition in the modules' texts that ``name_definition`` names so."""
    name = definition.partition(" ")[0]
    namesakes = set()
    for text in modules:
        if name not in text or not (module := parse(text)):
            continue
        for node in ast.walk(module):
            if isinstance(node, SCOPES) and node.name == name:
                first = min(part.lineno for part in (node, *node.decorator_list))
                lines = [f"{line}\n" for line in text.split("\n")[first - 1 :]]
                namesakes.add(textwrap.dedent("".join(inspect.getblock(lines))))
    same = [text for text in namesakes if name_definition(text) == definition]
    return same[0] if len(same) == 1 else None
