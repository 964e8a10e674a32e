"""The block that the ``autodoc`` setting makes of a documented object's ``>>>`` example."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from ..config.autodoc import example_options
from ..config.settings import Settings
from ..errors import Place, suggestion
from .block import Block, Example, Module
from .doctests import example_code


def is_chosen(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in globs)


def example_block(
    name: str, module: Module, path: str, text: str, place: Place, page: str, settings: Settings
) -> Block:
    """Give the block for the object with this name in the docs. ``path`` leads to it from the module.

    With no example in the text, the block is there to be counted, and not to be run.
    """
    code = example_code(text)
    options = example_options(settings.defaults, settings.autodoc_options)
    written = frozenset([*settings.defaults.changed("drawing"), *dict(settings.autodoc_options)])
    return Block(
        place,
        page,
        settings.root,
        options=options,
        written=written,
        module=module,
        example_of=name,
        example=Example(path, code) if code.text.strip() else None,
    )


def unmatched_globs(globs: Iterable[str], documented: Iterable[str]) -> list[str]:
    """Give a warning for each glob that matches none of the documented names."""
    names = sorted(set(documented))
    nearby = {*names, *(f"{name.rpartition('.')[0]}.*" for name in names)}
    return [
        f'"{pattern}" in the "autodoc" setting matches no class or function that the site documents.'
        + (suggestion(pattern, nearby) or " Write the name as it stands in the API docs, or remove it.")
        for pattern in globs
        if not any(fnmatchcase(name, pattern) for name in names)
    ]
