"""Blocks in, pictures and problems out: the one door that hosts and the command line use."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import NamedTuple

from ..blocks.block import Block
from ..blocks.context import code_as_written
from ..cache.store import Cache
from ..config.settings import Settings
from ..errors import GradvizError, Place, Problem
from ..output.result import Result
from .figure_records import SiteRecords
from .graph_stage import GraphStage
from .picture_stage import PictureStage
from .scheduler import Progress, Scheduler
from .worker_pools import WorkerPools

__all__ = ["Report", "Result", "WorkerPools", "build", "code_as_written", "summary"]


class Report(NamedTuple):
    results: list[Result]
    warnings: list[Problem]  # those that cost no picture
    remarks: Sequence[Problem] = ()  # for the log. They fail no build.

    @property
    def summary(self) -> str:
        return summary(self.results)


def summary(results: Iterable[Result]) -> str:
    counts = Counter[str]()
    for result in results:
        if result.problem:
            counts["failed"] += 1
        elif result.ran_because:
            counts["ran"] += 1
        else:
            counts["cached"] += 1
    return f"{counts['ran']} ran, {counts['cached']} from the cache, {counts['failed']} failed"


def build(
    blocks: Sequence[Block],
    settings: Settings,
    progress: Progress = lambda labels, title, count: labels,
    *,
    pictures: bool = True,
    pdfs: Path | None = None,
    workers: WorkerPools | None = None,
    part: str = "",
) -> Report:
    """Give each block, in page order, its graph and picture, from the cache wherever that is valid.

    ``pdfs`` is a folder for the pictures as PDF. ``workers`` stay loaded for the caller's next build.
    ``part`` tells this batch from others of the same docs root, so that it keeps their records of use.
    """
    cache = Cache(settings.cache_dir)
    with (
        nullcontext(workers) if workers else closing(WorkerPools()) as pools,
        Scheduler(pools, settings, progress) as scheduler,
    ):
        drawing = PictureStage(cache, scheduler, pdfs) if pictures else None
        results = GraphStage(settings, cache, scheduler, drawing).run(blocks)
        if drawing:
            records = SiteRecords(cache, settings.root, part)
            records.recall_outdated(blocks, results)
            drawing.finish(blocks, results)
            records.store(blocks, results)

    pairs = list(zip(blocks, results, strict=True))
    for block, result in pairs:
        if block.options.expect and block.options.nofigs and not result.problem:
            result.problem = _false_claims(block, result)
        if block.options.table and "table" in block.written and not (result.packed or result.problem):
            message = '"table" needs a graph, and this block has none. End it with a tensor.'
            result.problem = Problem(block.place, message)
    warnings = [Problem(block.place, result.warning) for block, result in pairs if result.warning]
    if error := cache.write_error:
        message = (
            f"The cache can't be written ({error.strerror}), so these graphs will be made again on the next "
            'build. Make room, or point the "cache_dir" setting at a folder that can be written.'
        )
        warnings.append(Problem(Place(str(settings.cache_dir)), message))
    remarks = [
        Problem(block.place, text) for block, result in pairs for text in (result.remark, *result.log) if text
    ]
    return Report(results, warnings, remarks)


def _false_claims(block: Block, result: Result) -> Problem | None:
    """Check the claims of a block with no picture. Those of any other are checked as it is drawn."""
    from ..graph import claims

    try:
        if not result.graph:
            raise GradvizError('"expect" needs a graph, and this block has none. End it with a tensor.')
        claims.check(result.graph, block.options.expect, block.options.aliases)
    except GradvizError as error:
        return error.at(block.place)
    return None
