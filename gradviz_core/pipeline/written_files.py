"""Contexts that read a file which another context writes.

Nobody knows who reads what until the code has run. So all contexts first run at once, and then those that saw
the wrong contents run again, one at a time, until none is left. The right contents are those of the nearest
writer before the reader, or else of the first after it. They are known from the writer's cache entry, so the
file itself is needed only when a reader has to run.

A context that writes files itself is spared where it can be: what a later context writes is its input only if
it opens that file. Otherwise, blocks that each add a checkpoint to one folder and list it would never end.
"""

import fnmatch
import glob
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from ..blocks.context import Context
from ..blocks.sources import written_inputs
from ..cache.dependencies import Dependencies
from ..cache.entries import Entry
from ..cache.used import Used
from ..config.settings import Settings


@dataclass(eq=False)
class Outcome:
    """A context's latest run, or its cache entry. Paths start from the docs root."""

    context: Context
    used: Used
    entry: Entry | None  # None: it failed
    start: int = 0  # these two count the starts and ends of the build's runs. 0: it did not run
    end: int = 0
    missing: Collection[str] = ()  # what it passed to a call, and was not there
    touched: Collection[str] = ()  # what it wrote, with the files that it deleted again
    appended: Collection[str] = ()  # those of them that it only added to, as to a log

    @property
    def is_writer(self) -> bool:
        return self.entry is not None and bool(self.touched or self.used.written or self.used.made)

    def may_have_updated(self, path: str) -> bool:
        """Say whether native code changed the file, so that nobody can tell whether it read it first."""
        return path in self.used.written and self.used.files.get(path) == self.used.written[path]


