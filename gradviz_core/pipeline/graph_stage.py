"""The first stage of a build: a graph for every block, from the cache or from a run."""

import itertools
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..blocks.block import Block
from ..blocks.context import Context, PlannedBlock, former_addresses, plan
from ..blocks.sources import is_saved_graph, load_saved_graph, written_inputs
from ..cache.addresses import code_address
from ..cache.counted_code import Counted
from ..cache.definitions import name_definition
from ..cache.dependencies import Dependencies
from ..cache.entries import VERSION, BlockOutput, Entry
from ..cache.store import NO_ENTRY, Cache
from ..cache.used import Used, committed_form, private_input
from ..config.settings import Settings
from ..errors import GradvizError, Problem
from ..execution.reruns import Rerun
from ..execution.version import recording_version
from ..graph.packed import PackedGraph
from ..hashing import relative
from ..output.result import Result
from .picture_stage import PictureStage
from .scheduler import Scheduler
from .written_files import Outcome, WrittenFiles

if TYPE_CHECKING:
    from ..execution.client import Run


class GraphStage:
    def __init__(
        self, settings: Settings, cache: Cache, scheduler: Scheduler, drawing: PictureStage | None
    ) -> None:
        self._settings = settings
        self._cache = cache
        self._scheduler = scheduler
        self._drawing = drawing
        self._dependencies = Dependencies(settings, cache.key)
        self._version = recording_version()
        self._results: list[Result] = []
        self._code_addresses: dict[str, str] = {}  # by the address of the text
        self._texts = Counter[str]()  # how many have each of those
        self._clock = itertools.count(1)

    def run(self, blocks: Sequence[Block]) -> list[Result]:
        """Give a result for each block."""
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
        copies = []
        for context in contexts:
            for number, planned in enumerate(context.blocks):
                self._results[planned.index].number_in_entry = number
            if context.address in firsts:
                copies.append(context)
            else:
                firsts[context.address] = context
        self._code_addresses = {text: code_address(first, self._settings) for text, first in firsts.items()}
        self._texts = Counter(self._code_addresses.values())
        entries = self._obtain(list(firsts.values()))
        failed = []
        for copy in copies:
            if self._adopt(copy, entries.get(copy.address)):
                for planned, first in zip(copy.blocks, firsts[copy.address].blocks, strict=True):
                    result, original = self._results[planned.index], self._results[first.index]
                    result.ran_because, result.entry_address = original.ran_because, original.entry_address
            else:
                failed.append(copy)
        self._obtain(failed)
        return self._results

    def _load(self, block: Block, result: Result) -> None:
        try:
            result.problem = block.problem
            result.source = result.python = block.graph_source
            if not block.problem:
                result.packed = PackedGraph.of(load_saved_graph(block, self._settings.root))
        except GradvizError as error:
            result.problem = error.at(block.place)

    def _obtain(self, contexts: Sequence[Context]) -> dict[str, Entry | None]:
        stored = list(map(self._candidates, contexts))
        found = (entry for candidates in stored for entry in candidates.values() if isinstance(entry, Entry))
        written = {path for entry in found for path in entry.used.written}
        outcomes, misses = [], {}
        for context, candidates in zip(contexts, stored, strict=True):
            address, entry = self._first_valid(context, candidates, written)
            self._set_address(context, address)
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
        jobs = [
            (context.blocks[0].block.place, partial(self._run, context, misses[context.address]))
            for context in ordered
        ]
        outcomes += self._scheduler.run("running", jobs)
        outcomes.sort(key=lambda outcome: outcome.context.blocks[0].index)
        if written or any(outcome.touched for outcome in outcomes):
            self._settle(outcomes)
        made: set[str] = set()
        for outcome in outcomes:
            if outcome.start:
                made.update(outcome.touched, outcome.used.made)
        if made:
            self._dependencies.forget_files()
        for outcome in outcomes:
            if outcome.entry and outcome.is_writer and made:
                used = self._dependencies.with_theirs(outcome.used, made)
                if outcome.start or used is not outcome.used:
                    self._store(outcome.context, outcome.entry._replace(used=used))
        return {outcome.context.address: outcome.entry for outcome in outcomes}

    def _settle(self, outcomes: list[Outcome]) -> None:
        files = WrittenFiles(outcomes, self._settings, self._dependencies)
        never = self._settings.execute == "never"
        stale = list(files.stale()) if never else files.settle(self._run_alone)
        for number, reason in stale:
            outcome = outcomes[number]
            if never:
                self._refuse(outcome.context, reason)
            elif outcome.entry:
                self._fail(
                    outcome.context,
                    f"Blocks keep changing each other's files, so this one is never up to date "
                    f'({reason}). Give them the same "context", or each its own files.',
                    "Never up to date",
                )
            outcome.entry = None

    def _run_alone(self, context: Context, reason: str) -> Outcome:
        self._scheduler.pools.execution.unrepeatable.pop(context, None)
        first = self._results[context.blocks[0].index]
        if first.ran_because:
            first.log.append(Rerun.RACE.said(reason))
        job = context.blocks[0].block.place, partial(self._run, context, first.ran_because or reason)
        return self._scheduler.run("running again", [job])[0]

    def _candidates(self, context: Context) -> dict[str, Entry | str]:
        """Give what is stored for the context's code and for its very text, by address. It is never empty."""
        address = self._code_addresses[context.address]
        if self._settings.execute == "always":
            return {address: 'execute is "always"'}
        of_code = self._stored(context, address, ())
        if isinstance(of_code, Entry) and self._is_kept_apart(context, of_code.used):
            of_code = NO_ENTRY
        formers = former_addresses(context, self._settings) if of_code == NO_ENTRY else []
        candidates = {address: of_code, context.address: self._stored(context, context.address, formers)}
        return {own: entry for own, entry in candidates.items() if entry != NO_ENTRY} or {address: NO_ENTRY}

    def _is_kept_apart(self, context: Context, used: Used) -> bool:
        """Say whether it writes files, and only comments or layout tell it from another context of the site.

        Each may then find what the other has left, so they can't share an entry.
        """
        return bool(used.written or used.made) and self._texts[self._code_addresses[context.address]] > 1

    def _first_valid(
        self, context: Context, candidates: Mapping[str, Entry | str], written: Container[str]
    ) -> tuple[str, Entry | str]:
        """Adopt the first entry that holds, or say why the first does not. Give its address too."""
        misses = []
        for address, candidate in candidates.items():
            entry = candidate if isinstance(candidate, str) else self._cached(context, candidate, written)
            if isinstance(entry, Entry):
                return address, entry
            misses.append((address, entry))
        return misses[0]

    def _set_address(self, context: Context, address: str) -> None:
        for planned in context.blocks:
            self._results[planned.index].entry_address = address

    def _stored(self, context: Context, address: str, formers: Sequence[str]) -> Entry | str:
        """Give the entry at the address in today's format, or the reason why there is none."""
        entry = self._cache.entry(address)
        is_moved = False
        if isinstance(entry, str):
            found = map(self._cache.entry, formers)
            if former := next((former for former in found if isinstance(former, Entry)), None):
                used = former.used._replace(
                    sources=self._dependencies.sources(context)
                )  # its address had them
                entry, is_moved = former._replace(used=used), True
        if isinstance(entry, str):
            return entry
        if entry.version < VERSION and (is_moved or self._settings.execute == "never"):
            from ..cache.migration import migrated

            matches = self._dependencies.matches(context)
            entry = entry._replace(used=migrated(entry.used, self._settings.root, matches))
        if is_moved:  # so that it outlives a change of "timeout"
            self._cache.store_entry(address, entry)
        if self._settings.execute == "never":
            return entry
        if all_used := self._cache.all_used(address, entry):
            return entry._replace(used=all_used)
        if private := private_input(entry.used):
            return f"it read {private}, which a committed cache can't vouch for"
        return entry

    def _store(self, context: Context, entry: Entry) -> None:
        """Store it with what is private kept apart, and without code that the page does not show."""
        outputs = []
        for planned, output in zip(context.blocks, entry.outputs, strict=True):
            if output.source and not planned.block.options.include_source:
                output = output._replace(source="", definition=name_definition(output.source))
            outputs.append(output)
        used = committed_form(entry.used, self._dependencies.checkout)
        address = self._results[context.blocks[0].index].entry_address
        self._cache.store_entry(address, entry._replace(outputs=tuple(outputs), used=used), entry.used)

    def _cached(self, context: Context, entry: Entry, written: Container[str]) -> Entry | str:
        """Adopt the entry if it holds, or say why not. Files that blocks have written are checked later."""
        if entry.recorder != self._version and self._settings.execute != "never":
            return "another version of gradviz-docs recorded it"
        looked_at = entry.used.asked | entry.used.files
        unchecked = {path: digest for path, digest in looked_at.items() if path in written}
        if change := self._dependencies.change(context, entry.used, unchecked):
            return change
        outputs = list(entry.outputs)
        for number, (planned, output) in enumerate(zip(context.blocks, entry.outputs, strict=False)):
            if planned.block.options.include_source and (output.source or output.definition):
                source = self._dependencies.source_now(context, entry.used, output.source, output.definition)
                if source is None:
                    return "the code of its function can't be found without a run"
                outputs[number] = output._replace(source=source, definition="")
        entry = entry._replace(outputs=tuple(outputs))
        return entry if self._adopt(context, entry) else "its cache entry has no graph for it"

    def _adopt(self, context: Context, entry: Entry | None) -> bool:
        if not entry or len(entry.outputs) != len(context.blocks):
            return False
        for planned, output in zip(context.blocks, entry.outputs, strict=True):
            options = planned.block.options
            if not (output.graph or options.nofigs) or (options.include_source and output.definition):
                return False
        self._fill(context, entry.outputs, entry.used)
        return True

    def _fill(self, context: Context, outputs: Sequence[BlockOutput], used: Used) -> None:
        inputs = self._dependencies.patterns(context, used)
        for planned, output in zip(context.blocks, outputs, strict=True):
            result = self._results[planned.index]
            result.packed = output.graph
            self._show(planned, output.source)
            result.printed, result.remark = output.printed, output.remark
            result.inputs |= inputs
            result.written |= used.written.keys()

    def _show(self, planned: PlannedBlock, function_source: str = "") -> None:
        result = self._results[planned.index]
        result.source = planned.shown(function_source)
        if planned.block.options.include_source:
            result.python = planned.shown_python(function_source)

    def _refuse(self, context: Context, reason: str) -> None:
        message = (
            f'This block has to run, because {reason}, but execute is "never". Where PyTorch is installed, '
            f'run "{self._settings.command}" with the environment variable GRADVIZ_EXECUTE set to "auto". '
            "Then commit or restore the cache folder."
        )
        self._fail(context, message, "Not in the cache")
        for planned in context.blocks:
            self._results[planned.index].is_outdated = True

    def _fail(self, context: Context, message: str, kind: str) -> None:
        for planned in context.blocks:
            self._results[planned.index].problem = Problem(planned.block.place, message, kind=kind)
            self._results[planned.index].packed = None
            self._show(planned)

    def _run(self, context: Context, reason: str) -> Outcome:
        client = self._scheduler.pools.execution
        start = next(self._clock)
        run, used = client.unrepeatable.pop(context, (None, None))
        if not run or not used or self._dependencies.change(context, used._replace(untracked={})):
            depends = self._dependencies.matches(context)
            run = client.run(context, self._settings)
            counted = Counted()  # A failure names lines, which a comment can shift.
            if not run.problems:
                counted = self._dependencies.counted(context, run.usage_log, _outputs_of(context, run))
            used = self._dependencies.record(context, depends, run.usage_log, counted.rows)
            if not run.problems:
                is_by_text = counted.has_own_text or self._is_kept_apart(context, used)
                address = context.address if is_by_text else self._code_addresses[context.address]
                self._set_address(context, address)
        if run.problems and run.usage_log.written:
            client.unrepeatable[context] = run, used
        outputs = _outputs_of(context, run)
        entry = Entry(self._version, outputs, used)
        self._fill(context, outputs, entry.used)
        first = self._results[context.blocks[0].index]
        first.log += run.log
        first.written |= used.made.keys()
        for planned in context.blocks:
            self._results[planned.index].problem = run.problems.get(planned.index)
            self._results[planned.index].ran_because = reason
            if self._drawing:
                self._drawing.begin(planned.block, self._results[planned.index])
        missing, touched, appended = (
            {relative(path, self._settings.root) for path in paths}
            for paths in (run.usage_log.missing, run.usage_log.written, run.usage_log.appended)
        )
        is_sound = run.has_ended and not run.problems
        # A writer's entry waits: it may have taken another context's writing for its own.
        if is_sound and not touched:
            self._store(context, entry)
        end = next(self._clock)
        return Outcome(context, used, entry if is_sound else None, start, end, missing, touched, appended)


def _outputs_of(context: Context, run: "Run") -> tuple[BlockOutput, ...]:
    return tuple(run.outputs.get(planned.index, BlockOutput(None)) for planned in context.blocks)
