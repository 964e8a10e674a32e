"""The second stage of a build: a picture for every graph, from the cache or from a layout."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from .cache import Cache, Drawing, write_atomically
from .options import Options
from .packed_graph import PackedGraph
from .problem import GradvizError
from .result import Result
from .snippet import Snippet
from .workers import Scheduler

# The blocks that show one picture.
_Users = list[tuple[Snippet, Result]]


class Painting:
    def __init__(self, cache: Cache, scheduler: Scheduler, pdfs: Path | None) -> None:
        """With a folder for them, it makes PDF files too."""
        self._cache, self._scheduler, self._pdfs = cache, scheduler, pdfs
        self._painters = scheduler.painters
        self._lock = threading.Lock()
        self._begun: dict[tuple[str, float], Future[Drawing]] = {}  # by address and timeout

    def begin(self, snippet: Snippet, result: Result) -> None:
        """Start on the picture of a block that has just run, while others are still running."""
        if graph := _shown(snippet, result):
            options = snippet.options
            address = self._painters.address(graph, options, _code(snippet, result))
            with self._lock:
                if (address, options.timeout) not in self._begun:
                    job = partial(self._obtain, address, graph, options, _code(snippet, result))
                    self._begun[address, options.timeout] = self._scheduler.aside(job)

    def finish(self, snippets: Sequence[Snippet], results: Sequence[Result]) -> list[str]:
        """Fill in the results. Gives the pictures' addresses."""
        sharing: dict[str, _Users] = {}
        for snippet, result in zip(snippets, results, strict=True):
            if graph := _shown(snippet, result):
                sharing.setdefault(
                    self._painters.address(graph, snippet.options, _code(snippet, result)), []
                ).append((snippet, result))
        jobs = []
        for address, users in sharing.items():
            snippet, result = max(users, key=lambda user: user[0].options.timeout)
            begun = (address, snippet.options.timeout) in self._begun
            if not begun and (drawing := self._stored(address)):
                self._hand_out(address, drawing, users)
            elif result.packed:
                job = partial(self._complete, address, result.packed, snippet.options, users)
                jobs.append((users[0][0].place, job))
        self._scheduler.run("drawing", jobs)
        return list(sharing)

    def _pdf(self, address: str) -> Path | None:
        return self._pdfs and self._pdfs / f"autograd-{address}.pdf"

    def _stored(self, address: str) -> Drawing | None:
        pdf = self._pdf(address)
        return None if pdf and not pdf.exists() else self._cache.drawing(address)

    def _complete(self, address: str, graph: PackedGraph, options: Options, users: _Users) -> None:
        begun = self._begun.get((address, options.timeout))
        try:
            drawing = (
                begun.result()
                if begun and not begun.cancel()
                else self._obtain(address, graph, options, _code(*users[0]))
            )
        except GradvizError as error:
            for snippet, result in users:
                result.problem = error.at(snippet.place)
        else:
            self._hand_out(address, drawing, users)

    def _obtain(self, address: str, graph: PackedGraph, options: Options, code: str) -> Drawing:
        if not (drawing := self._cache.drawing(address)):
            drawing = self._painters.drawing(graph, options, code)
            self._cache.store_drawing(address, drawing)
        if (pdf := self._pdf(address)) and not pdf.exists():
            write_atomically(pdf, self._painters.pdf(graph, options))
        return drawing

    def _hand_out(self, address: str, drawing: Drawing, users: _Users) -> None:
        for snippet, result in users:
            result.picture, result.pdf, result.warning = drawing.picture, self._pdf(address), drawing.warning
            result.alt = snippet.options.alt or drawing.description


def _shown(snippet: Snippet, result: Result) -> PackedGraph | None:
    return None if result.problem or snippet.options.nofigs else result.packed


def _code(snippet: Snippet, result: Result) -> str:
    """What the page shows above the picture."""
    return result.source if snippet.options.include_source else ""