class WrittenFiles:
    def __init__(self, outcomes: list[Outcome], settings: Settings, dependencies: Dependencies) -> None:
        """Find the writers and the races among the ``outcomes``.

        Those are in page order, and are kept up to date.
        """
        self._outcomes = outcomes
        self._settings = settings
        self._dependencies = dependencies
        self._writers: dict[str, list[int]] = {}
        self._index_writers()
        self._raced = {number: path for number in range(len(outcomes)) for path in self._races(number)}

    def stale(self) -> Iterator[tuple[int, str]]:
        """Give each context that has to run, and why. Any runs meanwhile are taken into account."""
        for number in range(len(self._outcomes)):
            if reason := self._change(number):
                yield number, reason

    def settle(self, run: Callable[[Context, str], Outcome]) -> list[tuple[int, str]]:
        """Run the stale contexts until none is left, and give what is still stale in the end.

        That happens where two contexts keep changing each other's files.
        """
        rounds = 0
        # A context that failed for lack of a file may turn out to be a writer too, so the count can grow.
        while rounds <= sum(bool(outcome.touched or outcome.used.written) for outcome in self._outcomes):
            rounds += 1
            has_run = False
            for number, reason in self.stale():
                self._run(number, reason, run, ())
                has_run = True
            if not has_run:
                return []
        return list(self.stale())

    def _run(
        self, number: int, reason: str, run: Callable[[Context, str], Outcome], waiting: Sequence[int]
    ) -> None:
        for path in self._inputs(number):
            writer = self._writer(number, path)
            if writer is not None and writer not in waiting and not self._is_on_disk(writer, path):
                self._run(writer, f"another block needs its {path}", run, (*waiting, number))
        if not waiting and not self._change(number):  # what it had read was right after all
            return
        self._raced.pop(number, None)
        self._outcomes[number] = run(self._outcomes[number].context, reason)
        self._index_writers()

    def _index_writers(self) -> None:
        self._dependencies.forget_files()
        self._writers = {}
        for number, outcome in enumerate(self._outcomes):
            for path in outcome.used.written:
                self._writers.setdefault(path, []).append(number)

    def _writer(self, reader: int, path: str) -> int | None:
        writers = self._writers.get(path, [])
        earlier = [number for number in writers if number < reader]
        later = [number for number in writers if number > reader]
        # A failed reader may have made the file by looking for it, as sqlite3 does.
        if earlier or (reader in writers and self._outcomes[reader].entry):
            return max(earlier, default=None)
        return min(later, default=None)

    def _is_on_disk(self, writer: int, path: str) -> bool:
        return self._dependencies.is_as_left(path, self._outcomes[writer].used)

    def _inputs(self, number: int) -> list[str]:
        """Give the files of other contexts that it read, looked for, imported or listed."""
        outcome, root = self._outcomes[number], self._settings.root
        patterns = self._dependencies.patterns(outcome.context, outcome.used)
        patterns.update(*(written_inputs(planned.block, root) for planned in outcome.context.blocks))
        globs = [
            os.path.normpath(pattern).replace(f"**{os.sep}", "*")
            for pattern in patterns
            if "*" in pattern or "?" in pattern
        ]

        def is_input(path: str) -> bool:
            full = os.path.normpath(root / path)
            if outcome.is_writer and path not in outcome.used.files and min(self._writers[path]) >= number:
                return False
            if path in outcome.missing or path in outcome.used.files or glob.escape(full) in patterns:
                return True
            if path in outcome.used.written:
                return False
            return any(fnmatch.fnmatch(full, pattern) for pattern in globs)

        return [path for path, writers in self._writers.items() if writers != [number] and is_input(path)]

    def _races(self, number: int) -> Iterator[str]:
        """Give the files that it used while another context was writing them."""
        outcome = self._outcomes[number]
        if not outcome.start:
            return
        used = {*self._inputs(number), *outcome.touched} - set(outcome.appended)
        for other in self._outcomes:
            if other is not outcome and other.start < outcome.end and outcome.start < other.end:
                yield from used.intersection(other.touched)
        if not outcome.entry:
            yield from filter(outcome.may_have_updated, self._inputs(number))

    def _change(self, number: int) -> str | None:
        outcome = self._outcomes[number]
        if number in self._raced:
            return f"another block was writing {self._raced[number]}"
        expected = {}
        inputs = self._inputs(number)
        for path in inputs:
            if (writer := self._writer(number, path)) is None:
                continue
            if outcome.may_have_updated(path):
                theirs = self._outcomes[writer]
                if outcome.entry and (outcome.end or theirs.end) and not 0 < theirs.end < outcome.start:
                    return f"another block writes {path} before it"
            elif path in outcome.used.files or path in outcome.used.asked:
                expected[path] = self._outcomes[writer].used.written[path]
            elif outcome.start and (path in outcome.missing or not self._dependencies.hash_of(path)):
                return f"another block writes {path}"
        for path in outcome.used.written:
            if self._was_replaced(number, path):
                return f"{path} changed"
            # It is the first to write the file, so what the others leave there is no input of its own.
            is_theirs = self._is_as_written(path) or outcome.may_have_updated(path)
            if path in outcome.used.files and (outcome.start or is_theirs):
                expected.setdefault(path, outcome.used.files[path])
        if outcome.start and not inputs:
            return None
        used = outcome.used._replace(untracked={})  # that is a reason for one run in each build
        # Its listings held when the build began, or when it ran. Only an earlier block can outdate them.
        earlier = self._outcomes[:number]
        if outcome.is_writer and not any(self._came_late(other, outcome, inputs) for other in earlier):
            asked = {path: kind for path, kind in used.asked.items() if path in expected}
            used = used._replace(listings={}, asked=asked)
        return self._dependencies.change(outcome.context, used, expected)

    def _came_late(self, writer: Outcome, reader: Outcome, inputs: Sequence[str]) -> bool:
        return writer.end > reader.start and any(path in writer.touched for path in inputs)

    def _was_replaced(self, writer: int, path: str) -> bool:
        """Say whether something else, such as the author, has replaced a file that the context wrote.

        The writer may leave such a file alone, and then readers must see it.
        """
        is_read = any(path in outcome.used.files or path in outcome.used.kept for outcome in self._outcomes)
        if not is_read or self._outcomes[writer].start or self._settings.execute == "never":
            return False
        return self._dependencies.hash_of(path) is not None and not self._is_as_written(path)

    def _is_as_written(self, path: str) -> bool:
        return any(self._is_on_disk(writer, path) for writer in self._writers[path])
