"""The ``autodoc`` setting under mkdocstrings.

It highlights an "Examples" section without Markdown, so we never see one. So before it renders an object, a
section of ours is put after the example, and that is converted as any text is.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from typing import Any

from markdown import Markdown

from gradviz_core.blocks.examples import METHODS, example_block, is_chosen
from gradviz_core.config.settings import Settings
from gradviz_core.errors import Place
from gradviz_core.hashing import hash_data

from .blocks import FencedBlock
from .fence import find_fences
from .origin import PageOrigin

SECTION = "\ue002gradviz example"


def add_sections_when_rendered(md: Markdown, settings_of: Callable[[], Settings]) -> None:
    """Have mkdocstrings' Python handler give each chosen object its section, before it renders that.

    It has no event for this, and converts no text of a docstring that is only an example, or is empty.
    """
    processors = md.parser.blockprocessors
    if "mkdocstrings" not in processors or not (settings := settings_of()).autodoc:
        return
    try:
        handler = processors["mkdocstrings"]._handlers.get_handler("python")  # type: ignore[attr-defined]
    except (AttributeError, ImportError):  # the first text of a docstring then adds the section
        return
    render = getattr(handler.render, "__wrapped__", handler.render)

    @wraps(render)
    def render_with_sections(data: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        from griffe import AliasResolutionError, CyclicAliasError

        for documented in _with_members(data):
            with suppress(AliasResolutionError, CyclicAliasError):
                if not (is_chosen(documented.path, settings.autodoc) and is_class_or_function(documented)):
                    continue
                # A docstring would make it show an object that it leaves out.
                if documented is data or options.show_if_no_docstring or documented.has_docstrings:
                    _give_docstring(documented)
                    add_section(documented, settings)
        return render(data, options, *args, **kwargs)

    handler.render = render_with_sections


def _with_members(documented: Any) -> Iterator[Any]:
    """Give the object and all that is defined or named in it. What an alias holds may not be loaded."""
    yield documented
    if not documented.is_alias:
        for member in list(documented.members.values()):
            yield from _with_members(member)


def _give_docstring(documented: Any) -> None:
    from griffe import Docstring

    target = documented.final_target if documented.is_alias else documented
    target.docstring = target.docstring or Docstring("", parent=target)


def is_class_or_function(documented: Any) -> bool:
    is_method = documented.is_function and documented.parent and documented.parent.is_class
    return bool(documented.is_class or documented.is_function) and not is_method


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
    members = documented.members if documented.is_class else {}
    methods = (members[method] for method in METHODS if method in members)
    texts = [owner.docstring.value for owner in (documented, *methods) if owner.docstring]
    block = example_block(name, origin.module, path, texts, place, origin.name, settings)
    return FencedBlock(hash_data([origin.name, name]), block, origin, str)
