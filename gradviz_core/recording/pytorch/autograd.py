"""Reading autograd's nodes. Features are detected, so a missing one costs a detail, not the graph."""

import math
import re
import sys
import threading
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from operator import attrgetter
from types import CodeType
from typing import Any

import torch
from msgspec import Struct
from msgspec.structs import replace

from ...graph.model import Gap, Mark, SavedState, Shape

# An autograd node. Their classes are made in C++ and have no useful common type.
Fn = Any
Fingerprint = tuple[object, ...]

_C: Any = torch._C
_ACCUMULATE_GRAD = _C._functions.AccumulateGrad
_SAVED = "_saved_"
_INPUTS = "gradviz_inputs"
SAFE_DEPTH = 4000  # an 8 MB stack gives out past 20,000 nodes
_CUSTOM_SLOT = "saved_tensors"
_HIDING: dict[str, Mark] = {
    "CheckpointFunctionBackward": "checkpoint",
    "CompiledFunctionBackward": "compiled",
    "CopySlices": "in-place",
}
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# Without these two, looking at a saved tensor could run its unpack hook.
CAN_READ_SAVED = all(hasattr(_C._autograd.SavedTensor, name) for name in ("data", "unpack_hook"))
MODULE_CALL: CodeType = torch.nn.Module.__call__.__code__

# These are not wrapped, because every line or call asks.
next_sequence_nr: Callable[[], int] = _C._autograd._get_sequence_nr  # that this thread will give a node
output_nr: Callable[[Any], int] = attrgetter("output_nr")
base_of: Callable[[torch.Tensor], torch.Tensor | None] = attrgetter("_base")
_is_profiling: Callable[[], bool] = _C._autograd._profiler_enabled
_threads = threading.local()


class Slot(Struct, frozen=True):
    """One tensor that a node saved."""

    name: str
    state: SavedState
    tensor: torch.Tensor | None = None
    packed: object = None  # what a hook keeps in its place
    unpack_hook: object = None
    is_on_ctx: bool = False  # a Function has set it as an attribute, so torch neither checks nor frees it


class unobserved:
    """Keep tensor subclasses, the block's modes and transforms, and the profiler from seeing what we read.

    It is entered several times for each node, and as a generator it would take twice as long.
    """

    __slots__ = ("_guards", "_stops_profiler")

    def __enter__(self) -> None:
        self._guards = _C.DisableTorchFunction(), _C._DisableTorchDispatch(), _C._DisableFuncTorch()
        for guard in self._guards:
            guard.__enter__()
        self._stops_profiler = _is_profiling() and not hasattr(_threads, "is_unprofiled")
        if self._stops_profiler:
            _threads.is_unprofiled = True
            _C._autograd._enable_record_function(False)

    def __exit__(self, *error: object) -> None:
        if self._stops_profiler:
            _C._autograd._enable_record_function(True)
            del _threads.is_unprofiled
        for guard in self._guards[::-1]:
            guard.__exit__(None, None, None)


def hide_from_dynamo(*functions: Callable[..., Any], callees: bool = True) -> None:
    """Have dynamo skip these functions. It would compile our callbacks when they run in a compiled region."""
    with suppress(AttributeError):
        frames = _C._dynamo.eval_frame
        actions = frames._FrameAction
        skip = frames._FrameExecStrategy(actions.SKIP, actions.SKIP if callees else actions.DEFAULT)
        for function in functions:
            frames.set_code_exec_strategy(function.__code__, skip)


def is_rewritten(code: CodeType) -> bool:
    """Say whether it is what torch.compile made of a function."""
    names = (code.co_name, *code.co_names)
    return any(name.startswith(("__compiled_fn", "__resume_at", "torch_dynamo_resume")) for name in names)


def runs_compiled(code: CodeType) -> bool:
    """Say whether it is the function that torch.compile gives."""
    return code.co_name == "compile_wrapper" and code.co_filename.endswith("eval_frame.py")


def compiles_backward() -> bool:
    """Say whether compiled autograd is on, which would compile a hook into the backward pass."""
    return bool(
        getattr(sys.modules.get("torch._dynamo.compiled_autograd"), "compiled_autograd_enabled", False)
    )


def is_reentrant_checkpoint(function: type) -> bool:
    """Say whether a Function is torch's own, as against one of another library that has its name."""
    return function.__module__ == "torch.utils.checkpoint" and function.__name__ == "CheckpointFunction"


def is_generated(variables: Mapping[str, Any]) -> bool:
    """Say whether these are the globals of a module that Inductor wrote, which passes for a local file."""
    return str(variables.get("__name__")).startswith("torch._inductor.")


def node_of(end: Any) -> Fn | None:
    """Give the node of a tensor or a GradientEdge, at which a backward pass starts or stops."""
    return end.grad_fn if isinstance(end, torch.Tensor) else end.node


