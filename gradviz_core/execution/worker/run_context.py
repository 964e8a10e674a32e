"""One context from start to end. ``client`` is the other side of this conversation."""

import importlib
import os
import sys
import tempfile
from contextlib import ExitStack, nullcontext, suppress
from functools import partial

import torch
from msgspec.structs import replace

from ...graph.model import ExampleGraph, Graph
from ...graph.packed import PackedGraph
from ...processes.worker import SEPARATOR
from ...recording.capture.capture import Capture
from ...recording.capture.expected_error import ExpectedError
from ...recording.capture.failed_layer import failed_layer
from ...recording.capture.implicit_backward import Surroundings, is_passing, with_gradients, without_gradients
from ...recording.capture.panels import compared
from ...recording.observers.garbage import uncollected
from ...recording.observers.recorder import Recorder
from ..interpreter.interpreter import Interpreter, seed_all
from ..interpreter.printed import Printed
from ..protocol import BlockDone, BlockToRun, Ended, Failure, RunContext, Send, Started
from ..tracking.file_tracking import FileTracker
from ..tracking.path_arguments import PathArguments
from ..tracking.preloaded_modules import Preloaded, file_of
from .child_processes import watching_spawns
from .resources import open_descriptors
from .script_end import ScriptEnd
from .tracebacks import describe

_SPAWNED = "it starts processes that are not forked, whose files we can't see"


def run_context(request: RunContext, send: Send, preloaded: Preloaded) -> None:
    torch.set_num_threads(1)
    for name in request.imports:  # unless the worker has them already
        with suppress(Exception):  # the code will meet that too
            importlib.import_module(name)
    end = ScriptEnd()
    tracker = FileTracker(request.project, request.usage_log, request.filenames)
    with ExitStack() as stack:
        stack.enter_context(tracker.tracking())
        stack.enter_context(watching_spawns(partial(tracker.note, "untracked", _SPAWNED)))
        stack.enter_context(end.collecting_handlers())
        with ExitStack() as limits:
            if request.memory_limit:
                _limit_memory(request.memory_limit, limits)
            _Blocks(request, send, tracker, end).run()
        threads = end.run_handlers(request.seconds_to_end)
        tracker.note_modules(preloaded)
        modules = (sys.modules.get(name) for name in preloaded.since())
        own = [module for module in modules if module and tracker.files.is_local(file_of(module) or "")]
        end.release([sys.modules["__main__"], *own])
        tracker.functions.note_functions()
    send(Ended(threads))


