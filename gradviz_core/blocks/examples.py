"""The block that the ``autodoc`` setting makes for a documented object."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from ..config.autodoc import example_options, for_object
from ..config.settings import Settings
from ..errors import Place, suggestion
from .block import Block, Example, Module
from .code_blocks import python_blocks
from .doctests import ExampleCode, example_code

# A class's example may stand in the docstring of one of these.
METHODS = ("__init__", "forward", "__call__")


def is_chosen(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in globs)


def example_block(
    name: str, module: Module, path: str, texts: Sequence[str], place: Place, page: str, settings: Settings
) -> Block:
    """Give the block for the object with this name in the docs. ``path`` leads to it from the module.

    ``texts`` are its docstring, and then those of its ``METHODS``. With no example in them and no arguments
    for it, the block is there to be counted, and not to be run.
    """
    code = _code_in(texts, path.rpartition(".")[2])
    given = for_object(name, settings.autodoc_arguments)
    arguments = None if given is None else tuple(sorted(given.items()))
    written = for_object(name, settings.autodoc_options) or {}
    return Block(
        place,
        page,
        settings.root,
        options=example_options(settings.defaults, written),
        written=frozenset([*settings.defaults.changed("drawing"), *written]),
        module=module,
        example_of=name,
        example=Example(path, code, arguments) if code.text.strip() or arguments is not None else None,
    )


def _code_in(texts: Sequence[str], name: str) -> ExampleCode:
    """Give the first example that names the object. Failing that, one with prompts may still reach it."""
    sessions = [example_code(text) for text in texts]
    for text, session in zip(texts, sessions, strict=True):
        for code in (session, ExampleCode("\n\n".join(python_blocks(text)), (), ())):
            if re.search(rf"\b{re.escape(name)}\b", code.text):
                return code
    return next((code for code in sessions[:1] if code.text.strip()), ExampleCode("", (), ()))


def unmatched_globs(settings: Settings, documented: Iterable[str]) -> list[str]:
    """Give a warning for each glob of the three settings that matches none of the objects that it is for."""
    names = sorted(set(documented))
    chosen = [name for name in names if is_chosen(name, settings.autodoc)]
    by_setting = {
        "autodoc": list(settings.autodoc),
        "autodoc_arguments": [pattern for pattern, _ in settings.autodoc_arguments],
        "autodoc_options": [pattern for pattern, _ in settings.autodoc_options[1:]],
    }
    warnings = []
    for setting, globs in by_setting.items():
        known = names if setting == "autodoc" else chosen
        nearby = {*known, *(f"{name.rpartition('.')[0]}.*" for name in known)}
        which = "the site documents" if setting == "autodoc" else 'the "autodoc" setting chooses'
        warnings += [
            f'"{pattern}" in the "{setting}" setting matches no class or function that {which}.'
            + (suggestion(pattern, nearby) or " Write the name as it stands in the API docs, or remove it.")
            for pattern in globs
            if not any(fnmatchcase(name, pattern) for name in known)
        ]
    return warnings
