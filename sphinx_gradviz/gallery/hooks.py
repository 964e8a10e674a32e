"""Joining sphinx-gallery's configuration and events."""

import re

from sphinx.application import Sphinx

from gradviz_core.config.options import Options

from . import downloads, scraper
from .script import galleries, may_have_figures, run_comment


def register(app: Sphinx) -> None:
    """Add our functions to sphinx-gallery's configuration, and connect our events.

    The functions go in by name, which parallel workers can import and Sphinx can keep.
    """
    conf = app.config.sphinx_gallery_conf
    theirs = conf["image_scrapers"]
    if not isinstance(theirs, list | tuple):
        theirs = [theirs]
    conf["image_scrapers"] = (f"{scraper.__name__}.end_block", *theirs, f"{scraper.__name__}.scrape")
    # Of the hooks that come before a script, only this one is given its path and its variables.
    conf["gradviz"] = {"reset_argv": conf["reset_argv"], "defaults": dict(app.config.gradviz_defaults or {})}
    conf["reset_argv"] = f"{scraper.__name__}.begin_script"
    app.connect("builder-inited", _before_scripts, priority=400)
    app.connect("builder-inited", _after_scripts, priority=600)


def _before_scripts(app: Sphinx) -> None:
    """Have an unchanged script run again if its last run was without us, or under other defaults."""
    conf = app.config.sphinx_gallery_conf
    if not conf["plot_gallery"]:
        return
    comment = run_comment(Options().updated(conf["gradviz"]["defaults"]))
    for scripts, pages in galleries(conf):
        for checksum in pages.rglob("*.py.md5"):
            copy = checksum.with_suffix("")
            page = copy.with_suffix(".rst")
            script = scripts / copy.relative_to(pages)
            if (
                copy.is_file()
                and page.is_file()
                and re.search(conf["filename_pattern"], str(script))
                and may_have_figures(copy.read_text("utf-8"))
                and comment not in page.read_text("utf-8")
            ):
                checksum.unlink()


def _after_scripts(app: Sphinx) -> None:
    scraper.end_script()
    for _, pages in galleries(app.config.sphinx_gallery_conf):
        downloads.remove_directives(pages)
