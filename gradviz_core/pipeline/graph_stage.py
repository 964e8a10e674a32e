"""The first stage of a build: a graph for every block, from the cache or from a run."""

import itertools
from collections.abc import Container, Sequence
from functools import partial

from ..blocks.block import Block
from ..blocks.context import Context, former_address, plan
from ..blocks.sources import is_saved_graph, load_saved_graph, written_inputs
from ..cache.dependencies import Dependencies, Used
from ..cache.store import BlockOutput, Cache, Entry
from ..config.settings import Settings
from ..errors import GradvizError, Problem
from ..graph.packed import PackedGraph
from ..hashing import hash_own_code, relative
from ..output.result import Result
from .picture_stage import PictureStage
from .scheduler import Scheduler
from .written_files import Outcome, WrittenFiles


class GraphStage:
    def __init__(
        self, settings: Settings, cache: Cache, scheduler: Scheduler, drawing: PictureStage | None
    ) -> None:
        self._settings, self._cache, self._scheduler, self._drawing = settings, cache, scheduler, drawing
        self._dependencies = Dependencies(settings)
        self._version = hash_own_code(
            ["blocks", "cache", "config", "execution", "graph", "recording", "torchviz"]
        )
        self._results: list[Result] = []
        self._clock = itertools.count(1)

    def run(self, blocks: Sequence[Block]) -> tuple[list[Result], list[str]]:
        """Gives a result for each block, and the addresses of the cache entries behind them."""
        self._results = [Result(inputs=written_inputs(block, self._settings.root)) for block in blocks]
        code = []
        for index, block in enumerate(blocks):
            if is_saved_graph(block):
                self._load(block, self._results[index])
            else:
                code.append((index, block))
        contexts, problems = plan(code, self._settings)
        for index, problem in problems.items():
            self._results[index].problem = problem

        # Equal contexts run once, unless they fail: then each needs the failure at its own lines.
        firsts: dict[str, Context] = {}
        copies = [
            context for context in contexts if firsts.setdefault(context.address, context) is not context
        ]
        entries = self._obtain(list(firsts.values()))
        failed = []
        for copy in copies:
            if self._adopt(copy, entries.get(copy.address)):
                for planned, first in zip(copy.blocks, firsts[copy.address].blocks, strict=True):
                    self._results[planned.index].ran_because = self._results[first.index].ran_because
            else:
                failed.append(copy)
        self._obtain(failed)
        return self._results, list(firsts)

    def _load(self, block: Block, result: Result) -> None:
        try:
            result.problem, result.source = block.problem, block.graph_source
            if not block.problem:
                result.packed = PackedGraph.of(load_saved_graph(block, self._settings.root))
        except GradvizError as error:
            result.problem = error.at(block.place)

    def _obtain(self, contexts: Sequence[Context]) -> dict[str, Entry | None]:
        always = self._settings.execute == "always"
        stored = ['execute is "always"' if always else self._stored(context) for context in contexts]
        written = {path for entry in stored if isinstance(entry, Entry) for path in entry.used.written}
        outcomes, misses = [], {}
        for context, found in zip(contexts, stored, strict=True):
            entry = found if isinstance(found, str) else self._cached(context, found, written)
            if isinstance(entry, Entry):
                outcomes.append(Outcome(context, entry.used, entry))
            elif self._settings.execute == "never":
                self._refuse(context, entry)
            else:
                misses[context.address] = entry
        ordered = [context for context in contexts if context.address in misses]
        if misses:
            ordered = self._scheduler.pools.execution.prepare(ordered, self._settings)
            if self._drawing:  # only now, so that torch has a core to itself while it loads
                self._scheduler.aside(self._scheduler.pools.renderers.preload)
        jobs = [(one.blocks[0].block.place, partial(self._run, one, misses[one.address])) for one in ordered]
        outcomes += self._scheduler.run("running", jobs)
        outcomes.sort(key=lambda outcome: outcome.context.blocks[0].index)
        if written or any(outcome.touched for outcome in outcomes):
            self._settle(outcomes)
        for outcome in outcomes:
            if outcome.touched and outcome.entry:
                self._cache.store_entry(outcome.context.address, outcome.entry)
        return {outcome.context.address: outcome.entry for outcome in outcomes}

    def _settle(self, outcomes: list[Outcome]) -> None:
        files = WrittenFiles(outcomes, self._settings, self._dependencies)
        never = self._settings.execute == "never"
        for number, reason in list(files.stale()) if never else files.settle(self._run_alone):
            outcome = outcomes[number]
            if never:
                self._refuse(outcome.context, reason)
            elif outcome.entry:
                self._fail(
                    outcome.context,
                    f"Blocks keep changing each other's files, so this one is never up to date "
                    f'({reason}). Give them the same "context", or each its own files.',
                )
            outcome.entry = None

    def _run_alone(self, context: Context, reason: str) -> Outcome:
        self._scheduler.pools.execution.unrepeatable.pop(context, None)
        reason = self._results[context.blocks[0].index].ran_because or reason
        job = context.blocks[0].block.place, partial(self._run, context, reason)
        return self._scheduler.run("running again", [job])[0]

    def _stored(self, context: Context) -> Entry | str:
        """An entry at the context's former address is copied, so that it outlives a change of "timeout"."""
        entry = self._cache.entry(context.address)
        if (
            isinstance(entry, Entry)
            or (address := former_address(context, self._settings)) == context.address
        ):
            return entry
        if isinstance(former := self._cache.entry(address), str):
            return entry
        self._cache.store_entry(context.address, former)
        return former

    def _cached(self, context: Context, entry: Entry, written: Container[str]) -> Entry | str:
        """Adopt the entry if it holds, or say why not. Files that blocks have written are checked later."""
        if entry.recorder != self._version and self._settings.execute != "never":
            return "another version of gradviz-docs recorded it"
        unchecked = {path: digest for path, digest in entry.used.files.items() if path in written}
        if change := self._dependencies.change(context, entry.used, unchecked):
            return change
        outputs = []
        for output in entry.outputs:
            source = self._dependencies.source_now(context, entry.used, output.source)
            if source is None:
                return "its function's docstring may have changed"
            outputs.append(output._replace(source=source))
        entry = entry._replace(outputs=tuple(outputs))
        return entry if self._adopt(context, entry) else "its cache entry has no graph for it"

    def _adopt(self, context: Context, entry: Entry | None) -> bool:
        if not entry or len(entry.outputs) != len(context.blocks):
            return False
        pairs = zip(context.blocks, entry.outputs, strict=True)
        if not all(output.graph or planned.block.options.nofigs for planned, output in pairs):
            return False
        self._fill(context, entry.outputs, entry.used)
        return True

    def _fill(self, context: Context, outputs: Sequence[BlockOutput], used: Used) -> None:
        inputs = self._dependencies.patterns(context, used)
        for planned, output in zip(context.blocks, outputs, strict=True):
            result = self._results[planned.index]
            result.packed, result.source = output.graph, planned.shown(output.source)
            result.printed, result.remark = output.printed, output.remark
            result.inputs |= inputs

    def _refuse(self, context: Context, reason: str) -> None:
        message = (
            f'This block has to run, because {reason}, but execute is "never". Where PyTorch is installed, '
            f'run "{self._settings.command}" with the environment variable GRADVIZ_EXECUTE set to "auto". '
            "Then commit or restore the cache folder."
        )
        self._fail(context, message)

    def _fail(self, context: Context, message: str) -> None:
        for planned in context.blocks:
            self._results[planned.index].problem = Problem(planned.block.place, message)
            self._results[planned.index].packed = None
            self._results[planned.index].source = planned.shown()

    def _run(self, context: Context, reason: str) -> Outcome:
        client, start = self._scheduler.pools.execution, next(self._clock)
        run, used = client.unrepeatable.pop(context, (None, None))
        if not run or not used or self._dependencies.change(context, used):
            depends = self._dependencies.matches(context)
            run = client.run(context, self._settings)
            used = self._dependencies.record(context, depends, run.usage_log)
        if run.problems and run.usage_log.written:
            client.unrepeatable[context] = run, used
        if not run.problems:  # a failure names lines, which a docstring can shift
            used = used._replace(code=self._dependencies.code_hashes(context, run.usage_log))
        outputs = tuple(run.outputs.get(planned.index, BlockOutput(None)) for planned in context.blocks)
        entry = Entry(self._version, outputs, used)
        self._fill(context, outputs, entry.used)
        for planned in context.blocks:
            self._results[planned.index].problem = run.problems.get(planned.index)
            self._results[planned.index].ran_because = reason
            if self._drawing:
                self._drawing.begin(planned.block, self._results[planned.index])
        missing, touched = (
            {relative(path, self._settings.root) for path in paths}
            for paths in (run.usage_log.missing, run.usage_log.written)
        )
        # A writer's entry waits: it may have taken another context's writing for its own.
        if not run.problems and not touched:
            self._cache.store_entry(context.address, entry)
        return Outcome(
            context, used, None if run.problems else entry, start, next(self._clock), missing, touched
        )
