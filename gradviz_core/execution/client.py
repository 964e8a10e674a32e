"""Having a worker run a context, with what it needs loaded ahead."""

import os
import re
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ..blocks.context import Context, PlannedBlock, skipped
from ..cache.checkout import top_of
from ..cache.entries import BlockOutput
from ..cache.usage_log import UsageLog, empty_usage_log, read_usage_log
from ..cache.used import Used
from ..config.settings import Settings
from ..distributions import released_paths
from ..errors import Problem
from ..graph.packed import PackedGraph
from ..processes.pool import Pool
from ..processes.worker import SECONDS_TO_END, Worker, WorkerDiedError
from .protocol import BlockDone, Ended, Failure, Project, RunContext, receive
from .reruns import Rerun
from .script import Script
from .sharing.documented_packages import DocumentedPackages
from .sharing.preload import COMPILER, implicit_imports
from .sharing.shared_libraries import SharedLibraries
from .sharing.sure_imports import sure_imports
from .workers import START_SECONDS, ForkedWorkers, Preloads, SpawnedWorkers

_IN_ANOTHER_FOLDER = (
    "A library that was loaded once for several blocks went back to the folder that it was loaded in. The "
    'code had written a file by then, so it is not run again. Put os.chdir(".") on a line before the import, '
    "so that this block loads the library itself."
)
_PASS_DID_NOT_END = (
    "The backward pass for the block before this one did not end. Call backward() in that block."
)


class Run(NamedTuple):
    outputs: dict[int, BlockOutput]  # both by Block.index
    problems: dict[int, Problem]
    usage_log: UsageLog
    log: list[str]  # remarks for the build's log
    has_ended: bool  # as a script does, so that its usage log is complete


class _Replies(NamedTuple):
    blocks: list[BlockDone | Failure]  # one for each block up to the first that fails
    ending: Ended | None = None  # if it came
    has_started: bool = True  # The worker has loaded torch.


class _Attempt(NamedTuple):
    replies: _Replies
    worker: Worker
    may_be_unfair: bool  # It failed in a worker that an earlier context had used.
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
        """Start loading what these contexts need, and give them in the best order to run."""
        self.start(min(settings.jobs, len(contexts)))
        imports = {context.address: self._imports_of(context, settings) for context in contexts}
        self._imports = imports
        self._libraries.expect(imports)
        self._packages.expect(contexts)
        libraries = {address: _libraries_in(names) for address, names in imports.items()}
        # Those that need only torch come first, in page order. Among the others, the alike follow each other.
        keys = {
            address: [*names, "", *imports[address]] if names else [] for address, names in libraries.items()
        }
        ordered = sorted(contexts, key=lambda context: keys[context.address])
        if self._workers.pool.forks and ordered and libraries[ordered[-1].address]:
            threading.Thread(target=self._preloads, args=(ordered[-1], settings), daemon=True).start()
        return ordered

    def keep_warm(self, contexts: Sequence[Context], settings: Settings) -> None:
        """Load what each context needs, since under a live server any of them may be the next to run."""
        if self._workers.pool.forks:
            self._libraries.least_contexts = 1
            self._libraries.expect(
                {context.address: self._imports_of(context, settings) for context in contexts}
            )
            for context in contexts:
                self._preloads(context, settings)

    def _imports_of(self, context: Context, settings: Settings) -> tuple[str, ...]:
        sure = sure_imports(context, settings.setup, self._import_path, self._project(settings).released)
        return (*sure, *implicit_imports(context, settings))

    def _project(self, settings: Settings) -> Project:
        with self._lock:
            if self._released is None:
                self._released = released_paths(self._import_path)
            if not self._scratch:
                self._scratch = tempfile.TemporaryDirectory(prefix="gradviz-", ignore_cleanup_errors=True)
                os.mkdir(os.path.join(self._scratch.name, "empty"))
            scratch = os.path.realpath(self._scratch.name)
            return Project(
                root=str(settings.root),
                checkout=str(top_of(settings.root)),
                scratch=scratch,
                stand_in=os.path.join(scratch, "empty"),
                released=self._released,
            )

    def _preloads(self, context: Context, settings: Settings) -> Preloads:
        if (imports := self._imports.get(context.address)) is None:
            imports = self._imports_of(context, settings)
        first = context.blocks[0].block
        folders = {str(part.folder) for planned in context.blocks for part in planned.parts}
        folders.add(str(first.folder))
        return self._libraries.preloads_for(imports, folders, self._project(settings), first.options.timeout)

    def run(self, context: Context, settings: Settings) -> Run:
        project = self._project(settings)
        script = Script(context, settings)
        libraries = self._preloads(context, settings)
        preloads = self._packages.preloads_for(context, settings.setup, libraries, project)
        request = RunContext(
            project=project,
            blocks=script.blocks,
            filenames=script.filenames,
            folder=str(context.blocks[0].block.folder),
            imports=implicit_imports(context, settings),
            recorded=tuple(context.recorded),
            memory_limit=settings.memory_limit,
            seconds_to_end=context.blocks[-1].block.options.timeout,
            is_forked=self._workers.pool.forks,
            is_only_job=settings.jobs == 1,
        )
        log = []
        attempt = self._attempt(preloads, request, context.blocks, unused=False)
        if attempt.usage_log.unshared and not attempt.usage_log.has_effects:
            log.append(Rerun.SHARED_LIBRARY.said())
            attempt = self._attempt((), request, context.blocks, unused=True)
        elif attempt.may_be_unfair and not attempt.usage_log.has_effects:
            log.append(Rerun.USED_WORKER.said())
            attempt = self._attempt(preloads, request, context.blocks, unused=True)
        if attempt.replies.ending:
            log += [
                f'The thread "{name}" was still running {request.seconds_to_end:g} s after the last line, '
                "and was stopped. End it in the code, or start it with daemon=True."
                for name in attempt.replies.ending.threads
            ]
        return _run_from(attempt, context, script, log)

    def _attempt(
        self, preloads: Preloads, request: RunContext, blocks: Sequence[PlannedBlock], *, unused: bool
    ) -> _Attempt:
        with empty_usage_log() as path:
            Path(path).write_text(self._packages.notes_for(preloads))
            with self._workers.lease(preloads, replace(request, usage_log=path), unused=unused) as lease:
                replies = _converse(lease.worker, blocks)
                has_failed = any(map(_failure_in, replies.blocks, blocks))
                lease.has_succeeded = replies.ending is not None and not has_failed
            usage_log = read_usage_log(path)
        # A docstring's example that raises gives a stand-in graph, which would be cached.
        has_raised = any(isinstance(done, BlockDone) and done.has_example_failed for done in replies.blocks)
        return _Attempt(replies, lease.worker, lease.is_used and (has_raised or has_failed), usage_log)


