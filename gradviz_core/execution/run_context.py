"""One context from start to end. ``client`` is the other side of this conversation."""

import gc
import importlib
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from typing import Any

import torch
from msgspec.structs import replace

from ..graph import serialize
from ..graph.model import Graph
from ..processes.worker import SEPARATOR
from ..recording.capture.capture import Capture
from ..recording.capture.expected_error import ExpectedError
from ..recording.capture.failed_layer import failed_layer
from ..recording.capture.implicit_backward import can_fork, in_a_copy, run_backward
from ..recording.capture.panels import compared
from ..recording.observers.path_arguments import PathArguments
from ..recording.observers.recorder import Recorder
from .child_processes import refusing_unreachable_classes
from .file_tracking import FileTracker
from .interpreter import Interpreter, seed_all
from .preloaded_modules import Preloaded
from .printed import Printed
from .tracebacks import describe

_NO_SECOND_RUN = "the gradients take a second run of the code here, and that failed"


def run_context(request: dict[str, Any], reply: Callable[[object], None], preloaded: Preloaded) -> None:
    torch.set_num_threads(1)
    for name in request["imports"]:  # unless the worker has them already
        with suppress(Exception):  # the code will meet that too
            importlib.import_module(name)
    tracker = FileTracker(request)
    recorder = Recorder(tracker.is_authors)
    recorder.pauses.lengths, recorder.pauses.can_run_again = request.get("lengths", ()), True
    paths = recorder.tracer.paths = PathArguments(tracker)
    recorder.state.on_return = paths.on_return
    interpreter = Interpreter(recorder)

    def failure(error: BaseException, *, has_run: bool) -> Any:
        layer = failed_layer(error, interpreter.variables())
        return describe(error, tracker.is_authors, request["memory_limit"], layer, has_run=has_run)

    with ExitStack() as stack:
        stack.enter_context(tracker.tracking())
        stack.enter_context(refusing_unreachable_classes())
        if request["memory_limit"]:
            _limit_memory(request["memory_limit"], stack)
        printed = os.dup(2)  # the block may close or redirect its own
        stack.callback(os.close, printed)
        reply({})
        stack.enter_context(recorder.listening(request["recorded"]))
        for block in request["blocks"]:
            os.write(printed, SEPARATOR)
            output = Printed()
            expected = ExpectedError(block["raises"], recorder) if block["raises"] else None
            try:
                _run_block(interpreter, block, output, expected)
            except BaseException as error:
                reply({"failure": failure(error, has_run=False)})
                break
            collects = gc.isenabled()
            try:
                gc.disable()  # a walk makes many objects and no garbage, and takes twice as long with it
                if expected:
                    result = {
                        "graph": serialize.to_data(expected.graph(interpreter.variables(), recorder.asked))
                    }
                else:
                    result = _draw(interpreter, block, request, reply)
            except Exception as error:  # the code ran, so the context can go on
                result = {"undrawn": {**failure(error, has_run=True), "at": interpreter.last_line}}
            finally:
                if collects:
                    gc.enable()
            again = {"again": interpreter.second_run} if interpreter.second_run else {}
            texts = [interpreter.source, output.text, " ".join(interpreter.remarks)]
            reply({**result, **again, "texts": texts})
        tracker.note_modules(preloaded)
        reply({})


def _run_block(
    interpreter: Interpreter, block: dict[str, Any], output: Printed, expected: ExpectedError | None
) -> None:
    if block["seed"] is not None:
        seed_all(block["seed"])
    if block["setup"]:
        interpreter.run(block["setup"])
    interpreter.begin_block()
    with (
        output.listening() if block["show_output"] else nullcontext(),
        expected.catching() if expected else nullcontext(),
    ):
        for part in block["pieces"]:
            interpreter.run(part)
    if block["output"]:
        interpreter.evaluate(*block["output"])


def _draw(
    interpreter: Interpreter, block: dict[str, Any], request: dict[str, Any], reply: Callable[[object], None]
) -> dict[str, Any]:
    """With "again", the gradients are missing, and take a run that ends at this block."""
    if block["compare"]:
        panels = interpreter.panels(block["output"][0])
    else:
        panels = {"": interpreter.graph(block["allow_empty"])}
    last = block is request["blocks"][-1]
    graphs = [_with_gradients(panel, request, reply, last, len(panels) > 1) for panel in panels.values()]
    again: dict[str, Any] = (
        {"again": {}} if any(one.backward_error == _NO_SECOND_RUN for one in graphs) else {}
    )
    return {"graph": serialize.to_data(compared(list(panels), graphs)), **again}


def _with_gradients(
    capture: Graph | Capture,
    request: dict[str, Any],
    reply: Callable[[object], None],
    last: bool,
    is_shared: bool,
) -> Graph:
    if not isinstance(capture, Capture):
        return capture
    with_gradients = partial(capture.after_backward, run_backward)
    if request["fork"] and can_fork():
        with suppress(OSError):  # no room for another process
            # A default is left out only if it is the very same object, which it is not after pickling.
            return serialize.from_data(serialize.to_data(in_a_copy(with_gradients, capture.graph)))
    if error := request.get("backward_error") if last else _NO_SECOND_RUN:
        return replace(capture.graph, backward="ours", backward_error=error)
    reply({"in_backward": True})  # so that a crash costs only the gradients
    # The next panel may need the same part of the graph.
    return capture.after_backward(partial(run_backward, retain_graph=is_shared))


def _limit_memory(megabytes: int, undo: ExitStack) -> None:
    """On top of what torch took to load, which differs by gigabytes between its builds."""
    if sys.platform == "linux":
        import resource

        with open("/proc/self/status") as status:
            used = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmData"))
        _, ceiling = before = resource.getrlimit(resource.RLIMIT_DATA)
        undo.callback(resource.prlimit, 0, resource.RLIMIT_DATA, before)
        limit = used + megabytes * 2**20
        resource.prlimit(0, resource.RLIMIT_DATA, (limit if ceiling < 0 else min(limit, ceiling), ceiling))
