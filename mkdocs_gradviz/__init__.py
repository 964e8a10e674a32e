"""The MkDocs plugin ``gradviz`` and the Markdown extension ``mkdocs_gradviz``. Every submodule is private."""

from .extension import GradvizExtension

__all__ = ["makeExtension"]


def makeExtension(**settings: object) -> GradvizExtension:
    from .standalone import PageByPage  # which the plugin does without

    return GradvizExtension(PageByPage(settings))
