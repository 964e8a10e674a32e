"""The Sphinx extension: ``extensions = ["sphinx_gradviz"]``. Every submodule is private."""

from importlib.metadata import version
from typing import TYPE_CHECKING

from sphinx.application import Sphinx

from . import assets, batch, config
from .directive import AutogradGraph
from .domain import GradvizDomain, env_version
from .nodes import depart_unfloated, gradviz_picture, gradviz_unfloated, visit_picture, visit_unfloated
from .outputs import FiguresFromOutputs
from .placement import PlacePictures
from .sides import JoinSides

if TYPE_CHECKING:  # Sphinx 7.2 lacks it
    from sphinx.util.typing import ExtensionMetadata

__all__ = ["setup"]


def setup(app: Sphinx) -> "ExtensionMetadata":
    app.require_sphinx("7.2")
    config.register(app)
    app.add_domain(GradvizDomain)
    app.add_directive("autograd-graph", AutogradGraph)
    app.add_node(gradviz_picture, html=(visit_picture, None))
    app.add_node(gradviz_unfloated, latex=(visit_unfloated, depart_unfloated))
    app.add_transform(FiguresFromOutputs)
    app.add_post_transform(JoinSides)
    app.add_post_transform(PlacePictures)
    app.connect("builder-inited", batch.preload_early, priority=100)
    app.connect("env-updated", batch.run)
    app.connect("doctree-resolved", batch.note_written)
    app.connect("build-finished", batch.finish)
    app.connect("html-page-context", assets.link)
    app.connect("builder-inited", assets.copy)
    return {
        "version": version("gradviz-docs"),
        "env_version": env_version(),
        "parallel_read_safe": True,
        "parallel_write_safe": True,
    }
