"""The part of what was recorded that led to the drawn tensors.

It starts from the calls that made the graph's nodes and from the outputs, and goes back through each call's
inputs. It stops at parameters, at the author's data, and at what an earlier training step computed.
"""

from collections import Counter
from collections.abc import Callable, Iterable

from ..observers.events import SeenCall, SeenModuleCall, SeenTensor
from ..observers.operands import is_carrier
from ..observers.recorder import Recorder
from ..observers.timeline import Moment
from ..pytorch.autograd import Fn
from .walk import Walk

_LONGEST_PREPARATION = 16  # calls between a variable and a model's input


class History:
    def __init__(self, walk: Walk, recorder: Recorder) -> None:
        self._timeline, self._names = recorder.timeline, walk.names
        self.outputs = {
            recorder.calls.seen(tensor): index
            for index, tensor in walk.tensors.items()
            if walk.graph.nodes[index].kind == "output"
        }
        self.moments = self._moments(walk)
        self._in_graph = {moment.call for moment in self.moments.values() if moment.call}
        last = self._in_graph or {seen.maker for seen in self.outputs if seen.maker}
        self._first_pass = min((call.passes for call in last), default=0)
        self.earlier: set[SeenTensor] = set()
        made = sorted(self._in_graph, key=lambda call: call.order)
        # Code that ran for inference made no nodes.
        ran = made or filter(None, _behind(self.outputs, lambda seen: seen.maker).values())
        self._models = around = {_outermost(call.module_call) for call in ran if call.module_call}
        self._buffers = {identity for call in around if call.state for identity in call.state.paths}
        self._model_inputs = {seen for call in around for _, seen in call.inputs}
        self.makers = _behind(
            [*self.outputs, *(seen for call in made for seen in call.inputs)], self._maker_of
        )
        calls = {*made, *filter(None, self.makers.values())}
        self.calls = sorted(calls, key=lambda call: call.order)
        self.module_calls = self._module_calls()
        for call in self.module_calls:
            if not call.caller:  # a model's inputs count even if they only steered it
                for _, seen in call.inputs:
                    self.makers.setdefault(seen, None)
        # A view gets its node when it is next read, which may be after the recording.
        unknown = [fn for fn in walk.numbers if fn not in self.moments and not is_carrier(fn)]
        self.is_whole = not unknown and not any(seen.missed for seen in self.makers)

    def _moments(self, walk: Walk) -> dict[Fn, Moment]:
        timeline = self._timeline
        moments = {fn: moment for fn in walk.numbers if (moment := timeline.at(fn))}
        doubtful = [fn for fn in moments if walk.numbers[fn] < timeline.reached_by_others]
        if doubtful:  # another thread may have made it, unless its call is known to have led here
            behind = set(_behind(self.outputs, lambda seen: seen.maker).values()) - {None}
            counts = Counter(walk.numbers.values())
            for fn in doubtful:
                is_sure = moments[fn].call in behind and counts[walk.numbers[fn]] == 1
                if not timeline.is_labelled(fn) and not is_sure:
                    del moments[fn]
        return moments

    def _maker_of(self, seen: SeenTensor) -> SeenCall | None:
        if not (call := seen.maker) or call in self._in_graph:
            return call
        if seen.identity in self._buffers and not self._ran_in_model(call):  # as it was built or loaded
            return None
        if seen.is_data:
            return call if self._is_prepared(seen) else None
        # The same line has run again since a backward(), as with a state that is carried from step to step.
        if (
            call.passes < self._first_pass
            and call.line
            and self._timeline.last_passes[call.line.site] > call.passes
        ):
            self.earlier.add(seen)
            return None
        return call

    def _ran_in_model(self, call: SeenCall) -> bool:
        return call.module_call is not None and _outermost(call.module_call) in self._models

    def _is_prepared(self, seen: SeenTensor) -> bool:
        """Say whether it is nameless data from a variable or a model's input, as ``images / 255`` is."""
        pending = [seen]
        for tensor in pending:
            if tensor.name or self._names.path_of(tensor.identity.ref()):
                return tensor is not seen
            if tensor is not seen and tensor in self._model_inputs:
                return True
            if tensor.maker and len(pending) < _LONGEST_PREPARATION:
                pending += tensor.maker.inputs
        return False

    def _module_calls(self) -> list[SeenModuleCall]:
        """Give the module calls that led to the drawn tensors, each after its caller."""
        pending = [call.module_call for call in self.calls] + [seen.passed_through for seen in self.makers]
        pending += [moment.module_call for moment in self.moments.values()]
        reached: set[SeenModuleCall] = set()
        for call in pending:
            if call and call not in reached:
                reached.add(call)
                pending += [call.caller, *call.passing]
        return sorted(reached, key=lambda call: call.order)


def _outermost(call: SeenModuleCall) -> SeenModuleCall:
    while call.caller:
        call = call.caller
    return call


def _behind(
    tensors: Iterable[SeenTensor], maker_of: Callable[[SeenTensor], SeenCall | None]
) -> dict[SeenTensor, SeenCall | None]:
    """Give these tensors and all that they came from, each with its maker."""
    makers: dict[SeenTensor, SeenCall | None] = {}
    pending, entered = list(tensors), set[SeenCall]()
    for seen in pending:
        if seen not in makers:
            call = makers[seen] = maker_of(seen)
            if call and call not in entered:
                entered.add(call)
                pending += call.inputs
    return makers
