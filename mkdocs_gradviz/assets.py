"""Links to the stylesheet and the script."""

import re
from collections.abc import Callable, Container

from gradviz_core.picture.assets import SCRIPT, STYLESHEET, Asset

FOLDER = "assets"
_LINK = re.compile(rf"<link [^<>]*\b{FOLDER}/{re.escape(STYLESHEET.name)}\?v=[^<>]*>")


def path_of(asset: Asset) -> str:
    """Give the asset's URL from the site's root."""
    return f"{FOLDER}/{asset.name}?v={asset.version}"


def first_picture_tags(page: str, url_of: Callable[[str], str]) -> str:
    """Give the tags that go before a page's first picture: the script, and the stylesheet if it has none.

    The script goes in the body, where instant navigation runs it. Some themes ignore ``extra_css``.
    """
    link = "" if _LINK.search(page) else f'<link rel="stylesheet" href="{url_of(path_of(STYLESHEET))}">'
    return f'{link}<script defer src="{url_of(path_of(SCRIPT))}"></script>'


def without_figures(page: str, features: Container[str]) -> str:
    """Give a page that has no figure without the link to the stylesheet.

    It keeps the link only if it can show another page's figures without being reloaded.
    """
    is_instant = "navigation.instant" in features or "navigation.instant.preview" in features
    return page if is_instant or "data-preview" in page else _LINK.sub("", page, 1)
