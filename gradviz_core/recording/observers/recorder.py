"""The recorder: all the observers of one thread, and putting them in and taking them out.

A torch function mode hears each torch call, a trace function the author's lines and the modules' calls, and a
patch each backward pass. Recordings can nest and follow each other, and add to the same notes.
"""

import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from types import CodeType, FrameType
from typing import Any

import torch

from ...graph.model import Recorded
from ..pytorch import autograd, hooks, modes, patches
from ..pytorch.patches import Backward
from ..pytorch.saved_state import SavedState
from ..pytorch.summaries import forget_summaries
from .backward_pass import BackwardObserver
from .derivatives import Derivatives
from .double_backward import DoubleBackward
from .forward_calls import ForwardCallObserver
from .frames import untraced
from .function_backward import FunctionBackwardObserver
from .garbage import uncollected
from .listeners import PathFinder, Runner
from .mode import RecordingMode
from .module_calls import ModuleCallObserver
from .names import PastNames
from .pauses import Pauses
from .saved_tensors import SavedTensorObserver
from .source_lines import SourceLines
from .tensor_identity import TensorIdentities
from .timeline import Moment, Timeline
from .tracer import Tracer
from .values import ValueObserver
from .variables import VariableObserver
from .warning_places import placing_warnings
from .watchers import TraceState

_threads = threading.local()


