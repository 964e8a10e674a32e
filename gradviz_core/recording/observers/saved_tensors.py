"""What each node saved for backward, remembered past the backward() that frees it."""

import weakref
from collections.abc import Callable, Mapping

import torch
from msgspec import Struct
from msgspec.structs import replace

from ...graph.model import Flags, SavedState, Shape, Summary
from ..pytorch import autograd
from ..pytorch.autograd import Fingerprint, Fn, Slot
from ..pytorch.flags import flags_of
from ..pytorch.summaries import summarise
from ..pytorch.tensors import (
    Memory,
    checkpoint_behind,
    checkpoint_inputs,
    memory_of,
    slots_on_ctx,
    version_of,
)
from .frames import key_of
from .operands import tensors_among
from .values import ValueObserver

# A training loop makes new nodes at every step. Only the latest are worth remembering.
_REMEMBERED_NODES = 200_000


class Saved(Struct, frozen=True, gc=False):
    """A saved tensor, described without keeping it or its graph alive."""

    slot: str
    state: SavedState
    shape: Shape | None = None
    output_nr: int | None = None  # it is this result of the node
    input_nr: int | None = None  # it is this input of the node
    ref: Callable[[], torch.Tensor | None] | None = None  # it is neither
    address: int = 0
    memory: Memory | None = None
    flags: Flags | None = None
    value: Summary | None = None
    checkpoint: "weakref.ref[object] | None" = None  # that saved it, for all the nodes inside
    is_weight: bool = False  # it is a leaf that requires grad, or a view of one
    is_on_ctx: bool = False


def describe(fn: Fn, slots: dict[str, list[Slot]], values: ValueObserver | None = None) -> list[Saved]:
    """Describe each tensor that the node saved. With ``values``, their values are noted too."""
    inputs: dict[object, int] = {}  # by node and result, or by leaf
    for index, (source, nr) in enumerate(fn.next_functions):
        leaf = autograd.leaf_of(source)
        inputs[(source, nr) if leaf is None else key_of(leaf)] = index
    own = [slot for group in slots.values() for slot in group]
    described = [_described(slot, fn, inputs, values) for slot in (*own, *slots_on_ctx(fn))]
    for slot in own:
        if slot.unpack_hook and (checkpoint := checkpoint_behind(slot.unpack_hook)) is not None:
            kept = autograd.slots_of("checkpoint", checkpoint_inputs(checkpoint))
            ref = weakref.ref(checkpoint)
            return described + [
                replace(_described(item, fn, inputs, values), checkpoint=ref) for item in kept
            ]
    return described


def _described(slot: Slot, fn: Fn, inputs: Mapping[object, int], values: ValueObserver | None) -> Saved:
    if (tensor := slot.tensor) is None:
        if slot.packed is None:
            return Saved(slot.name, slot.state)
        packed = next(iter(tensors_among([slot.packed])), None)
        return Saved(slot.name, slot.state, memory=None if packed is None else memory_of(packed))
    # After a change in place, grad_fn is that of the new value, and for a view reading it makes a node.
    base = autograd.base_of(tensor)
    kept = slot.state == "kept" and not (slot.is_on_ctx and base is not None and version_of(tensor))
    maker = tensor.grad_fn if kept else None
    nr = autograd.output_nr(tensor)
    output_nr = nr if maker is fn else None
    input_nr = inputs.get(key_of(tensor) if maker is None else (maker, nr))
    ref = weakref.ref(tensor) if output_nr is None and input_nr is None else None
    if values and maker is not None:
        values.note_value(tensor, maker)
    value = summarise(tensor) if values and kept and ref else None  # the others' go by their node
    flags = flags_of(tensor, maker is None) if kept else None
    shape, memory = autograd.shape_of(tensor), memory_of(tensor)
    owner = tensor if base is None else base
    is_weight = owner.requires_grad and owner.is_leaf
    return Saved(
        slot.name,
        slot.state,
        shape,
        output_nr,
        input_nr,
        ref,
        id(tensor),
        memory,
        flags,
        value,
        is_weight=is_weight,
        is_on_ctx=slot.is_on_ctx,
    )


class SavedTensorObserver:
    """What graphs had saved just before the block's own backward() freed it."""

    def __init__(self) -> None:
        self._before: dict[Fingerprint, list[Saved]] = {}

    def observe(self, operations: Mapping[Fn, Fingerprint], values: ValueObserver | None) -> None:
        """Note what the nodes of a pass have saved. Call it under ``autograd.unobserved()``."""
        if len(self._before) > _REMEMBERED_NODES:
            self._before = dict(list(self._before.items())[-_REMEMBERED_NODES // 2 :])
        for fn, key in operations.items():
            if (slots := autograd.slots(fn)) and key not in self._before:
                self._before[key] = describe(fn, slots, values)

    def held(self, key: Fingerprint) -> list[str]:
        """Give the slots in which a node had a tensor before a backward pass."""
        return [saved.slot for saved in self._before.get(key, ()) if saved.state == "kept"]

    def forget(self, numbers: range) -> None:
        """Drop what is known of these nodes."""
        self._before = {key: saved for key, saved in self._before.items() if key[1] not in numbers}

    def recall(self, fn: Fn, key: Fingerprint, now: list[Saved]) -> list[Saved]:
        """Give what was saved, in place of what is left, if backward() has freed it."""
        if (before := self._before.get(key)) is None:
            return now
        if not autograd.is_custom(fn) and not any(saved.state == "freed" for saved in now):
            return now
        # What a Function has set on its ctx stays until it deletes that.
        left = {saved.slot: saved for saved in now if saved.state != "freed" and autograd.is_custom(fn)}
        return [left.get(saved.slot) or replace(saved, state="freed") for saved in before]

    def replace_refs(self, refs: Mapping[int, Callable[[], None]]) -> None:
        """Put stand-ins in the place of weak references.

        ``refs`` has them by the id of what each replaces.
        """
        for group in self._before.values():
            for index, saved in enumerate(group):
                if id(saved.ref) in refs:
                    group[index] = replace(saved, ref=refs[id(saved.ref)])
