"""The ``autodoc`` setting under mkdocstrings.

It highlights an "Examples" section without Markdown, so we never see one. But it converts the summary of a
docstring first. That is when a section of ours is put after the example, and its turn comes in the same loop.
"""

from typing import Any

from gradviz_core.blocks.examples import example_block, is_chosen
from gradviz_core.config.settings import Settings
from gradviz_core.errors import Place
from gradviz_core.hashing import hash_data

from .blocks import FencedBlock
from .fence import find_fences
from .origin import PageOrigin

SECTION = "\ue002gradviz example"


def add_section(documented: Any, settings: Settings) -> None:
    docstring = documented.docstring
    if not is_chosen(documented.path, settings.autodoc) or any(find_fences(docstring.value.split("\n"))):
        return
    from griffe import DocstringSectionText

    sections = docstring.parsed
    if all(section.value != SECTION for section in sections):
        examples = [index for index, section in enumerate(sections) if ">>>" in _text_of(section)]
        last = examples[-1] if examples else len(sections)
        sections.insert(last + 1, DocstringSectionText(SECTION))


def _text_of(section: Any) -> str:
    return str(getattr(section.value, "description", section.value))  # an admonition has one


def read_example(documented: Any, origin: PageOrigin, settings: Settings) -> FencedBlock | None:
    """Give the block for the object's example.

    It gives None if the docstring was given its section under another of the object's names.
    """
    if not origin.module or not is_chosen(name := documented.path, settings.autodoc):
        return None
    path = origin.docstring.removeprefix(f"{origin.module.name}.")
    place = Place(str(origin.path), documented.docstring.lineno or 0)
    block = example_block(name, origin.module, path, documented.docstring.value, place, origin.name, settings)
    return FencedBlock(hash_data([origin.name, name]), block, origin, str)