class Recorder:
    def __init__(self, is_authors: Callable[[str], bool], paths: PathFinder | None = None) -> None:
        """Become the recorder of this thread."""
        self.past = PastNames()
        self.timeline = Timeline()
        self.lines = SourceLines()
        self.identities = TensorIdentities(self.past)
        self.calls = ForwardCallObserver(self.timeline, self.identities)
        self.variables = VariableObserver(self.timeline, self.past, self.identities)
        self.values = ValueObserver(self.timeline, self.identities)
        self.saved, self.gradients = SavedTensorObserver(), BackwardObserver(self.values, self.identities)
        self.functions = FunctionBackwardObserver(self.identities)
        modules = ModuleCallObserver(self.timeline, self.calls, self.past)
        self.state = TraceState(self, self.timeline, self.calls, modules, self.variables)
        self.tracer = Tracer(is_authors, self.state, paths)
        self.pauses = Pauses(self.tracer, self.lines)
        self.mode = self.state.mode = RecordingMode(self.state, self.pauses)
        self.asked: tuple[Recorded, ...] = ()
        self._paths = paths
        self._runners: list[Runner] = []  # only the last is told, since a cell may run another
        self._error: tuple[BaseException, Moment] | None = None  # the latest, while errors are noted
        self._is_listening = False
        self._first_node = 0  # of the latest recording
        # The nodes of each past recording, with a token that lives as long as any of its graphs.
        self._recordings: dict[range, weakref.ref[object]] = {}
        _threads.recorder = self

    @staticmethod
    def of_this_thread() -> "Recorder | None":
        return getattr(_threads, "recorder", None)

    @contextmanager
    def listening(self, asked: Sequence[Recorded]) -> Iterator[None]:
        """Listen meanwhile with everything but the trace function.

        ``asked`` adds inputs, values or gradients.
        """
        with ExitStack() as stack:
            stack.callback(self._ask, self.asked)
            self._ask((*self.asked, *asked))
            if not self._is_listening:
                self._install(stack)
            yield

    @contextmanager
    def tracing(self, entry: CodeType | None = None) -> Iterator[None]:
        if self.state.is_on:
            untraced(self.pauses.end)()
            yield
            return
        self.pauses.begin_run()
        with self.tracer.tracing(entry):
            try:
                yield
            finally:
                untraced(self.pauses.end)()

    def has_listened_since(self, number: float) -> bool:
        """Say whether the recording in which the node with this number was made still goes on."""
        return self._is_listening and number >= self._first_node

    def attach(self, runner: Runner) -> None:
        self._runners.append(runner)

    def detach(self, runner: Runner) -> None:
        self._runners.remove(runner)

    @contextmanager
    def saving_modules(self, saved: SavedState) -> Iterator[None]:
        """Add each module that is called meanwhile to ``saved``, and each tensor before it is written."""
        outer, self.state.saved_state = self.state.saved_state, saved
        try:
            yield
        finally:
            self.state.saved_state = outer

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        """Have ``moment_of`` know where an error was raised. No training loop is paused meanwhile."""
        self.state.notes_errors = True
        try:
            yield
        finally:
            self.state.notes_errors, self._error = False, None

    def moment_of(self, error: BaseException) -> Moment:
        """Give the module and the line that raised it, which are unknown if that was during a pause."""
        if self._error and self._error[0] is error:
            return self._error[1]
        return Moment(None, None, None)

    def before_line(self, frame: FrameType, is_new: bool) -> None:
        if self._paths:
            self._paths.on_line(frame)
        if self._runners:
            self._runners[-1].before_line(frame, is_new)

    def note_return(self, frame: FrameType, result: object) -> None:
        if self._paths:
            self._paths.on_return(frame, result)

    def note_error(self, error: BaseException) -> None:
        """Note an error as it passes the innermost frame that is watched."""
        if not self._error or self._error[0] is not error:
            self._error = error, Moment(self.timeline.module_call, self.timeline.line, None)

    def note_digraph(self, digraph: object, outputs: object, params: Mapping[str, Any] | None) -> None:
        if digraph is not None and self._runners:
            names = {id(tensor): str(name) for name, tensor in (params or {}).items()}
            self._runners[-1].note_digraph(digraph, outputs, names)

    def first_line_of(self, code: CodeType, number: int) -> int:
        statements = self.lines.statements_at(code, number)
        return statements[-1].lineno if statements else number

    def consider_pause(self, frame: FrameType) -> None:
        _patches.add(partial(patches.watch_compiled, _end_data_pause))
        self.pauses.consider(frame)

    def stays_paused(self, frame: FrameType, event: str) -> bool:
        return self.pauses.goes_on(frame, event)

    def _note_backward(self, roots: tuple[Any, ...]) -> None:
        if self._runners:
            self._runners[-1].note_backward(roots)

    def _ask(self, asked: Sequence[Recorded]) -> None:
        self.asked = tuple(dict.fromkeys(asked))
        self.values.keeps_values = "values" in asked
        self.state.values = self.values if "values" in asked or "inputs" in asked else None

    def _install(self, stack: ExitStack) -> None:
        self._is_listening = True
        self.state.has_failed = False
        self.calls.may_have_missed = False
        self.timeline.skip()
        self._first_node = self.timeline.counted
        stack.callback(self._stop, self._first_node)
        stack.enter_context(_patches.used_by(self))
        modes.insert_mode(self.mode, len(modes.modes()))
        stack.callback(modes.remove_mode, self.mode)

    def _stop(self, first_node: int) -> None:
        self._is_listening = False
        self.timeline.settle()
        # Moving or loading a model may swap its tensors. What was computed must stay known, to be drawn.
        alive = self.identities.alive()
        known = [identity.ref() for identity in alive if not identity.seen or not identity.seen.maker]
        known += [ref() for ref, _ in self.past.by_id.values()]
        with autograd.unobserved():
            self._keep_with_graphs(range(first_node, self.timeline.counted))
            weights = [tensor for tensor in known if isinstance(tensor, torch.nn.Parameter)]
            grads = [weight.grad for weight in weights if weight.is_leaf and weight.grad is not None]
            self._release([*weights, *grads])
        self.identities.forget_dead()
        forget_summaries()

    def live_tensors(self) -> list[torch.Tensor]:
        """Give the tensors that were seen and are still there."""
        known = [identity.ref() for identity in self.identities.alive()]
        known += [ref() for ref, _ in self.past.by_id.values()]
        return [tensor for tensor in known if isinstance(tensor, torch.Tensor)]

    def _keep_with_graphs(self, numbers: range) -> None:
        """Keep the notes on these nodes while one of their graphs lives. Drop those of graphs that died."""
        for earlier in [earlier for earlier, token in self._recordings.items() if token() is None]:
            del self._recordings[earlier]
            for observer in (self.timeline, self.values, self.saved):
                observer.forget(earlier)
        if not numbers:
            return
        tensors = self.live_tensors()
        tensors += [base for base in map(autograd.base_of, tensors) if base is not None]
        leaves = (tensor for tensor in tensors if autograd.base_of(tensor) is None and tensor.is_leaf)
        tensors += [leaf.grad for leaf in leaves if leaf.grad is not None]  # create_graph gives it a graph
        nodes = {fn for fn in map(self.identities.maker, tensors) if fn is not None}
        autograd.keep_freeable(nodes)
        own = (fn for fn in nodes if (autograd.sequence_nr(fn) or 0) in numbers)
        self._recordings[numbers] = weakref.ref(autograd.attach_token(own))

    def _release(self, tensors: Sequence[torch.Tensor]) -> None:
        """Drop our weak references to them. From here on they count as gone."""
        gone: dict[int, Callable[[], None]] = {}
        for tensor in tensors:
            identity = self.identities.of(tensor)
            self.past.forget(tensor)
            key = id(identity.ref)
            identity.ref = gone[key] = lambda: None  # a new one for each, as its weak reference was
        self.saved.replace_refs(gone)

    def _observe_backward(self, backward: Backward, stack: ExitStack) -> None:
        if backward.is_inner:
            stack.enter_context(self.functions.watching_inner(backward))
            return
        is_ours = not self.timeline.is_other_thread()
        if is_ours and backward.accumulates and not backward.retain_graph:
            self.timeline.passes += 1
            with modes.unheard():
                roots = [] if self.pauses.loop else backward.root_nodes
            if self.pauses.skips_backward(roots):
                self._note_backward(())
                return
        elif is_ours and self.pauses.loop:
            return
        if backward.accumulates:
            self._note_backward(backward.roots)
        wants_gradients = "grads" in self.asked
        call = self.timeline.open_call if is_ours else None
        if call and call.name not in ("grad", "backward"):
            call = None
        if backward.retain_graph and not (
            wants_gradients or backward.create_graph or self.calls.has_functions or call
        ):
            return
        with autograd.unobserved(), uncollected():
            operations = autograd.operations_behind(backward.root_nodes)
            autograd.keep_freeable(operations)
            keys = {fn: autograd.fingerprint(fn) for fn in operations}
            if not backward.retain_graph:
                self.saved.observe(keys, self.values if self.values.keeps_values else None)
        if self.calls.has_functions or wants_gradients:
            stack.enter_context(self.functions.watching(backward, operations))
        if call:
            stack.enter_context(Derivatives(self.timeline, self.calls).watching(call, backward, operations))
        if backward.create_graph and is_ours:
            with autograd.unobserved():
                stack.enter_context(DoubleBackward(self.timeline, backward, operations).watching())
        if wants_gradients or (backward.create_graph and "values" in self.asked):
            stack.enter_context(self.gradients.watching(backward, keys))