class _Blocks:
    """The blocks of one context, each of which gets a reply."""

    def __init__(self, request: RunContext, send: Send, tracker: FileTracker, end: ScriptEnd) -> None:
        self._request = request
        self._send = send
        self._tracker = tracker
        self._end = end
        self._recorder = Recorder(tracker.files.is_authors, PathArguments(tracker))
        self._interpreter = Interpreter(self._recorder, tracker.functions.compile)

    def run(self) -> None:
        """Run them up to the first that fails."""
        with ExitStack() as stack:
            printed = os.dup(2)  # the block may close or redirect its own
            stack.callback(os.close, printed)
            self._end.descriptors = len(open_descriptors())
            self._send(Started())
            self._tracker.note_settled_questions(self._request.folder)
            stack.enter_context(self._recorder.listening(self._request.recorded))
            for block in self._request.blocks:
                os.write(printed, SEPARATOR)
                output = Printed(self._request.project.scratch)
                expected = ExpectedError(block.raises, self._recorder) if block.raises else None
                try:
                    self._run_code(block, output, expected)
                except BaseException as error:
                    self._send(self._failure(error, has_run=False))
                    break
                done = BlockDone(self._interpreter.source, output.text, " ".join(self._interpreter.remarks))
                self._send(self._with_graph(done, block, expected))

    def _run_code(self, block: BlockToRun, output: Printed, expected: ExpectedError | None) -> None:
        interpreter = self._interpreter
        if block.seed is not None:
            seed_all(block.seed)
        if block.setup:
            interpreter.run(block.setup)
        interpreter.begin_block()
        with (
            output.listening() if block.show_output else nullcontext(),
            expected.catching() if expected else nullcontext(),
        ):
            for part in block.parts:
                if part.kind == "example":
                    interpreter.move_to(tempfile.mkdtemp(dir=self._request.project.scratch))
                interpreter.run(part)
        if block.output:
            interpreter.evaluate(*block.output)

    @uncollected()
    def _with_graph(self, done: BlockDone, block: BlockToRun, expected: ExpectedError | None) -> BlockDone:
        """Give the reply with the block's graph, or with the reason why it has none."""
        interpreter = self._interpreter
        try:
            if expected:
                graph = expected.graph(interpreter.variables(), self._recorder.asked)
            else:
                graph = self._graph(block, done)
            self._note_passing(graph)
            self._note_quotes(graph)
            return replace(done, graph=PackedGraph.of(graph).text, has_example_failed=_has_failed(graph))
        except Exception as error:  # the code ran, so the context can go on
            failure = replace(self._failure(error, has_run=True), last_line=interpreter.last_line)
            return replace(done, undrawn=failure)

    def _graph(self, block: BlockToRun, done: BlockDone) -> Graph:
        if block.compares and block.output:
            panels = self._interpreter.panels(block.output.text)
        else:
            panels = {"": self._interpreter.graph(block.allow_empty)}

        def is_last() -> bool:
            is_authors = self._tracker.files.is_authors
            return block is self._request.blocks[-1] and not self._end.has_work(is_authors)

        def before_risk() -> None:
            """Send the graph ahead, so that a crash or a timeout costs only the gradients."""
            plain = [panel.graph if isinstance(panel, Capture) else panel for panel in panels.values()]
            graph = without_gradients(compared(list(panels), plain), "did not come to its end")
            self._send(replace(done, graph=PackedGraph.of(graph).text, is_ahead=True))

        around = Surroundings(self._request.is_forked, is_last, before_risk, [self._tracker.log_descriptor])
        graphs = [
            with_gradients(panel, self._recorder, around) if isinstance(panel, Capture) else panel
            for panel in panels.values()
        ]
        return compared(list(panels), graphs)

    def _note_passing(self, graph: Graph) -> None:
        """See to it that a failure which may pass does not stay in the cache."""
        if any(map(is_passing, graph.panels)):
            self._tracker.note("untracked", "its gradients were left out, for a reason that may have passed")
        if _has_failed(graph):
            self._tracker.note_misses()
        if isinstance(graph, ExampleGraph) and graph.may_pass:
            self._tracker.note("untracked", "its example failed, for a reason that may have passed")

    def _note_quotes(self, graph: Graph) -> None:
        """See to it that the text counts if a failed example is stored with its line or its message."""
        if isinstance(graph, ExampleGraph) and (graph.line or graph.message):
            self._tracker.note("own text")

    def _failure(self, error: BaseException, *, has_run: bool) -> Failure:
        layer = failed_layer(error, self._interpreter.variables())
        is_authors = self._tracker.files.is_authors
        return describe(error, is_authors, self._request.memory_limit, layer, has_run=has_run)


def _has_failed(graph: Graph) -> bool:
    return isinstance(graph, ExampleGraph) and graph.no_figure == "failed"


def _limit_memory(megabytes: int, undo: ExitStack) -> None:
    """Limit memory to so much more than torch took to load, which differs by gigabytes between its builds."""
    if sys.platform == "linux":
        import resource

        with open("/proc/self/status") as status:
            used = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmData"))
        _, ceiling = before = resource.getrlimit(resource.RLIMIT_DATA)
        undo.callback(resource.setrlimit, resource.RLIMIT_DATA, before)
        limit = used + megabytes * 2**20
        resource.setrlimit(resource.RLIMIT_DATA, (limit if ceiling < 0 else min(limit, ceiling), ceiling))
