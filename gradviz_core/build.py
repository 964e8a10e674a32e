"""Snippets in, pictures and problems out: the one door that hosts and the command line use."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import NamedTuple

from .cache import Cache
from .context import code_as_written
from .painting import Painting
from .problem import Place, Problem
from .recording import Recorder
from .result import Result
from .settings import Settings
from .snippet import Snippet
from .workers import Progress, Scheduler, Workers

__all__ = ["Report", "Result", "Workers", "build", "code_as_written", "summary"]


class Report(NamedTuple):
    results: list[Result]
    warnings: list[Problem]  # those that cost no picture

    @property
    def summary(self) -> str:
        return summary(self.results)


def summary(results: Iterable[Result]) -> str:
    counts = Counter("failed" if r.problem else "ran" if r.ran_because else "cached" for r in results)
    return f"{counts['ran']} ran, {counts['cached']} from the cache, {counts['failed']} failed"


def build(
    snippets: Sequence[Snippet],
    settings: Settings,
    progress: Progress = lambda steps, title, count: steps,
    *,
    pictures: bool = True,
    pdfs: Path | None = None,
    workers: Workers | None = None,
    part: str = "",
) -> Report:
    """Give each snippet, in page order, its graph and picture, from the cache wherever that holds.

    ``pdfs`` is a folder for the pictures as PDF. ``workers`` stay warm for the caller's next build. ``part``
    tells this batch from others of the same docs root, so that it does not replace their records of use.
    """
    cache = Cache(settings.cache_dir)
    with (
        nullcontext(workers) if workers else closing(Workers()) as running,
        Scheduler(running, settings, progress) as scheduler,
    ):
        painting = Painting(cache, scheduler, pdfs) if pictures else None
        results, runs = Recorder(settings, cache, scheduler, painting).record(snippets)
        if painting:
            cache.store_usage(settings.root, part, runs, painting.finish(snippets, results))

    warnings = [Problem(s.place, r.warning) for s, r in zip(snippets, results, strict=True) if r.warning]
    if error := cache.write_error:
        message = (
            f"The cache can't be written ({error.strerror}), so these graphs will be made again on the next "
            'build. Make room, or point the "cache_dir" setting at a folder that can be written.'
        )
        warnings.append(Problem(Place(str(settings.cache_dir)), message))
    return Report(results, warnings)