def run_engine(
    roots: Sequence[torch.Tensor],
    seeds: Sequence[torch.Tensor],
    leaves: Sequence[Any] = (),
    *,
    retain_graph: bool,
) -> None:
    """Run backward() without its check of the seeds, which takes half a second to import SymPy.

    With ``leaves`` it is grad(), which writes to no ``.grad`` of a leaf.
    """
    engine = getattr(torch.autograd, "_engine_run_backward")  # noqa: B009
    engine(
        (*roots,),
        (*seeds,),
        retain_graph,
        False,
        (*leaves,),
        allow_unreachable=True,
        accumulate_grad=not leaves,
    )


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error)


def gaps(fn: Fn) -> tuple[Gap, ...]:
    is_present: dict[Gap, bool] = {"shapes": hasattr(fn, "_input_metadata"), "saved": CAN_READ_SAVED}
    return tuple(gap for gap, present in is_present.items() if not present)


def name(fn: Fn) -> str:
    kind = type(fn).__name__
    return str(fn.name()).rpartition("::")[2].rstrip(">") if kind == "CppFunction" else kind


def marks(fn: Fn) -> tuple[Mark, ...]:
    custom: tuple[Mark, ...] = ("custom",) if is_custom(fn) else ()
    return (*custom, hides) if (hides := _HIDING.get(name(fn))) else custom


def fingerprint(fn: Fn, shapes: Sequence[Shape | None] | None = None) -> Fingerprint:
    """Give a key that tells a node again without keeping it alive. ``shapes`` are those of its results.

    Each thread counts from 0, so its number is not enough. An AccumulateGrad goes by the id of its leaf.
    """
    if type(fn) is _ACCUMULATE_GRAD:
        return (id(fn.variable),)
    key = [type(fn).__name__, fn._sequence_nr(), *(result_shapes(fn) if shapes is None else shapes)]
    for source, number in fn.next_functions:
        if (kind := type(source)) is _ACCUMULATE_GRAD:
            key.append(id(source.variable))
        elif source is not None:
            key += kind, source._sequence_nr(), number
    return tuple(key)


def sequence_nr(fn: Fn) -> int | None:
    """Give the number that autograd gave the node when it made it.

    An AccumulateGrad gives None: it has the highest number, so that the engine runs it at once.
    """
    number: int = fn._sequence_nr()
    return number if number < 2**63 else None


def share_members(module: torch.nn.Module, owner: torch.nn.Module) -> None:
    """Give a module the layers, weights and buffers of another, and none of its hooks."""
    vars(module).update({name: vars(owner)[name] for name in ("_modules", "_parameters", "_buffers")})


def children_of(module: object) -> dict[str, Any]:
    return getattr(module, "__dict__", {}).get("_modules", {})  # type: ignore[no-any-return]


def own_parameters(module: object) -> list[Any]:
    """Give the module's own parameters, with None for one that it lacks, such as a bias."""
    return [value for _, value in getattr(module, "__dict__", {}).get("_parameters", {}).items()]


def uncompiled(module: torch.nn.Module) -> torch.nn.Module:
    """Give the module inside what ``torch.compile`` gave, or else the module itself."""
    children = children_of(module)
    return children.get("_orig_mod", module) if type(children) is dict else module


def operations_behind(roots: Iterable[Fn], most: float = math.inf) -> set[Fn]:
    """Give the roots and all the nodes behind them. It stops once it has more than ``most``.

    It only finds them, which is several times quicker than a walk.
    """
    pending = [fn for fn in roots if fn is not None]
    reached = set(pending)
    while pending and len(reached) <= most:
        for source, _ in pending.pop().next_functions:
            if source is not None and source not in reached:
                reached.add(source)
                pending.append(source)
    return reached


def keep_freeable(visited: Collection[Fn]) -> None:
    """Keep a deep graph from overflowing the C stack when its owner lets go of it.

    torch frees nodes in a loop, but recursively once Python has seen them. Python bounds the depth to which
    it frees nested lists, so each node gets a list that holds its inputs.
    """
    if len(visited) > SAFE_DEPTH:
        for fn in visited:
            hold_inputs(fn)


def hold_inputs(fn: Fn) -> None:
    if _INPUTS not in (metadata := fn.metadata):
        metadata[_INPUTS] = [source for source, _ in fn.next_functions]


class _Token:
    """Something for a weak reference to point at, which a node can't be."""


def attach_token(nodes: Iterable[Fn]) -> object:
    """Give an object that lives for as long as any of these nodes does."""
    token = _Token()
    for fn in nodes:
        fn.metadata.setdefault("gradviz_tokens", []).append(token)
    return token


def leaf_of(fn: Fn) -> torch.Tensor | None:
    return fn.variable if isinstance(fn, _ACCUMULATE_GRAD) else None


def shape_of(tensor: Any) -> Shape | None:
    """Give the shape of a tensor, or of a node's record of one."""
    try:
        shape = (*tensor.shape,)
    except RuntimeError:  # a strided nested tensor has none
        return None
    for size in shape:
        if type(size) is not int:
            return tuple(size if type(size) is int else str(size) for size in shape)
    return shape


def result_shapes(fn: Fn) -> list[Shape | None]:
    return list(map(shape_of, getattr(fn, "_input_metadata", ())))


