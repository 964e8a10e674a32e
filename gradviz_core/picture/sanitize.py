"""A stored picture goes into the page as it is, so it may hold only what ``drawing.svg`` writes.

Its text must match a list of allowed elements and attributes, and be well-formed XML.
"""

import re
from functools import lru_cache
from xml.parsers import expat

from .model import Picture, unpack
from .table import is_table

# Matched on the text, not on a parse: browsers read comments and CDATA in HTML unlike any XML parser.
_ROOT = re.compile(
    r'<svg xmlns="http://www\.w3\.org/2000/svg" class="[a-z -]+" width="[0-9]{1,9}" height="[0-9]{1,9}" '
    r'viewBox="[0-9 ]+">\n'
)
_ELEMENT = "(?:g|path|polygon|rect|text|tspan)"
_NAME = "(?:class|d[xy]?|data-(?:ends|inside|roles|rows|stacked|step)|height|points|rx|width|x|xml:space|y)"
_TAG = f'{_ELEMENT}(?: {_NAME}="[0-9A-Za-z_ .,-]*+")*/?>|/{_ELEMENT}>|title>[^<>]*+</title>'
_REST = re.compile(f"(?:[^<]*+<(?:{_TAG}))*[^<]*+</svg>")


def checked_picture(text: str) -> Picture | None:
    """Give the picture that a stored text holds, or None if it is not safe to put in a page.

    Each SVG in it is checked alone, since each goes into the page alone.
    """
    whole = unpack(text)
    parts = (part for panel in whole.panels for part in (panel, *panel.inner_pictures))
    is_sound = whole.pack() == text and all(_is_safe(part.svg) for part in parts)
    is_sound = is_sound and all(is_table(panel.table) for panel in whole.panels if panel.table)
    return whole if is_sound and all(_is_xml(panel.svg) for panel in whole.panels) else None


@lru_cache(maxsize=512)  # inner pictures recur, and a live server reads all again after each edit
def _is_safe(text: str) -> bool:
    return bool((root := _ROOT.match(text)) and _REST.fullmatch(text, root.end()))


@lru_cache(maxsize=512)
def _is_xml(text: str) -> bool:
    """Say whether an SVG is well-formed, as EPUB and PDF need.

    An inner picture need not be: it is only ever read as HTML, and in a document of its own.
    """
    try:
        expat.ParserCreate().Parse(text, True)
    except expat.ExpatError:
        return False
    return True
