"""The recorder: all the observers of one thread, and putting them in and taking them out.

A torch function mode hears each torch call, a trace function the author's lines and the modules' calls, and a
patch each backward pass. Recordings can nest and follow each other, and add to the same notes.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import CodeType
from typing import Any

import torch

from ...graph.model import Recorded
from ..pytorch import autograd, modes, patches
from ..pytorch.patches import Backward
from .backward_pass import BackwardObserver
from .double_backward import DoubleBackward
from .forward_calls import ForwardCallObserver
from .frames import untraced
from .mode import RecordingMode
from .module_calls import ModuleCallObserver
from .names import PastNames
from .pauses import Pauses
from .saved_tensors import SavedTensorObserver
from .source_lines import SourceLines
from .tensor_identity import TensorIdentities
from .timeline import Timeline
from .tracer import Tracer
from .values import ValueObserver
from .variables import VariableObserver
from .watchers import TraceState

_threads = threading.local()


class Recorder:
    def __init__(self, is_authors: Callable[[str], bool]) -> None:
        """It becomes the recorder of this thread."""
        self.past, self.timeline, self.lines = PastNames(), Timeline(), SourceLines()
        self.identities = TensorIdentities(self.past)
        self.calls = ForwardCallObserver(self.timeline, self.identities)
        self.variables = VariableObserver(self.timeline, self.past, self.identities)
        self.values = ValueObserver(self.timeline, self.identities)
        self.saved, self.gradients = SavedTensorObserver(), BackwardObserver(self.values, self.identities)
        modules = ModuleCallObserver(self.timeline, self.calls, self.past)
        self.state = TraceState(self.timeline, self.calls, modules, self.variables)
        self.tracer = Tracer(is_authors, self.state)
        self.pauses = Pauses(self.tracer, self.lines)
        self.mode = self.state.mode = RecordingMode(self.state, self.pauses)
        self.asked: tuple[Recorded, ...] = ()
        # It is given the roots of each backward(), or None if that ran during a pause.
        self.on_backward: Callable[[tuple[Any, ...] | None], None] = lambda roots: None
        self._is_listening = False
        _threads.recorder = self

    @staticmethod
    def of_this_thread() -> "Recorder | None":
        return getattr(_threads, "recorder", None)

    @contextmanager
    def listening(self, asked: Sequence[Recorded]) -> Iterator[None]:
        """Everything but the trace function. ``asked`` adds inputs, values or gradients."""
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

    def _ask(self, asked: Sequence[Recorded]) -> None:
        self.asked = tuple(dict.fromkeys(asked))
        self.values.keeps_values = "values" in asked
        self.state.values = self.values if "values" in asked or "inputs" in asked else None

    def _install(self, stack: ExitStack) -> None:
        self._is_listening, self.state.has_failed, self.calls.may_have_missed = True, False, False
        stack.callback(self._stop)
        self.timeline.skip()
        theirs = threading.getprofile()

        def count_nodes(*event: Any) -> None:
            if not self._is_listening:  # the thread has outlived the recording
                sys.setprofile(theirs)
            self.timeline.is_other_thread()
            if theirs:
                theirs(*event)

        autograd.hide_from_dynamo(count_nodes)
        threading.setprofile(count_nodes)
        stack.callback(threading.setprofile, theirs)
        stack.enter_context(patches.watching_backward(self._around_backward))
        stack.enter_context(patches.releasing_for_swaps(lambda tensor: self._release([tensor])))
        stack.enter_context(patches.traceable_apply())
        modes.insert_mode(self.mode, len(modes.modes()))
        stack.callback(modes.remove_mode, self.mode)

    def _stop(self) -> None:
        self._is_listening = False
        self.timeline.settle()
        # Moving or loading a model may swap its tensors. What was computed must stay known, to be drawn.
        known = [one.ref() for one in self.identities.alive() if not one.seen or not one.seen.maker]
        known += [ref() for ref, _ in self.past.by_id.values()]
        with autograd.unobserved():
            weights = [tensor for tensor in known if isinstance(tensor, torch.nn.Parameter)]
            self._release([*weights, *(w.grad for w in weights if w.is_leaf and w.grad is not None)])

    def _release(self, tensors: Sequence[torch.Tensor]) -> None:
        """Drop our weak references to them. From here on they count as gone."""
        gone: dict[int, Callable[[], None]] = {}
        for tensor in tensors:
            identity = self.identities.of(tensor)
            self.past.forget(tensor)
            gone[id(identity.ref)], identity.ref = (stand_in := lambda: None), stand_in
        self.saved.replace_refs(gone)

    @untraced
    def _around_backward(self, backward: Backward) -> AbstractContextManager[object] | None:
        is_ours = not self.timeline.is_other_thread()
        if is_ours and backward.accumulates and not backward.retain_graph:
            self.timeline.passes += 1
            if self.pauses.skips_backward():
                self.on_backward(None)
                return None
        elif is_ours and self.pauses.loop:
            return None
        if backward.accumulates:
            self.on_backward(backward.roots)
        self.saved.observe(backward, self.values if self.values.keeps_values else None)
        stack = ExitStack()
        if backward.create_graph or "grads" in self.asked:
            with autograd.unobserved():
                operations = autograd.operations_behind(backward.root_nodes)
                autograd.keep_freeable(operations)
                if backward.create_graph and is_ours:
                    stack.enter_context(DoubleBackward(self.timeline, backward, operations).watching())
            if "grads" in self.asked or "values" in self.asked:
                stack.enter_context(self.gradients.watching(backward, operations))
        return stack
