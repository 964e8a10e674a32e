"""The second stage of a build: a picture for every graph, from the cache or from a layout."""

import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..blocks.block import Block
from ..cache.store import Cache, write_atomically
from ..config.options import Options
from ..errors import GradvizError
from ..graph.packed import PackedGraph
from ..output.examples import is_left_out
from ..output.result import Result
from ..picture.model import CachedPicture
from .scheduler import Scheduler

if TYPE_CHECKING:
    from concurrent.futures import Future

# The blocks that show one picture.
_Users = list[tuple[Block, Result]]


class PictureStage:
    def __init__(self, cache: Cache, scheduler: Scheduler, pdfs: Path | None) -> None:
        """Prepare the stage. With a folder for ``pdfs``, it makes those too."""
        self._cache, self._scheduler, self._pdfs = cache, scheduler, pdfs
        self._renderers = scheduler.pools.renderers
        self._lock = threading.Lock()
        self._begun: dict[tuple[str, float], Future[CachedPicture]] = {}  # by address and timeout

    def begin(self, block: Block, result: Result) -> None:
        """Start on the picture of a block that has just run, while others are still running."""
        if graph := _shown(block, result):
            options, code = block.options, _code(block, result)
            address = self._renderers.address(graph, options, code)
            with self._lock:
                if (address, options.timeout) not in self._begun:
                    job = partial(self._obtain, address, graph, options, code)
                    self._begun[address, options.timeout] = self._scheduler.aside(job)

    def finish(self, blocks: Sequence[Block], results: Sequence[Result]) -> None:
        """Fill in the results."""
        sharing: dict[str, _Users] = {}
        for block, result in zip(blocks, results, strict=True):
            if graph := _shown(block, result):
                address = self._renderers.address(graph, block.options, _code(block, result))
                sharing.setdefault(address, []).append((block, result))
        jobs = []
        for address, users in sharing.items():
            block, result = max(users, key=lambda user: user[0].options.timeout)
            begun = (address, block.options.timeout) in self._begun
            if not begun and (drawing := self._stored(address)):
                self._hand_out(address, drawing, users)
            elif result.packed:
                job = partial(
                    self._complete, address, result.packed, block.options, _code(block, result), users
                )
                jobs.append((users[0][0].place, job))
        self._scheduler.run("drawing", jobs)
        for block, result in zip(blocks, results, strict=True):
            # Today's options may not suit the last graph.
            if result.is_outdated and not result.svg and (drawing := self._stored(result.picture_address)):
                self._hand_out(result.picture_address, drawing, [(block, result)])

    def _pdf(self, address: str) -> Path | None:
        return self._pdfs and self._pdfs / f"autograd-{address}.pdf"

    def _stored(self, address: str) -> CachedPicture | None:
        pdf = self._pdf(address)
        return None if pdf and not pdf.exists() else self._cache.drawing(address)

    def _complete(self, address: str, graph: PackedGraph, options: Options, code: str, users: _Users) -> None:
        begun = self._begun.get((address, options.timeout))
        try:
            if begun and not begun.cancel():
                drawing = begun.result()
            else:
                drawing = self._obtain(address, graph, options, code)
        except GradvizError as error:
            for block, result in users:
                result.problem = result.problem or error.at(block.place)
        else:
            self._hand_out(address, drawing, users)

    def _obtain(self, address: str, graph: PackedGraph, options: Options, code: str) -> CachedPicture:
        if not (drawing := self._cache.drawing(address)):
            drawing = self._renderers.drawing(graph, options, code)
            self._cache.store_drawing(address, drawing)
        if (pdf := self._pdf(address)) and not pdf.exists():
            write_atomically(pdf, self._renderers.pdf(drawing.picture))
        return drawing

    def _hand_out(self, address: str, drawing: CachedPicture, users: _Users) -> None:
        for block, result in users:
            result.picture, result.pdf, result.picture_address = drawing.picture, self._pdf(address), address
            result.warning = "" if result.is_outdated else drawing.warning
            if block.options.nofigs:
                result.picture = drawing.picture.without_images()
            result.alt = block.options.alt or drawing.description


def _shown(block: Block, result: Result) -> PackedGraph | None:
    has_failed = result.problem and not result.is_outdated
    is_shown = block.options.shows_graph and not is_left_out(block, result.packed)
    return result.packed if is_shown and not has_failed else None


def _code(block: Block, result: Result) -> str:
    """Give the Python of the code that the page shows with the picture."""
    return result.python if block.options.include_source else ""
