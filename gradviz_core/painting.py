"""The second stage of a build: a picture for every graph, from the cache or from a layout."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from .cache import Cache, write_atomically
from .drawing.painter import Painter
from .drawing.picture import Picture, unpack
from .drawing.wording import description, gap_warning
from .problem import GradvizError
from .result import Result
from .snippet import Snippet
from .workers import Scheduler

# The blocks that show one picture.
_Users = list[tuple[Snippet, Result]]


def paint(
    snippets: Sequence[Snippet],
    results: Sequence[Result],
    cache: Cache,
    scheduler: Scheduler,
    pdfs: Path | None,
) -> list[str]:
    """Fill in the results. With a folder for them, make PDF files too. Gives the pictures' addresses."""
    sharing: dict[str, _Users] = {}
    for snippet, result in zip(snippets, results, strict=True):
        if result.graph and not result.problem and not snippet.options.nofigs:
            result.alt = snippet.options.alt or description(result.graph)
            result.warning = gap_warning(result.graph, snippet.options)
            sharing.setdefault(scheduler.painter.address(result.graph, snippet.options), []).append(
                (snippet, result)
            )
    jobs = []
    for address, users in sharing.items():
        stored, pdf = cache.picture(address), pdfs and pdfs / f"autograd-{address}.pdf"
        picture = unpack(stored) if stored else Picture()
        for _, result in users:
            result.picture, result.pdf = picture, pdf
        if not stored or (pdf and not pdf.exists()):
            jobs.append((users[0][0].place, partial(_draw, scheduler.painter, cache, address, users)))
    scheduler.run("drawing", jobs)
    return list(sharing)


def _draw(painter: Painter, cache: Cache, address: str, users: _Users) -> None:
    snippet, first = max(users, key=lambda user: user[0].options.timeout)
    assert first.graph
    try:
        picture = first.picture if first.svg else painter.picture(first.graph, snippet.options, insides=True)
        if first.pdf and not first.pdf.exists():
            write_atomically(first.pdf, painter.rendered(first.graph, snippet.options, "pdf", for_print=True))
    except GradvizError as error:
        for snippet, result in users:
            result.problem = error.at(snippet.place)
    else:
        cache.store_picture(address, picture.pack())
        for _, result in users:
            result.picture = picture
