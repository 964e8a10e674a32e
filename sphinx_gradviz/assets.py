"""The stylesheet and the script: written once, and linked only from pages that have a graph."""

from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from gradviz_core.output.on_demand import FOLDER, LOADER, lightened
from gradviz_core.picture.assets import ASSETS, SCRIPT, STYLESHEET, Asset

from .nodes import gradviz_picture
from .placement import medium_of

_WEBSITES = ("html", "dirhtml", "singlehtml")  # The pages of other builders are packed, or taken apart.
_SEARCH_FILE = Path(__file__).parent / "static/gradviz-search.js"
_SEARCH = Asset(_SEARCH_FILE.name, lambda: _SEARCH_FILE.read_text("utf-8"))


def copy(app: Sphinx) -> None:
    """Write the assets to the site.

    That comes before any page, since Sphinx puts a file's checksum in each link.
    """
    if medium_of(app.builder) == "inline":
        for asset in (*ASSETS, _SEARCH):
            asset.write_to(app.outdir / "_static")


def _needs_stylesheet(node: nodes.Node) -> bool:
    is_table = isinstance(node, nodes.table) and "gradviz-table" in node["classes"]
    return is_table or isinstance(node, gradviz_picture)


def link(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: nodes.document | None) -> None:
    if medium_of(app.builder) != "inline":
        return
    if tree is not None and tree.next_node(_needs_stylesheet) is not None:
        app.add_css_file(STYLESHEET.name)
    if tree is not None and tree.next_node(gradviz_picture) is not None:
        folder = app.outdir / "_static" / FOLDER
        if app.builder.name in _WEBSITES and (body := lightened(context.get("body", ""), page, folder)):
            context["body"] = body
            app.add_js_file(f"{FOLDER}/{LOADER.name}", loading_method="defer")
        app.add_js_file(SCRIPT.name, loading_method="defer")
    # PyData can show results on any page.
    is_live = str(context.get("theme_search_as_you_type")).lower() == "true"
    if page == "search" or is_live:
        app.add_js_file(_SEARCH.name, loading_method="defer")
