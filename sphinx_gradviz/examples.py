"""The ``autodoc`` setting: a placeholder under the example of each chosen class and function.

It works on the finished tree, which looks the same after autodoc, autosummary, napoleon and numpydoc.
"""

import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import cast

from docutils import nodes
from sphinx import addnodes

from gradviz_core.blocks.block import Module
from gradviz_core.blocks.doctests import is_examples_heading
from gradviz_core.blocks.examples import METHODS, example_block, is_chosen
from gradviz_core.config.settings import Settings
from gradviz_core.errors import Place

from .domain import GradvizDomain
from .nodes import gradviz_placeholder

_PYTHON = ("default", "py", "python", "python3")


def add_placeholders(document: nodes.document, settings: Settings) -> None:
    env = document.settings.env
    names = GradvizDomain.of(env).documented[env.docname] = []
    for description in list(document.findall(addnodes.desc)):
        signature, content = cast(list[nodes.Element], [description[0], description[-1]])
        if description.get("domain") != "py" or description.get("objtype") not in ("class", "function"):
            continue
        if not (module := signature.get("module")):
            continue
        name = f"{module}.{signature['fullname']}"
        names.append(name)
        own = list(_own_nodes(content))
        has_block = any(isinstance(node, gradviz_placeholder) for node in own)
        if has_block or not is_chosen(name, settings.autodoc):
            continue
        sessions = list(filter(_is_session, own))
        texts = _texts(own, _imported(module, signature["fullname"]))
        place = Place(str(env.doc2path(env.docname)))
        block = example_block(
            name, Module(module), signature["fullname"], texts, place, env.docname, settings
        )
        key = env.docname, env.new_serialno("gradviz")
        placeholder = gradviz_placeholder(key=key, part="example", block=block)
        if sessions:
            last = sessions[-1]
            above = last.parent if last.parent.get("literal_block") else last  # with its caption
            above.parent.insert(above.parent.index(above) + 1, placeholder)
        else:
            content.append(placeholder)
    GradvizDomain.of(env).process_doc(env, env.docname, document)  # which Sphinx may have called already


def _texts(own: Sequence[nodes.Element], documented: object) -> list[str]:
    """Give the object's docstring, and those of the methods that may hold its example.

    What the page shows comes first. The docstring as written has what Sphinx did not take for code.
    """
    parts = []
    for node in own:
        if _is_session(node) or is_examples_heading(node.astext()):
            parts.append(node.get("test") or node.astext())  # sphinx.ext.doctest keeps the flags apart
        elif isinstance(node, nodes.literal_block) and node.get("language", "python") in _PYTHON:
            parts.append(f"```\n{node.astext()}\n```")
    members = dict(vars(documented)) if inspect.isclass(documented) else {}
    owners = [documented, *(members.get(name) for name in METHODS)]
    written = (owner.__doc__ for owner in owners if inspect.isclass(owner) or inspect.isroutine(owner))
    return ["\n\n".join(parts), *(inspect.cleandoc(text) for text in written if isinstance(text, str))]


def _imported(module: str, path: str) -> object:
    """Give the object if autodoc has imported it, or None. We import nothing."""
    with suppress(AttributeError):
        return attrgetter(path)(sys.modules.get(module))
    return None


def _is_session(node: nodes.Element) -> bool:
    return isinstance(node, nodes.FixedTextElement) and ">>>" in node.astext()


def _own_nodes(parent: nodes.Element) -> Iterator[nodes.Element]:
    """Give the nodes of the object's own docstring, and not those of its members'."""
    foreign = addnodes.desc | nodes.comment | nodes.raw
    for node in parent.children:
        if isinstance(node, nodes.Element) and not isinstance(node, foreign):
            yield node
            yield from _own_nodes(node)
