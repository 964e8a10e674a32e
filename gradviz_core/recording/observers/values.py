"""The values of the forward pass, and the inputs that need no gradient. The graph itself keeps neither.

Each torch call is looked at before and after it runs. Its new nodes are those behind its results with a
number from after its start, and what they saved tells which of them used each input.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any

import torch
from msgspec import Struct

from ...graph.model import MAX_NODES, Summary
from ..pytorch import autograd, modes
from ..pytorch.autograd import Fn
from ..pytorch.containers import is_parameter, is_tensor
from ..pytorch.flags import flags_of
from ..pytorch.summaries import summarise, summarise_number
from ..pytorch.tensors import version_of
from .events import DetachedFrom
from .forward_calls import DETACHES
from .operands import Operand, place, tensors_among, used_numbers, used_tensors
from .tensor_identity import TensorIdentities
from .timeline import Timeline

# A training loop makes new nodes at every step. Only the latest are worth remembering.
_REMEMBERED_NODES = MAX_NODES // 5
_COMPOSITES = ("torch.nn.functional", "torch.functional")


class Computed(Struct, gc=False):
    """What was seen of one node."""

    heard: bool = False  # the call that made it, and so everything that went into it
    values: dict[int, Summary | None] = {}  # these two by output_nr
    variables: dict[int, tuple[str, int]] = {}
    leaves: dict[int, Summary | None] = {}  # by place among the node's inputs
    operands: tuple[Operand, ...] = ()
    unplaced: tuple[Operand, ...] = ()  # used by it, or by an earlier node of its call


class ValueObserver:
    """What was seen of each node, by its number, with no tensor or node kept.

    Use it with tracing suspended.
    """

    def __init__(self, timeline: Timeline, identities: TensorIdentities) -> None:
        self.keeps_values = False
        self._timeline, self._identities = timeline, identities
        self._computed: dict[float, Computed] = {}
        self._opened: list[object] = []

    @property
    def is_inside_call(self) -> bool:
        return bool(self._opened)

    def of(self, fn: Fn) -> Computed | None:
        number = self._timeline.number_of(fn)
        return None if number is None else self._computed.get(number)

    def forget(self, numbers: range) -> None:
        """Drop what is known of these nodes."""
        self._computed = {key: seen for key, seen in self._computed.items() if int(key) not in numbers}

    def call(self, mode: Any, func: Any, name: str, types: Any, args: Any, kwargs: Any) -> Any:
        """Make the call. For a function such as F.linear, ``mode`` hears the calls inside it."""
        if type(func) is FunctionType and self._can_open(func, types) and modes.redispatch:
            self._opened.append(func)
            try:
                with mode:
                    return modes.pass_on(modes.redispatch, (func, types, args, kwargs), {})
            finally:
                self._opened.pop()
        before = self.before(name, args, kwargs)
        result = modes.pass_on(func, args, kwargs)
        if before:
            self.after(result, name, args, kwargs, *before)
        return result

    def _can_open(self, func: FunctionType, types: Iterable[type]) -> bool:
        """Say whether we can listen inside the function, without another listener missing the call."""
        return (
            (func.__module__ in _COMPOSITES or func.__name__ == "__rdiv__")
            and func not in self._opened
            and all(kind is torch.Tensor for kind in types)
            and not modes.modes()
        )

    def before(
        self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[int, list[tuple[Any, Operand]], DetachedFrom | None] | None:
        """Look at what the call might change, and give that for ``after``.

        It gives None if the call is of no interest.
        """
        detaches = name in DETACHES or name == "clone"
        if not (detaches or torch.is_grad_enabled()) or name in ("backward", "grad"):
            return None
        with autograd.unobserved():
            tensors = used_tensors(name, args, kwargs)
            origin = self._origin(name, tensors[0]) if detaches and tensors else None
            constants = [tensor for tensor in tensors if not tensor.requires_grad]
            if len(constants) == len(tensors):
                return (autograd.next_sequence_nr(), [], origin) if origin else None
            start = autograd.next_sequence_nr()
            return start, [(tensor, self._operand(tensor)) for tensor in constants], origin

    def _origin(self, name: str, tensor: torch.Tensor) -> DetachedFrom | None:
        identity = self._identities.find(tensor)
        if not tensor.requires_grad and identity and identity.origin:  # as in y.detach().clone()
            return identity.origin
        if name == "clone":
            return None
        fn = self._identities.maker(tensor)
        number = None if fn is None else self._timeline.number_of(fn)
        result = None if number is None else (number, autograd.output_nr(tensor))
        return DetachedFrom(self._identities.of(tensor), result, is_parameter(tensor))

    def _operand(self, tensor: torch.Tensor) -> Operand:
        identity = self._identities.of(tensor)
        # torch's functions may use a whole view of an argument, as in weight.expand(weight.shape).
        if self._opened and (base := autograd.base_of(tensor)) is not None:
            with suppress(RuntimeError):  # not every kind of tensor can tell
                identity.base = self._identities.of(base) if tensor.is_set_to(base) else None
        return Operand(
            summarise(tensor) if self.keeps_values else None,
            identity,
            autograd.shape_of(tensor),
            flags_of(tensor, True),
            is_parameter(tensor),
        )

    def after(
        self,
        result: Any,
        name: str,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        start: int,
        given: list[tuple[Any, Operand]],
        origin: DetachedFrom | None,
    ) -> None:
        if origin and is_tensor(result):
            self._identities.of(result).origin = origin
        if autograd.next_sequence_nr() == start:
            return
        numbers = used_numbers(name, args, kwargs)
        given = [*given, *((number, Operand(summarise_number(number))) for number in numbers)]
        # An odd tensor costs a label, and never the author's code.
        with autograd.unobserved(), suppress(RuntimeError):
            self._note_call(start, given, tensors_among(args[:1] if name == "__setitem__" else [result]))

    def _note_call(self, start: int, given: list[tuple[Any, Operand]], results: Iterable[Any]) -> None:
        made: dict[Fn, Computed] = {}

        def is_new(fn: Fn | None) -> bool:
            return fn is not None and (number := autograd.sequence_nr(fn)) is not None and number >= start

        for result in results:
            self._identities.note_new(result)
            # Changing a view in place gives its base a node too.
            for tensor in (result, autograd.base_of(result)):
                if tensor is not None and is_new(fn := tensor.grad_fn):
                    made[fn] = self._record(fn)
                    self.note_value(tensor, fn)
        pending = list(made)
        while pending:
            fn = pending.pop()
            made[fn].heard = True
            for index, (source, _) in enumerate(fn.next_functions):
                if source not in made and is_new(source):
                    made[source] = self._record(source)
                    pending.append(source)
                elif self.keeps_values and (leaf := autograd.leaf_of(source)) is not None:
                    made[fn].leaves[index] = summarise(leaf)
        if made and (given or (self.keeps_values and len(made) > 1)):
            self._look_inside(made, given)

    def _look_inside(self, made: dict[Fn, Computed], given: list[tuple[Any, Operand]]) -> None:
        """Note which of a call's nodes used each argument, and the values between them.

        What the nodes saved tells both.
        """
        slots = {fn: [slot for group in autograd.slots(fn).values() for slot in group] for fn in made}
        for slot in (slot for group in slots.values() for slot in group):
            if slot.state == "kept" and slot.tensor is not None and (fn := slot.tensor.grad_fn) in made:
                self.note_value(slot.tensor, fn)
        last = next(iter(made.values()))
        for fn, operand in place(given, slots):
            if fn is None:
                last.unplaced += (operand,)
            else:
                made[fn].operands += (operand,)

    def _record(self, fn: Fn) -> Computed:
        number = self._timeline.number_of(fn) or 0
        if (computed := self._computed.get(number)) is None:
            if len(self._computed) >= _REMEMBERED_NODES:
                self._computed = dict(list(self._computed.items())[-_REMEMBERED_NODES // 2 :])
            computed = self._computed[number] = Computed()
            if number > autograd.SAFE_DEPTH:
                autograd.hold_inputs(fn)
        return computed

    def note_value(self, tensor: torch.Tensor, fn: Fn) -> None:
        """Note the value of a tensor that is as ``fn``, its node, left it."""
        if not self.keeps_values:
            return
        nr = autograd.output_nr(tensor)
        values = self._record(fn).values
        if nr not in values:
            values[nr] = summarise(tensor)

    def note_gradient(self, gradient: torch.Tensor) -> None:
        """Note a gradient as a value of the graph that create_graph=True makes."""
        self._identities.note_new(gradient)
        fn = self._identities.maker(gradient)
        if fn is not None and (self._timeline.is_labelled(fn) or not self._timeline.is_other_thread()):
            self.note_value(gradient, fn)

    def note_variable(self, name: str, tensor: torch.Tensor, frame_nr: int) -> None:
        """Note the variable that holds a node's result. ``frame_nr`` numbers the frames as they begin."""
        if self.keeps_values and (fn := self._identities.maker(tensor)) is not None:
            variables, nr = self._record(fn).variables, autograd.output_nr(tensor)
            # The first name in a function beats a later alias, but the caller's beats both.
            if nr not in variables or frame_nr < variables[nr][1]:
                variables[nr] = name, frame_nr
            if not version_of(tensor):  # from a call that we can't hear, such as one into TorchScript
                self.note_value(tensor, fn)
