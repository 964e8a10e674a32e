"""Having a worker run a context, and putting its failures at the author's own lines."""

import os
import re
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..blocks.block import Block
from ..blocks.context import Context, PlannedBlock, skipped
from ..blocks.sources import CodePart
from ..cache.checkout import top_of
from ..cache.store import BlockOutput
from ..cache.usage_log import UsageLog, empty_usage_log, read_usage_log
from ..cache.used import Used
from ..config.settings import Settings
from ..distributions import released_paths
from ..errors import Place, Problem
from ..graph.packed import PackedGraph
from ..processes.pool import Pool
from ..processes.worker import SECONDS_TO_END, Worker, WorkerDiedError
from .interpreter.printed import COLOURS
from .reruns import Rerun
from .sharing.documented_packages import DocumentedPackages
from .sharing.preload import COMPILER, implicit_imports
from .sharing.shared_libraries import SharedLibraries
from .sharing.sure_imports import sure_imports
from .workers import START_SECONDS, ForkedWorkers, Preloads, SpawnedWorkers

_SETUP = "<setup>"
_IN_ANOTHER_FOLDER = (
    "A library that was loaded once for several blocks went back to the folder that it was loaded in. The "
    'code had written a file by then, so it is not run again. Put os.chdir(".") on a line before the import, '
    "so that this block loads the library itself."
)


class Run(NamedTuple):
    outputs: dict[int, BlockOutput]  # both by Block.index
    problems: dict[int, Problem]
    usage_log: UsageLog
    log: list[str]  # remarks for the build's log
    has_ended: bool  # as a script does, so that its usage log is complete


class _Attempt(NamedTuple):
    replies: list[Any]  # one for each block up to the first that fails
    ending: dict[str, Any] | None  # the worker's last reply, if it came
    worker: Worker
    may_be_unfair: bool  # it failed in a worker that an earlier context had used
    usage_log: UsageLog


class ExecutionClient:
    def __init__(self, import_path: Sequence[str], *, spawn: bool = False) -> None:
        self._import_path = import_path
        pool = Pool(f"{__package__}.worker.server", import_path, spawn=spawn)
        self._workers = ForkedWorkers(pool) if pool.forks else SpawnedWorkers(pool)
        self._libraries = SharedLibraries(self._workers, import_path)
        self._packages = DocumentedPackages(self._workers, import_path)
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._lock = threading.Lock()
        self._released: dict[str, list[str]] | None = None
        self._imports: dict[str, tuple[str, ...]] = {}  # by the context's address, for this build
        # Failed runs that wrote files. Under a live server each repeat would set off the next rebuild.
        self.unrepeatable: dict[Context, tuple[Run, Used]] = {}

    def close(self) -> None:
        self._workers.close()
        if self._scratch:
            self._scratch.cleanup()

    def start(self, count: int) -> None:
        """Start loading torch, for so many contexts at once."""
        self._workers.start(count)

    def prepare(self, contexts: Sequence[Context], settings: Settings) -> list[Context]:
        """Start loading what these contexts need. Gives them in the best order to run."""
        self.start(min(settings.jobs, len(contexts)))
        self._imports = imports = {
            context.address: self._imports_of(context, settings) for context in contexts
        }
        self._libraries.expect(imports)
        self._packages.expect(contexts)
        libraries = {address: _libraries_in(names) for address, names in imports.items()}
        # Those that need only torch come first, in page order. Among the others, the alike follow each other.
        keys = {address: names and [*names, "", *imports[address]] for address, names in libraries.items()}
        ordered = sorted(contexts, key=lambda context: keys[context.address])
        if self._workers.pool.forks and ordered and libraries[ordered[-1].address]:
            threading.Thread(target=self._preloads, args=(ordered[-1], settings), daemon=True).start()
        return ordered

    def keep_warm(self, contexts: Sequence[Context], settings: Settings) -> None:
        """For a live server, where any one of these contexts may be the next to run."""
        if self._workers.pool.forks:
            self._libraries.least_contexts = 1
            self._libraries.expect(
                {context.address: self._imports_of(context, settings) for context in contexts}
            )
            for context in contexts:
                self._preloads(context, settings)

    def _imports_of(self, context: Context, settings: Settings) -> tuple[str, ...]:
        sure = sure_imports(context, settings.setup, self._import_path, self._tracking(settings)["released"])
        return (*sure, *implicit_imports(context, settings))

    def _tracking(self, settings: Settings) -> dict[str, Any]:
        """What a worker needs to know to tell the author's files from the others."""
        with self._lock:
            if self._released is None:
                self._released = released_paths(self._import_path)
            if not self._scratch:
                self._scratch = tempfile.TemporaryDirectory(prefix="gradviz-", ignore_cleanup_errors=True)
                os.mkdir(os.path.join(self._scratch.name, "empty"))
            scratch = os.path.realpath(self._scratch.name)
            folders = {
                "root": str(settings.root),
                "checkout": str(top_of(settings.root)),
                "scratch": scratch,
                "stand_in": os.path.join(scratch, "empty"),
            }
            return {**folders, "released": self._released}

    def _preloads(self, context: Context, settings: Settings) -> Preloads:
        if (imports := self._imports.get(context.address)) is None:
            imports = self._imports_of(context, settings)
        first = context.blocks[0].block
        folders = {str(part.folder) for planned in context.blocks for part in planned.parts} | {
            str(first.folder)
        }
        return self._libraries.preloads_for(imports, folders, self._tracking(settings), first.options.timeout)

    def run(self, context: Context, settings: Settings) -> Run:
        preloads = self._preloads(context, settings)
        preloads = self._packages.preloads_for(context, settings.setup, preloads, self._tracking(settings))
        script, log = _Script(context, settings), []
        request = script.request | self._tracking(settings) | {"fork": self._workers.pool.forks}
        attempt = self._attempt(preloads, request, context.blocks, unused=False)
        if attempt.usage_log.unshared and not attempt.usage_log.has_effects:
            log.append(Rerun.SHARED_LIBRARY.said())
            attempt = self._attempt((), request, context.blocks, unused=True)
        elif attempt.may_be_unfair and not attempt.usage_log.has_effects:
            log.append(Rerun.USED_WORKER.said())
            attempt = self._attempt(preloads, request, context.blocks, unused=True)
        replies = (
            [_failure(_IN_ANOTHER_FOLDER)] if "folder" in attempt.usage_log.unshared else attempt.replies
        )
        for name in attempt.ending["threads"] if attempt.ending else ():
            log.append(
                f'The thread "{name}" was still running {request["timeout"]:g} s after the last line, and '
                "was stopped. End it in the code, or start it with daemon=True."
            )

        run = Run({}, {}, attempt.usage_log, log, attempt.ending is not None)
        for number, planned in enumerate(context.blocks):
            if number >= len(replies):
                run.problems[planned.index] = skipped(planned.block, context.blocks[len(replies) - 1].block)
                continue
            reply = replies[number]
            if "failure" not in reply:
                graph = PackedGraph.of_data(reply["graph"]) if "graph" in reply else None
                run.outputs[planned.index] = BlockOutput(graph, *reply["texts"])
            if failure := _failure_in(reply, planned):
                printed = attempt.worker.printed(number + 1 if reply.get("started", True) else 0)
                run.problems[planned.index] = script.problem(planned, failure, printed)
        return run

    def _attempt(
        self, preloads: Preloads, request: dict[str, Any], blocks: Sequence[PlannedBlock], *, unused: bool
    ) -> _Attempt:
        with empty_usage_log() as journal:
            Path(journal).write_text(self._packages.notes_for(preloads))
            with self._workers.lease(preloads, request | {"journal": journal}, unused=unused) as lease:
                replies, ending = _converse(lease.worker, blocks)
                has_failed = any(map(_failure_in, replies, blocks))
                lease.has_succeeded = ending is not None and not has_failed
            usage_log = read_usage_log(journal)
        # A docstring's example that raises gives a stand-in graph, which would be cached.
        has_raised = any(reply.get("graph", {}).get("no_figure") == "failed" for reply in replies)
        return _Attempt(
            replies, ending, lease.worker, lease.is_used and (has_raised or has_failed), usage_log
        )