def is_custom(fn: Fn) -> bool:
    return isinstance(fn, _C._FunctionBase)


@cache
def _saved_names(kind: Any) -> tuple[tuple[str, str, str], ...]:
    """Give what a class of node saves: each name, its attribute, and for tensors the attribute as packed."""
    names = dir(kind)
    saved = ((name, f"_raw{name}") for name in names if name.startswith(_SAVED))
    return tuple((name.removeprefix(_SAVED), name, raw if raw in names else "") for name, raw in saved)


def slots(fn: Fn, held: Container[str] = ()) -> dict[str, list[Slot]]:
    """Give the tensors that a node saved, by attribute. It never runs an unpack hook.

    Only a slow error tells a freed slot from an empty one, unless it is known to have ``held`` a tensor.
    """
    if not CAN_READ_SAVED:
        return {}
    if is_custom(fn):
        return {_CUSTOM_SLOT: _read_slots(fn, _CUSTOM_SLOT, _CUSTOM_SLOT, f"_raw_{_CUSTOM_SLOT}")}
    by_name = {}
    for key, attribute, raw in _saved_names(fn.__class__):
        if raw and key in held and getattr(fn, raw).data is None:
            by_name[key] = [Slot(key, "freed")]
        elif raw:
            by_name[key] = _read_slots(fn, key, attribute, raw)
    return by_name


def slots_of(label: str, saved: Iterable[Any]) -> list[Slot]:
    """Give the slots of tensors that were saved outside any node."""
    return [slot for index, item in enumerate(saved) if (slot := _read_alone(f"{label}[{index}]", item))]


def _read_slots(fn: Fn, key: str, attribute: str, raw_attribute: str) -> list[Slot]:
    try:
        raw = getattr(fn, raw_attribute)
    except RuntimeError:  # a freed list does not even tell its length
        return [Slot(key, "freed")]
    is_list = isinstance(raw, tuple)
    if not is_list and raw is not None and raw.unpack_hook is None:  # nearly always
        try:
            tensor = getattr(fn, attribute)
            return [] if tensor is None else [Slot(key, "kept", tensor)]
        except RuntimeError:
            if raw.data is None:  # as is all after a backward pass, and each further error is slow
                return [Slot(key, "freed")]
    saved = {f"{key}[{index}]": item for index, item in enumerate(raw)} if is_list else {key: raw}
    hooked = any(item is not None and item.unpack_hook is not None for item in saved.values())
    if not hooked:
        with suppress(RuntimeError):
            tensors = getattr(fn, attribute) if is_list else [getattr(fn, attribute)]
            labelled = zip(saved, tensors, strict=True)
            return [Slot(label, "kept", tensor) for label, tensor in labelled if tensor is not None]

    singly = [slot for label, item in saved.items() if (slot := _read_alone(label, item))]
    suspects = [slot for slot in singly if slot.state in ("changed", "unsure")]
    if len(suspects) == 1 and not hooked:  # something made the whole fail
        return [replace(slot, state="changed") if slot is suspects[0] else slot for slot in singly]
    return singly


def _read_alone(label: str, saved: Any) -> Slot | None:
    """Read one saved tensor, when the attribute that holds it can't be read as a whole."""
    if saved is None:
        return None
    if saved.unpack_hook is not None:
        return Slot(label, "hooked", None, saved.data, saved.unpack_hook)
    try:
        tensor = saved.unpack()
    except (RuntimeError, AttributeError) as error:
        if saved.data is None:
            return Slot(label, "freed")
        if "inplace operation" in str(error):
            return Slot(label, "changed", saved.data)
        # A node's own result can't be unpacked alone.
        return Slot(label, "unsure" if saved.data._version else "kept", saved.data)
    return None if tensor is None else Slot(label, "kept", tensor)


def attributes(fn: Fn, saved: dict[str, list[Slot]]) -> tuple[tuple[str, str], ...]:
    """Give everything that a node keeps for backward, as text."""
    rows = []
    for key, attribute, raw in _saved_names(fn.__class__):
        if not raw:
            rows.append((key, _attribute_text(fn, attribute)))
        elif group := saved.get(key):
            rows.append((key, "[saved tensor]" if group[0].name == key else "[saved tensors]"))
        elif key in saved:
            rows.append((key, "None"))
    return tuple(rows)


def saved_value(fn: Fn, key: str) -> Any:
    """Give something that the node saved and that is no tensor, or None."""
    return _signed(getattr(fn, _SAVED + key, None))


def _attribute_text(fn: Fn, attribute: str) -> str:
    try:
        value = getattr(fn, attribute)
    except RuntimeError:
        return "[unavailable]"
    text = str(_signed(value))
    return text if "0x" not in text else ADDRESS.sub("", text)


def _signed(value: object) -> object:
    """Give integers their sign back. They come unsigned, so dim=-1 reads as 2**64 - 1."""
    if isinstance(value, tuple):
        return tuple(map(_signed, value))
    return value - 2**64 if isinstance(value, int) and value >= 2**63 else value
