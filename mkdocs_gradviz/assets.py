"""Links to the stylesheet and the script."""

import re
from collections.abc import Callable, Container
from pathlib import Path

from gradviz_core.output import on_demand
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
    return link + _script_tag(url_of(path_of(SCRIPT)))


def with_less_weight(page: str, url: str, site: Path, url_of: Callable[[str], str]) -> str:
    """Give a heavy page without its inner pictures, and with the script that loads them."""
    if not (light := on_demand.lightened(page, url, site / FOLDER / on_demand.FOLDER)):
        return page
    loader = f"{FOLDER}/{on_demand.FOLDER}/{on_demand.LOADER.name}?v={on_demand.LOADER.version}"
    script = _script_tag(url_of(path_of(SCRIPT)))
    return light.replace(script, _script_tag(url_of(loader)) + script, 1)


def _script_tag(url: str) -> str:
    return f'<script defer src="{url}"></script>'


def without_figures(page: str, features: Container[str]) -> str:
    """Give a page that has no figure without the link to the stylesheet.

    It keeps the link only if it can show another page's figures without being reloaded.
    """
    is_instant = "navigation.instant" in features or "navigation.instant.preview" in features
    return page if is_instant or "data-preview" in page else _LINK.sub("", page, 1)