def _libraries_in(imports: Sequence[str]) -> list[str]:
    """Those that take time to load."""
    names = {name if name == COMPILER else re.split("[.:]", name)[0] for name in imports}
    return sorted(names - {"torch", "numpy"})


def _failure_in(reply: dict[str, Any], planned: PlannedBlock) -> Any:
    return reply.get("failure") or (not planned.block.options.nofigs and reply.get("undrawn"))


def _converse(worker: Worker, blocks: Sequence[PlannedBlock]) -> tuple[list[Any], dict[str, Any] | None]:
    """Give one reply for each block up to the first that fails, and the worker's last if it comes."""
    try:
        ready = worker.receive(START_SECONDS)
    except (TimeoutError, WorkerDiedError) as error:
        cause = f"The worker {str(error) or 'hung'} while it loaded PyTorch"
        ready = _failure(f'{cause}. Check that "import torch" works in {sys.executable}.', "Crash")
    if "failure" in ready:
        return [{**ready, "started": False}], None

    replies: list[Any] = []
    reply: dict[str, Any] = {}
    try:
        for planned in blocks:
            timeout = planned.block.options.timeout
            deadline, reply = time.monotonic() + timeout, worker.receive(timeout)
            while "is_ahead" in reply:
                reply = worker.receive(max(deadline - time.monotonic(), 0))
            replies.append(reply)
            if "failure" in reply:
                break
        # The worker waits for the code's threads, and then its exit handlers get as long again.
        return replies, worker.receive(2 * blocks[-1].block.options.timeout + SECONDS_TO_END)
    except TimeoutError:
        message = f'The code timed out after {timeout:g} s. Make it do less, or raise the "timeout" option.'
        failure = _failure(message, "Timeout")
    except WorkerDiedError as error:
        message = (
            f"The process that ran the code {error}. Run the code as a script to find the call that exits, "
            "crashes or runs out of memory."
        )
        failure = _failure(message, "Crash")
    if "is_ahead" in reply:  # it was our own backward pass
        message = (
            "The backward pass for the block before this one did not end. Call backward() in that block."
        )
        return [*replies, reply, _failure(message, "Skipped")][: len(blocks)], None
    if replies and "failure" in replies[-1]:
        return replies, None
    return [*replies[: len(blocks) - 1], failure], None


