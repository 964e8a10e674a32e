"""The first stage of a build: a graph for every snippet, from the cache or from a run."""

from collections.abc import Sequence
from functools import partial

from .cache import Cache, Entry, Recording
from .context import Context, plan
from .dependencies import Dependencies, Used
from .forecast import needs_compiler
from .hashing import hash_own_code
from .packed_graph import PackedGraph
from .painting import Painting
from .problem import GradvizError, Problem
from .result import Result
from .settings import Settings
from .snippet import Snippet
from .sources import is_saved_graph, load_saved_graph, written_inputs
from .workers import Scheduler


class Recorder:
    def __init__(
        self, settings: Settings, cache: Cache, scheduler: Scheduler, painting: Painting | None
    ) -> None:
        self._settings = settings
        self._cache = cache
        self._scheduler = scheduler
        self._painting = painting
        self._dependencies = Dependencies(settings)
        self._version = hash_own_code(
            ["worker/*.py", "torchviz_*.py", "dot_syntax.py", "pasted.py", "docstrings.py"]
        )
        self._results: list[Result] = []

    def record(self, snippets: Sequence[Snippet]) -> tuple[list[Result], list[str]]:
        """Gives a result for each snippet, and the addresses of the runs behind them."""
        self._results = [Result(inputs=written_inputs(snippet, self._settings.root)) for snippet in snippets]
        code = []
        for index, snippet in enumerate(snippets):
            if is_saved_graph(snippet):
                self._load(snippet, self._results[index])
            else:
                code.append((index, snippet))
        contexts, problems = plan(code, self._settings)
        for index, problem in problems.items():
            self._results[index].problem = problem

        # Equal contexts run once, unless they fail: then each needs the failure at its own lines.
        firsts: dict[str, Context] = {}
        twins = [
            context for context in contexts if firsts.setdefault(context.address, context) is not context
        ]
        entries = self._obtain(list(firsts.values()))
        unadopted = []
        for twin in twins:
            if self._adopt(twin, entries.get(twin.address)):
                for block, first in zip(twin.blocks, firsts[twin.address].blocks, strict=True):
                    self._results[block.index].ran_because = self._results[first.index].ran_because
            else:
                unadopted.append(twin)
        self._obtain(unadopted)
        return self._results, list(firsts)

    def _load(self, snippet: Snippet, result: Result) -> None:
        try:
            result.problem = snippet.problem
            if not snippet.problem:
                result.packed = PackedGraph.of(load_saved_graph(snippet, self._settings.root))
        except GradvizError as error:
            result.problem = error.at(snippet.place)

    def _obtain(self, contexts: Sequence[Context]) -> dict[str, Entry | None]:
        entries: dict[str, Entry | None] = {}
        misses = []
        for context in contexts:
            entry = self._look_up(context)
            if isinstance(entry, Entry):
                entries[context.address] = entry
            elif self._settings.execute == "never":
                self._refuse(context, entry)
            else:
                misses.append((context, entry))
        if misses:
            self._scheduler.runner.warm_up([context for context, _ in misses], self._settings)
            # These go last, since their server takes longer to load.
            misses.sort(key=lambda miss: needs_compiler(miss[0], self._settings))
        if misses and self._painting:
            self._scheduler.aside(self._scheduler.painters.warm_up)
        jobs = [(c.blocks[0].snippet.place, partial(self._run, c, reason)) for c, reason in misses]
        for (context, _), made in zip(misses, self._scheduler.run("running", jobs), strict=True):
            entries[context.address] = made
        return entries

    def _look_up(self, context: Context) -> Entry | str:
        """Adopt the context's entry if it holds. Otherwise say why not."""
        if self._settings.execute == "always":
            return 'execute is "always"'
        entry = self._cache.entry(context.address)
        if isinstance(entry, str):
            return entry
        if entry.recorder != self._version and self._settings.execute != "never":
            return "another version of gradviz-docs recorded it"
        if change := self._dependencies.change(context, entry.used):
            return change
        recordings = []
        for recording in entry.recordings:
            source = self._dependencies.source_now(context, entry.used, recording.source)
            if source is None:
                return "its function's docstring may have changed"
            recordings.append(recording._replace(source=source))
        entry = entry._replace(recordings=tuple(recordings))
        return entry if self._adopt(context, entry) else "its cache entry has no graph for it"

    def _adopt(self, context: Context, entry: Entry | None) -> bool:
        if not entry or len(entry.recordings) != len(context.blocks):
            return False
        pairs = zip(context.blocks, entry.recordings, strict=True)
        if not all(recording.graph or block.snippet.options.nofigs for block, recording in pairs):
            return False
        self._fill(context, entry.recordings, entry.used)
        return True

    def _fill(self, context: Context, recordings: Sequence[Recording], used: Used) -> None:
        inputs = self._dependencies.patterns(context, used)
        for block, recording in zip(context.blocks, recordings, strict=True):
            result = self._results[block.index]
            result.packed, result.source = recording.graph, block.shown(recording.source)
            result.inputs |= inputs

    def _refuse(self, context: Context, reason: str) -> None:
        message = (
            f'This block has to run, because {reason}, but execute is "never". Where PyTorch is installed, '
            f'run "GRADVIZ_EXECUTE=auto {self._settings.command}", then commit or restore the cache folder.'
        )
        for block in context.blocks:
            self._results[block.index].problem = Problem(block.snippet.place, message)
            self._results[block.index].source = block.shown()

    def _run(self, context: Context, reason: str) -> Entry | None:
        runner = self._scheduler.runner
        run, used = runner.unrepeatable.pop(context, (None, None))
        if not run or not used or self._dependencies.change(context, used):
            depends = self._dependencies.matches(context)
            run = runner.run(context, self._settings)
            used = self._dependencies.record(context, depends, run.journal)
        if run.problems and run.journal.wrote:
            runner.unrepeatable[context] = run, used
        if not run.problems:  # a failure names lines, which a docstring can shift
            used = used._replace(code=self._dependencies.code_hashes(context, run.journal))
        recordings = tuple(run.recordings.get(block.index, Recording(None)) for block in context.blocks)
        entry = Entry(self._version, recordings, used)
        self._fill(context, recordings, entry.used)
        for block in context.blocks:
            self._results[block.index].problem = run.problems.get(block.index)
            self._results[block.index].ran_because = reason
            if self._painting:
                self._painting.begin(block.snippet, self._results[block.index])
        if run.problems:
            return None
        self._cache.store_entry(context.address, entry)
        return entry