def _libraries_in(imports: Sequence[str]) -> list[str]:
    """Give the libraries among the imports that take time to load."""
    names = {name if name == COMPILER else re.split("[.:]", name)[0] for name in imports}
    return sorted(names - {"torch", "numpy"})


def _run_from(attempt: _Attempt, context: Context, script: Script, log: list[str]) -> Run:
    replies = attempt.replies.blocks
    if "folder" in attempt.usage_log.unshared:
        replies = [Failure(_IN_ANOTHER_FOLDER)]
    run = Run({}, {}, attempt.usage_log, log, attempt.replies.ending is not None)
    for number, (planned, reply) in enumerate(zip(context.blocks, replies, strict=False), 1):
        if isinstance(reply, BlockDone):
            graph = PackedGraph(reply.graph) if reply.graph else None
            run.outputs[planned.index] = BlockOutput(graph, reply.source, reply.printed, reply.remark)
        if failure := _failure_in(reply, planned):
            printed = attempt.worker.printed(number if attempt.replies.has_started else 0)
            run.problems[planned.index] = script.problem(planned, failure, printed)
    for planned in context.blocks[len(replies) :]:
        run.problems[planned.index] = skipped(planned.block, context.blocks[len(replies) - 1].block)
    return run


def _failure_in(reply: BlockDone | Failure, planned: PlannedBlock) -> Failure | None:
    if isinstance(reply, Failure):
        return reply
    return None if planned.block.options.nofigs else reply.undrawn


def _converse(worker: Worker, blocks: Sequence[PlannedBlock]) -> _Replies:
    """Give all that the worker says of a context. A timeout or a crash is the failure of a block."""
    try:
        first = receive(worker, START_SECONDS)
    except (TimeoutError, WorkerDiedError) as error:
        cause = f"The worker {str(error) or 'hung'} while it loaded PyTorch"
        first = Failure(f'{cause}. Check that "import torch" works in {sys.executable}.', "Crash")
    if isinstance(first, Failure):
        return _Replies([first], has_started=False)

    replies: list[BlockDone | Failure] = []
    try:
        for planned in blocks:
            timeout = planned.block.options.timeout
            _receive_block(worker, timeout, replies)
            if isinstance(replies[-1], Failure):
                break
        # The worker waits for the code's threads, and then its exit handlers get as long again.
        ending = receive(worker, 2 * blocks[-1].block.options.timeout + SECONDS_TO_END)
        assert isinstance(ending, Ended)
        return _Replies(replies, ending)
    except TimeoutError:
        message = f'The code timed out after {timeout:g} s. Make it do less, or raise the "timeout" option.'
        failure = Failure(message, "Timeout")
    except WorkerDiedError as error:
        message = (
            f"The process that ran the code {error}. Run the code as a script to find the call that exits, "
            "crashes or runs out of memory."
        )
        failure = Failure(message, "Crash")
    last = replies[-1] if replies else None
    if isinstance(last, Failure):
        return _Replies(replies)
    if last and last.is_ahead:
        return _Replies([*replies, Failure(_PASS_DID_NOT_END, "Skipped")][: len(blocks)])
    return _Replies([*replies[: len(blocks) - 1], failure])


def _receive_block(worker: Worker, timeout: float, replies: list[BlockDone | Failure]) -> None:
    """Add the next block's reply. One that was sent ahead stays there if no later one comes."""
    deadline = time.monotonic() + timeout
    count = len(replies)
    while True:
        reply = receive(worker, max(deadline - time.monotonic(), 0))
        assert isinstance(reply, BlockDone | Failure)
        replies[count:] = [reply]
        if isinstance(reply, Failure) or not reply.is_ahead:
            return