def _failure(message: str, kind: str = "") -> dict[str, Any]:
    return {"failure": {"message": message, "frames": [], "kind": kind}}


class _Script:
    """A context as a worker sees it. A body gets a made-up file name, so its place can't affect the run."""

    def __init__(self, context: Context, settings: Settings) -> None:
        self._starts: dict[str, Place] = {}  # by file name: the place of its line 1
        self._included: dict[str, Block] = {}  # by file name: the bodies whose lines are from several files
        self._owned: dict[int, set[str]] = {planned.index: set() for planned in context.blocks}
        blocks = [self._block(number, planned) for number, planned in enumerate(context.blocks, 1)]
        if settings.setup:
            self._starts[_SETUP] = Place('the "setup" setting', 1)
            setup = CodePart("setup", context.blocks[0].block.folder, self._starts[_SETUP], settings.setup)
            blocks[0]["setup"] = _wire(setup, _SETUP, 1)
        self.request = {
            "blocks": blocks,
            "filenames": list(self._starts),
            "imports": implicit_imports(context, settings),
            "memory_limit": settings.memory_limit,
            "recorded": context.recorded,
            "jobs": settings.jobs,
            "folder": str(context.blocks[0].block.folder),
            "timeout": context.blocks[-1].block.options.timeout,
        }

    def _block(self, number: int, planned: PlannedBlock) -> dict[str, Any]:
        def own(filename: str, start: Place) -> str:
            self._starts[filename] = start
            self._owned[planned.index].add(filename)
            return filename

        parts = []
        for part, row in zip(planned.parts, planned.first_rows(), strict=True):
            if part.kind == "file":
                filename = own(part.place.path, Place(part.place.path, 1))
                parts.append(_wire(part, filename, part.place.line, row))
            else:
                parts.append(_wire(part, own(f"<{part.kind} {number}>", part.place), 1, row))
        if planned.block.body_places:
            self._included[f"<body {number}>"] = planned.block
        options = planned.block.options
        expression = options.output or options.compare
        return {
            "setup": None,
            "pieces": parts,
            "seed": planned.seed,
            "output": expression and [expression, own(f"<output {number}>", planned.block.place)],
            "compare": bool(options.compare),
            "raises": options.raises,
            "show_output": options.show_output,
            "allow_empty": options.allow_empty,
            "is_example": bool(planned.block.example_of),
        }

    def _place(self, filename: str, line: int) -> Place:
        if block := self._included.get(filename):
            return block.place_in_body(line - 1)
        start = self._starts.get(filename, Place(filename, 1))
        return Place(start.path, start.line and start.line + line - 1)  # 0: the host could not tell

    def _placed(self, match: re.Match[str]) -> str:
        """Python's own warnings and tracebacks know only the made-up file names."""
        place = self._place(match[1], int(match[2]))
        return f'{place.path}", line {place.line}' if "line" in match[0] else str(place)

    def problem(self, planned: PlannedBlock, failure: dict[str, Any], printed: str) -> Problem:
        frames = failure["frames"]
        spots = [frame[:2] for frame in frames] or ([failure["at"]] if failure.get("at") else [])
        # The deepest line of the block itself. A package.module:function has none: there, any file will do.
        has_module = any(part.kind in ("module", "names") for part in planned.parts)
        own = [spot for spot in spots if spot[0] in self._owned[planned.index]]
        own = own or [
            spot for spot in spots if spot[0] not in self._starts and has_module and spots[0][0] != _SETUP
        ]
        if failure.get("is_typo") and spots[-1][0] not in self._starts:  # in a module that the block imports
            own = spots
        place = self._place(*own[-1]) if own else planned.block.place
        place = place if place.line else planned.block.place

        details = ["Traceback (most recent call last):"] if frames else []
        for filename, line, function, text in frames:
            where = self._place(filename, line)
            details.append(f"  {where}" + ("" if function == "<module>" else f", in {function}"))
            details += [f"    {row}" for row in (text or "").split("\n") if row]
        if printed:
            printed = re.sub(r'(<\w+ [0-9]+>)(?:", line |:)([0-9]+)', self._placed, COLOURS.sub("", printed))
            details += ["It printed:", *(f"  {row}" for row in printed.split("\n"))]
        if planned.block.place.path not in ("", place.path):
            details.append(f"The block is at {planned.block.place}.")
        problem = Problem(place, failure["message"], "\n".join(details))
        return problem._replace(kind=failure.get("kind") or problem.kind)


def _wire(part: CodePart, filename: str, line: int, row: int | None = None) -> dict[str, Any]:
    return {
        "kind": part.kind,
        "folder": str(part.folder),
        "filename": filename,
        "line": line,
        "row": row,
        "code": part.runnable,
        "module": part.module,
        "function": part.function,
        "raises": part.raises,
        "cell": part.cell,
        "may_raise": part.may_raise,
    }