def _recorders_at_work() -> Sequence[Recorder]:
    """Give this thread's recorder if it is listening. Any other thread may be at work for any of them."""
    own = Recorder.of_this_thread()
    return [own] if own and own in _patches.users else _patches.users


@untraced
def _around_backward(backward: Backward) -> AbstractContextManager[object]:
    stack = ExitStack()
    for recorder in _recorders_at_work():
        recorder._observe_backward(backward, stack)
    return stack


def _release_everywhere(tensor: torch.Tensor) -> None:
    for recorder in _patches.users:
        recorder._release([tensor])


def _end_data_pause() -> None:
    if (recorder := Recorder.of_this_thread()) and recorder.pauses.loop:
        untraced(recorder.pauses.end_for_data)()


@untraced
def _note_script(name: str, args: Sequence[Any], result: object) -> None:
    recorder = Recorder.of_this_thread()
    # The mode is out during a pause, in compiled code, and inside a call that it has heard already.
    if recorder and recorder.mode in modes.modes() and not modes.is_tracing():
        with modes.unheard():
            recorder.calls.note_script(name, args, result)


def _install_patches(stack: ExitStack) -> None:
    theirs = threading.getprofile()

    def count_nodes(*event: Any) -> None:
        if not _patches.users:  # the thread has outlived the recording
            sys.setprofile(theirs)
        for recorder in _patches.users:
            recorder.timeline.is_other_thread()
        if theirs:
            theirs(*event)

    autograd.hide_from_dynamo(count_nodes)
    threading.setprofile(count_nodes)
    stack.callback(threading.setprofile, theirs)
    stack.enter_context(patches.watching_backward(_around_backward))
    stack.enter_context(patches.releasing_for_swaps(_release_everywhere))
    stack.enter_context(patches.traceable_apply())
    stack.enter_context(patches.watching_torchscript(_end_data_pause, _note_script))
    stack.enter_context(hooks.passing_over_module_hooks())
    stack.enter_context(placing_warnings())


_patches = patches.SharedPatches[Recorder](_install_patches)
