"""Which page or docstring a Markdown instance is converting, and where its fences stand in their file."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from markdown import Markdown

from gradviz_core.blocks.block import Module
from gradviz_core.errors import GradvizError, Place
from gradviz_core.textfile import read_text

from .fence import Fence, find_fences
from .includes import included_files, may_become, places_of


class PageOrigin(NamedTuple):
    base: Path  # the configuration file's folder
    root: Path  # the docs folder
    page: str  # from the root
    path: Path  # the file that holds the text
    span: slice | None = None  # of a docstring, in lines
    docstring: str = ""  # the dotted name of the object
    module: Module | None = None
    in_zensical: bool = False
    strict: bool = False
    features: Sequence[str] = ()  # of the theme
    site: Path | None = None  # the output folder
    url: str = ""  # of the page, from there

    @property
    def folder(self) -> Path:
        """Give the folder where paths start. A generated page may have no folder on disk."""
        folder = (self.root / self.page).parent
        return folder if not self.docstring and os.path.isdir(folder) else self.root

    @property
    def name(self) -> str:
        return f"{self.page} {self.docstring}".strip()

    def places(self, fences: Sequence[Fence], md: Markdown) -> list[list[Place]]:
        """Give, for each fence, where its opening line and each line of its content were written."""
        lines: list[str] = []
        with suppress(GradvizError):
            lines = _text_of(self.path).expandtabs(4).split("\n")
        first = self.span.start if self.span else 0
        lines = lines[self.span or slice(None)]
        written = [(fence, Place(str(self.path), first + fence.start + 1)) for fence in find_fences(lines)]
        if len(written) < len(fences):
            for path, texts in included_files(lines, md):
                written += [(fence, Place(str(path), fence.start + 1)) for fence in find_fences(texts)]
        places = []
        for fence, match in zip(fences, _matches(fences, written), strict=True):
            content = fence.content or ()
            if match:
                in_file, opening = match
                places.append([opening, *places_of(content, in_file.content or (), opening, md)])
            else:
                places.append([Place(str(self.path))] * (1 + len(content)))
        return places


def _matches(
    fences: Sequence[Fence], written: list[tuple[Fence, Place]]
) -> Iterator[tuple[Fence, Place] | None]:
    """Give each fence as it stands in its file, or None. Front matter, macros and includes shift the text."""
    if [fence.content for fence, _ in written] == [fence.content for fence in fences]:
        yield from written
        return
    for position, fence in enumerate(fences):
        gist = _gist(fence)
        same = [candidate for candidate in written if _gist(candidate[0]) == gist]
        same = same or [candidate for candidate in written if may_become(_gist(candidate[0]), gist)]
        if not same and len(written) == len(fences) - position:
            same = written  # a macro or an escape changed its text
        yield same[0] if same else None
        if same:
            written = [candidate for candidate in written if candidate is not same[0]]


def _text_of(path: Path) -> str:
    """Give the file's text.

    For a notebook that is the text of its cells, each line at its place in the file.
    """
    if path.suffix.lower() != ".ipynb":
        return read_text(path)
    from gradviz_core.blocks.notebook import read_notebook

    lines = {line.number: line.text for line in read_notebook(path)}
    return "\n".join(lines.get(number + 1, "") for number in range(max(lines, default=0)))


def _gist(fence: Fence) -> list[str]:
    return ["".join(line.replace("\\", "").split()) for line in fence.content or ()]


def _registered(registry: Any, name: str) -> Any:
    return registry[name] if name in registry else None  # noqa: SIM401 (it has no get)


def documented_object(md: Markdown) -> Any:
    """Give the object that mkdocstrings is rendering, or None.

    It tells that to autorefs, and to nothing else.
    """
    hook = getattr(_registered(md.inlinePatterns, "mkdocs-autorefs"), "hook", None)
    return getattr(hook, "current_object", None)


def find_origin(md: Markdown) -> PageOrigin:
    if context := _registered(md.preprocessors, "rendering_context"):
        base = Path(os.path.abspath(context.config["root_dir"]))
        root = Path(os.path.abspath(base / context.config["docs_dir"]))
        page = context.page.path
        origin = PageOrigin(
            base, root, page, root / page, in_zensical=True, strict=bool(context.config.get("strict"))
        )._replace(
            features=features_of(context.config), site=base / context.config["site_dir"], url=context.page.url
        )
    elif links := _registered(md.treeprocessors, "relpath"):  # MkDocs: a page, an excerpt or a docstring
        origin = origin_of_file(links.file, links.config)
    else:
        origin = PageOrigin(Path.cwd(), Path.cwd(), "", Path("<markdown>"))

    docstring = getattr(documented_object(md), "docstring", None)
    if not docstring or not docstring.parent:
        return origin
    owner = docstring.parent  # of an inherited docstring, the base's member
    path, name = owner.filepath, owner.module.path
    if not isinstance(path, Path):  # a namespace package
        return origin
    path = Path(os.path.abspath(path))
    depth = name.count(".")
    if path.stem == "__init__":
        depth += 1
    span = slice(docstring.lineno - 1, docstring.endlineno) if docstring.lineno else None
    return origin._replace(
        path=path, span=span, docstring=owner.path, module=Module(name, path.parents[depth])
    )


def origin_of_file(file: Any, config: Any) -> PageOrigin:
    root = Path(config.docs_dir)
    return PageOrigin(
        config_folder(config), root, file.src_uri, Path(file.abs_src_path or root / file.src_uri)
    )._replace(features=features_of(config), site=Path(config.site_dir), url=file.url)


def features_of(config: Any) -> Sequence[str]:
    return config["theme"].get("features") or ()


def config_folder(config: Any) -> Path:
    return Path(os.path.abspath(config.config_file_path or "mkdocs.yml")).parent
